"""From a Parquet file, or a polars or pandas frame, to its cells."""

import io
import re
import sys
from dataclasses import replace
from typing import Any
from uuid import UUID

import polars as pl

from tsloom.errors import InputError
from tsloom.forecasting.read_options import ReadOptions
from tsloom.forecasting.tables import limits
from tsloom.forecasting.tables.grid import NO_NUMBERS, CellGrid, name_columns

_STAMP = r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?"


def read_parquet(data: bytes, options: ReadOptions) -> CellGrid:
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        limits.check_cells(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        if '"period[' in pl.read_parquet_metadata(io.BytesIO(data)).get("pandas", ""):
            import pandas  # its periods are stored as counts, which only pandas can date

            return read_frame(pandas.read_parquet(io.BytesIO(data)), options)
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError("this Parquet file is damaged. Write it again, or as CSV.") from None
    return stored_grid(frame, options)


def stored_grid(frame: pl.DataFrame, options: ReadOptions) -> CellGrid:
    """Of a Parquet file's rows, among which pandas may have put its index."""
    levels = [name for name in frame.columns if re.fullmatch(r"__index_level_\d+__", name)]
    unnamed = {
        name: name[8:-2] if len(levels) > 1 and not frame[name].dtype.is_temporal() else ""
        for name in levels
    }
    return typed_grid([(unnamed.get(c.name, c.name), c) for c in frame], options)


def read_frame(frame: Any, options: ReadOptions) -> CellGrid:
    pandas = sys.modules.get("pandas")  # whoever holds a pandas frame has imported it
    if pandas and isinstance(frame, pandas.DataFrame | pandas.Series):
        return typed_grid(_pandas_columns(frame, pandas), options)
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.Series):
        frame = frame.to_frame()
    if not isinstance(frame, pl.DataFrame):
        kind = type(frame).__name__
        raise InputError(f"Cannot read a {kind}. Give a path, or a polars or pandas frame.")
    return typed_grid([(column.name, column) for column in frame], options)


def _pandas_columns(frame: Any, pandas: Any) -> list[tuple[str, pl.Series]]:
    if isinstance(frame, pandas.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    if levels[0].name is None and len(levels) == 1 and levels[0].dtype.kind in "iuf":
        years = levels[0].is_unique and levels[0].isin(range(1800, 2200)).all()
        # A slice of a longer frame keeps its row numbers, which may pass for years.
        is_range = isinstance(levels[0], pandas.RangeIndex)
        stamps = levels[0].astype(str).str.fullmatch(_STAMP).all() if not is_range else False
        name = "date" if stamps else "year" if years and not is_range else None
        levels = [levels[0].rename(name)] if name else []
    levels = [x.rename("time") if x.name is None and x.dtype.kind == "M" else x for x in levels]
    if len(levels) > 1:
        levels = [x.rename(f"level_{i}") if x.name is None else x for i, x in enumerate(levels)]
    columns = []
    for name, column in [*((level.name, level.to_series()) for level in levels), *frame.items()]:
        if isinstance(column.dtype, pandas.PeriodDtype):
            column = column.dt.to_timestamp()
        if column.dtype == object and isinstance(next(iter(column.dropna()), None), UUID):
            column = column.astype("string")  # as a database's keys come; polars has no such type
        try:
            values = pl.from_pandas(column.rename("values"))
        except (ValueError, TypeError, OverflowError, pl.exceptions.PolarsError):
            text = column.astype("string")  # mixed types
            if text.nunique() < len(set(map(repr, column.dropna()))) and _is_id(name):
                text = column.map(repr, na_action="ignore").astype("string")  # 7 is not "7"
            values = pl.from_pandas(text.rename("values"))
        parts = name if isinstance(name, tuple) else () if name is None else (name,)
        columns.append(("/".join(str(part) for part in parts if part != ""), pl.Series(values)))
    return columns


def _is_id(name: object) -> bool:
    return bool(re.search(r"(?i)(^|[ _])id$", str(name)))


def typed_grid(columns: list[tuple[str, pl.Series]], options: ReadOptions) -> CellGrid:
    height = len(columns[0][1]) if columns else 0
    limits.check_cells(height, len(columns))
    header: list[str] = []
    texts: list[pl.Series] = []
    kept, warnings = [], []
    for name, column in columns:
        if not name and column.dtype.is_integer() and len(columns) > 1:
            continue  # pandas' row numbers
        if not name and column.dtype in (pl.Date, pl.Datetime):
            name = "time"
        text = as_text(column)
        if text is None:
            warnings.append(f"Column {name!r} holds {column.dtype} values, so it is skipped.")
        elif name.strip() or (text != "").any():
            header.append(name.strip())
            kept.append(column)
            texts.append(text.alias(str(len(texts))))
    if not height or not texts:
        raise InputError(NO_NUMBERS)
    grid = replace(CellGrid.of(pl.DataFrame(texts), options=options), warnings=warnings)
    grid, _ = name_columns(grid, header)
    typed = dict(zip(grid.cells.columns, kept, strict=True))
    exact = frozenset(name for name, column in typed.items() if column.dtype.is_numeric())
    return replace(grid, header=header, exact=exact, typed=typed)


def as_text(column: pl.Series) -> pl.Series | None:
    """Text that reads back exactly, so that typed columns need no rules of their own."""
    kind = column.dtype
    if kind.is_nested() or kind in (pl.Binary, pl.Object, pl.Duration):
        return None
    if isinstance(kind, pl.Datetime):
        column = column.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if kind.time_zone else ""))
    elif kind.is_numeric():
        return column.cast(pl.String).fill_null("")
    return column.cast(pl.String).str.strip_chars().fill_null("")
