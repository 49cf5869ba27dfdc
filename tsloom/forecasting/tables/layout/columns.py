"""Gives each column of the table its role: time, id, numbers or labels."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tsloom.errors import InputError
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables.categories import Category, read_category
from tsloom.forecasting.tables.grid import NO_NUMBERS, CellGrid
from tsloom.forecasting.tables.layout.across import Across, find_across, row_names, values_across
from tsloom.forecasting.tables.layout.header import find_table
from tsloom.forecasting.tables.layout.ids import (
    find_id_columns,
    given_ids,
    read_ids,
    row_number_columns,
)
from tsloom.forecasting.tables.layout.pivots import unpivot
from tsloom.forecasting.tables.layout.receipts import (
    is_code,
    is_quantity,
    is_receipt,
    is_receipt_name,
)
from tsloom.forecasting.tables.layout.sections import choose_section
from tsloom.forecasting.tables.names import listing
from tsloom.forecasting.tables.numbers import blank_missing_words, is_missing, read_numbers
from tsloom.forecasting.tables.times.finding import find_timeline
from tsloom.forecasting.tables.times.stamps import other_stamps
from tsloom.forecasting.tables.times.timeline import Timeline


@dataclass(frozen=True)
class Columns:
    grid: CellGrid  # the rows of data
    timeline: Timeline | None
    id_columns: list[str]
    ids: pl.Series  # each id once; a single null if there are none
    groups: np.ndarray  # [row] each row's place in `ids`
    names: list[str]  # of the columns of numbers
    values: np.ndarray  # [column, row]
    labels: list[tuple[Category, np.ndarray]] = field(default_factory=list)
    are_events: bool = False  # the rows are counted, or have receipt numbers


class Roles(NamedTuple):
    ids: list[str]
    free: list[str]  # they may hold values
    receipts: list[str]


def find_columns(sheet: CellGrid) -> Columns:
    sheet = choose_section(blank_missing_words(sheet))
    if (across := find_across(sheet)) and not _is_pivot(across):
        return _from_rows(across)
    grid, timeline, roles = find_roles(sheet)
    return _with_values(grid, timeline, *roles)


def find_roles(sheet: CellGrid) -> tuple[CellGrid, Timeline | None, Roles]:
    """For times that run down. The grid is cut to the rows of data."""
    grid, header = find_table(sheet) if sheet.header is None else (sheet, sheet.header)
    if header and (long := unpivot(grid)):
        grid, header = long, long.cells.columns
    given = given_ids(grid)
    timeline = _timeline(grid, header is not None, given or [])
    used = [name for name in row_number_columns(grid, header) if name not in (given or [])]
    if timeline:
        timed = timeline.keys.is_not_null()
        grid, timeline = grid.keep(timed), timeline.take(timed.arg_true())
    elif sheet.header is None:  # a frame's empty rows are missing values, and are kept
        _warn_of_empty_lines(sheet, grid)
    return grid, timeline, grid.decisions.once("roles", lambda: _roles(grid, timeline, used, given))


def _timeline(grid: CellGrid, has_header: bool, ids: list[str]) -> Timeline | None:
    if settled := grid.decisions.earlier("time"):
        grid, ids = replace(grid, cells=grid.cells.select(settled[0])), []
    timeline = find_timeline(grid, has_header, ids) if grid.cells.width else None
    found = (timeline.columns, timeline.is_dated) if timeline else ([], False)
    if grid.decisions.once("time", lambda: found) != found:
        raise InputError(
            f"these rows' times are not like the others'. Name their column with {option('time')}."
        )
    return timeline


def _roles(
    grid: CellGrid, timeline: Timeline | None, used: list[str], given: list[str] | None
) -> Roles:
    if timeline:
        used = used + timeline.columns + other_stamps(grid, timeline)
    free = [name for name in grid.cells.columns if name not in used + (given or [])]
    receipts = []
    if timeline and grid.options.duplicates in ("sum", "mean", "count"):
        receipts = [name for name in free if is_receipt(grid.cells[name], timeline.keys)]
    free = [name for name in free if name not in receipts]
    id_columns = find_id_columns(grid, free, timeline) if given is None else given
    return Roles(id_columns, [name for name in free if name not in id_columns], receipts)


def _with_values(
    grid: CellGrid,
    timeline: Timeline | None,
    id_columns: list[str],
    free: list[str],
    receipts: list[str],
) -> Columns:
    how = grid.options.duplicates if timeline else None
    codes = [name for name in free if how == "sum" and is_code(name)]
    wanted = [] if how == "count" else [name for name in free if name not in codes]
    numbers = read_numbers(grid, wanted) if wanted else {}
    if how != "count" and (unsummed := receipts + codes):
        grid.warnings.append(f"The numbers in {listing(unsummed)} name things, so are no series.")
    kept, texts = grid.decisions.once(
        "kinds", lambda: _kinds(grid, wanted, numbers, are_amounts=how == "sum" and bool(receipts))
    )
    empty = np.full(grid.cells.height, np.nan)
    numbers = {name: numbers.pop(name, empty) for name in kept}
    labels = [read_category(grid.cells[name], grid.decisions) for name in texts]
    is_counted = how == "count" or (how == "sum" and not numbers and not _has_digits(grid, texts))
    if is_counted:
        numbers = {"count": np.ones(grid.cells.height)}
        if how == "sum":
            grid.warnings.append("No column holds an amount to sum, so the rows are counted.")
    elif not numbers and grid.header is not None:  # a frame of nothing but true and false
        numbers = {one.name: codes.astype(float) for one, codes in labels if one.is_boolean}
        texts, labels = [], []
    if not numbers:
        count = f" To count rows, give {option('duplicates', 'count')}." if timeline else ""
        raise InputError(NO_NUMBERS + count)
    if how in ("sum", "count") and not (id_columns or grid.options.id_columns):
        _warn_of_totals(grid, [name for name in free if name not in numbers])
    else:
        for name, (category, _) in zip(texts, labels, strict=True):
            _warn_of_text(grid, grid.cells[name], category)
    ids, groups = read_ids(grid, id_columns)
    names = [name.strip() for name in numbers]
    values = np.stack([numbers.pop(name) for name in list(numbers)])
    are_events = is_counted or (how == "sum" and any(map(is_receipt_name, receipts)))
    return Columns(grid, timeline, id_columns, ids, groups, names, values, labels, are_events)


def _kinds(
    grid: CellGrid, names: list[str], numbers: dict[str, np.ndarray], are_amounts: bool
) -> tuple[list[str], list[str]]:
    """The columns of numbers, and those of text."""
    texts = [name for name in names if name not in numbers and (grid.cells[name] != "").any()]
    return list(_amounts(grid, numbers) if are_amounts else numbers), texts


def _amounts(grid: CellGrid, numbers: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Of a log's columns. One that never changes, such as a tax rate, would only count the rows."""
    fixed = [name for name, values in numbers.items() if (values == values[0]).all()]
    if not 0 < len(fixed) < len(numbers):
        return numbers
    grid.warnings.append(
        f"Every row has the same number in {listing(fixed)}, so a sum would only count the rows, "
        f"and is no series. {option('duplicates', 'count')} counts them."
    )
    return {name: values for name, values in numbers.items() if name not in fixed}


