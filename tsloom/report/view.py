"""A suite's part of the report, of a study's comparison, and of MLflow's metrics."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import ClassVar, NamedTuple

import polars as pl

from tsloom.report.grids import Grid, arms_grid, at_longest_context, paired_grid
from tsloom.scoring.findings import MEASURES, Measure
from tsloom.scoring.over_seeds import over_seeds
from tsloom.scoring.results import OVER_SEEDS, Row
from tsloom.scoring.skill import Yardstick
from tsloom.scoring.words import label, row_text

LINEAGE = "{lineage}"  # in a view's text, it stands for what the models were trained on

Chart = tuple[str, bytes]  # (caption, PNG)


class Headline(NamedTuple):
    title: str
    row: Row
    name: str = ""  # for programs, such as `seen`; by default, from the title


class Point(NamedTuple):
    """Where a row goes among MLflow's metrics."""

    row: Row
    where: Iterable[str] = ()  # the parts of its key, between its setting and its metric
    step: int | None = None


class View:
    """`rows` are one experiment's results. The `study_` methods take those of all arms."""

    title: ClassVar[str] = ""
    text: ClassVar[str] = ""
    own_chart: ClassVar[str] = ""  # what `Scored.chart` shows; a study repeats it for each arm
    names_study: ClassVar[bool] = True  # whether headlines do, in a report of several studies
    yardstick: ClassVar[Yardstick] = Yardstick()
    averaged: ClassVar[pl.Expr] = pl.lit(False)  # rows to average over seeds; see `over_seeds`
    measures: ClassVar[Mapping[str, Measure]] = MEASURES

    def chart(self, rows: pl.DataFrame) -> bytes | None:
        return None

    def grids(self, rows: pl.DataFrame) -> list[Grid]:
        return []

    def headlines(self, rows: pl.DataFrame) -> Iterable[Headline]:
        return ()

    def findings(self, rows: pl.DataFrame) -> Iterable[str]:
        """A sentence or two for the report's opening, from one model's rows or a study's."""
        headlines = self.study_headlines if rows["study"][0] else self.headlines
        for title, row, _ in islice(headlines(rows), 1):
            yield f"{title}: the {label(row['metric'], start=False)} is {row_text(row)}."

    def points(self, rows: pl.DataFrame) -> Iterator[Point]:
        for row in rows.iter_rows(named=True):
            yield Point(row, (), row["depth"] or row["n"])

    def pooled(self, rows: pl.DataFrame, losses: pl.DataFrame | None) -> pl.DataFrame:
        return over_seeds(rows, losses, self.averaged, self.yardstick)

    def study_charts(self, rows: pl.DataFrame, losses: pl.DataFrame) -> Iterable[Chart]:
        """With none, each arm's own chart is shown."""
        return ()

    def study_grids(self, rows: pl.DataFrame) -> list[Grid]:
        rows = at_longest_context(rows).filter(OVER_SEEDS)
        by_metric = [
            arms_grid(f"{label(name)} at the longest context", rows.filter(metric=name), "model")
            for name in ("skill", "excess_mse", "mse")
        ]
        return [*by_metric, paired_grid(rows)]

    def study_headlines(self, rows: pl.DataFrame) -> Iterable[Headline]:
        return ()

    def study_notes(self, losses: pl.DataFrame) -> Iterable[str]:
        if losses["test_set"].n_unique() > losses["dataset"].n_unique():
            yield "Arms with different test series or contexts are not compared."

    def study_warnings(self, losses: pl.DataFrame) -> Iterable[str]:
        """Notes that the terminal shows too."""
        return ()


class AveragedView(View):
    """Every figure is averaged over a study's seeds, and is then shown as one model's would be."""

    axis: ClassVar[str | None] = None  # the column that its curves run along

    averaged = pl.lit(True)
    names_study = False

    def points(self, rows: pl.DataFrame) -> Iterator[Point]:
        for row in rows.iter_rows(named=True):
            step = row[self.axis] if self.axis else None
            where = [row["dataset"], row["horizon"] and f"h{row['horizon']}"]
            where += [self.axis] * (step is not None)  # keeps a curve apart from its pooled figure
            yield Point(row, filter(None, where), step)

    def study_charts(self, rows: pl.DataFrame, losses: pl.DataFrame) -> Iterable[Chart]:
        chart = self.chart(rows.filter(OVER_SEEDS))
        return [("", chart)] if chart else []

    def study_grids(self, rows: pl.DataFrame) -> list[Grid]:
        return self.grids(rows.filter(OVER_SEEDS))

    def study_headlines(self, rows: pl.DataFrame) -> Iterable[Headline]:
        return self.headlines(rows.filter(OVER_SEEDS))

    def study_notes(self, losses: pl.DataFrame) -> Iterable[str]:
        return ()
