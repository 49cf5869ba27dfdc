"""The input's files, as pieces that one task can read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

from tsloom.errors import InputError, StoreError
from tsloom.lake.parquet_files import as_one_dataset
from tsloom.lake.patterns import matching_files
from tsloom.lake.storage import Location

LINE = "__line__"  # the column of each row's number, from 1, over the files in their order
FAILURES = ".failures.parquet"  # ends the name of a batch's table of them, which is no input
ROWS_PER_PIECE = 2**21
_ROWS_PER_READ = 2**16


@dataclass(frozen=True)
class Piece:
    groups: list[ds.ParquetFileFragment]  # row groups
    first: int  # the number of rows before it
    schema: pa.Schema
    store: Location

    def frames(self) -> Iterator[pl.DataFrame]:
        line, labels = self.first + 1, pl.selectors.categorical() | pl.selectors.enum()
        for group in self.groups:
            with _readable(group.path, self.store.is_local):
                for batch in group.to_batches(
                    self.schema, batch_size=_ROWS_PER_READ, batch_readahead=1, use_threads=False
                ):
                    lines = pl.int_range(line, line := line + len(batch)).alias(LINE)
                    yield pl.DataFrame(batch).with_columns(labels.cast(pl.String), lines)


@dataclass(frozen=True)
class Source:
    files: list[Location]
    pieces: list[Piece]
    rows: int
    of_folders: list[str]  # columns, such as the year of year=2027/

    @classmethod
    def of(cls, place: str) -> "Source":
        """From the files' listings and footers alone."""
        shown = place.partition("?")[0]
        found = matching_files(place, (".parquet", ".pq"))
        if not (files := [file for file in found if not file.path.endswith(FAILURES)]):
            raise InputError(f"There is no Parquet file at {shown}. Check the path.")
        with _readable(shown):
            source = files[0].retrying(partial(cls._of_files, files))
        if not source.rows:
            raise InputError(f"{shown} has no rows.")
        return source

    @classmethod
    def _of_files(cls, files: list[Location]) -> "Source":
        data, pieces, rows = as_one_dataset(files, Location(files[0].root).path), list[Piece](), 0
        if b'"period[' in (data.schema.metadata or {}).get(b"pandas", b""):
            raise InputError("The input has pandas' periods. Store them with .dt.to_timestamp().")
        for file in data.get_fragments():
            for group in (one for one in file.split_by_row_group() if one.row_groups[0].num_rows):
                if not pieces or rows - pieces[-1].first >= ROWS_PER_PIECE:
                    pieces.append(Piece([], rows, data.schema, files[0]))
                pieces[-1].groups.append(group)
                rows += group.row_groups[0].num_rows
        stored = next(data.get_fragments()).physical_schema.names
        return cls(files, pieces, rows, [one for one in data.schema.names if one not in stored])

    def some_rows(self, most: int) -> pl.DataFrame:
        """All of them if they are no more, and else the first ones of pieces far apart."""
        pieces, frames = self.pieces[:: -(-len(self.pieces) // 8)], []
        for piece in pieces:
            wanted = most if self.rows <= most else most // 16
            for frame in piece.frames():
                frames.append(frame)
                if (wanted := wanted - len(frame)) <= 0:
                    break
        return pl.concat(frames)


@contextmanager
def _readable(name: str, is_final: bool = True) -> Iterator[None]:
    """Unless it `is_final`, an error of the store is left for its retries."""
    try:
        yield
    except StoreError:
        raise
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError) as error:
        if isinstance(error, OSError) and not is_final:
            raise
        raise InputError(f"Cannot read {name} as Parquet: {str(error).splitlines()[0]}") from None
