"""Any suite's figures in the report, by data set, model and metric."""

from collections.abc import Iterator

import polars as pl

from tsloom.report.charts import panels, png, styles_of
from tsloom.report.grids import Grid, arms_grid, paired_grid
from tsloom.report.view import LINEAGE, AveragedView, Headline
from tsloom.scoring.results import networks_of
from tsloom.scoring.words import arm_name, arm_title, label

_OWN = pl.col("versus").is_null()


def _metrics(rows: pl.DataFrame) -> list[pl.DataFrame]:
    return rows.filter(_OWN).partition_by("metric")


class SimpleView(AveragedView):
    text = f"Each figure is a mean over one case's tests, with its 95% interval. {LINEAGE}"

    def chart(self, rows: pl.DataFrame) -> bytes:
        metrics, styles = _metrics(rows), styles_of(rows["model"])
        datasets = rows["dataset"].unique(maintain_order=True).to_list()
        arms = rows.select("model", "setting").unique(maintain_order=True).to_dicts()
        figure, axes = panels(len(metrics), height=1.4 + 0.18 * len(datasets) * (len(arms) + 1))
        for panel, own in zip(axes, metrics, strict=True):
            for row in own.iter_rows(named=True):
                arm = arms.index({"model": row["model"], "setting": row["setting"]})
                place = datasets.index(row["dataset"]) + (arm - (len(arms) - 1) / 2) / (
                    len(arms) + 1
                )
                colour, name = styles[row["model"]][0], label(row["model"])
                panel.plot(row["value"], place, "o", color=colour, markersize=5, label=name)
                if row["low"] is not None:
                    panel.hlines(place, row["low"], row["high"], color=colour, linewidth=1.2)
                if row["setting"]:
                    panel.annotate(
                        f"  {row['setting']}",
                        (row["high"] or row["value"], place),
                        va="center",
                        size=7,
                        parse_math=False,
                    )
            panel.set_yticks(range(len(datasets)), datasets, parse_math=False)
            panel.set_xlabel(label(own["metric"][0]), parse_math=False)
            panel.set_ylim(len(datasets) - 0.5, -0.5)
        return png(figure)

    def grids(self, rows: pl.DataFrame) -> list[Grid]:
        return [arms_grid(label(own["metric"][0]), own, "model") for own in _metrics(rows)]

    def study_grids(self, rows: pl.DataFrame) -> list[Grid]:
        return [*super().study_grids(rows), paired_grid(rows)]

    def headlines(self, rows: pl.DataFrame) -> Iterator[Headline]:
        first = _metrics(rows)[0]
        for row in first.filter(pl.col("model").is_in(networks_of(rows))).iter_rows(named=True):
            whose = (f", {arm_title(row)}", f"/{arm_name(row)}") if row["study"] else ("", "")
            where = f"{row['experiment']}/{row['dataset']}{whose[1]}"
            yield Headline(f"{label(row['experiment'])}: {row['dataset']}{whose[0]}", row, where)