def _has_digits(grid: CellGrid, names: list[str]) -> bool:
    """Such as "12 kg": an amount that could not be read must not be counted instead."""
    return any(grid.cells[name].str.contains(r"^\W*\d").all() for name in names)


def _warn_of_text(grid: CellGrid, cells: pl.Series, category: Category) -> None:
    if not category.is_boolean:
        unless = " unless it is named as a covariate" if category.labels else ""
        bad = ~is_missing(cells) & cells.cast(pl.Float64, strict=False).is_null()
        problem = f"is not a number, and column {cells.name!r} is skipped as text{unless}"
        grid.warn(bad & (bad.cum_sum() == 1), cells, problem)


def _warn_of_totals(grid: CellGrid, names: list[str]) -> None:
    columns = (grid.cells[name] for name in names if not is_quantity(name))
    if others := [cells.name for cells in columns if 1 < cells.n_unique() < len(cells)]:
        grid.warnings.append(
            f"Rows are added up whatever they hold in {listing(others)}. For a series for each "
            f"value of such a column, name it with {option('id_columns')}."
        )


def _warn_of_empty_lines(sheet: CellGrid, grid: CellGrid) -> None:
    between = sheet.lines.is_between(grid.lines[0], grid.lines[-1])
    inside = sheet.lines.filter(between & ~sheet.has_text())
    if len(inside):
        grid.warnings.append(
            f"Line {inside[0]} is empty and is skipped, like any other empty line; "
            "write NA where a value is missing."
        )


def _is_pivot(across: Across) -> bool:
    """Such as years across and months down, which together are one series."""
    header = [*across.labels, *across.written]
    if len(set(header)) != across.grid.cells.width:
        return False
    cells = across.grid.cells.head(200)
    cells.columns = header
    return unpivot(CellGrid.of(cells)) is not None


def _from_rows(across: Across) -> Columns:
    """Each row becomes a column, as if the table had been transposed, unless it has an id."""
    grid, values, options = across.grid, values_across(across), across.grid.options
    if not options.layout:
        grid.warnings.append(
            f"The times {across.written[0]!r} to {across.written[-1]!r} run across the header, "
            f"so each row is a series; {option('layout', 'down')} makes each column one instead."
        )
    rows, times = values.shape
    lines = pl.repeat(across.header_line, times, eager=True)
    header = CellGrid.of(across.times.to_frame(), lines, replace(options, time="time"))
    header = replace(header, warnings=grid.warnings)
    timeline = find_timeline(header, True, [])
    assert timeline
    if timeline.keys.null_count():
        known = timeline.keys.is_not_null()
        header, timeline = header.keep(known), timeline.take(known.arg_true())
        values, times = values[:, known], len(timeline.keys)
    if (given := given_ids(replace(grid, cells=grid.cells.select(across.labels)))) is None:
        names = row_names(across)
        return Columns(header, timeline, [], *read_ids(header, []), names, np.array(values))
    ids, groups = read_ids(grid, given)
    each = np.tile(np.arange(times), rows)
    long = replace(
        header, cells=header.cells[each], lines=grid.lines.gather(np.arange(rows).repeat(times))
    )
    timeline = timeline.take(each)
    return Columns(
        long, timeline, given, ids, groups.repeat(times), ["value"], values.reshape(1, -1)
    )
