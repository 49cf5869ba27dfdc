"""From text to numbers: missing values, decimal marks, thousands and signs."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables.grid import CellGrid

MARK = "\0"  # before a word that the user says is missing. No text file keeps this character
MISSING = (
    r"(?i)^(|\x00.*|#?n[./]?a\.?|<na>|[+-]?nan|nat|null|"
    r"none|nil|missing|n\.d\.|\\n|[-.?:\u2013\u2014]+)$"
)


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{thousands} '][0-9]{{2,3}})*[{thousands} '][0-9]{{3}})"
    return rf"^[+-]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][+-]?[0-9]+)?$"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}  # by decimal mark


def is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.contains(MISSING)


def looks_like_number(cells: pl.Series) -> pl.Series:
    return _bare(cells).str.contains("|".join(PATTERNS.values()))


def blank_missing_words(grid: CellGrid) -> CellGrid:
    """Marks the user's words for a missing value, so that they make no column text."""
    codes = pl.Series([code.strip().lower() for code in grid.options.missing], dtype=pl.String)
    words = codes.filter(~looks_like_number(codes) & (codes != "")).to_list()
    if not words:
        return grid
    cells = [
        (MARK + c).alias(c.name).zip_with(c.str.to_lowercase().is_in(words), c) for c in grid.cells
    ]
    return replace(grid, cells=pl.DataFrame(cells))


def read_numbers(grid: CellGrid, names: list[str]) -> dict[str, np.ndarray]:
    """The named columns that are mostly numbers. Warns about odd cells."""
    sample = pl.concat(grid.cells.select(names).head(200).get_columns())
    file_mark = grid.options.decimal or grid.decisions.once(
        "mark", lambda: _decimal_mark(_bare(sample))
    )
    codes = pl.Series(grid.options.missing, dtype=pl.String).str.replace(",", ".")
    missing = codes.str.strip_chars().cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    columns = {}
    for name in names:
        cells = grid.cells[name]
        values = cells.cast(pl.Float64, strict=False)
        if not values.count() and not cells.str.contains(r"\d").any() and (cells != "").any():
            continue
        plain = not values.null_count() or is_missing(cells.filter(values.is_null())).all()
        plain = grid.decisions.of(name).once("is plain", partial(bool, plain)) and plain
        if name not in grid.exact and (not plain or grid.separator == ";" or file_mark == ","):
            values = _parse(grid, cells, file_mark)
        good = values.is_finite().fill_null(False)
        bad = ~good if good.all() else ~good & ~is_missing(cells)
        if bad.any() and _are_labels(cells.filter(good), cells.filter(bad)):
            continue
        if good.any() and good.sum() >= bad.sum():
            grid.warn(bad, cells, f"in column {name!r} is not a number, so it is read as missing")
            numbers = values.to_numpy()
            columns[name] = np.where(good.to_numpy() & ~np.isin(numbers, missing), numbers, np.nan)
        elif not bad.any():
            grid.warnings.append(f"Column {name!r} has no values, so it is skipped.")
    return columns


def _are_labels(numbers: pl.Series, words: pl.Series) -> bool:
    """Such as a, b and c for kinds of holiday, with 0 for none."""
    is_lettered = len(words) > 1 and words.str.contains(r"^\p{L}\p{L}?$").all()
    return is_lettered and (numbers == "0").all()


def _bare(cells: pl.Series) -> pl.Series:
    """Without currency and percent signs, and with a plain minus in front."""
    return (
        cells.str.normalize("NFKC")
        .str.replace_many({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
        .str.replace_all(r"\s*[%\p{Sc}]\s*", "")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )


def _decimal_mark(bare: pl.Series) -> str | None:
    """The mark that reads more cells. A cell such as 1,234 reads both ways and has no vote."""
    point, comma = (bare.str.contains(PATTERNS[mark]).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def _parse(grid: CellGrid, cells: pl.Series, file_mark: str | None) -> pl.Series:
    bare = _bare(cells)
    mark = grid.options.decimal or grid.decisions.of(cells.name).once(
        "mark", lambda: _decimal_mark(bare) or file_mark or _guess_mark(grid, cells, bare)
    )
    digits = bare.str.replace_all("[, ']" if mark == "." else "[. ']", "").str.replace(",", ".")
    return digits.cast(pl.Float64, strict=False).set(~bare.str.contains(PATTERNS[mark]), None)


def _guess_mark(grid: CellGrid, cells: pl.Series, bare: pl.Series) -> str:
    """For a column in which every mark is followed by exactly three digits."""
    unclear = bare.str.contains(r"^[+-]?[0-9]{1,3}[.,][0-9]{3}$")
    if not unclear.any():
        return "."
    example = bare.filter(unclear)[0]
    written, other = ",." if "," in example else ".,"
    if written == "." and grid.separator != ";":
        return "."
    # Beside 987, the value 1.234 is far more likely a thousand than a one.
    thousands = grid.separator != ";" or bare.str.contains(r"^[+-]?[0-9]{3}$").any()
    reading = example.replace(written, "" if thousands else ".")
    problem = f"in column {cells.name!r} is read as {reading}, though its mark has two meanings"
    grid.warn(unclear, cells, f"{problem}; {option('decimal')} settles it")
    return other if thousands else written
