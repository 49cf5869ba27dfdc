"""Reading a data set's shards, a range of series at a time."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tsloom.checks import check_format
from tsloom.errors import StoreError
from tsloom.lake.manifest import FileRecord, Manifest
from tsloom.lake.series import Piece, Series
from tsloom.lake.shards import FORMAT_VERSION, METADATA_KEY
from tsloom.lake.storage import Location

_SMALL_READS = 8  # at a time, since each waits for a store's answer
_TAIL = 1024  # bytes: S3's client loses an error's text if that is longer than the read


class Dataset(Series):
    """With `verify`, a shard's sha256 is checked when it is first read.

    That also covers what page checksums do not: headers, and the columns that are left unread.
    A slice names the shards to check, so that workers can share them out.
    Threads may share one: each read opens its own files, and at worst two verify the same shard.
    """

    def __init__(
        self, folder: Location, shards: Sequence[FileRecord], verify: bool | slice = False
    ) -> None:
        self.folder, self.shards = folder, list(shards)
        checked = self.shards[verify] if isinstance(verify, slice) else self.shards * verify
        self._unchecked = {shard.name for shard in checked}
        self._starts = np.cumsum([0, *(shard.rows or 0 for shard in shards)])
        with self._open(self.shards[0]) as file:
            about = json.loads(file.schema_arrow.metadata[METADATA_KEY])
        check_format(str(folder / shards[0].name), about.get("format_version"), FORMAT_VERSION)
        self.length: int = about["length"]
        self.max_variates: int = about["max_variates"]

    @classmethod
    def open(
        cls, folder: str | os.PathLike[str] | Location, verify: bool | slice = False
    ) -> "Dataset":
        """The data set that a generate stage published in this folder."""
        folder = Location.of(folder)
        return cls(folder, [file for file in Manifest.read(folder).files if file.rows], verify)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def read(self, start: int, stop: int, columns: Sequence[str] | None = None) -> pa.Table:
        """Rows [start, stop). Only the row groups that hold them are read, and each is verified."""
        return pa.concat_tables(self._row_groups(start, stop, columns))

    def variates(self, start: int, stop: int) -> np.ndarray:
        def of(number: int) -> pa.ChunkedArray:
            first, last = self._starts[number : number + 2]
            with self._open(self.shards[number]) as file:
                each = self.folder.retrying(partial(file.read, ["d"], use_threads=False))["d"]
            return each[max(start - first, 0) : min(stop, last) - first]

        with ThreadPoolExecutor(_SMALL_READS) as pool:
            return np.concatenate(list(pool.map(of, self._shards_of(start, stop))))

    def verify(self, start: int, stop: int) -> None:
        for number in self._shards_of(start, stop):
            self._check(self.shards[number])

    def _pieces(self, start: int, stop: int) -> Iterator[Piece]:
        for table in self._row_groups(start, stop, ["d", "values"]):
            flat = pc.list_flatten(table["values"], recursive=True).to_numpy()
            yield table["d"].to_numpy(), flat.reshape(-1, self.length)

    def _shards_of(self, start: int, stop: int) -> range:
        first = int(np.searchsorted(self._starts, start, side="right")) - 1
        return range(first, int(np.searchsorted(self._starts, min(stop, len(self)))))

    def _row_groups(
        self, start: int, stop: int, columns: Sequence[str] | None
    ) -> Iterator[pa.Table]:
        for number in self._shards_of(start, stop):
            row = int(self._starts[number])
            with self._open(self.shards[number]) as file:
                for group in range(file.num_row_groups):
                    size = file.metadata.row_group(group).num_rows
                    if row < stop and row + size > start:
                        read = partial(file.read_row_group, group, columns, use_threads=False)
                        table = self.folder.retrying(read)
                        table = table.select(columns) if columns else table  # all must be there
                        yield table[max(start - row, 0) : stop - row]
                    row += size

    def _check(self, shard: FileRecord) -> None:
        if shard.name in self._unchecked:
            if problem := shard.problem(self.folder):
                raise (self.folder / shard.name).damaged(f"{problem}.")
            self._unchecked.discard(shard.name)

    @contextmanager
    def _open(self, shard: FileRecord) -> Iterator[pq.ParquetFile]:
        file = self.folder / shard.name
        self._check(shard)
        try:
            with file.retrying(lambda: file.filesystem.open_input_file(file.path)) as opened:
                footer = file.retrying(partial(_footer, opened))
                yield pq.ParquetFile(opened, metadata=footer, page_checksum_verification=True)
        except StoreError:
            raise
        except (OSError, pa.ArrowException) as error:
            reason = str(error).splitlines()[0]
            raise file.damaged(f"is missing or damaged: {reason}") from error
        except Exception as error:  # such as a damaged name, in a shard that another checks
            if problem := shard.problem(self.folder):
                raise file.damaged(f"{problem}.") from error
            raise


def _footer(file: pa.NativeFile) -> pq.FileMetaData:
    """Arrow would read 64 KB for it, which adds up where every worker opens every shard."""
    size = file.size()
    tail = file.read_at(min(size, _TAIL), max(0, size - _TAIL))
    length = min(size, 8 + int.from_bytes(tail[-8:-4], "little"))
    return pq.read_metadata(pa.BufferReader(file.read_at(length, size - length)))
