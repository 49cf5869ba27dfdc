"""The `tsloom` command. Each command imports what it needs, so that --help answers at once."""

from typing import Annotated

import typer

from tsloom import __version__
from tsloom_pipeline.cli import (
    batch,
    certify,
    config,
    doctor,
    download,
    evaluate,
    forecast,
    inspect,
    jobs,
    lake,
    nightly,
    run,
    schedule,
    sync,
    ui,
)
from tsloom_pipeline.cli.exits import run_command

app = typer.Typer(
    help="Pretrain time-series transformers on synthetic series, and score them against Bayes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback(invoke_without_command=True)
def _root(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"tsloom {__version__}")
        raise typer.Exit


for _command in (
    *(run.run, run.plan, evaluate.evaluate, config.config, config.sample),
    *(forecast.forecast, batch.batch, forecast.backtest, forecast.finetune),
    *(jobs.submit, doctor.doctor, nightly.nightly, schedule.schedule, sync.sync),
    *(certify.certify, inspect.inspect, download.download, ui.ui),
):
    app.command()(_command)
app.add_typer(jobs.job_app, name="job")
app.add_typer(lake.lake_app, name="lake")


def main() -> None:
    run_command(app)
