"""Reads a user's file into series."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from tsloom.errors import InputError
from tsloom.forecasting.tables.dates import looks_like_date
from tsloom.forecasting.tables.delimited import read_delimited
from tsloom.forecasting.tables.grid import Grid
from tsloom.forecasting.tables.ids import find_id_columns, read_ids, row_number_columns
from tsloom.forecasting.tables.layout import NO_NUMBERS, find_table
from tsloom.forecasting.tables.numbers import read_numbers
from tsloom.forecasting.tables.timeline import find_timeline


@dataclass(frozen=True)
class Series:
    id: str | None  # the value of the id column in a long file
    column: str  # the header as written, or "column 1"... when there is none
    values: np.ndarray  # [time] float64, oldest first, NaN = missing
    times: np.ndarray | None  # [time] datetime64[us], or None without a time column


@dataclass(frozen=True)
class Table:
    time_column: str | None
    series: list[Series]
    warnings: list[str]


def read_table(path: str | os.PathLike[str]) -> Table:
    """Every series in a delimited text file. docs/files.md lists the forms that are read."""
    try:
        return _to_table(read_delimited(Path(path)))
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _to_table(sheet: Grid) -> Table:
    grid, header = find_table(sheet)
    timeline = find_timeline(grid, header is not None)
    used = row_number_columns(grid, header)
    keys = None
    if timeline:
        grid, keys = grid.keep(timeline.keys.is_not_null()), timeline.keys.drop_nulls()
        used += timeline.columns
    else:
        _check_untimed(sheet, grid)
    id_columns = find_id_columns(grid, [n for n in grid.cells.columns if n not in used], keys)
    names = [name for name in grid.cells.columns if name not in used + id_columns]
    columns = read_numbers(grid, names) if names else {}
    if not columns:
        raise InputError(NO_NUMBERS)

    times = time_column = None
    if timeline and keys is not None:
        if keys.dtype.is_temporal():
            times, time_column = keys.to_numpy(), timeline.columns[0]
        else:
            grid.warnings.append(
                f"Column {timeline.columns[0]!r} holds no dates, so it only orders the rows."
            )
    shown = grid.cells[timeline.columns[0]] if timeline else None
    series = [
        Series(series_id, name.strip(), values[rows], None if times is None else times[rows])
        for series_id, rows in _rows_by_series(grid, id_columns, keys, shown)
        for name, values in columns.items()
    ]
    return Table(time_column, series, grid.warnings)


def _check_untimed(sheet: Grid, grid: Grid) -> None:
    names = pl.Series(grid.cells.columns)
    periods = names.filter(looks_like_date(names) | names.str.contains(r"^(19|20)\d\d$"))
    if len(periods) > max(2, len(names) / 2):
        raise InputError(
            f"times such as {periods[0]!r} run across the header. "
            "Transpose the table, so that each row is one time."
        )
    blank = sheet.cells.select(pl.all_horizontal(pl.all() == "")).to_series()
    inside = sheet.lines.filter(blank & sheet.lines.is_between(grid.lines[0], grid.lines[-1]))
    if len(inside):
        grid.warnings.append(
            f"Line {inside[0]} is empty and is skipped, like any other empty line; "
            "write NA where a value is missing."
        )


def _rows_by_series(
    grid: Grid, id_columns: list[str], keys: pl.Series | None, shown: pl.Series | None
) -> list[tuple[str | None, np.ndarray]]:
    """Each id, in the file's order, with its rows in time order."""
    row = pl.int_range(grid.cells.height, eager=True)
    ids = read_ids(grid, id_columns)
    frame = pl.DataFrame({"id": ids, "key": row if keys is None else keys, "row": row})
    if shown is not None:
        repeated = frame.select(~pl.struct("id", "key").is_first_distinct()).to_series()
        grid.warn(repeated, shown, "repeats an earlier time, and both rows are kept in file order")
    groups = frame.group_by("id", maintain_order=True).agg(
        pl.col("row").sort_by("key", maintain_order=True)
    )
    return [(i, rows.to_numpy()) for i, rows in zip(groups["id"], groups["row"], strict=True)]
