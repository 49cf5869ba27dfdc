"""Spreads rows over their calendar, with NaN where a step has no row."""

import numpy as np

from tsloom.errors import InputError
from tsloom.forecasting.tables import limits
from tsloom.forecasting.tables.calendars import Calendar
from tsloom.forecasting.tables.rows import Rows

MAX_GROWTH = 10  # steps for each row...
FREE_CELLS = 2_000_000  # ...once the filled table has more cells than this


def fill_gaps(rows: Rows, calendar: Calendar) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The groups, keys and values of every step. The rows are sorted, and none repeats."""
    within = np.diff(rows.groups) == 0
    skipped = np.r_[0, np.where(within, np.diff(calendar.position(rows.keys)) - 1, 0)]
    if not skipped.any():
        return rows.groups, rows.keys, rows.values
    absent, longest = int(skipped.sum()), int(skipped.argmax())
    total = len(skipped) + absent
    where = f"between {rows.quote(longest - 1)} and {rows.quote(longest)}"
    cells = total * len(rows.values)
    if cells > limits.MAX_CELLS or (cells > FREE_CELLS and total > MAX_GROWTH * len(skipped)):
        raise InputError(
            f"gaps would turn {len(skipped):,} rows into {total:,} steps; the longest is {where}. "
            "Correct that time, or give a longer --frequency, or --frequency none."
        )
    rows.warnings.append(
        f"{absent:,} of {total:,} time steps have no row, and are read as missing; the longest "
        f"gap is {skipped[longest]:,}, {where}. With --frequency none, each row is one step."
    )
    places = np.arange(len(skipped)) + np.cumsum(skipped)
    values = np.full((len(rows.values), total), np.nan)
    values[:, places] = rows.values
    before = np.repeat(np.arange(len(skipped)), np.diff(np.r_[places, total]))  # the row before
    positions = calendar.position(rows.keys)[before] + np.arange(total) - places[before]
    return rows.groups[before], calendar.at(positions, rows.keys[before]), values
