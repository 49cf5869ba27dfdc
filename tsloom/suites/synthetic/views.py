"""The synthetic suites in the report."""

from collections.abc import Iterator

import polars as pl

from tsloom.report.context_charts import by_test_set, lookback_chart
from tsloom.report.grids import Grid, at_longest_context, grid, of_metrics
from tsloom.report.view import LINEAGE, Chart, Headline, Point, View
from tsloom.scoring.names import NETWORK
from tsloom.scoring.results import OVER_SEEDS, POOLED, Row, networks_of
from tsloom.scoring.words import arm_title, label, row_text
from tsloom.suites.synthetic.charts import context_chart, heat_map, unseen_chart

_MOST_NAMED = 3  # networks in a finding


def _cell_title(row: Row) -> str:
    return "Pooled" if row["d"] is None else f"d {row['d']}, q {row['q']}"


def _main_figures(rows: pl.DataFrame) -> Iterator[Row]:
    """Each network's skill in each cell, or its excess MSE where skill is undefined."""
    own = at_longest_context(rows).filter(pl.col("model").is_in(networks_of(rows)))
    for cell in own.partition_by("model", "setting", "d", "q"):
        yield of_metrics(cell, ["skill", "excess_mse", "mse"]).row(0, named=True)


class _CellsView(View):
    def grids(self, rows: pl.DataFrame) -> list[Grid]:
        rows = at_longest_context(rows)
        where = f"at context {rows['context'][0]}"
        return [
            grid(f"{label(name)} {where}", rows.filter(metric=name), _cell_title, "model")
            for name in ("skill", "excess_mse", "mse")
        ]


def _figure(row: Row, after: Row | None = None) -> str:
    is_named = after and after["metric"] == row["metric"]
    name = "a skill" if row["metric"] == "skill" else f"an {label(row['metric'], start=False)}"
    return f"{name} of " * (not is_named) + row_text(row)


class ContextView(_CellsView):
    series = "fresh AR series"
    title = "Error against context length"
    text = (
        "Fresh series of the AR prior. The baselines are told q. Bayes is also told the prior, the "
        "noise variance and the units; a network is told nothing. Where no Bayes is known, the "
        f"oracle stands in: the true conditional mean, which no model can reach. {LINEAGE}"
    )

    def chart(self, rows: pl.DataFrame) -> bytes:
        return context_chart(rows)

    def findings(self, rows: pl.DataFrame) -> Iterator[str]:
        own = list(_main_figures(rows.filter(POOLED, OVER_SEEDS | pl.col("study").is_null())))
        first = own[0]
        text = (
            f"{arm_title(first)} has {_figure(first)} on {self.series}, at context "
            f"{first['context']}"
        )
        others = (
            f"For “{arm_title(row)}” it is {_figure(row, first)}" for row in own[1:_MOST_NAMED]
        )
        yield ". ".join([text, *others]) + "."

    def headlines(self, rows: pl.DataFrame) -> Iterator[Headline]:
        for row in _main_figures(rows.filter(POOLED)):
            yield Headline(f"AR prior {row['dataset']}, context {row['context']}", row, "seen")

    def points(self, rows: pl.DataFrame) -> Iterator[Point]:
        return (Point(row, (), row["context"]) for row in rows.filter(POOLED).iter_rows(named=True))

    def study_charts(self, rows: pl.DataFrame, losses: pl.DataFrame) -> list[Chart]:
        return [("", lookback_chart(by_test_set(rows, losses)))]

    def study_headlines(self, rows: pl.DataFrame) -> Iterator[Headline]:
        for row in _main_figures(rows.filter(POOLED, OVER_SEEDS)):
            yield Headline(f"{arm_title(row)}, {row['experiment']}", row)


class UnseenView(ContextView):
    series = "unseen numbers of variates and lags"
    title = "Unseen d and q"
    text = (
        "Numbers of variates or lags beyond those of the AR prior, unless a panel is marked as "
        f"seen. Series from any other source may have had them. {LINEAGE}"
    )

    def chart(self, rows: pl.DataFrame) -> bytes:
        return unseen_chart(rows)

    def grids(self, rows: pl.DataFrame) -> list[Grid]:
        return super().grids(rows.filter(~POOLED))

    def headlines(self, rows: pl.DataFrame) -> Iterator[Headline]:
        for row in _main_figures(rows.filter(~POOLED)):
            yield Headline(f"{label(row['group'])} ({_cell_title(row)})", row, _cell_key(row))

    def points(self, rows: pl.DataFrame) -> Iterator[Point]:
        for row in rows.filter(~POOLED).iter_rows(named=True):
            yield Point(row, [_cell_key(row)], row["context"])


class GridView(_CellsView):
    title = "Skill by d and q"
    text = (
        "Fresh series of each shape, at the longest context. The outline holds the shapes of "
        f"the AR prior. A cell says n/a where Bayes does not clearly beat the mean. {LINEAGE}"
    )

    def chart(self, rows: pl.DataFrame) -> bytes:
        return heat_map(rows)

    def points(self, rows: pl.DataFrame) -> Iterator[Point]:
        for row in rows.iter_rows(named=True):
            yield Point(row, [_cell_key(row)] if row["d"] else [])

    def study_charts(self, rows: pl.DataFrame, losses: pl.DataFrame) -> Iterator[Chart]:
        networks = rows.filter(OVER_SEEDS, pl.col("model").is_in(networks_of(rows)))
        for own in networks.partition_by("setting", "model"):
            chart = heat_map(own.with_columns(model=pl.lit(NETWORK)))
            yield arm_title(own.row(0, named=True)), chart


def _cell_key(row: Row) -> str:
    return f"d{row['d']}_q{row['q']}"
