"""`tsloom forecast`, `backtest` and `finetune`. None of them starts Ray."""

import json
import math
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from tsloom.forecasting.read_options import ReadOptions
from tsloom.lake import DEFAULT_LAKE
from tsloom_pipeline.cli.options import AsJson, File, path_option
from tsloom_pipeline.cli.reading import Targets, with_reading

Covariates = Annotated[
    list[str] | None,
    typer.Option(
        "--covariate", metavar="COL", help="A column whose past may help; repeat for more."
    ),
]
Known = Annotated[
    list[str] | None,
    typer.Option(
        "--known",
        metavar="COL",
        help="A column that is known ahead, such as a plan; repeat for more, or give none.",
    ),
]
Holidays = Annotated[
    str | None,
    typer.Option("--holidays", metavar="PLACE", help="Use its public holidays: DE, or DE-BY."),
]
Quantiles = Annotated[
    str | None,
    typer.Option(
        "--quantiles", metavar="LEVELS", help="Such as 0.05,0.5,0.95. Default: the nine deciles."
    ),
]
ScoredHorizon = Annotated[
    int | None, typer.Option("--horizon", metavar="H", help="Steps to score. Default: a season.")
]
StoreLake = Annotated[
    str,
    typer.Option(
        "--lake", metavar="URI", envvar="TSLOOM_LAKE", help="Whose MLflow store --model is in."
    ),
]
_MODEL = "A folder, hf://OWNER/NAME, or an MLflow URI. Default: the bundled model."
_ANY_MODEL = f"{_MODEL} With stvnn, a covariance network is trained on the file."


@with_reading
def forecast(
    file: File,
    horizon: Annotated[int, typer.Option(metavar="H", help="Steps to forecast.")],
    target: Targets = None,
    covariate: Covariates = None,
    known: Known = None,
    holidays: Holidays = None,
    quantiles: Quantiles = None,
    model: Annotated[str | None, typer.Option(metavar="M", help=_ANY_MODEL)] = None,
    out: Annotated[
        Path | None, path_option("FILE", ".csv, .tsv, .parquet or .json. Default: CSV on stdout.")
    ] = None,
    plot: Annotated[Path | None, path_option("FILE", "A fan chart, as .png.")] = None,
    lake: StoreLake = DEFAULT_LAKE,
    *,
    reading: ReadOptions,
) -> None:
    """Forecast a file's series: the mean and quantiles, with their future times."""
    from tsloom.applied.columns import Columns
    from tsloom.applied.forecasts import forecast_table
    from tsloom.applied.levels import levels_of
    from tsloom.forecasting.tables import read_regular
    from tsloom_pipeline.cli import inputs, outputs
    from tsloom_pipeline.console import warn
    from tsloom_pipeline.model_sources import open_model

    read = [file, *inputs.of_model(model)]
    outputs.check("--out", out, read, outputs.TABLES)
    outputs.check("--plot", plot, [*read, out], [".png"])
    levels, columns = levels_of(quantiles), Columns(target, covariate, known, holidays)
    table = read_regular(file, reading)
    forecasts = forecast_table(table, horizon, columns, open_model(model, lake), warn, levels)
    outputs.write_table(out, forecasts.frame())
    if plot:
        from tsloom.applied.fan_chart import fan_chart

        outputs.write(plot, fan_chart(forecasts))
    if written := " and ".join(str(path) for path in (out, plot) if path):
        print(f"Wrote {written}: {len(forecasts.targets):,} series.", file=sys.stderr)


