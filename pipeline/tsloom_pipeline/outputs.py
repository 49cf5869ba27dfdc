"""Writing the files that a command was asked for, whole, and never over its input."""

import io
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from tsloom.errors import InputError
from tsloom.lake.storage import Location

TABLES = (".csv", ".tsv", ".parquet", ".json")
_FORMULA = r"^([=+@\t\r]|-[^\d.]|-.*[(!|])"  # a spreadsheet would run such a cell


def check(flag: str, path: Path | None, suffixes: Sequence[str], source: str) -> None:
    """Before any work."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{flag} {path} must end in {' or '.join(suffixes)}.")
    if path.is_dir():
        raise InputError(f"{flag} {path} is a folder. Name a file.")
    if path.exists() and Path(source).exists() and path.samefile(source):
        raise InputError(f"{flag} {path} is the input file, which would be lost. Name another.")


def write(path: Path, content: bytes) -> None:
    try:
        Location.of(path.resolve()).write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_table(path: Path | None, table: pl.DataFrame) -> None:
    """With no path, as CSV on stdout."""
    suffix, buffer = path.suffix.lower() if path else ".csv", io.BytesIO()
    if suffix == ".parquet":
        table.write_parquet(buffer)
    elif suffix == ".json":
        _with_iso_times(table).write_json(buffer)
    else:
        text = pl.col(pl.String)
        safe = pl.when(text.str.contains(_FORMULA)).then("'" + text).otherwise(text)
        _with_iso_times(table.with_columns(safe.name.keep())).write_csv(
            buffer, separator="\t" if suffix == ".tsv" else ","
        )
    if path:
        write(path, buffer.getvalue())
        return
    with suppress(BrokenPipeError):  # as under `| head`
        sys.stdout.write(buffer.getvalue().decode())
        sys.stdout.flush()


def _with_iso_times(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(
        pl.col(name).dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "%:z" * bool(kind.time_zone))
        for name, kind in table.schema.items()
        if isinstance(kind, pl.Datetime)
    )
