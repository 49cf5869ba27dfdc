"""Finds the columns that say which series a row belongs to, and those that only number rows."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from tsloom.errors import InputError
from tsloom.forecasting.read_options import NONE
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables.grid import CellGrid, how_to_merge
from tsloom.forecasting.tables.layout.receipts import is_quantity
from tsloom.forecasting.tables.names import match_name
from tsloom.forecasting.tables.numbers import MARK
from tsloom.forecasting.tables.times.periods import PERIODS_A_DAY
from tsloom.forecasting.tables.times.steps import are_steady, distinct_steps
from tsloom.forecasting.tables.times.timeline import Timeline, is_unnamed, names_a_thing

ID_NAMES = {"unique_id", "item_id", "series_id"}
LIKELY_ID_NAMES = {"id", "series", "ticker", "symbol"}
MAX_REPEATED_SHARE = 0.2
_PART_OF_A_TIME = r"period|half|month|week|day|doy|day.?of.?\w+|hour|minute|second|slot|time"
_NAMED_AS_ID = r"(?i:(^|[ _])id)$|[a-z]I[dD]$"


def row_number_columns(grid: CellGrid, header: list[str] | None) -> list[str]:
    found = []
    for position, cells in enumerate(grid.cells):
        label = header[position].lower() if header else ""
        unnamed = re.fullmatch(r"unnamed: \d.*|\.\.\.1", label) or (position == 0 and not label)
        if unnamed or label in {"index", "id", "row", "rownames", "no", "no.", "nr", "#", "x"}:
            numbers = cells.cast(pl.Int64, strict=False)
            if numbers.null_count() or grid.cells.width == 1:
                continue
            counts = numbers.min() in (0, 1) and (numbers.sort().diff().drop_nulls() == 1).all()
            # A filtered or sorted data frame keeps its old row numbers.
            if (unnamed and header) or (counts and (header or numbers.is_sorted())):
                found.append(cells.name)
                if header is None:
                    grid.warnings.append("Column 1 counts the rows, so it is not a series.")
    return found


def given_ids(grid: CellGrid) -> list[str] | None:
    """The columns that the user named, or None to work them out."""
    typed, names = grid.options.id_columns, grid.cells.columns
    if typed == (NONE,) and NONE not in names:
        return []
    return list(dict.fromkeys(match_name(name, names, "column") for name in typed)) or None


def find_id_columns(grid: CellGrid, names: list[str], timeline: Timeline | None) -> list[str]:
    """The fewest of the named columns that leave each series with about one row for each time."""
    chosen = _named_ids(grid, names)
    if timeline is None:
        return chosen
    keys, how, height = timeline.keys, grid.options.duplicates, grid.cells.height
    left = _repeats(grid, keys, chosen)
    if not left or how == "count":
        return chosen
    guessed, after = _telling_apart(grid, keys, chosen, names, left)
    if how == "sum":
        # Any column splits a log's rows a little. Only a panel of regular times is split by one.
        guessed = guessed if after <= 0.05 * height and _is_steady(keys) else []
    # Whole rows that repeat are one series saved twice, and not several.
    elif not how and after > max(2, MAX_REPEATED_SHARE * height, height - grid.cells.n_unique()):
        raise InputError(
            f"{after:,} of {height:,} rows repeat an earlier time, such as "
            f"{_a_repeat(grid, keys)}, so the file may hold several series. Name their column "
            f"with {option('id_columns')} or call it unique_id, or choose {how_to_merge()}."
        )
    for name in guessed:
        _warn_of_guess(grid, grid.cells[name], timeline)
    return [name for name in names if name in chosen or name in guessed]


def _is_steady(keys: pl.Series) -> bool:
    steps = distinct_steps(keys)
    return len(steps) < 2 or are_steady(steps)


def _has_few_values(cells: pl.Series) -> bool:
    return cells.n_unique() * 2 <= len(cells)


def named_as_ids(names: Iterable[str]) -> list[str]:
    """By their names alone."""
    plain = {name: re.sub("[ -]", "_", name.strip().lower()) for name in names}
    certain = [name for name in plain if plain[name] in ID_NAMES]
    return certain or [name for name in plain if plain[name] in LIKELY_ID_NAMES][:1]


def _named_ids(grid: CellGrid, names: list[str]) -> list[str]:
    certain = [n for n in names if n.lower() in ID_NAMES or re.fullmatch(r"level_\d", n)]
    if certain:
        return certain
    # "Item ID" is an id only if its values recur.
    spelled = [n for n in names if re.sub("[ -]", "_", n.lower()) in ID_NAMES]
    likely = [n for n in names if n.lower() in LIKELY_ID_NAMES and _has_few_values(grid.cells[n])]
    return [n for n in spelled if _has_few_values(grid.cells[n])] or likely[:1]


def _repeats(grid: CellGrid, keys: pl.Series, columns: list[str]) -> int:
    parts = [keys, *(_as_given(grid, name) for name in columns)]
    return len(keys) - pl.DataFrame({str(i): part for i, part in enumerate(parts)}).n_unique()


def _telling_apart(
    grid: CellGrid, keys: pl.Series, chosen: list[str], names: list[str], left: int
) -> tuple[list[str], int]:
    """Further columns that part rows of the same time, and how many repeats they leave."""
    height, times = len(keys), keys.n_unique()

    def could_be_id(cells: pl.Series) -> bool:
        if cells.str.contains(r"\p{L}").any():
            is_text = cells.cast(pl.Float64, strict=False).count() * 2 < height
            return is_text and _has_few_values(cells)
        if not cells.str.contains(r"^\d[\d-]*$").all() or not _has_few_values(cells):
            return False
        # Whole numbers are ids only where most ids occur at most times.
        is_amount = is_quantity(cells.name) and not names_a_thing(cells.name)
        is_full = cells.n_unique() * times <= 1.5 * height and not is_amount
        return is_full or re.search(_NAMED_AS_ID, cells.name) is not None

    allowed, guessed = max(2, MAX_REPEATED_SHARE * height), list[str]()
    candidates = [n for n in names if n not in chosen and could_be_id(grid.cells[n])]
    while left and candidates:
        after, _, _, best = min(
            (_repeats(grid, keys, [*chosen, *guessed, n]), grid.cells[n].n_unique(), place, n)
            for place, n in enumerate(candidates)
        )
        # A label that splits one or two repeats by chance, such as the weather, is not an id.
        cells = grid.cells[best]
        in_blocks = cells.rle().len() == cells.n_unique()
        if after == left or (left <= allowed and (after or not (in_blocks or left > allowed / 2))):
            break
        guessed, left = [*guessed, best], after
        candidates.remove(best)
    return guessed, left


def _warn_of_guess(grid: CellGrid, cells: pl.Series, timeline: Timeline) -> None:
    """A column of names needs no word. Numbers might be a part of the time, or values."""
    name, problem = cells.name, f"Column {cells.name!r} is read as the id of separate series."
    is_number = cells[0].isdigit() and not re.search(_NAMED_AS_ID, name)
    is_unclear = is_number and not names_a_thing(name)
    if re.fullmatch(_PART_OF_A_TIME, name.strip().lower()) or (
        is_unclear and (is_unnamed(cells) or cells.n_unique() in (4, 12, 52, 53, *PERIODS_A_DAY))
    ):
        parts = option("time", ",".join([*timeline.columns, name]))
        grid.warnings.append(f"{problem} If it is a part of the time, give {parts}.")
    elif is_unclear or grid.options.duplicates or not _is_steady(timeline.keys):
        grid.warnings.append(f"{problem} With {option('id_columns', NONE)} there is no id.")


def _a_repeat(grid: CellGrid, keys: pl.Series) -> str:
    row = int((~keys.is_first_distinct()).arg_true()[0])
    return f"{str(keys[row]).removesuffix(' 00:00:00')} on line {grid.lines[row]}"


def read_ids(grid: CellGrid, columns: list[str]) -> tuple[pl.Series, np.ndarray]:
    """The ids in the order they first occur, and each row's place among them."""
    if not columns:
        return pl.Series([None], dtype=pl.String), np.zeros(grid.cells.height, np.int64)
    blank = ~grid.has_text(columns)
    if blank.any():
        line = grid.lines.filter(blank)[0]
        raise InputError(f"line {line} has no {columns[0]!r}. Fill it in on every row.")
    parts = [_as_given(grid, name) for name in columns]
    texts = [part.cast(pl.String).fill_null("").str.strip_prefix(MARK) for part in parts]
    if grid.header is None:
        texts = [_composed(text) for text in texts]
    ids = texts[0] if len(texts) == 1 else _joined(texts)
    first = ids.is_first_distinct()
    distinct = ids.filter(first)
    groups = ids.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).to_numpy()
    folded = distinct.str.normalize("NFKC").str.to_lowercase()
    respelled = ~folded.str.replace_all(r"\x1b\[[\d;]*m|[\s\p{C}]|[.,]$", "").is_first_distinct()
    problem = "is spelled almost like an earlier id, but is read as another series"
    replace(grid, lines=grid.lines.filter(first)).warn(respelled, distinct, problem)
    if len(columns) == 1 and columns[0] in grid.typed:
        return parts[0].filter(first), groups
    # Text becomes numbers only if they spell the same again, so 007 stays apart from 7.
    numbers = distinct.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(distinct) else distinct, groups


def _composed(text: pl.Series) -> pl.Series:
    """An accented letter is the same letter, however a system stores it."""
    is_ascii = text.str.len_bytes().equals(text.str.len_chars())
    return text if is_ascii else text.str.normalize("NFC")


def _as_given(grid: CellGrid, name: str) -> pl.Series:
    return grid.typed.get(name, grid.cells[name])


def _joined(parts: list[pl.Series]) -> pl.Series:
    """shop/item. If that would make two ids one, parts that hold a slash are put in quotes."""
    frame = pl.DataFrame({str(i): part for i, part in enumerate(parts)})
    plain = frame.select(pl.concat_str(pl.all(), separator="/")).to_series()
    has_slash = any(part.str.contains("/", literal=True).any() for part in parts)
    if not has_slash or plain.n_unique() == frame.n_unique():
        return plain
    quoted = [
        pl.when(part.str.contains('[/"]'))
        .then('"' + part.str.replace_all('"', '""') + '"')
        .otherwise(part)
        for part in frame
    ]
    return pl.select(pl.concat_str(quoted, separator="/")).to_series()
