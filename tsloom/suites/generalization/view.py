"""The n curve in the report."""

from collections.abc import Iterable, Iterator

import polars as pl

from tsloom.report.grids import Grid, arms_grid, at_longest_context, grid, of_metrics, paired_grid
from tsloom.report.view import LINEAGE, Chart, Headline, Point, View
from tsloom.scoring.findings import MEASURES
from tsloom.scoring.names import BAYES, BLIND_BAYES, MEAN, MEMORISER, NETWORK
from tsloom.scoring.results import OVER_SEEDS, POOLED, Row, networks_of
from tsloom.scoring.words import arm_title, figure_text, label, row_text
from tsloom.suites.generalization import MOST_MEMORISED
from tsloom.suites.generalization.charts import (
    bayes_of,
    chosen_networks,
    curve_chart,
    generalization_chart,
)
from tsloom.suites.generalization.curves import along_curves, curves, fit_table, gaps_over_seeds

_CURVE_METRICS = ("excess_mse", "generalization_gap", "train_mse", "mse", "skill")
_FIT_METRICS = ("slope", "floor", "largest_miss", "plain_slope", "steepest_slope", "excess_ratio")
_OF_THE_TRAINING = ("steps", "kept_step", "validation_series")
_OF_THE_SERIES = ("alpha_log_steps", "theorem_share")


