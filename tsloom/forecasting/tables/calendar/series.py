"""From columns with roles to a table of series, with one value for each step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tsloom.errors import InputError
from tsloom.forecasting.read_options import NONE
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables.calendar.codes import blank_codes
from tsloom.forecasting.tables.calendar.events import looks_like_log
from tsloom.forecasting.tables.calendar.gaps import fill_gaps
from tsloom.forecasting.tables.calendar.paces import paces
from tsloom.forecasting.tables.calendar.placing import Placed, place, settle_zone
from tsloom.forecasting.tables.calendar.rows import Rows, merge_repeats, without_unfinished_ends
from tsloom.forecasting.tables.layout.columns import Columns
from tsloom.forecasting.tables.table import Series, Table
from tsloom.forecasting.tables.times.axis import Axis
from tsloom.forecasting.tables.times.calendars import Calendar, Fixed, asked_step
from tsloom.forecasting.tables.times.steps import commonest, steps_within
from tsloom.forecasting.tables.times.timeline import Timeline


class Span(NamedTuple):
    """One id's steps: a slice of the rows, and what its `Series` say of their times."""

    group: int
    rows: Rows
    at: slice
    times: np.ndarray | None = None
    steps: range | None = None
    axis: Axis | None = None


def on_calendar(columns: Columns) -> Table:
    grid, timeline, count = columns.grid, columns.timeline, len(columns.groups)
    written = grid.cells.select(timeline.columns if timeline else grid.cells.columns[:1])
    rows = Rows(
        columns.groups,
        timeline.keys.to_physical().to_numpy() if timeline else np.arange(count),
        columns.values,
        np.array([codes for _, codes in columns.labels], np.float32).reshape(-1, count),
        np.arange(count),
        replace(grid, cells=written),
    )
    if timeline and timeline.is_dated:
        table = _dated(rows, columns, timeline)
    else:
        table = _counted(rows, columns)
    return _as_columns(table) if grid.ids_name_columns else table


def _dated(rows: Rows, columns: Columns, timeline: Timeline) -> Table:
    rows, axis = settle_zone(rows, timeline)
    rows = rows.take(rows.order())
    is_log = _is_log(rows, columns, asked_step(rows.options))
    once, pace = rows.decisions.once, np.zeros(len(columns.ids), np.int64)
    if not (is_log or rows.options.frequency):
        pace = paces(rows.keys, rows.groups, rows.decisions)
    kinds, sizes = np.unique(pace, return_counts=True)
    is_alone, parts = once("one pace", lambda: len(kinds) == 1), []
    for kind in kinds[np.argsort(-sizes, stable=True)].tolist():
        share = rows.take(np.flatnonzero(pace[rows.groups] == kind)) if len(kinds) > 1 else rows
        parts.append(place(share.of_part(kind), axis, is_log, is_alone))
    _warn_of_paces(parts, columns)
    main, stretches = parts[0], []
    for part in parts:
        calendar = part.axis.calendar if part.is_regular else None
        filled = _one_a_step(part.rows, columns, calendar, is_log)
        times, own = part.axis.shown(filled.keys), None if part is main else part.axis
        stretches += [Span(group, filled, at, times[at], axis=own) for group, at in filled.spans()]
    whole = once("whole days", lambda: all(part.axis.whole_days for part in parts))
    axis = replace(main.axis, whole_days=whole)
    return replace(
        _table(columns, sorted(stretches, key=lambda stretch: stretch.group)),
        time_column=timeline.columns[0],
        frequency=axis.calendar.name if main.is_regular else None,
        season=axis.calendar.season if main.is_regular else 1,
        time_zone=None if axis.shows_local else axis.zone,
        axis=axis,
    )


