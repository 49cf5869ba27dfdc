"""Adds the time of day to a date, where it has columns of its own."""

import re
from functools import partial

import polars as pl

from tsloom.forecasting.tables.grid import CellGrid
from tsloom.forecasting.tables.times import dates
from tsloom.forecasting.tables.times.periods import with_periods
from tsloom.forecasting.tables.times.timeline import (
    Timeline,
    is_time_name,
    mostly,
    whole_numbers,
    words,
)

CLOCK_NAMES = {"time", "zeit", "uhrzeit", "ora", "hora", "heure", "tid", "aika", "klo", "clock"}
CLOCK_NAMES |= {"hhmm", "hrmn"}
DOTTED_CLOCK = r"^([01]?\d|2[0-4])\.[0-5]\d(\.[0-5]\d)?$"


def with_clock(grid: CellGrid, columns: list[str], text: pl.Series) -> Timeline:
    # A spreadsheet or a frame may give each date a midnight.
    at_midnight = text.str.contains(r"[ T]0?0:00(:00)?$").all() if "0:00" in text[0] else False
    once = partial(grid.decisions.of(columns[0]).once, "repeats")
    if at_midnight and once(lambda: mostly(text.is_duplicated())):
        text = text.str.replace(r"[ T]0?0:00(:00)?$", "")
    if ":" in text[0] or text.str.contains(":", literal=True).any():
        return _clocked(grid, columns, text)
    repeats = once(lambda: mostly(text.is_duplicated()))
    others = [cells for cells in grid.cells if cells.name not in columns]
    clocks = _clocks([c for c in others if c.name not in grid.exact])
    clocks = clocks or _clocks_without_colons(others, repeats)
    if clock := [c for c in clocks if repeats or is_time_name(c.name) or "column" in c.name]:
        return _clocked(grid, [*columns, clock[0].name], text + " " + clock[0])
    timeline = Timeline(columns, *dates.parse_dates(grid, text))
    return (with_periods(grid, timeline, others) if repeats else None) or timeline


def _clocked(grid: CellGrid, columns: list[str], text: pl.Series) -> Timeline:
    is_named = any(re.search(r"(?i)hour.?end|ending|interval.?end", name) for name in columns)
    ends = is_named or text.head(3000).str.contains(r"[ T]24:00").any()
    return Timeline(columns, *dates.parse_dates(grid, text), marks_ends=ends)


def is_dotted_clock(cells: pl.Series) -> bool:
    head = cells.head(200).filter(cells.head(200) != "")
    if head.is_empty() or not head.str.contains(DOTTED_CLOCK).all():
        return False
    seconds = head.str.contains(r"\.\d\d\.00$").all()
    return seconds or not CLOCK_NAMES.isdisjoint(words(cells.name))


def _clocks(columns: list[pl.Series]) -> list[pl.Series]:
    """13:00, or the start of 13:00 - 14:00."""
    timed = [c for c in columns if c.head(100).str.contains(":", literal=True).any()]
    span = r"^(\d\d?:\d\d)(?:\s+[-\u2013]\s+|\u2013)\d\d?:\d\d$"
    timed = [c.str.replace(span, "${1}") for c in timed]
    # With no spaces, only the end's moving on tells 13:00-14:00 from an offset from UTC.
    timed = [
        c.str.replace(r"-\d\d?:\d\d$", "") if c.str.extract(r"-(\d\d?:\d\d)$").n_unique() > 3 else c
        for c in timed
    ]
    return [c for c in timed if mostly(c.head(100).str.contains(f"(?i)^{dates.CLOCK}"))]


def _clocks_without_colons(columns: list[pl.Series], repeats: bool) -> list[pl.Series]:
    """13.00.00; or 13.00 and 1300, which could be values unless dates repeat beside them."""
    found = []
    for cells in columns:
        is_named = cells.name.lower() in CLOCK_NAMES | {"hour"}
        if not (is_named or cells[0].count(".") == 2):
            continue
        if is_named and (numbers := whole_numbers(cells, 0, 2400)) is not None:
            if (numbers <= 100).all():
                continue
            cells = cells.str.zfill(4)  # a spreadsheet drops the zeros of 0030
        if is_dotted_clock(cells) and cells[0].count(".") == 2:
            found.append(cells.str.replace_all(".", ":", literal=True))
        elif repeats and cells.str.contains(r"^(\d\.|([01]\d|2[0-4])\.?)[0-5]\d$").all():
            hours, minutes = cells.str.head(-2).str.strip_suffix("."), cells.str.tail(2)
            steps = (hours.cast(pl.Int32) * 60 + minutes.cast(pl.Int32)).unique().sort().diff()[1:]
            if len(steps) and mostly(steps == steps.min()):  # a clock ticks, and lap times do not
                found.append(hours + ":" + minutes)
    return found
