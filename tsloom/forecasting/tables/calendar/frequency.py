"""Finds the calendar that a table's times are on, and each row's time on it.

Times are int64 microseconds, sorted within each group; a group is the rows of one id.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tsloom.errors import InputError
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables.calendar.opening import used_slots
from tsloom.forecasting.tables.calendar.uneven import half_months, retail_periods
from tsloom.forecasting.tables.decisions import Decisions
from tsloom.forecasting.tables.times.calendars import (
    LAST_DAY,
    Calendar,
    Fixed,
    HalfMonths,
    Months,
    Retail,
)
from tsloom.forecasting.tables.times.steps import (
    DAY,
    HOUR,
    MINUTE,
    MONDAY,
    SECOND,
    commonest,
    day_of_month,
    month_of,
    steps_within,
)

ON_STEP = 0.95  # the share of rows that must be within a quarter of a step of the calendar
ROUND_STEPS = np.array(
    [n * unit for unit in (1000, 10_000, 100_000) for n in (1, 2, 2.5, 5)]
    + [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 3, 4, 5, 6, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12, 24, 168)],
    dtype=np.int64,
)


@dataclass(frozen=True)
class Snapped:
    calendar: Calendar
    times: np.ndarray  # [row] each row's time on the calendar


def detect(times: np.ndarray, groups: np.ndarray, decisions: Decisions) -> Snapped | None:
    """None if the times are irregular, or if no series has two."""
    calendar = decisions.once("calendar", lambda: _calendar_of(times, groups))
    return Snapped(calendar, _snapped(calendar, times, groups)) if calendar else None


def _snapped(calendar: Calendar, times: np.ndarray, groups: np.ndarray) -> np.ndarray:
    if isinstance(calendar, Retail):
        return times
    if isinstance(calendar, HalfMonths):
        return calendar.at(calendar.position(times + 4 * DAY), times)
    if isinstance(calendar, Months):
        return calendar.in_month(_nearest(month_of(times), groups, calendar.step))
    near = _nearest(times, groups, calendar.step)
    # A stray row on a closed day goes to the open one before it.
    return calendar.at(calendar.position(near), near) if calendar.slots else near


def _calendar_of(times: np.ndarray, groups: np.ndarray) -> Calendar | None:
    steps = steps_within(times, groups)
    if not len(steps):
        return None
    usual, median = commonest(steps), float(np.median(steps))
    monthly = _monthly(times, groups) if median >= 27 * DAY else None
    if monthly and np.mean(_snapped(monthly, times, groups) == times) >= 0.8:
        return monthly
    if 27 * DAY <= median <= 36 * DAY and (retail := retail_periods(times)):
        return retail
    if 12 * DAY <= median <= 19 * DAY and (halves := half_months(times, steps)):
        return halves
    rounded = int(ROUND_STEPS[np.abs(np.log(ROUND_STEPS / median)).argmin()])
    # A logger's commonest step may be a tick off the round one that it aims for.
    jitters = np.mean(steps == usual) < 0.5 and abs(usual - rounded) < rounded / 10
    smallest = int(np.gcd.reduce(steps))
    for step in dict.fromkeys([rounded if jitters else usual, rounded, smallest]):
        if median > step * (10 if step == DAY else 5):
            continue
        if monthly and (steps % step).any():
            continue
        snapped = _nearest(times, groups, step)
        if _is_close(times, snapped, groups, step):
            return Fixed(step, used_slots(snapped, groups, step))
    return monthly


def impose(
    calendar: Calendar, times: np.ndarray, groups: np.ndarray, is_log: bool, decisions: Decisions
) -> Snapped:
    """Times that are on such a calendar stay. Others go to the period that holds them."""
    found = None if isinstance(calendar, Fixed) else detect(times, groups, decisions)
    if isinstance(calendar, HalfMonths | Retail):
        if found and isinstance(found.calendar, type(calendar)):
            return found
        if isinstance(calendar, Retail):
            raise InputError(
                f"the times are not 4, 4 and 5 weeks apart, so {option('frequency', '4-4-5')} "
                "cannot tell when a period starts. Give one row for each period."
            )
        is_end = calendar.days[1] == LAST_DAY
        return Snapped(
            calendar, calendar.at(calendar.position(times - DAY * is_end) + is_end, times)
        )
    if isinstance(calendar, Months):
        if found and isinstance(found.calendar, Months) and found.calendar.step == calendar.step:
            return found
        last = (calendar.step - 1) * (calendar.day == LAST_DAY)
        return Snapped(calendar, calendar.in_month(calendar.position(times) * calendar.step + last))
    if is_log:  # events are never rounded up, and all ids share their periods
        snapped = times
        stays = not (times % DAY).any() and not ((times - times[0]) % calendar.step).any()
    else:
        snapped = _nearest(times, groups, calendar.step)
        stays = _is_close(times, snapped, groups, calendar.step)
    if not decisions.once("stays", lambda: stays):
        snapped = times - (times - MONDAY) % calendar.step
    # On business days, a weekend belongs to its Friday.
    return Snapped(calendar, calendar.at(calendar.position(snapped), snapped))


def _is_close(times: np.ndarray, snapped: np.ndarray, groups: np.ndarray, step: int) -> bool:
    merged = len(steps_within(times, groups)) - len(steps_within(snapped, groups))
    near = np.mean(np.abs(times - snapped) <= step / 4)
    return bool(near >= ON_STEP and merged <= (1 - ON_STEP) * len(times))


def _nearest(values: np.ndarray, groups: np.ndarray, step: int) -> np.ndarray:
    """Each group has its own phase: one shop's weeks may end on Friday and another's on Sunday."""
    if not (steps_within(values, groups) % step).any():
        return values
    first = values[np.searchsorted(groups, groups)]
    frame = pl.DataFrame({"group": groups, "off": (values - first + step // 2) % step - step // 2})
    middle = pl.col("off").quantile(0.5, "lower").over("group").cast(pl.Int64)
    phase = first + frame.select(middle).to_series().to_numpy()
    if MINUTE / 100 <= step <= DAY:  # readings a little after each full minute belong to it
        past = (phase + step // 2) % step - step // 2
        exact = np.bincount(groups, (values - phase) % step == 0)
        jitters = exact < 0.8 * np.bincount(groups)
        phase = phase - past * ((np.abs(past) <= step / 10) & jitters[groups])
    return phase + (values - phase + step // 2) // step * step


def _monthly(times: np.ndarray, groups: np.ndarray) -> Months | None:
    months = month_of(times)
    steps = steps_within(months, groups)
    if len(steps) < len(steps_within(times, groups)):
        return None
    step = commonest(steps)
    if np.mean(steps % step == 0) < ON_STEP:
        step = int(np.gcd.reduce(steps))
    day = commonest(day_of_month(times))
    start = Months(step, clock=commonest(times % DAY))
    options = [replace(start, day=d, business=b) for b in (False, True) for d in (1, LAST_DAY)]
    options.insert(2, replace(start, day=day))
    return max(options, key=lambda option: np.sum(option.in_month(months) == times))
