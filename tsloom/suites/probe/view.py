"""The probe in the report."""

from collections.abc import Iterator

import polars as pl

from tsloom.report.charts import BLACK, line, panels, png, styles_of
from tsloom.report.grids import Grid, grid, of_metrics
from tsloom.report.view import LINEAGE, Chart, Headline, View
from tsloom.scoring.names import WRONG_COVARIATES
from tsloom.scoring.results import OVER_SEEDS, POOLED, Row, networks_of
from tsloom.scoring.words import arm_title, figure_text

_OF_A_LAYER = pl.col("depth").is_not_null()
_DESCENT = "from_descent_"
_SHOWN = (
    "nearest_steps",
    "from_nearest_descent",
    "from_ridge",
    "from_ridge_untrained",
    "from_truth",
)
_MOST_PANELS = 6


def _whole(rows: pl.DataFrame) -> pl.DataFrame:
    """A study's rows over its seeds, or one model's own."""
    return rows.filter(~POOLED, OVER_SEEDS | pl.col("study").is_null())


def _layer_title(row: Row) -> str:
    return f"{arm_title(row)}, layer {row['depth']}"


class ProbeView(View):
    title = "What the network does with its inputs"
    text = (
        "A network that uses its covariates does worse when it is given another series'. A layer's "
        "read-out is a linear map from the target's last token to the next value, fitted on other "
        "series. Its distance from a forecast is the share of its mean square that no multiple of "
        "that forecast explains, so 0 is the same and 1 is unrelated. "
        "Theorem 3.6 builds a network whose every layer takes one step of "
        f"gradient descent. {LINEAGE}"
    )
    averaged = _OF_A_LAYER

    def findings(self, rows: pl.DataFrame) -> Iterator[str]:
        rows = _whole(rows).filter(pl.col("setting").eq_missing(rows["setting"][0]))
        model = networks_of(rows)[0]
        mse = dict(rows.filter(metric="mse").select("model", "value").rows())
        first = rows.filter(model=model).row(0, named=True)
        if first["d"] > 1:
            yield (
                f"With another series' covariates, the MSE of {arm_title(first)} goes from "
                f"{figure_text(mse[model])} to {figure_text(mse[model + WRONG_COVARIATES])}."
            )
        if len(layers := rows.filter(_OF_A_LAYER, model=model).sort("depth")):
            each = map(figure_text, layers.filter(metric="from_nearest_descent")["value"])
            last = dict(layers.select("metric", "value").rows())
            yield (
                f"Layer by layer, its read-out is {', '.join(each)} from the nearest run of "
                "gradient descent, where 1 is unrelated. The last is nearest to "
                f"{last['nearest_steps']:.3g} steps, and is "
                f"{figure_text(last['from_ridge'])} from ridge."
            )

    def chart(self, rows: pl.DataFrame) -> bytes | None:
        arms = _whole(rows).filter(_OF_A_LAYER).partition_by("model", "setting")[:_MOST_PANELS]
        if not arms:
            return None
        figure, axes = panels(len(arms))
        for panel, arm in zip(axes, arms, strict=True):
            styles = styles_of(f"Layer {depth}" for depth in arm["depth"])
            for layer in arm.with_columns(low="value", high="value").partition_by("depth"):
                name, metric = f"Layer {layer['depth'][0]}", pl.col("metric")
                descent = layer.filter(metric.str.starts_with(_DESCENT))
                descent = descent.with_columns(k=metric.str.strip_prefix(_DESCENT).cast(int))
                line(panel, descent, "k", name, (styles[name][0], "-"))
                ridge, place = layer.filter(metric="from_ridge")["value"], 3 * max(descent["k"])
                panel.plot([place], ridge, "D", color=styles[name][0])
            panel.plot([], [], "D", color=BLACK, label="Distance from ridge")
            panel.set(xlabel="Steps of gradient descent, k", ylabel="Distance of the read-out")
            panel.set_ylim(bottom=0)
            panel.set_title(arm_title(arm.row(0, named=True)), parse_math=False)
        return png(figure)

    def grids(self, rows: pl.DataFrame) -> list[Grid]:
        rows = _whole(rows)
        scores = of_metrics(rows.filter(pl.col("model").is_in(networks_of(rows))), ["skill", "mse"])
        return [
            grid("With the true covariates, and with wrong ones", scores, arm_title, "metric"),
            grid("Each layer's read-out", of_metrics(rows, _SHOWN), _layer_title, "metric"),
        ]

    def headlines(self, rows: pl.DataFrame) -> Iterator[Headline]:
        own = _whole(rows).filter(pl.col("model").is_in(networks_of(rows)), metric="skill")
        for row in own.iter_rows(named=True):
            yield Headline(f"{arm_title(row)}, d {row['d']}, q {row['q']}", row)

    study_grids, study_headlines = grids, headlines

    def study_charts(self, rows: pl.DataFrame, losses: pl.DataFrame) -> list[Chart]:
        return [("", chart)] if (chart := self.chart(rows)) else []
