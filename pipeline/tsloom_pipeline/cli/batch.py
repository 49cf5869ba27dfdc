"""`tsloom batch`."""

import json
import shlex
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from tsloom.checks import check_choice
from tsloom.errors import InputError, TsloomError
from tsloom.forecasting.read_options import ReadOptions
from tsloom.lake import DEFAULT_LAKE
from tsloom_pipeline.cli.forecast import Covariates, Holidays, Known, Quantiles, StoreLake
from tsloom_pipeline.cli.options import Address, AsJson
from tsloom_pipeline.cli.reading import Targets, with_reading

if TYPE_CHECKING:
    from tsloom_pipeline.config.schema import Config


@with_reading
def batch(
    context: typer.Context,
    place: Annotated[
        str, typer.Argument(metavar="INPUT", help="Parquet: a file, folder, glob or s3:// URI.")
    ],
    horizon: Annotated[int, typer.Option(metavar="H", help="Steps to forecast.")],
    out: Annotated[
        str, typer.Option(metavar="FOLDER", help="For the forecasts. It replaces an earlier batch.")
    ],
    target: Targets = None,
    covariate: Covariates = None,
    known: Known = None,
    holidays: Holidays = None,
    quantiles: Quantiles = None,
    model: Annotated[
        str, typer.Option(metavar="M", help="A folder, or an MLflow or hf:// URI.")
    ] = "bundled",
    device: Annotated[str, typer.Option(metavar="cpu|cuda", help="Where the model runs.")] = "cpu",
    address: Address = None,
    lake: StoreLake = DEFAULT_LAKE,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Forecast more series than one machine holds, on Ray. Exits 1 if any series fails."""
    from tsloom.applied.columns import Columns
    from tsloom.applied.levels import levels_of
    from tsloom.lake.storage import Location
    from tsloom_pipeline.batches import run_batch
    from tsloom_pipeline.config.schema import MlflowConfig

    check_choice("--device", device, ("cpu", "cuda"))
    asked = horizon, Columns(target, covariate, known, holidays), levels_of(quantiles), reading
    mlflow = context.obj or MlflowConfig()  # after a night, that night's
    summary = run_batch(place, out, *asked, model, device, mlflow, Location.of(lake), address)
    if as_json:
        print(json.dumps(summary, indent=2))
    elif summary["series"]:
        print(
            f"Wrote {summary['out']}: {summary['series']:,} series, in {summary['seconds']:.0f} s."
        )
    if failed := summary["failed"]:
        raise TsloomError(
            f"{failed:,} series could not be forecast. {summary['failures']} has the reasons."
            + " The output is as it was." * (not summary["series"])
        )


def batch_after(
    typed: str, config: "Config", lake: str, address: str | None
) -> Callable[[], object]:
    """The batch that follows a night. Its arguments are parsed now, before any training."""
    try:
        own = shlex.split(typed)
    except ValueError as error:
        raise InputError(f"--batch: {error}. Write it as for a shell.") from None
    nights = ["--model", f"models:/{config.nightly.model}@champion", "--lake", lake]
    nights += ["--address", address] if address else []
    (app := typer.Typer(add_completion=False, rich_markup_mode=None)).command()(batch)
    command = typer.main.get_command(app)
    parsed = command.make_context("tsloom batch", [*nights, *own], obj=config.mlflow)
    return partial(command.invoke, parsed)
