"""Puts dated rows on a time axis: settles their zone, and finds their calendar."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tsloom.errors import InputError
from tsloom.forecasting.read_options import NONE
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables.calendar import frequency
from tsloom.forecasting.tables.calendar.frequency import Snapped
from tsloom.forecasting.tables.calendar.rows import Rows
from tsloom.forecasting.tables.grid import how_to_merge
from tsloom.forecasting.tables.times import zones
from tsloom.forecasting.tables.times.axis import DAILY, Axis
from tsloom.forecasting.tables.times.calendars import Fixed, asked_calendar, asked_step, length_of
from tsloom.forecasting.tables.times.steps import DAY, HOUR, SECOND, commonest, steps_within
from tsloom.forecasting.tables.times.timeline import Timeline


@dataclass(frozen=True)
class Placed:
    rows: Rows  # with keys on the calendar, by the clock that the axis counts on
    axis: Axis
    is_regular: bool  # if not, each row is a step, and the calendar only dates forecasts


def settle_zone(rows: Rows, timeline: Timeline) -> tuple[Rows, Axis]:
    """For rows in the file's order: the same with their keys in UTC, if any zone is known."""
    given, typed = rows.options.time_zone, rows.written.typed.get(timeline.columns[0])
    typed_zone = None if typed is None else getattr(typed.dtype, "time_zone", None)
    zone = zones.check_zone(given) if given else typed_zone
    if timeline.marks_ends and (asked := asked_step(rows.options)):
        steps = np.diff(np.unique(rows.keys))
        if len(steps) and (own := commonest(steps)) < asked:  # 24:00 belongs to the day it ends
            rows = replace(rows, keys=rows.keys - own)
    if timeline.is_utc:
        if timeline.local_zone and not zone:
            _warn_of_local_times(rows, timeline.local_zone)
            return rows, Axis(zone=timeline.local_zone, shows_local=True)
        return rows, Axis(zone=zone)
    bare = np.ones(len(rows.keys), bool)
    if timeline.offsets is not None:
        bare = timeline.offsets.is_null().to_numpy()
        if not given:
            problem = "has no zone, unlike other times, and is read as UTC"
            rows.warn(bare, f"{problem}; see {option('time_zone')}")
            offsets = timeline.offsets.drop_nulls().to_numpy()
            guess = partial(zones.zone_of_offsets, rows.keys[~bare], offsets)
            return rows, Axis(zone=zone or rows.decisions.once("zone", guess))
    zone, late = rows.decisions.once("clock", partial(_clock, rows, zone))
    if not zone:
        return rows, Axis()
    if late:
        rows.warnings.append("At the clock change, the times mark the end of each period.")
    if (skipped := bare & zones.is_skipped(rows.keys - late, zone)).any():
        raise InputError(
            f"{rows.quote(int(skipped.argmax()))} does not exist in {zone}, where the clocks "
            f"skip it. Check {option('time_zone')}, or leave it out."
        )
    utc = zones.to_utc(rows.keys - late, zone, zones.second_passes(rows.keys, rows.groups)) + late
    rows = replace(rows, keys=np.where(bare, utc, rows.keys))
    return rows, Axis(zone=zone, shows_local=not given)


def _clock(rows: Rows, zone: str | None) -> tuple[str | None, int]:
    """The zone whose changes the times follow, and how late they are by it."""
    if (rows.keys % DAY).any() and (zone or asked_step(rows.options) <= HOUR):
        order, among = rows.order(), [zone] if zone else zones.COMMON
        if clock := zones.clock_of_changes(rows.keys[order], rows.groups[order], among):
            if not zone:
                _warn_of_local_times(rows, clock[0])
            return clock
    return zone, 0


def place(rows: Rows, axis: Axis, is_log: bool, is_alone: bool) -> Placed:
    """For sorted rows of one pace. `is_alone` is false where the table has other paces."""
    fit, once = _fit(rows, rows.keys, is_log), rows.decisions.once
    if axis.zone and (not axis.shows_local or not is_alone or asked_step(rows.options) >= DAY):
        local = zones.to_local(rows.keys, axis.zone)
        can_count = once("can count", partial(_can_count, local, rows))
        on_local = _fit(rows.of_part("local"), local, is_log) if can_count else None
        by_days = is_log and asked_step(rows.options) >= DAY
        if on_local and (
            by_days
            or once("is local", partial(_suits_local_clock, on_local, local, fit, rows.keys))
        ):
            rows, fit, axis = replace(rows, keys=local), on_local, replace(axis, counts_local=True)
            # A date needs no zone, and nor do times that are counted as they are written.
            if axis.shows_local or (is_alone and once("dates", partial(_are_dates, fit.times))):
                axis = Axis()
    calendar = fit.calendar if fit else once("rough", partial(_rough_calendar, rows))
    if not rows.options.frequency:
        _warn_of_fit(rows, fit, calendar.name)
    if fit:
        _check_merging(rows, fit)
        rows = replace(rows, keys=fit.times)
    whole = length_of(calendar) % DAY == 0 and once("whole", partial(_are_dates, rows.keys))
    return Placed(rows, replace(axis, calendar=calendar, whole_days=whole), fit is not None)


