"""Finds the calendar that a table's times are on, and each row's time on it.

Times are int64 microseconds, sorted within each group; a group is the rows of one id.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tsloom.forecasting.tables.calendars import (
    DAY,
    HOUR,
    LAST_DAY,
    MINUTE,
    MONDAY,
    SECOND,
    WEEKDAYS,
    Calendar,
    Fixed,
    Months,
    month_of,
)

ON_STEP = 0.95  # the share of rows that must be within a quarter of a step of the calendar
ROUND_STEPS = np.array(
    [n * unit for unit in (1000, 10_000, 100_000) for n in (1, 2, 2.5, 5)]
    + [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 3, 4, 5, 6, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12, 24, 168)],
    dtype=np.int64,
)


@dataclass(frozen=True)
class Fit:
    calendar: Calendar
    times: np.ndarray  # [row] each row's time on the calendar


def steps_within(times: np.ndarray, groups: np.ndarray) -> np.ndarray:
    steps = np.diff(times)[groups[1:] == groups[:-1]]
    return steps[steps > 0]


def commonest(values: np.ndarray) -> int:
    """The smallest, on a tie."""
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def detect(times: np.ndarray, groups: np.ndarray) -> Fit | None:
    """None if the times are irregular, or if no series has two."""
    steps = steps_within(times, groups)
    if not len(steps):
        return None
    usual, median = commonest(steps), float(np.median(steps))
    monthly = _monthly(times, groups) if median >= 27 * DAY else None
    if monthly and np.mean(monthly.times == times) >= 0.8:
        return monthly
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
            calendar = Fixed(step, _used_slots(snapped, groups, step))
            if calendar.slots:  # a stray row on a closed day goes to the open one before it
                snapped = calendar.at(calendar.position(snapped), snapped)
            return Fit(calendar, snapped)
    return monthly


def impose(calendar: Calendar, times: np.ndarray, groups: np.ndarray) -> Fit:
    """Times that are on such a calendar stay. Others go to the period that holds them."""
    found = detect(times, groups)
    if isinstance(calendar, Months):
        if found and isinstance(found.calendar, Months) and found.calendar.step == calendar.step:
            return found
        last = (calendar.step - 1) * (calendar.day == LAST_DAY)
        return Fit(calendar, calendar.in_month(calendar.position(times) * calendar.step + last))
    snapped = _nearest(times, groups, calendar.step)
    if not _is_close(times, snapped, groups, calendar.step):
        snapped = times - (times - MONDAY) % calendar.step
    # On business days, a weekend belongs to its Friday.
    return Fit(calendar, calendar.at(calendar.position(snapped), snapped))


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
        exact = np.bincount(groups, (values - phase) % step == 0) / np.bincount(groups)
        phase = phase - past * ((np.abs(past) <= step / 10) & (exact[groups] < 0.8))
    return phase + (values - phase + step // 2) // step * step


def _monthly(times: np.ndarray, groups: np.ndarray) -> Fit | None:
    months = month_of(times)
    steps = steps_within(months, groups)
    if len(steps) < len(steps_within(times, groups)):
        return None
    step = commonest(steps)
    if np.mean(steps % step == 0) < ON_STEP:
        step = int(np.gcd.reduce(steps))
    day = commonest((times - Months(1).in_month(months)) // DAY) + 1
    start = Months(step, clock=commonest(times % DAY))
    options = [replace(start, day=d, business=b) for b in (False, True) for d in (1, LAST_DAY)]
    options.insert(2, replace(start, day=day))
    best = max(options, key=lambda option: np.sum(option.in_month(months) == times))
    return Fit(best, best.in_month(_nearest(months, groups, step)))


def _used_slots(times: np.ndarray, groups: np.ndarray, step: int) -> tuple[int, ...]:
    """The steps of a week that have rows, where the rest never do: weekends, or closing hours."""
    if DAY % step or step < MINUTE:
        return ()
    per_day = DAY // step
    days, clock = np.divmod(np.unique((times - MONDAY) // step), per_day)
    span, weekdays, hours = days[-1] - days[0] + 1, np.unique(days % 7), np.unique(clock)
    dates = np.bincount(np.unique(days) % 7)[weekdays]
    if (is_stray := dates * 10 < dates.max()).any():  # one Saturday makes no six-day week
        weekdays = weekdays[~is_stray]
    skips_weekend = weekdays[-1] < 5 and days[-1] // 7 > days[0] // 7
    if skips_weekend and len(weekdays) >= 4:
        weekdays = np.array(WEEKDAYS)
    elif span < 21:  # too short to tell a closed day from a gap
        weekdays = np.arange(7)
    if len(np.unique(days)) < 3:
        hours = np.arange(per_day)
    slots = tuple((weekdays[:, None] * per_day + hours).ravel().tolist())
    if len(slots) == 7 * per_day:
        return ()
    steps = steps_within(Fixed(step, slots).position(times), groups)
    return slots if len(steps) and np.mean(steps == 1) >= 0.7 else ()
