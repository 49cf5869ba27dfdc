"""A suite must give labelled results that the report, MLflow and a study can each take."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from tsloom.lake.storage import Location
from tsloom.report.page import headlines_of, render, section_of
from tsloom.report.view import LINEAGE, Chart, View
from tsloom.scoring.results import OVER_SEEDS, SCHEMA, networks_of
from tsloom.suites import view_of
from tsloom.suites.suite import Scored, Suite
from tsloom_pipeline.contracts.toys import TINY_MOIRAI, require, scored_by, toy_config
from tsloom_pipeline.studies.experiments import Inputs, experiments


def check_suite(name: str, root: Location, overrides: Sequence[str]) -> None:
    config = toy_config([TINY_MOIRAI, f"evaluate.experiments={name}", *overrides])
    stage = experiments(Inputs(config))[name]
    check_scored(stage.spec, scored_by(stage, root))


def check_scored(suite: Suite, scored: Scored) -> None:
    name, rows, view = suite.name, scored.results, view_of(suite.name)
    holds = partial(require, name)
    holds(rows.schema == SCHEMA, "its results must have the columns of the results table")
    labels = rows.select("experiment", "seed").unique().rows()
    holds(labels == [(name, suite.seed)], "every row must have its name and its seed")
    holds(rows["value"].is_finite().all(), "its figures must be finite")
    holds(set(suite.measures) <= set(view.measures), "its view must know each of its `measures`")
    if scored.losses is not None and suite.measures:
        models = {*suite.baselines, *networks_of(rows)}
        holds(models <= set(scored.losses["model"]), "its losses must have every model")
    _check_shown(name, view, rows, [("", scored.chart or view.chart(rows) or b"")])
    points = view.points(rows.filter(pl.col("column").is_null()))
    places = [(*where, step, row["metric"], row["model"]) for row, where, step in points]
    holds(0 < len(places) == len(set(places)), "each figure must have its own key in MLflow")

    losses = None if scored.losses is None else _of_two_seeds(scored.losses)
    rows = view.pooled(_of_two_seeds(rows), losses)
    charts = view.study_charts(rows, pl.DataFrame() if losses is None else losses)
    _check_shown(name, view, rows, list(charts))
    if losses is not None:
        cell = ["model", "dataset", "d", "q", "context", "n"]
        mse = rows.filter(pl.col("column").is_null(), metric="mse")
        both = mse.filter(OVER_SEEDS).join(mse.filter(seed=0), cell, nulls_equal=True)
        is_same = len(both) and np.allclose(both["value"], both["value_right"], 1e-6, 0)
        holds(is_same, "the mean of its losses must be its `mse`")


def _of_two_seeds(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(
        rows.with_columns(study=pl.lit("s"), seed=pl.lit(seed, pl.Int64)) for seed in (0, 1)
    )


def _check_shown(name: str, view: View, rows: pl.DataFrame, charts: Sequence[Chart]) -> None:
    section = section_of(view, rows, charts, [], "It has seen nothing.")
    headlines = list(headlines_of(view, rows, several_studies=False))
    require(
        name,
        all(one.endswith(".") for one in view.findings(rows)),
        "its findings must be sentences",
    )
    require(name, section.grids, "its view must give a table")
    is_unique = len({line["key"] for line in headlines}) == len(headlines)
    require(name, is_unique, "each headline must have its own key")
    require(name, all(one.startswith(b"\x89PNG") for _, one in charts), "its charts must be PNG")
    require(name, LINEAGE not in render(rows, headlines, [section], {}), "its page must render")