class GeneralizationView(View):
    title = "Generalization"
    text = (
        "Each model is pretrained on the first n series of one stream, of T steps each, and tested "
        "on fresh series. Losses are averaged over context lengths. Excess MSE and skill are "
        "against the Bayes that the chart's axis names. A network is not told q or the units "
        "either. The posterior over the training processes is what a perfect memoriser would "
        f"forecast, and is drawn up to n = {MOST_MEMORISED:,}. {LINEAGE}"
    )
    averaged = pl.col("metric").is_in(["train_mse", *_OF_THE_SERIES, *_OF_THE_TRAINING]) | (
        pl.col("model") == MEMORISER
    )
    measures = {**MEASURES, **dict.fromkeys(["slope", "plain_slope", "excess_ratio"], along_curves)}

    def findings(self, rows: pl.DataFrame) -> Iterator[str]:
        rows = rows.filter(POOLED, OVER_SEEDS | pl.col("study").is_null())
        bayes = bayes_of(rows)
        for arm in rows.filter(pl.col("model").is_in(chosen_networks(rows))).partition_by("model"):
            excess = arm.filter(metric="excess_mse")
            if len(curve := excess.partition_by("setting")[0]) > 1:
                excess = curve.sort("n", "length")
            first, last = excess.row(0, named=True), excess.row(-1, named=True)
            text = f"{label(last['model'])} has an excess MSE of {figure_text(last['value'])} "
            text += f"at {_place(last, first)}"
            if len(excess) > 1:
                text += f", and of {figure_text(first['value'])} at {_place(first, last)}"
            yield f"{text}. That is measured from {bayes}."
            if len(given := arm.filter(metric="validation_series")["value"].unique()) == 1:
                yield f"Each training's weights were chosen on {given[0]:,.0f} validation series."
            slopes = {row["metric"]: row for row in arm.iter_rows(named=True)}
            if "slope" in slopes and arm["setting"].n_unique() == 1:
                above, plain = (row_text(slopes[name]) for name in ("slope", "plain_slope"))
                yield (
                    f"Its slope is {above} above a fitted floor, and {plain} with none, where "
                    "Theorem 4.4's bound has -1/2."
                )

    def chart(self, rows: pl.DataFrame) -> bytes:
        return generalization_chart(rows)

    def grids(self, rows: pl.DataFrame) -> list[Grid]:
        own = rows.filter(~pl.col("metric").is_in(["mae", *_OF_THE_SERIES]), model=NETWORK)
        others = rows.filter(pl.col("n").is_not_null(), metric="excess_mse")
        size = "n = {0[n]:,}".format
        return [
            grid("Scores against n", own, size, "metric"),
            grid("Excess MSE", others, size, "model"),
        ]

    def headlines(self, rows: pl.DataFrame) -> Iterator[Headline]:
        curve, n = rows.filter(model=NETWORK, metric="excess_mse"), pl.col("n")
        for row in curve.filter((n == n.min()) | (n == n.max())).iter_rows(named=True):
            yield Headline(f"Small model, n = {row['n']:,}", row, f"n{row['n']}")

    def points(self, rows: pl.DataFrame) -> Iterator[Point]:
        along_length = rows["length"].drop_nulls().n_unique() > 1
        for row in rows.filter(POOLED).iter_rows(named=True):
            if along_length:
                yield Point(row, [f"n{row['n']}"] if row["n"] else [], row["length"])
            else:
                yield Point(row, (), row["n"])

    def pooled(self, rows: pl.DataFrame, losses: pl.DataFrame | None) -> pl.DataFrame:
        assert losses is not None
        own = gaps_over_seeds(rows, losses), fit_table(losses)
        return pl.concat([super().pooled(rows, losses), *own])

    def study_charts(self, rows: pl.DataFrame, losses: pl.DataFrame) -> list[Chart]:
        return [("", curve_chart(rows))]

    def study_grids(self, rows: pl.DataFrame) -> list[Grid]:
        excess = rows.filter(POOLED, OVER_SEEDS, metric="excess_mse")
        shown = pl.col("model").is_in([*networks_of(rows), MEMORISER, BAYES, MEAN])
        own = at_longest_context(rows).filter(pl.col("model").is_in(chosen_networks(rows)))
        pooled, each = own.filter(POOLED, OVER_SEEDS), own.filter(POOLED, ~OVER_SEEDS)
        tables = {
            "Over the seeds": of_metrics(pooled, _CURVE_METRICS),
            "Excess MSE = floor + amplitude x size^slope": of_metrics(pooled, _FIT_METRICS),
            "The trainings": of_metrics(pooled, _OF_THE_TRAINING),
            "Each seed": of_metrics(each, _CURVE_METRICS),
            "The training series": of_metrics(pooled, _OF_THE_SERIES),
        }
        first, *rest = (arms_grid(name, one, "metric") for name, one in tables.items())
        beside = arms_grid("Excess MSE, with the references", excess.filter(shown), "model")
        return [first, beside, *rest, paired_grid(own)]

    def study_headlines(self, rows: pl.DataFrame) -> Iterator[Headline]:
        own = rows.filter(POOLED, OVER_SEEDS, pl.col("model").is_in(chosen_networks(rows)))
        for arm in own.partition_by("model", "setting"):
            last = arm.filter(metric="excess_mse").sort("n", "length").tail(1)
            fits = arm.filter(pl.col("metric").is_in(["slope", "floor"]))
            for row in pl.concat([last, fits]).iter_rows(named=True):
                sizes = [f"{k} {row[c]:,}" for k, c in (("n", "n"), ("T", "length")) if row[c]]
                yield Headline(", ".join([arm_title(row), *sizes]), row)

    def study_warnings(self, losses: pl.DataFrame) -> Iterable[str]:
        yield from filter(None, (curve.why_no_fit() for curve in curves(losses)))
        if (
            0
            < losses.filter(model=BLIND_BAYES)["setting"].n_unique()
            < losses["setting"].n_unique()
        ):
            yield (
                "Only some settings have a Bayes that is not told q or the units, so do not "
                "compare excess MSE or skill between those and the others."
            )


def _place(row: Row, other: Row) -> str:
    """What tells a point apart from another."""
    parts = {
        "n": f"n = {row['n']:,}",
        "length": f"T = {row['length']:,}",
        "setting": row["setting"],
    }
    return ", ".join(text for key, text in parts.items() if row[key] != other[key]) or parts["n"]
