"""Sorts a file's ids by their pace, where some are daily and others monthly, say."""

import numpy as np
import polars as pl

from tsloom.forecasting.tables.calendar.frequency import ROUND_STEPS
from tsloom.forecasting.tables.decisions import Decisions
from tsloom.forecasting.tables.times.steps import DAY, MONDAY, WEEK, day_of_month

MONTH = int(30.44 * DAY)
USUAL_STEPS = np.r_[ROUND_STEPS, MONTH // 2, MONTH * np.array([1, 3, 6, 12])]
MOST_PACES = 20


def paces(times: np.ndarray, groups: np.ndarray, decisions: Decisions) -> np.ndarray:
    """[id] a number that ids of one pace share, and 0 for the finest. The rows are sorted.

    An id with few or uneven steps shows no pace of its own: its absent rows are gaps.
    """
    steps, every = np.diff(times), np.zeros(groups[-1] + 1, np.int64)
    within = (groups[1:] == groups[:-1]) & (steps > 0)
    if not within.any() or decisions.once("is one id", lambda: not groups[-1]):
        return every
    step, median = pl.col("step"), pl.col("step").quantile(0.5, "lower")
    frame = pl.DataFrame({"id": groups[1:][within], "step": steps[within]})
    by_id = frame.group_by("id").agg(usual=median, count=pl.len().cast(pl.Int64)).sort("id")
    ids, usual, count = (column.to_numpy() for column in by_id)
    seen = np.r_[usual, decisions.once("usual steps", lambda: (usual.min(), usual.max()))]
    is_near = (step / pl.Series(np.repeat(usual, count)) - 1).abs() <= 0.15
    near = np.add.reduceat(
        frame.select(is_near).to_series().to_numpy(), np.cumsum(count) - count, dtype=int
    )
    distinct, place = np.unique(usual, return_inverse=True)
    nearest = USUAL_STEPS[np.abs(np.log(distinct[:, None] / USUAL_STEPS)).argmin(axis=1)][place]
    is_usual = np.abs(usual / nearest - 1) <= 0.15
    pace = np.where(is_usual, nearest, usual).astype(np.int64)
    # Sparse sales fall two days apart a few times in a row by chance, but not a month apart.
    fewest = np.where(is_usual, np.select([pace >= MONTH, pace >= WEEK], [2, 3], 4), 8)
    is_steady = (count >= fewest) & (near >= 0.7 * count)
    is_steady &= (count >= 8) | (near == count)
    finest = decisions.once("finest", lambda: _finest(pace, is_steady, count))
    if not finest or (seen.max() < 1.2 * seen.min() and seen.max() < 0.9 * DAY):
        return every
    steady = np.r_[pace[is_steady], decisions.once("steady", lambda: np.unique(pace[is_steady]))]
    is_own = is_steady | (np.isin(pace, steady) & (pace >= MONTH) & (near == count))
    every += finest
    every[ids[is_own]] = pace[is_own]
    every += _other_days(every, times, groups, decisions) - finest
    return every * decisions.once("are few", lambda: len(np.unique(every)) <= MOST_PACES)


def _finest(pace: np.ndarray, is_steady: np.ndarray, count: np.ndarray) -> int:
    if not is_steady.any():
        return 0
    finer = (count >= 8) & (pace * 2 < pace[is_steady].min())
    return int(pace[finer if finer.any() else is_steady].min())


def _other_days(
    pace: np.ndarray, times: np.ndarray, groups: np.ndarray, decisions: Decisions
) -> np.ndarray:
    """[id] True for weekdays beside whole weeks, and for months' ends beside their starts."""
    rows = np.bincount(groups)
    weekends = np.bincount(groups, (times - MONDAY) // DAY % 7 >= 5)
    is_daily = pace == DAY
    has_weeks = decisions.once("has weeks", (is_daily & (weekends * 5 > rows)).any)
    first_day = day_of_month(times[np.cumsum(rows) - rows])
    is_monthly = (pace >= MONTH) & (rows > 2)
    has_starts = decisions.once("has starts", (is_monthly & (first_day == 1)).any)
    on_weekdays = is_daily & has_weeks & (weekends == 0) & (rows >= 20)
    return on_weekdays | (is_monthly & has_starts & (first_day >= 25))
