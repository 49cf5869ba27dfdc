"""One self-contained HTML page of a run's results."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import polars as pl

from tsloom.evaluation import theory
from tsloom.evaluation.grids import Grid, Presentation, Row, grid
from tsloom.evaluation.scores import NETWORK
from tsloom.evaluation.summary import POOLED, figure_text, headlines, interval_text, label


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    chart: bytes | None = None
    grids: Sequence[Grid] = ()
    table: Sequence[Sequence[str]] = ()  # plain text, with the header first
    notes: Sequence[str] = ()


def _cell_title(row: Row) -> str:
    return "Pooled" if row["d"] is None else f"d {row['d']}, q {row['q']}"


def _series_title(row: Row) -> str:
    return str(row["dataset"] if row["column"] is None else f"{row['dataset']}: {row['column']}")


def _synthetic_grids(rows: pl.DataFrame) -> list[Grid]:
    context = max(rows["context"])
    rows = rows.filter(pl.col("model") != "oracle", context=context)
    return [
        grid(f"{label(name)} at context {context}", rows.filter(metric=name), _cell_title, "model")
        for name in ("skill", "excess_mse", "mse")
    ]


def _generalization_grids(rows: pl.DataFrame) -> list[Grid]:
    own = rows.filter(pl.col("metric") != "mae", model=NETWORK)
    return [grid("Scores against n", own, lambda row: f"n = {row['n']:,}", "metric")]


def _real_grids(rows: pl.DataFrame) -> list[Grid]:
    rows, whole = rows.filter(metric="mse"), pl.col("column").is_null()
    return [
        grid("MSE in standard units", rows.filter(whole), _series_title, "model"),
        grid("MSE of each variable", rows.filter(~whole), _series_title, "model"),
    ]


_EXPERIMENTS: dict[str, Presentation] = {
    "context": (
        "Error against context length",
        "Fresh series from the AR prior, pooled over its values of d and q. The baselines "
        "are told q. Bayes is also told the prior, the noise variance and the units; MOIRAI is "
        "told nothing.",
        _synthetic_grids,
    ),
    "unseen": (
        "Unseen d and q",
        "More variates, more lags, or both, than any pretraining series had.",
        lambda rows: _synthetic_grids(rows.filter(~POOLED)),
    ),
    "families": (
        "Each family of the mixture",
        "Fresh series of each family, scored against the observed next value. No Bayes forecast is "
        "known here. The oracle is the true conditional mean, which no model can reach; the linear "
        "baselines see every variate, and fit an intercept.",
        lambda rows: [grid("MSE", rows.filter(metric="mse"), _series_title, "model")],
    ),
    "generalization": (
        "Generalization against n",
        "Small models, each pretrained for the same number of steps on the first n series of one "
        "stream, and tested on the same fresh series. Losses are averaged over context lengths. "
        "The intervals cover the sampling of series, not the training seed.",
        _generalization_grids,
    ),
    "real": (
        "Real series",
        "One step ahead on rolling origins over the last 20% of each series, each variable alone, "
        "in units of its deviation over the first 60%. The model has seen synthetic series only. "
        "No Bayes forecast is known here, so persistence is the yardstick.",
        _real_grids,
    ),
    **theory.PRESENTATIONS,
}


def _divergences(rows: pl.DataFrame) -> Iterator[str]:
    """From the finest rows alone, since pooled rows count the same forecasts again."""
    finest = rows.filter(~POOLED | pl.col("column").is_not_null())
    counted = (rows if finest.is_empty() else finest).filter(metric="diverged")
    for (model,), own in counted.group_by("model", maintain_order=True):
        yield (
            f"{label(model)} diverged on {sum(own['value']):,.0f} forecasts. "
            "They are left out of its scores."
        )


def experiment_section(rows: pl.DataFrame, chart: bytes | None, notes: Sequence[str]) -> Section:
    title, text, grids = _EXPERIMENTS[rows["experiment"][0]]
    filled = [one for one in grids(rows) if one.rows]
    return Section(title, text, chart, filled, notes=[*notes, *_divergences(rows)])


def render(results: pl.DataFrame, sections: Sequence[Section], settings: Mapping[str, Any]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tsloom.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return templates.get_template("report.html.jinja").render(
        headlines=headlines(results),
        sections=sections,
        settings=settings,
        label=label,
        figure_text=figure_text,
        interval_text=interval_text,
        base64=lambda content: base64.b64encode(content).decode(),
    )