def _counted(rows: Rows, columns: Columns) -> Table:
    """Without dates: rows in the file's order, or in that of a column of step numbers."""
    rows, counter, is_log = rows.take(rows.order()), None, False
    asked = (rows.options.frequency or "").lower()
    if asked not in ("", NONE) or (rows.options.duplicates == "count" and not columns.timeline):
        given = option("frequency" if asked not in ("", NONE) else "duplicates")
        raise InputError(
            f"no column of dates was found. Name one with {option('time')}, or omit {given}."
        )
    if columns.timeline:
        name = columns.timeline.columns[0]
        rows.warnings.append(f"Column {name!r} holds no dates, so it only orders the rows.")
        steps, once = steps_within(rows.keys, rows.groups), rows.decisions.once
        whole = not (rows.keys % 1).any() and np.abs(rows.keys).max() < 2**53
        if whole and not asked and once("has steps", lambda: len(steps) > 0):
            rows = replace(rows, keys=rows.keys.astype(np.int64))
            is_log = _is_log(rows, columns, 0)
            counter = once("counter", lambda: _counter(rows.keys, steps, is_log))
    rows = _one_a_step(rows, columns, counter, is_log)

    def numbers(at: slice) -> range | None:
        return range(rows.keys[at][0], rows.keys[at][-1] + 1, counter.step) if counter else None

    stretches = [Span(group, rows, at, steps=numbers(at)) for group, at in rows.spans()]
    return _table(columns, stretches)


def _counter(keys: np.ndarray, steps: np.ndarray, is_log: bool) -> Fixed | None:
    step = int(np.gcd.reduce(keys - keys[0])) if is_log else commonest(steps)
    is_even = is_log or (not (steps % step).any() and np.median(steps) == step)
    return Fixed(step) if is_even else None


def _is_log(rows: Rows, columns: Columns, period: int) -> bool:
    if rows.options.absent == "zero" or columns.are_events:
        return True
    return rows.options.duplicates == "sum" and rows.decisions.once(
        "is log", lambda: looks_like_log(rows, period)
    )


def _one_a_step(rows: Rows, columns: Columns, calendar: Calendar | None, is_log: bool) -> Rows:
    # A code must go before it is added to other values, or stands among a log's zeros.
    repeats = rows.decisions.once("repeats", rows.repeats().any)
    is_early = is_log or (rows.options.duplicates in ("sum", "mean") and repeats)
    is_dated = bool(columns.timeline and columns.timeline.is_dated)
    if is_early:
        blank_codes(rows, columns.names, season=1, by_times=is_dated)
    if rows.options.duplicates in ("sum", "count") and repeats:
        rows = without_unfinished_ends(rows, is_log)
    rows = merge_repeats(rows, columns.names)
    if calendar:
        rows = fill_gaps(rows, calendar, with_zeros=is_log and rows.options.absent != "missing")
    if not is_early:
        blank_codes(rows, columns.names, calendar.season if calendar and is_dated else 1)
    return rows


def _warn_of_paces(parts: list[Placed], columns: Columns) -> None:
    examples = {p.axis.calendar.name: columns.ids[int(p.rows.groups[0])] for p in parts}
    listed = ", ".join(f"{name} for {id!r}" for name, id in examples.items())
    if len(examples) > 1:
        columns.grid.warnings.append(
            f"The ids have different frequencies, and each keeps its own: {listed}. "
            f"{option('frequency')} puts them all on one."
        )


def _table(columns: Columns, stretches: list[Span]) -> Table:
    ids, sizes = columns.ids.to_list(), np.bincount(columns.groups).tolist()
    categories = {category.name: category for category, _ in columns.labels}
    series, coded = [], []
    for group, rows, at, times, steps, axis in stretches:
        for column, name in enumerate(columns.names):
            values = rows.values[column, at]
            series.append(Series(ids[group], name, values, times, sizes[group], steps, axis))
        for column, name in enumerate(categories):
            codes = rows.labels[column, at]
            coded.append(Series(ids[group], name, codes, times, sizes[group], steps, axis))
    return Table(
        time_column=None,
        series=series,
        warnings=columns.grid.warnings,
        id_columns=tuple(columns.id_columns),
        id_type=columns.ids.dtype,
        categories=categories,
        coded=coded,
    )


def _as_columns(table: Table) -> Table:
    """Named series that share their times are the columns of one table."""
    if not all(one.has_times_of(table.series[0]) for one in table.series):
        return table
    series = [replace(one, id=None, column=str(one.id)) for one in table.series]
    return replace(table, series=series, id_columns=(), id_type=Table.id_type)
