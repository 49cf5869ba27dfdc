"""The scaling law in the report."""

from collections.abc import Iterator

import polars as pl

from tsloom.report.grids import Grid, grid
from tsloom.report.view import LINEAGE, AveragedView, Headline, Point
from tsloom.scoring.results import OVER_SEEDS, Row
from tsloom.scoring.words import arm_title, figure_text, row_text
from tsloom.suites.scaling import HELD_OUT

_OF_THE_LAW = pl.col("group").is_null()


class ScalingView(AveragedView):
    title = "Scaling"
    text = (
        "Small models are trained at several widths and budgets. The law excess MSE = floor + A / "
        "parameters^alpha + B / tokens^beta is fitted to them, with intervals from resampling "
        "those trainings. The best size grows as the budget to the power of the size exponent. The "
        f"main model is held out of the fit, and tests its prediction. {LINEAGE}"
    )

    def findings(self, rows: pl.DataFrame) -> Iterator[str]:
        rows = rows.filter(OVER_SEEDS | pl.col("study").is_null()).partition_by("model", "setting")[
            0
        ]
        law = {row["metric"]: row for row in rows.filter(_OF_THE_LAW).iter_rows(named=True)}
        held_out = dict(rows.filter(group=HELD_OUT).select("metric", "value").rows())
        if law:
            largest = max(rows.filter(pl.col("group") != HELD_OUT, metric="flops")["value"])
            yield (
                f"The best size grows as the budget to the power {row_text(law['size_exponent'])}. "
                f"For a run with {held_out['flops'] / largest:.2g} times the largest budget, "
                f"the law predicts an excess MSE of {row_text(law['predicted_excess_mse'])}. That "
                f"run has {figure_text(held_out['excess_mse'])}, so the prediction is off by "
                f"{law['prediction_miss']['value']:+.0%}."
            )

    def headlines(self, rows: pl.DataFrame) -> Iterator[Headline]:
        shown = ["size_exponent", "predicted_excess_mse", "prediction_miss"]
        held_out = rows.filter(group=HELD_OUT, metric="excess_mse")
        for row in pl.concat([held_out, rows.filter(pl.col("metric").is_in(shown))]).rows(
            named=True
        ):
            what = "the held-out run" if row["metric"] != shown[0] else "the law"
            yield Headline(f"{arm_title(row)}, {what}", row, "" if row["study"] else "scaling")

    def grids(self, rows: pl.DataFrame) -> list[Grid]:
        def title(row: Row) -> str:
            return f"{arm_title(row)}, {row['group'].replace('_', ' ')}"

        trainings = rows.filter(~_OF_THE_LAW, pl.col("metric") != "budget")
        return [
            grid("The law", rows.filter(_OF_THE_LAW), arm_title, "metric"),
            grid("The trainings, by width and share of the budget", trainings, title, "metric"),
        ]

    def points(self, rows: pl.DataFrame) -> Iterator[Point]:
        return (Point(row, filter(None, [row["group"]])) for row in rows.iter_rows(named=True))

    def pooled(self, rows: pl.DataFrame, losses: pl.DataFrame | None) -> pl.DataFrame:
        """The law's rows keep their empty group, which is not that of the training before them."""
        parts = rows.filter(_OF_THE_LAW), rows.filter(~_OF_THE_LAW)
        return pl.concat([AveragedView.pooled(self, part, losses) for part in parts if len(part)])
