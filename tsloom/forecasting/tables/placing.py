"""Puts dated rows on a time axis: settles their zone, sorts them, and finds their calendar."""

from dataclasses import dataclass, replace

import numpy as np

from tsloom.errors import InputError
from tsloom.forecasting.read_options import NONE
from tsloom.forecasting.tables import frequency, zones
from tsloom.forecasting.tables.axis import Axis
from tsloom.forecasting.tables.calendars import DAY, HOUR, SECOND, Fixed, Months, parse_frequency
from tsloom.forecasting.tables.frequency import Fit
from tsloom.forecasting.tables.grid import Grid
from tsloom.forecasting.tables.rows import Rows
from tsloom.forecasting.tables.timeline import Timeline


@dataclass(frozen=True)
class Placed:
    rows: Rows  # sorted, with keys on the clock that the axis counts on
    axis: Axis
    on_calendar: np.ndarray | None  # [row] each key on the calendar; None if there is none
    times: np.ndarray  # [row] each row's own time, as a Series has it


def place(rows: Rows, grid: Grid, timeline: Timeline) -> Placed:
    rows, axis = _settle_zone(rows, grid, timeline)
    rows = rows.take(rows.order())
    times = axis.shown(rows.keys)
    asked = grid.options.frequency
    fit = _fit(rows.keys, rows.groups, asked)
    if axis.zone and not axis.shows_local:
        local = zones.to_local(rows.keys, axis.zone)
        on_local = _fit(local, rows.groups, asked) if _can_count(local, rows, grid) else None
        if on_local and _suits_local_clock(on_local, local, fit, rows.keys):
            rows, fit, axis = replace(rows, keys=local), on_local, replace(axis, counts_local=True)
            if grid.strict and not (fit.times % DAY).any():  # a date needs no zone
                axis, times = Axis(), local.astype("M8[us]")
    calendar = fit.calendar if fit else _rough_calendar(rows)
    keys = fit.times if fit and grid.strict else rows.keys
    whole = (isinstance(calendar, Months) or calendar.step % DAY == 0) and not (keys % DAY).any()
    axis = replace(axis, calendar=calendar, whole_days=whole)
    return Placed(rows, axis, fit.times if fit else None, times)


def _settle_zone(rows: Rows, grid: Grid, timeline: Timeline) -> tuple[Rows, Axis]:
    """The rows with their keys in UTC, if any zone is known."""
    given = grid.options.time_zone
    zone = zones.check_zone(given) if given else grid.zones.get(timeline.columns[0])
    if timeline.is_unix:
        return rows, Axis(zone=zone)
    bare = np.ones(len(rows.keys), bool)
    if timeline.offsets is not None:
        bare = timeline.offsets.is_null().to_numpy()
        if not given:
            rows.warn(bare, "has no zone, unlike other times, and is read as UTC; see --time-zone")
            offsets = timeline.offsets.drop_nulls().to_numpy()
            return rows, Axis(zone=zone or zones.zone_of_offsets(rows.keys[~bare], offsets))
    if not zone and grid.strict and (rows.keys % DAY).any() and _asked_step(grid) <= HOUR:
        order = rows.order()
        zone = zones.zone_of_clock_changes(rows.keys[order], rows.groups[order])
        if zone:
            rows.warnings.append(
                f"The times skip or repeat an hour when clocks change in {zone}, so they are "
                "read as local times, with no gap or repeat there; --time-zone names their zone."
            )
    if not zone:
        return rows, Axis()
    if (skipped := bare & zones.is_skipped(rows.keys, zone)).any():
        raise InputError(
            f"{rows.quote(int(skipped.argmax()))} does not exist in {zone}, where the clocks "
            "skip it. Check --time-zone, or leave it out."
        )
    utc = zones.to_utc(rows.keys, zone, zones.second_passes(rows.keys, rows.groups))
    rows = replace(rows, keys=np.where(bare, utc, rows.keys))
    return rows, Axis(zone=zone, shows_local=not given)


def _fit(keys: np.ndarray, groups: np.ndarray, asked: str | None) -> Fit | None:
    if asked is None:
        return frequency.detect(keys, groups)
    return None if asked.lower() == NONE else frequency.impose(parse_frequency(asked), keys, groups)


def _asked_step(grid: Grid) -> int:
    """About how long a step of --frequency is, or 0 without one."""
    asked = grid.options.frequency
    if asked is None or asked.lower() == NONE:
        return 0
    calendar = parse_frequency(asked)
    return calendar.step * (30 * DAY if isinstance(calendar, Months) else 1)


def _can_count(local: np.ndarray, rows: Rows, grid: Grid) -> bool:
    """An hour that comes twice cannot be counted on the local clock, unless days absorb it."""
    if _asked_step(grid) >= DAY:
        return True
    onward = (np.diff(rows.groups) == 0) & (np.diff(rows.keys) > 0)
    return bool((np.diff(local)[onward] > 0).all())


def _suits_local_clock(fit: Fit, local: np.ndarray, on_utc: Fit | None, utc: np.ndarray) -> bool:
    if on_utc is None:
        return True
    moved, moved_on_utc = np.sum(fit.times != local), np.sum(on_utc.times != utc)
    calendar = fit.calendar
    if isinstance(calendar, Months) or calendar.step >= DAY or calendar.slots:
        return bool(moved <= moved_on_utc or moved > len(local) / 2)
    finer = isinstance(on_utc.calendar, Fixed) and on_utc.calendar.step < calendar.step
    return bool(moved < moved_on_utc or finer)


def _rough_calendar(rows: Rows) -> Fixed:
    """The median step, to date the forecasts of rows that have no calendar."""
    steps = frequency.steps_within(rows.keys, rows.groups)
    if not len(steps):
        return Fixed(DAY)
    median = int(np.median(steps))
    unit = next(unit for unit in (DAY, SECOND, 1) if not (steps % unit).any())
    return Fixed(median // unit * unit)