@with_reading
def backtest(
    file: File,
    horizon: ScoredHorizon = None,
    target: Targets = None,
    covariate: Covariates = None,
    known: Known = None,
    holidays: Holidays = None,
    quantiles: Quantiles = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="M", help=f"{_ANY_MODEL} Repeat to compare several.")
    ] = None,
    origins: Annotated[int, typer.Option(metavar="N", help="Forecasts of each series.")] = 10,
    season: Annotated[
        int | None, typer.Option(metavar="N", help="Steps in a cycle. Default: by the frequency.")
    ] = None,
    context: Annotated[
        int | None, typer.Option(metavar="N", help="The most steps a model gets. Default: its own.")
    ] = None,
    peers: Annotated[bool, typer.Option(help="Also rank Chronos, if it is installed.")] = True,
    out: Annotated[Path | None, path_option("FILE", "The ranking, as a table.")] = None,
    lake: StoreLake = DEFAULT_LAKE,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Rank the model, the baselines and any installed peer on a file, on rolling origins."""
    from tsloom.applied.backtests import NAIVE, Plan, backtest_table
    from tsloom.applied.columns import Columns
    from tsloom.applied.levels import levels_of
    from tsloom.forecasting.peers import peer_name
    from tsloom.forecasting.tables import read_regular
    from tsloom.scoring.names import NETWORK, is_baseline
    from tsloom.scoring.words import estimate_text
    from tsloom_pipeline import console
    from tsloom_pipeline.cli import inputs, outputs
    from tsloom_pipeline.model_sources import open_model

    read = [file, *(part for one in (None, *(model or ())) for part in inputs.of_model(one))]
    outputs.check("--out", out, read, outputs.TABLES)
    plan = Plan(horizon, origins, season, context, levels_of(quantiles))
    table, columns = read_regular(file, reading), Columns(target, covariate, known, holidays)
    models = bundled = {NETWORK: open_model(None, lake)}
    if model:
        taken = (NETWORK, *NAIVE)
        names = [peer_name(m) or (f"./{m}" if is_baseline(m) or m in taken else m) for m in model]
        models = {name: open_model(m, lake) for name, m in zip(names, model, strict=True)}

    def started(name: str) -> None:
        if console.err.is_terminal:
            console.err.print(f"Scoring {name}...", style="dim")

    result = backtest_table(table, columns, models, plan, peers, console.warn, started, bundled)
    if out:
        outputs.write_table(out, result.ranking)
    rows, gains = result.ranking.to_dicts(), result.gains.to_dicts()
    if as_json:
        print(json.dumps(_finite(vars(result) | {"ranking": rows, "gains": gains}), indent=2))
        return
    print(
        f"{result.windows:,} forecasts of {result.horizon:,} steps, on {result.series:,} series. "
        "Lower is better. Brackets are 95% intervals.\n"
        "MASE scores the median, and RMSE and bias score the mean.\n"
    )
    headers = ["Model", "MASE", f"Over {result.best_naive}", "Quantile loss"]
    headers += [_in_band(result.quantiles), "RMSE", "Bias"]
    cells = [
        [row["model"]]
        + [estimate_text(row[n], row[f"{n}_low"], row[f"{n}_high"]) for n in ("mase", "relative")]
        + [estimate_text(row["quantile_loss"], None, None), f"{row['coverage']:.0%}"]
        + [estimate_text(row[n], None, None) for n in ("rmse", "bias")]
        for row in rows
    ]
    console.print_columns(headers, cells)
    if gains:
        _print_gains(gains)
    print(f"\n{result.verdict}")


@with_reading
def finetune(
    file: File,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="A new folder. Default: FILE's name + -model.")
    ] = None,
    horizon: ScoredHorizon = None,
    target: Targets = None,
    covariate: Covariates = None,
    known: Known = None,
    holidays: Holidays = None,
    quantiles: Quantiles = None,
    model: Annotated[str | None, typer.Option(metavar="M", help=_MODEL)] = None,
    steps: Annotated[int, typer.Option(metavar="N")] = 200,
    learning_rate: Annotated[float, typer.Option(metavar="RATE")] = 5e-4,
    seed: Annotated[int, typer.Option(metavar="N")] = 0,
    lake: StoreLake = DEFAULT_LAKE,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Adapt a model to a file, and score it before and after on the file's last part."""
    from tsloom.applied.columns import Columns
    from tsloom.applied.finetuning import Tuning, finetune_table
    from tsloom.applied.levels import levels_of
    from tsloom.forecasting.tables import read_regular
    from tsloom.scoring.words import figure_text
    from tsloom_pipeline import console
    from tsloom_pipeline.model_sources import open_model

    tuning = Tuning(horizon, steps, learning_rate, seed, levels_of(quantiles))
    table, columns = read_regular(file, reading), Columns(target, covariate, known, holidays)
    out = out or f"{file.stem}-model"
    start = open_model(model, lake)
    result = finetune_table(table, out, columns, start, tuning, console.warn, console.err.print)
    if as_json:
        relative = {end: getattr(result.relative, end) for end in ("value", "low", "high")}
        print(json.dumps(_finite(asdict(result) | {"relative": relative}), indent=2))
        return
    print(f"{result.windows:,} forecasts of {result.horizon:,} steps, on the held-out last part.\n")
    cells = [
        [name, figure_text(one.mase), figure_text(one.quantile_loss), f"{one.coverage:.0%}"]
        for name, one in (("Before", result.before), ("After", result.after))
    ]
    console.print_columns(["", "MASE", "Quantile loss", _in_band(result.quantiles)], cells)
    print(f"\n{result.verdict}\nModel    {result.model}")


def _in_band(levels: Sequence[float]) -> str:
    from tsloom.applied.levels import band_name, band_of

    return f"In the {band_name(*band_of(levels))} band"


def _print_gains(gains: Sequence[dict[str, Any]]) -> None:
    from tsloom.scoring.words import estimate_text
    from tsloom_pipeline import console

    print("\nA covariate's gain is how much lower the MASE is with it than without it.\n")
    cells = []
    for row in gains:
        gain = "none" if row["gain"] is None else f"{row['gain']:.1%}"
        if None not in (row["gain_low"], row["gain_high"]):
            gain += f" ({row['gain_low']:.1%} to {row['gain_high']:.1%})"
        name, without = row["covariate"] or "(together)", row["mase_without"]
        cells.append([row["model"], name, row["kind"], estimate_text(without, None, None), gain])
    console.print_columns(["Model", "Covariate", "Kind", "MASE without", "Gain"], cells)


def _finite(tree: object) -> object:
    """JSON has no infinity."""
    if isinstance(tree, dict):
        return {key: _finite(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return list(map(_finite, tree))
    return None if isinstance(tree, float) and not math.isfinite(tree) else tree