def _are_dates(times: np.ndarray) -> bool:
    return not (times % DAY).any()


def _warn_of_local_times(rows: Rows, zone: str) -> None:
    rows.warnings.append(
        f"The times skip or repeat an hour when clocks change in {zone}, so they are read as "
        f"local times, with no gap or repeat there; {option('time_zone')} names their zone."
    )


def _fit(rows: Rows, keys: np.ndarray, is_log: bool) -> Snapped | None:
    if rows.options.frequency:
        calendar = asked_calendar(rows.options)
        return (
            frequency.impose(calendar, keys, rows.groups, is_log, rows.decisions)
            if calendar
            else None
        )
    if not is_log:
        return frequency.detect(keys, rows.groups, rows.decisions)
    # No item need sell at every step, but together they show the calendar.
    distinct, places = np.unique(keys, return_inverse=True)
    fit = frequency.detect(distinct, np.zeros(len(distinct), np.int64), rows.decisions)
    if fit and rows.decisions.once("is exact", (fit.times == distinct).all):
        return Snapped(fit.calendar, fit.times[places])
    return Snapped(DAILY, keys) if rows.decisions.once("days", partial(_are_dates, keys)) else None


def _warn_of_fit(rows: Rows, fit: Snapped | None, name: str) -> None:
    if fit:
        rows.warn(
            fit.times != rows.keys,
            f"is off the {name} calendar, and is moved to its nearest step; give "
            f"{option('time_zone')} if clocks changed, or {option('frequency', NONE)} to keep it",
        )
    elif rows.options.duplicates == "count" or rows.options.absent == "zero":
        raise InputError(
            f"times such as {rows.quote(0)} are on no calendar. Say how long a step is with "
            f"{option('frequency', 'D')} or its like."
        )
    else:
        found = "are irregular" if len(steps_within(rows.keys, rows.groups)) else "show no step"
        rows.warnings.append(
            f"The times {found}, so each row is one step and forecasts are dated {name} apart. "
            f"Give {option('frequency', 'D')} or its like to put rows on a calendar, and for a "
            f"log of events also {option('duplicates', 'sum')} or count."
        )


def _check_merging(rows: Rows, fit: Snapped) -> None:
    """Two sales in one day are not one row saved twice, even if their amounts agree."""
    if rows.options.frequency and not rows.options.duplicates:
        joins = replace(rows, keys=fit.times).repeats() & ~rows.repeats()
        if joins.sum() > max(1, 0.05 * len(joins)):
            row = int(joins.argmax())
            raise InputError(
                f"{rows.quote(row)} is the same time step as {rows.quote(row - 1)}. "
                f"Choose {how_to_merge()}."
            )


def _can_count(local: np.ndarray, rows: Rows) -> bool:
    """An hour that comes twice cannot be counted on the local clock, unless days absorb it."""
    if asked_step(rows.options) >= DAY:
        return True
    onward = (np.diff(rows.groups) == 0) & (np.diff(rows.keys) > 0)
    return bool((np.diff(local)[onward] > 0).all())


def _suits_local_clock(
    fit: Snapped, local: np.ndarray, on_utc: Snapped | None, utc: np.ndarray
) -> bool:
    if on_utc is None:
        return True
    moved, moved_on_utc = np.sum(fit.times != local), np.sum(on_utc.times != utc)
    calendar = fit.calendar
    if not isinstance(calendar, Fixed) or calendar.step >= DAY or calendar.slots:
        return bool(moved <= moved_on_utc or moved > len(local) / 2)
    finer = isinstance(on_utc.calendar, Fixed) and on_utc.calendar.step < calendar.step
    return bool(moved < moved_on_utc or finer)


def _rough_calendar(rows: Rows) -> Fixed:
    """The median step, to date the forecasts of rows that have no calendar."""
    steps = steps_within(rows.keys, rows.groups)
    if not len(steps):
        return DAILY
    median = int(np.median(steps))
    unit = next(unit for unit in (DAY, SECOND, 1) if not (steps % unit).any())
    return Fixed(median // unit * unit)
