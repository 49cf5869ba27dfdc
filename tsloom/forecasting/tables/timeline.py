"""Finds the column, or the columns, that put the rows in time order."""

import re
from dataclasses import dataclass, replace

import polars as pl

from tsloom.errors import InputError
from tsloom.forecasting.read_options import NONE
from tsloom.forecasting.tables import dates
from tsloom.forecasting.tables.grid import Grid
from tsloom.forecasting.tables.names import match_name
from tsloom.forecasting.tables.numbers import is_missing, looks_like_number

DATE_NAMES = {"date", "datetime", "datum", "fecha", "ds", "day", "week", "month", "quarter"}
YEAR_NAMES = {"year", "yr", "jahr"}
STEP_NAMES = {"time", "timestamp", "ts", "t", "zeit", "period", "step", "epoch", "unix", "unixtime"}
TIME_NAMES = DATE_NAMES | YEAR_NAMES | STEP_NAMES
CLOCK_NAMES = {"time", "zeit", "uhrzeit", "ora", "hora", "heure", "tid", "aika", "klo", "clock"}
DOTTED_CLOCK = r"^([01]?\d|2[0-4])\.[0-5]\d(\.[0-5]\d)?$"
SPREADSHEET_EPOCH = 25569  # 1970-01-01 in days since 1899-12-30


@dataclass(frozen=True)
class Timeline:
    columns: list[str]  # the first is the time column; the others complete it
    keys: pl.Series  # timestamps, or numbers when the file only counts steps; null if unreadable
    offsets: pl.Series | None = None  # from UTC in microseconds, where the times give them
    is_unix: bool = False  # in UTC, whatever zone the user is in

    def keep(self, rows: pl.Series) -> "Timeline":
        offsets = None if self.offsets is None else self.offsets.filter(rows)
        return replace(self, keys=self.keys.filter(rows), offsets=offsets)


def is_time_name(name: str) -> bool:
    return not TIME_NAMES.isdisjoint(_words(name))


def find_timeline(grid: Grid, has_header: bool, id_columns: list[str]) -> Timeline | None:
    asked = grid.options.time
    if asked == NONE and NONE not in grid.cells.columns:
        return None
    if id_columns and asked is None and len(id_columns) < grid.cells.width:
        grid = replace(grid, cells=grid.cells.drop(id_columns))
    timeline: Timeline | None
    if asked is not None:
        timeline = _given(grid, grid.cells[match_name(asked, grid.cells.columns, "column")])
    else:
        timeline = _written_dates(grid) or _calendar_columns(grid) or _numbers(grid, has_header)
    if timeline is None:
        # Skipping dates in an unknown form would leave a newest-first file backwards.
        cells = _named(grid, *DATE_NAMES, "timestamp", "time")
        if cells is not None and _mostly(cells.str.contains(r"\d{4}") & ~looks_like_number(cells)):
            raise InputError(
                f"{cells[0]!r} on line {grid.lines[0]} is not a known form of date. {dates.MEND}"
            )
        return None
    cells, bad = grid.cells[timeline.columns[0]], timeline.keys.is_null()
    unreadable = bad & ~is_missing(cells)
    if unreadable.sum() > max(1, len(bad) / 10) or bad.sum() * 2 >= len(bad):
        raise InputError(
            f"{cells.filter(bad)[0]!r} on line {grid.lines.filter(bad)[0]} is not a date, "
            f"nor are {bad.sum() - 1:,} other cells of column {cells.name!r}. {dates.MEND}"
        )
    grid.warn(bad, cells, f"in column {cells.name!r} is not a time, so its row is skipped")
    return timeline


def _given(grid: Grid, cells: pl.Series) -> Timeline:
    """The column named with --time, whatever it is called and however unevenly it steps."""
    if not _mostly(looks_like_number(cells.head(200))):
        return _with_clock(grid, [cells.name], cells)
    if cells.name.lower() in YEAR_NAMES and (timeline := _calendar_columns(grid)):
        return timeline
    values = _as_numbers(cells)
    named = cells if cells.name.lower() in TIME_NAMES else cells.alias("time")
    timeline = _numeric_times(grid, named, values, even=False) or Timeline([], values)
    return replace(timeline, columns=[cells.name, *timeline.columns[1:]])


def _as_numbers(cells: pl.Series) -> pl.Series:
    values = cells.str.replace(r"^(\d{5,}),", "${1}.").cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(False), None)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower())


