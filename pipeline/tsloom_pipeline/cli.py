"""The `tsloom` command. Each command imports what it needs, so that --help answers at once."""

import io
import json
import os
import shlex
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import Annotated

import typer

from tsloom import __version__
from tsloom.errors import InputError, TsloomError
from tsloom_pipeline.certify_command import certify
from tsloom_pipeline.download_command import download

DEFAULT_LAKE = "data_lake"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

app = typer.Typer(
    help="Pretrain time-series transformers on synthetic series, and score them against Bayes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Source = Annotated[
    str,
    typer.Argument(
        metavar="PRESET|FILE",
        help="smoke, quickstart, laptop, generalization, dependence, figures, paper, mixture, "
        "theory, gpu, or a YAML file.",
    ),
]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[key=value]...", help="Such as train.steps=500.")
]
LakeUri = Annotated[
    str, typer.Option("--lake", metavar="URI", envvar="TSLOOM_LAKE", help="Where all is stored.")
]
Address = Annotated[
    str | None,
    typer.Option(metavar="RAY", help="A Ray head's HOST:PORT, or auto. Default: an embedded Ray."),
]
Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="STAGE", help="Just this stage, or kind: generate, pretrain, evaluate, report."
    ),
]
Start = Annotated[
    list[str] | None,
    typer.Option("--from", metavar="STAGE", help="This stage or kind, and all that depends on it."),
]
Force = Annotated[bool, typer.Option("--force", help="Run the chosen stages even if up to date.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


@app.callback(invoke_without_command=True)
def _root(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"tsloom {__version__}")
        raise typer.Exit


@app.command()
def run(
    source: Source,
    overrides: Overrides = None,
    lake: LakeUri = DEFAULT_LAKE,
    address: Address = None,
    only: Only = None,
    start: Start = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Generate, pretrain, evaluate and report. Up-to-date stages are skipped."""
    from tsloom.lake.storage import Location
    from tsloom_pipeline import terminal
    from tsloom_pipeline.pipeline import run_pipeline
    from tsloom_pipeline.plan import Selection
    from tsloom_pipeline.presets import load_config

    config = load_config(source, overrides or ())
    selection = Selection(only or (), start or (), force)
    outcome = run_pipeline(config, Location.of(lake), Path(source).stem, selection, address)
    summary = outcome.as_json()
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    command = [_program(), "ui"]
    if config.mlflow != type(config.mlflow)():
        command += [f"mlflow.tracking_uri={summary['mlflow']['tracking_uri']}"]
        command += [f"mlflow.experiment={config.mlflow.experiment}"]
    elif lake != DEFAULT_LAKE:
        command += ["--lake", lake]
    is_server = summary["mlflow"]["tracking_uri"].startswith("http")
    terminal.print_summary(summary, None if is_server else shlex.join(command))


@app.command()
def plan(
    source: Source,
    overrides: Overrides = None,
    lake: LakeUri = DEFAULT_LAKE,
    only: Only = None,
    start: Start = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Say what `run` would do, why, and at what cost. Changes nothing."""
    from tsloom.lake.storage import Location
    from tsloom_pipeline import terminal
    from tsloom_pipeline.pipeline import plan_pipeline
    from tsloom_pipeline.plan import Selection, totals
    from tsloom_pipeline.presets import load_config

    config = load_config(source, overrides or ())
    selection = Selection(only or (), start or (), force)
    steps = plan_pipeline(config, Location.of(lake), selection, needs_data=False)
    if as_json:
        stages = [step.as_json() for step in steps]
        print(json.dumps({"stages": stages, "totals": totals(steps)}, indent=2))
    else:
        terminal.print_plan(steps)


@app.command()
def config(source: Source, overrides: Overrides = None) -> None:
    """Print every key of a config, as YAML to edit and run."""
    from tsloom_pipeline.presets import load_config, to_yaml

    print(to_yaml(load_config(source, overrides or ())), end="")


@app.command()
def sample(
    source: Source,
    overrides: Overrides = None,
    out: Annotated[Path, typer.Option(help="The PNG file to write.")] = Path("samples.png"),
    series: Annotated[
        int | None, typer.Option(min=1, max=48, help="Of each family. Default: 4, or 12 of one.")
    ] = None,
) -> None:
    """Draw a sheet of sample series from a config's prior."""
    from tsloom.evaluation.data_charts import sample_sheet
    from tsloom_pipeline.presets import load_config

    if out.suffix.lower() != ".png":
        raise InputError(f"--out {out} must end in .png.")
    config = load_config(source, overrides or ())
    prior = config.data.mixture()
    prior.check_feasible(config.data.family_section, config.series_length)
    each = series or (12 if len(prior.families) == 1 else 4)
    sheet = sample_sheet(prior, each, config.series_length, config.seed)
    try:
        out.write_bytes(sheet)
    except OSError as error:
        raise InputError(f"Cannot write --out {out}: {error.strerror}.") from error
    print(out)


app.command()(certify)
app.command()(download)


@app.command()
def ui(
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[key=value]...", help="mlflow.tracking_uri or mlflow.experiment."),
    ] = None,
    lake: LakeUri = DEFAULT_LAKE,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, typer.Option(help="Open a browser on the runs.")] = True,
) -> None:
    """Browse the runs in MLflow, served on loopback until Ctrl-C."""
    import webbrowser

    from tsloom.lake.storage import Location
    from tsloom_pipeline.presets import load_config
    from tsloom_pipeline.store import Store
    from tsloom_pipeline.ui import serving

    store = Store.locate(load_config(None, overrides or ()).mlflow, Location.of(lake))
    print("Starting MLflow...", file=sys.stderr)
    with serving(store, port) as (link, server):
        print(link, flush=True)
        if browser and sys.stdout.isatty():
            webbrowser.open(link)
        if server:
            while server.poll() is None:  # not wait(): once polars is loaded, Ctrl-C can't end that
                time.sleep(0.3)
            raise TsloomError(f"MLflow stopped by itself, with exit code {server.returncode}.")


def _program() -> str:
    """How the user can call tsloom again: after `make`, it is not on the PATH."""
    if shutil.which("tsloom"):
        return "tsloom"
    return min(os.path.relpath(sys.argv[0]), str(Path(sys.argv[0]).absolute()), key=len)


class Interrupted(BaseException):
    """Not a KeyboardInterrupt, which typer and Ray each handle in their own way."""


def _interrupt(number: int, _frame: object) -> None:
    for other in _STOP_SIGNALS:  # a second Ctrl-C must not cut the clean-up short
        signal.signal(other, signal.SIG_IGN)
    raise Interrupted(number)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding == "ascii":
        sys.stdout.reconfigure(encoding="utf-8")  # a bare locale, as under cron
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _interrupt)
    try:
        app()
    except InputError as error:
        _fail(2, f"Error: {error}")
    except TsloomError as error:
        cause = error.__cause__
        if cause and not isinstance(cause, TsloomError):
            traceback.print_exception(cause.__cause__ or cause)
        _fail(1, f"Error: {error}")
    except Interrupted as stop:
        _fail(128 + stop.args[0], "Stopped. Run the same command again to go on from here.")


def _fail(code: int, message: str) -> None:
    print(message, file=sys.stderr)
    sys.stdout.flush()
    # A stage's thread may still be inside Ray, where it would crash the interpreter's shutdown.
    os._exit(code)
