"""A table's cells as text, whatever format they came from."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tsloom.forecasting.read_options import WORK_IT_OUT, ReadOptions
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables.decisions import Decisions

NO_NUMBERS = (
    "no column of numbers was found. Put one row for each time under a header, "
    "with commas, semicolons, tabs or pipes between the cells."
)


@dataclass(frozen=True)
class CellGrid:
    cells: pl.DataFrame  # stripped text, "" when empty
    lines: pl.Series  # each row's line in the file, from 1
    widths: pl.Series  # each row's number of cells in the file
    separator: str
    warnings: list[str]  # shared by every grid that is cut from this one
    options: ReadOptions = WORK_IT_OUT
    # Parquet files and frames know these, and text does not.
    header: list[str] | None = None
    exact: frozenset[str] = frozenset()  # the columns that were numbers already
    typed: dict[str, pl.Series] = field(default_factory=dict)  # the columns as they came
    ids_name_columns: bool = False  # the format has no columns, only named series
    decisions: Decisions = field(default_factory=Decisions)  # shared, as the warnings are

    @classmethod
    def of(
        cls, cells: pl.DataFrame, lines: pl.Series | None = None, options: ReadOptions = WORK_IT_OUT
    ) -> "CellGrid":
        """For cells that no separator has cut, so that every row is whole."""
        if lines is None:
            lines = pl.int_range(1, cells.height + 1, eager=True)
        return cls(cells, lines, pl.repeat(cells.width, cells.height, eager=True), ",", [], options)

    def has_text(self, columns: list[str] | None = None) -> pl.Series:
        """[row] whether any of these columns, or any at all, has something in it."""
        cells = pl.all() if columns is None else pl.col(columns)
        return self.cells.select(pl.any_horizontal(cells != "")).to_series()

    def keep(self, rows: pl.Series) -> "CellGrid":
        if rows.all():
            return self
        return replace(
            self,
            cells=self.cells.filter(rows),
            lines=self.lines.filter(rows),
            widths=self.widths.filter(rows),
            typed={name: column.filter(rows) for name, column in self.typed.items()},
        )

    def quote(self, rows: pl.Series, shown: pl.Series) -> str:
        """The first of these rows, for a refusal: "'31/2' on line 4"."""
        return f"{shown.filter(rows)[0]!r} on line {self.lines.filter(rows)[0]}"

    def warn(self, rows: pl.Series, shown: pl.Series, problem: str) -> None:
        if rows.any():
            lines = self.lines.filter(rows).to_numpy()
            warn_of_lines(self.warnings, lines, shown.filter(rows)[0], problem)

    def warn_of_first(self, shown: pl.Series, problem: str) -> None:
        """For a guess about a whole column, whose first cell is the example."""
        warn_of_lines(self.warnings, self.lines.head(1).to_numpy(), shown[0], problem)

    def row_text(self) -> pl.Series:
        joined = pl.concat_str(pl.all(), separator=self.separator)
        return self.cells.select(joined).to_series().str.strip_chars(self.separator)


def warn_of_lines(warnings: list[str], lines: np.ndarray, shown: str, problem: str) -> None:
    """One sentence for all the lines, so that a long file cannot flood the terminal."""
    more = ", ".join(map(str, lines[1:6])) + (" and others" if len(lines) > 6 else "")
    also = f" ({len(lines) - 1:,} more like it, on line {more})" if len(lines) > 1 else ""
    warnings.append(f"Line {lines[0]}: {shown[:60]!r} {problem}{also}.")


def more_like_it(count: int) -> str:
    """To follow the first of `count` examples."""
    return f" ({count - 1:,} more like it)" if count > 1 else ""


def how_to_merge() -> str:
    return f"{option('duplicates')}: first, last, mean, sum or count"


def name_columns(data: CellGrid, header: list[str]) -> tuple[CellGrid, list[str]]:
    """Gives each column a name of its own, and drops those with no label and no text.

    With it come the labels of the columns that are kept.
    """
    columns: dict[str, pl.Series] = {}
    written = []
    for cells, label in zip(data.cells.get_columns(), header, strict=False):
        if label or (cells != "").any():
            name = base = label or f"column {len(columns) + 1}"
            if re.fullmatch(r"\*|\^.*\$", name):
                name = base = f"{name} "  # polars would take the bare name for a pattern
            copy = 1
            while name in columns:
                copy += 1
                name = f"{base} ({copy})"
            if name != base:
                data.warnings.append(f"Two columns are named {base!r}, so one is read as {name!r}.")
            columns[name] = cells
            written.append(label)
    return replace(data, cells=pl.DataFrame(columns)), written
