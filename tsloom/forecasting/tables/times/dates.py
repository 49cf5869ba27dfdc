"""From text to timestamps, including the choice between day-first and month-first."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from tsloom.errors import InputError
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables.grid import CellGrid

MEND = "Write dates as YYYY-MM-DD."
LAST_SHORT_YEAR = 2049  # 49 is 2049 and 50 is 1950
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH_NUMBERS = {name: str(i + 1) for i, name in enumerate(MONTHS)}
MONTH_NUMBERS |= {"q1": "1", "q2": "4", "q3": "7", "q4": "10"}
ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
ZONE_HOURS |= {"est": -5, "cst": -6, "mst": -7, "pst": -8}
ZONE_HOURS |= {"edt": -4, "cdt": -5, "mdt": -6, "pdt": -7}

CLOCK = (
    r"(?<hour>[01]?\d|2[0-4]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:[.,]\d+)?))?"
    r"\s*(?<half>[ap]m)?\s*(?<zone>[a-z]{1,4})?"
    r"\s*(?:(?<sign>[+-])(?<zone_hours>\d\d?):?(?<zone_minutes>\d\d)?)?(?:\s*[a-z]+|\[.+\])?$"
).replace(r"\d", "[0-9]")
_NAME = f"(?:{'|'.join(MONTH_NUMBERS)})"
_YEAR, _DAY = r"(?<y>[12]\d{3})", r"(?<d>\d\d?)"
_ANY_YEAR = r"(?<y>\d\d|[12]\d{3})"
# Forms of the date part once _date_words has reduced it to numbers and month names.
CLEAR_FORMS = [
    rf"{_YEAR} (?<m>\d\d?|{_NAME})(?: {_DAY})?",
    rf"{_YEAR}(?<m>[01]\d)(?<d>[0-3]\d)",
    rf"(?<m>\d\d?|{_NAME}) {_YEAR}",
    rf"{_DAY} (?<m>{_NAME}) {_ANY_YEAR}",
    rf"(?<m>{_NAME}) {_DAY} {_ANY_YEAR}",
]
SHORT_MONTH = rf"(?<m>{_NAME}) (?<y>\d\d)"
ORDERS = {
    "day-first": rf"{_DAY} (?<m>\d\d?) {_ANY_YEAR}",
    "month-first": rf"(?<m>\d\d?) {_DAY} {_ANY_YEAR}",
    "year-first": r"(?<y>\d\d) (?<m>\d\d) (?<d>\d\d)",
}
WEEK = r"\d{4} w \d\d"
PLAIN_FORMS = {
    r"^[12]\d{3}-\d\d-\d\d$": "%Y-%m-%d",
    r"^[12]\d{3}-\d\d-\d\d \d\d:\d\d:\d\d$": "%Y-%m-%d %H:%M:%S",
    r"^[12]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d$": "%Y-%m-%dT%H:%M:%S",
}
SPAN = r"^(.{8,} \d\d?:\d\d(?::\d\d)?) - .{8,} \d\d?:\d\d(?::\d\d)?$"  # a start and an end
# A whole date and then 13.00 or 13.00.00, as Finnish, Danish and Italian systems write it.
DOTTED_TIME = r"^(.*\w[-/. ]+\w+[-/., ]+\d+,?(?:\s+|t|_))(?:klo? )?(\d\d?)\.(\d\d)"


def looks_like_date(cells: pl.Series) -> pl.Series:
    forms = "|".join([*CLEAR_FORMS, SHORT_MONTH, *ORDERS.values(), WEEK])
    unnamed = forms.replace("?<y>", "").replace("?<m>", "").replace("?<d>", "")
    number = cells.str.contains(r"^[-+(]?\d*([., ]\d{3})*([.,]\d*)?[-)]?$")
    return _date_words(_tidy(cells)).str.contains(f"^({unnamed})$") & ~number


def parse_dates(grid: CellGrid, cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """Timestamps, null where a cell is not a date; and any offsets from UTC, in microseconds.

    A time with an offset becomes UTC.
    """
    for pattern, form in PLAIN_FORMS.items():
        if cells.str.contains(pattern).all():
            plain = cells.str.to_datetime(form, time_unit="us", strict=False)
            if not plain.null_count():
                return plain, None
    first = cells.is_first_distinct()  # a long file has each time many times over
    distinct = cells.filter(first)
    times, offsets = _parse(replace(grid, lines=grid.lines.filter(first)), distinct)
    rows = cells.cast(pl.Enum(distinct)).to_physical()
    return times.gather(rows), offsets.gather(rows) if offsets.count() else None


def _parse(grid: CellGrid, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    text = _tidy(cells)
    words = _date_words(text)
    if _are_split_years(words):
        problem = "is read as a year that runs into the next, and is dated by its first"
        grid.warn_of_first(cells, problem)
        words = words.str.head(4) + " 1"
    days = words.str.replace(f"^({WEEK})$", "${1} 1").str.to_date("%G w %V %u", strict=False)
    forms = list(CLEAR_FORMS)
    # "Jan 24" is a month only if the name changes as often as the value; else 24 is a day.
    if words.str.head(3).rle().len() * 2 > words.rle().len():
        forms.append(SHORT_MONTH)
    for form in forms:
        if days.null_count():
            days = days.fill_null(_days(words, form))
    if days.null_count():
        readings = {order: days.fill_null(_days(words, form)) for order, form in ORDERS.items()}
        if any(reading.count() > days.count() for reading in readings.values()):
            within_days = text.n_unique() >= 2 * words.n_unique()
            choose = partial(_choose_order, grid, cells, readings, within_days)
            days = readings[grid.decisions.of(cells.name).once("date order", choose)]
    clock, offsets = _time_of_day(text)
    return days.cast(pl.Datetime("us")) + clock, offsets.set(days.is_null(), None)


def _are_split_years(words: pl.Series) -> bool:
    """2010/11 and 2011/12 are financial years or seasons, and not November and December."""
    if len(words) < 2 or not words.str.contains(r"^[12][0-9]{3} [0-9]{2}$").all():
        return False
    first, second = (part.cast(pl.Int32) for part in (words.str.head(4), words.str.tail(2)))
    return ((first + 1) % 100 == second).all()


def _regularity(days: pl.Series, within_days: bool) -> float:
    """The share of steps that equal the commonest one, in days or in calendar months."""
    days = days.drop_nulls().unique().sort()
    if within_days and len(days) > 1:  # hourly readings come from days in a row
        return float(np.mean(np.diff(days.to_physical().to_numpy()) == 1))
    if len(days) < 3:
        return 0.0
    if days.dt.day().n_unique() == 1 or (days == days.dt.month_end()).all():
        days = days.dt.year() * 12 + days.dt.month()
    steps = np.diff(days.to_physical().to_numpy())
    return float(np.unique(steps, return_counts=True)[1].max() / len(steps))


def is_monotonic(values: pl.Series) -> bool:
    values = values.drop_nulls()
    return values.is_sorted() or values.is_sorted(descending=True)


def _tidy(cells: pl.Series) -> pl.Series:
    return (
        cells.str.to_lowercase()
        .str.replace(SPAN, "${1}")
        .str.replace(r"^(\d{8})[t_ -]?(\d\d):?(\d\d)(\d\d)?(z?)$", "${1} ${2}:${3}:${4}${5}")
        .str.replace(r"^(\d{8}|\d{4}-\d\d-\d\d)[t_ ](\d\d)(z?)$", "${1} ${2}:00${3}")
        .str.replace(DOTTED_TIME + r"\.(\d\d)", "${1}${2}:${3}:${4}")
        .str.replace(DOTTED_TIME + r"($|[^\d.])", "${1}${2}:${3}${4}")
        .str.replace(r":(z?)$", "${1}")
        .str.replace(r"\s(\d\d?)\s*([ap]m)$", " ${1}:00${2}")
    )


def _date_words(text: pl.Series) -> pl.Series:
    """'monday, january 1st, 2024 10:00' becomes 'jan 1 2024'."""
    return (
        text.str.replace(r"(?:[\st_]|\sat\s)" + CLOCK, "")
        .str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "")
        .str.replace(r"(\d)(st|nd|rd|th)\b|(\d{4})-?m(\s?\d)", "${1}${3} ${4}")
        .str.replace(r"(q[1-4]|w)|(" + "|".join(MONTHS) + ")[a-z]*", " ${1}${2} ")
        .str.replace_all(r"[-/.,'\s\u5e74\u6708\u65e5]+", " ")
        .str.strip_chars()
    )


def full_year(year: pl.Expr) -> pl.Expr:
    century = LAST_SHORT_YEAR - (LAST_SHORT_YEAR - year) % 100
    return pl.when(year < 100).then(century).otherwise(year)


def _days(words: pl.Series, form: str) -> pl.Series:
    parts = words.str.extract_groups(f"^{form}$").struct.unnest()
    year = full_year(pl.col("y").cast(pl.Int32, strict=False))
    if {"49", "50"} <= set(parts["y"].unique()):
        raise InputError(f"the two-digit years 49 and 50 would be read a century apart. {MEND}")
    day = pl.col("d").fill_null("1") if "d" in parts else pl.lit("1")
    month = pl.col("m").replace(MONTH_NUMBERS)
    iso = pl.concat_str(year, month.str.zfill(2), day.str.zfill(2), separator="-")
    return parts.select(iso.str.to_date("%Y-%m-%d", strict=False)).to_series()


def _time_of_day(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The time since midnight UTC, and the offset where one is written."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    half_day = pl.col("half").replace_strict({"am": 0, "pm": 12}, default=None)
    hour = (number("hour") % 12 + half_day).fill_null(number("hour"))
    sign = pl.col("sign").replace_strict({"+": 1, "-": -1}, default=None)
    named_zone = pl.col("zone").replace_strict(ZONE_HOURS, default=None)
    zone = (sign * (number("zone_hours") + number("zone_minutes") / 60)).fill_null(named_zone)
    seconds = (hour - zone.fill_null(0)) * 3600 + number("minute") * 60 + number("second")
    parts = text.str.extract_groups(r"[\st_]" + CLOCK).struct.unnest()
    found = parts.select(clock=seconds * 1e6, offset=zone * 3.6e9).select(pl.all().round())
    return found["clock"].cast(pl.Int64).cast(pl.Duration("us")), found["offset"].cast(pl.Int64)


def _choose_order(
    grid: CellGrid, cells: pl.Series, readings: dict[str, pl.Series], within_days: bool
) -> str:
    most = max(days.count() for days in readings.values())
    fitting = {order: days for order, days in readings.items() if days.count() == most}
    if asked := grid.options.date_order:
        fitting = {asked: readings[asked]}
    scores = {order: _regularity(days, within_days) for order, days in fitting.items()}
    order = max(scores, key=scores.__getitem__)
    best = fitting[order]
    stray = best.is_null() & readings["day-first"].fill_null(readings["month-first"]).is_not_null()
    if stray.any():
        why = f"as {option('date_order')} says" if asked else "like other dates"
        raise InputError(f"{grid.quote(stray, cells)} is not {order} {why}. {MEND}")
    rivals = [scores[other] for other, days in fitting.items() if not days.equals(best)]
    if not rivals or scores[order] > max(0.5, *rivals):
        return order

    # A few dates can be in order by chance.
    ordered = {o: days for o, days in fitting.items() if is_monotonic(days) and days.n_unique() > 3}
    candidates = ordered or fitting
    order, best = next(iter(candidates.items()))
    unclear = pl.DataFrame(fitting).select(pl.any_horizontal(pl.all() != best)).to_series()
    first = unclear.fill_null(False) & (unclear.cum_sum() == 1)
    if any(not days.equals(best) for days in candidates.values()):
        raise InputError(
            f"{grid.quote(first, cells)} may be {' or '.join(fitting)}, "
            f"and no other date settles it. Give {option('date_order', 'day-first')} or "
            "month-first, or write dates as YYYY-MM-DD."
        )
    problem = f"is read {order}, as {best.filter(first)[0]}"
    grid.warn(first, cells, f"{problem}; give {option('date_order')} if that is wrong")
    return order