def _named(grid: Grid, *names: str) -> pl.Series | None:
    return next((cells for cells in grid.cells if cells.name.lower() in names), None)


def _mostly(matches: pl.Series) -> bool:
    return matches.sum() * 2 > len(matches)


def _written_dates(grid: Grid) -> Timeline | None:
    sample = grid.cells.gather_every(max(1, grid.cells.height // 100))
    flat = pl.concat(sample.get_columns())
    found = flat.cast(pl.Float64, strict=False).is_null().to_numpy().copy()
    found[found] = dates.looks_like_date(flat.filter(found)).to_numpy()
    shares = found.reshape(sample.width, -1).mean(axis=1)
    candidates = [cells for cells, share in zip(grid.cells, shares, strict=True) if share >= 0.5]
    # 18.00.00 passes for a date as well.
    candidates = [c for c in candidates if not _is_dotted_clock(c)] or candidates
    if not candidates:
        return None
    # A column such as "exported on" is a date too, but it does not change.
    best = max(candidates, key=lambda c: (c.name.lower() in TIME_NAMES, c.n_unique()))
    return _with_clock(grid, [best.name], best)


def _is_dotted_clock(cells: pl.Series) -> bool:
    head = cells.head(200).filter(cells.head(200) != "")
    if head.is_empty() or not head.str.contains(DOTTED_CLOCK).all():
        return False
    seconds = head.str.contains(r"\.\d\d\.00$").all()
    return seconds or not CLOCK_NAMES.isdisjoint(_words(cells.name))


def _with_clock(grid: Grid, columns: list[str], text: pl.Series) -> Timeline:
    """Adds the time of day, where it has columns of its own."""
    # A spreadsheet or a frame may give each date a midnight.
    if text.str.ends_with(" 00:00:00").all() and _mostly(text.is_duplicated()):
        text = text.str.strip_suffix(" 00:00:00")
    if not text.str.contains(":").any():
        pattern = f"(?i)^{dates.CLOCK}"
        others = [c for c in grid.cells if c.name not in columns and c.name not in grid.exact]
        clocks = [c for c in others if _mostly(c.head(100).str.contains(pattern))]
        hour, minute = _named(grid, "hour", "hr"), _named(grid, "minute")
        repeats = _mostly(text.is_duplicated())
        if not clocks:
            clocks = _clocks_without_colons(grid, columns, repeats)
        if clock := [c for c in clocks if repeats or is_time_name(c.name) or "column" in c.name]:
            columns, text = [*columns, clock[0].name], text + " " + clock[0]
        elif hour is not None and repeats:
            columns = [*columns, hour.name, *([] if minute is None else [minute.name])]
            text = text + " " + hour + ":" + ("00" if minute is None else minute.str.zfill(2))
    return Timeline(columns, *dates.parse_dates(grid, text))


def _clocks_without_colons(grid: Grid, used: list[str], repeats: bool) -> list[pl.Series]:
    """13.00.00; or 13.00 and 1300, which could be values unless dates repeat beside them."""
    found = []
    for cells in grid.cells:
        named = cells.name.lower() in CLOCK_NAMES
        if cells.name in used or not (named or cells[0].count(".") == 2):
            continue
        if _is_dotted_clock(cells) and cells[0].count(".") == 2:
            found.append(cells.str.replace_all(".", ":", literal=True))
        elif repeats and cells.str.contains(r"^(\d\.|([01]\d|2[0-4])\.?)[0-5]\d$").all():
            hours, minutes = cells.str.head(-2).str.strip_suffix("."), cells.str.tail(2)
            steps = (hours.cast(pl.Int32) * 60 + minutes.cast(pl.Int32)).unique().sort().diff()[1:]
            if len(steps) and _mostly(steps == steps.min()):  # a clock ticks, and lap times do not
                found.append(hours + ":" + minutes)
    return found


def _calendar_columns(grid: Grid) -> Timeline | None:
    year, day = _named(grid, *YEAR_NAMES), _named(grid, "day")
    month, quarter = _named(grid, "month"), _named(grid, "quarter", "qtr")
    if year is None:
        return None
    period = _named(grid, "period")
    if month is None and period is not None and period.str.contains(r"^M(0[1-9]|1[0-2])$").all():
        month = period.str.tail(2)
    if month is None:
        if quarter is None:
            return _year_and_week(grid, year)
        month = "q" + quarter.str.replace("^[qQ]", "")
        month, day = month.alias(quarter.name), None
    columns, text = [year.name, month.name], year + "-" + month
    if day is None:
        return Timeline(columns, *dates.parse_dates(grid, text))
    return _with_clock(grid, [*columns, day.name], text + "-" + day)


def _year_and_week(grid: Grid, year: pl.Series) -> Timeline | None:
    """ISO weeks. `read_table` goes on taking the week for an id, as it always has."""
    week = _named(grid, "week", "wk", "kw", "woche")
    if week is None or not grid.strict:
        return None
    text = year + "-W" + week.str.replace("^[wW]", "").str.zfill(2)
    return Timeline([year.name, week.name], *dates.parse_dates(grid, text))


def _numbers(grid: Grid, has_header: bool) -> Timeline | None:
    """Times written as numbers. They could be values, so the name or even steps must say so."""
    steps = None
    for position, cells in enumerate(grid.cells):
        name = cells.name.lower()
        unnamed_candidate = grid.cells.width > 1 and (position == 0 or not has_header)
        if not (is_time_name(cells.name) or unnamed_candidate):
            continue
        values = _as_numbers(cells)
        if not _mostly(values.is_not_null()):
            continue
        gaps = values.drop_nulls().unique().sort().diff().drop_nulls()
        ordered = dates.is_monotonic(values)
        even = ordered and len(gaps) > 1 and gaps.n_unique() == 1
        # A logger's Unix times jitter, and often come first with no header.
        even |= ordered and position == 0 and not has_header and (values >= 1e9).all()
        if timeline := _numeric_times(grid, cells, values, even):
            if not is_time_name(cells.name):
                problem = f"is read as a time, so {cells.name!r} is not a series"
                first = grid.lines == grid.lines[0]
                grid.warn(first, cells, f"{problem}; --time none makes it one")
            return timeline
        counts = name == "ds" or (ordered and len(gaps) > 0)
        if steps is None and name in TIME_NAMES and counts and cells.name != "T":  # T: temperature
            steps = Timeline([cells.name], values)
    return steps


def _numeric_times(grid: Grid, cells: pl.Series, values: pl.Series, even: bool) -> Timeline | None:
    words = _words(cells.name)
    exact = cells.name.lower() in TIME_NAMES
    ends_as_time = bool(words) and words[-1] in TIME_NAMES | {"at"}
    about_time = exact or (is_time_name(cells.name) and dates.is_monotonic(values))

    def within(low: float, high: float) -> pl.Series | None:
        inside = values.is_between(low, high).fill_null(False)
        return values.set(~inside, None) if inside.sum() >= 0.9 * values.count() else None

    def written(pattern: str) -> bool:
        return cells.str.contains(f"^{pattern}$").sum() >= 0.9 * values.count()

    day = r"(1[6-9]|2[01])\d\d(0[1-9]|1[0-2])"
    if written(day + r"[0-3]\d(\d{4}|\d{6})?") and (ends_as_time or dates.is_monotonic(values)):
        return _with_clock(grid, [cells.name], cells)
    if written(day + r"[0-3]\d[0-2]\d") and "date" in words:
        return Timeline([cells.name], *dates.parse_dates(grid, cells + "00"))
    if written(day) and (about_time or ends_as_time):
        months = cells.str.head(4) + "-" + cells.str.tail(2)
        return Timeline([cells.name], *dates.parse_dates(grid, months))
    yearly = exact or (even and values.diff().abs().max() == 1) or (about_time and ends_as_time)
    first_year = 1000 if cells.name.lower() in YEAR_NAMES else 1600
    if yearly and written(r"\d{4}(\.0+)?") and within(first_year, 2200) is not None:
        return Timeline([cells.name], *dates.parse_dates(grid, cells.str.head(4) + "-01"))
    if about_time or ends_as_time or even:
        for per_second in (1, 1e3, 1e6, 1e9):
            if (unix := within(1e8 * per_second, 5e9 * per_second)) is not None:
                times = _from_microseconds(unix * (1e6 / per_second))
                return Timeline([cells.name], times, is_unix=True)
    dated = (DATE_NAMES | {"timestamp"}).intersection(words) and (about_time or "date" in words)
    if dated and (serial := within(10_000, 80_000)) is not None:
        seconds = ((serial - SPREADSHEET_EPOCH) * 86_400).round()
        return Timeline([cells.name], _from_microseconds(seconds * 1e6))
    return None


def _from_microseconds(values: pl.Series) -> pl.Series:
    return values.round().cast(pl.Int64).cast(pl.Datetime("us"))
