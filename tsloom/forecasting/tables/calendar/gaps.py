"""Spreads rows over their calendar. A step with no row is missing, or 0 in a log of events."""

from dataclasses import replace

import numpy as np

from tsloom.errors import InputError
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables import limits
from tsloom.forecasting.tables.calendar.rows import Rows
from tsloom.forecasting.tables.times.calendars import Calendar

MAX_GROWTH = 10  # steps for each row...
FREE_CELLS = 2_000_000  # ...once the filled table has more cells than this


def fill_gaps(rows: Rows, calendar: Calendar, with_zeros: bool) -> Rows:
    """A row for every step. The rows are sorted, and none repeats."""
    positions = calendar.position(rows.keys)
    is_last = np.diff(rows.groups, append=-1) != 0
    after = np.diff(positions, append=0) - 1  # the steps that are absent after each row
    end = max(positions.max(), rows.decisions.once("end", positions.max))
    after[is_last] = end - positions[is_last] if with_zeros else 0
    if not after.any():
        return rows
    absent, longest = int(after.sum()), int(after.argmax())
    total = len(after) + absent
    following = int(positions.argmax()) if is_last[longest] else longest + 1
    where = f"between {rows.quote(longest)} and {rows.quote(following)}"
    cells = total * (len(rows.values) + len(rows.labels))
    # A log's items may each be sparse, but together they leave no long hole.
    held = np.unique(positions) if with_zeros and cells > FREE_CELLS else None
    is_sparse = total > MAX_GROWTH * len(after)
    is_sparse &= held is None or np.diff(held).max(initial=0) * 2 > np.ptp(held)
    if cells > limits.MAX_CELLS or (cells > FREE_CELLS and is_sparse):
        raise InputError(
            f"gaps would turn {len(after):,} rows into {total:,} steps; the longest is {where}. "
            f"Correct that time, or give a longer {option('frequency')}, or "
            f"{option('frequency', 'none')}."
        )
    found = f"{absent:,} of {total:,} time steps have no row"
    if not rows.options.absent and with_zeros:
        rows.warnings.append(
            f"{found}, and are read as 0, because the rows look like a log of events. If they "
            f"are readings, give {option('absent', 'missing')}."
        )
    elif not with_zeros:
        rows.warnings.append(
            f"{found}, and are read as missing; the longest gap is {after[longest]:,}, {where}. "
            f"If no row means that nothing happened, give {option('absent', 'zero')}."
        )
    before = np.repeat(np.arange(len(after)), after + 1)  # each step's row, or the one before it
    places = np.cumsum(after + 1) - after - 1
    values = np.full((len(rows.values), total), 0.0 if with_zeros else np.nan)
    labels = np.full((len(rows.labels), total), np.nan, np.float32)
    values[:, places], labels[:, places] = rows.values, rows.labels
    keys = calendar.at(positions[before] + np.arange(total) - places[before], rows.keys[before])
    return replace(
        rows,
        groups=rows.groups[before],
        keys=keys,
        values=values,
        labels=labels,
        places=rows.places[before],
    )
