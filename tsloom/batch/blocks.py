"""Bringing each id's rows together, through files and in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl
import pyarrow as pa

from tsloom.batch.source import LINE, ROWS_PER_PIECE, Piece
from tsloom.forecasting.tables.categories import label_counts
from tsloom.forecasting.tables.cells.frames import as_text
from tsloom.lake.storage import Location

_MOST_LABELS = 1000  # that are counted in a column; a covariate may have far fewer
_BLOCK = "__block__"


def id_of(columns: Sequence[str]) -> pl.Expr:
    """As the forecasts name a series."""
    if len(columns) == 1:
        return pl.col(columns[0]).alias("id")
    if not columns:
        return pl.repeat(None, pl.len(), dtype=pl.String).alias("id")
    return pl.concat_str(pl.col(columns).cast(pl.String).fill_null(""), separator="/").alias("id")


@dataclass(frozen=True)
class Survey:
    """What a sample of the series could miss."""

    labels: dict[str, pl.DataFrame]  # each text column's labels, with their counts
    extremes: pl.DataFrame  # the row with each column's greatest value, such as the latest time

    @classmethod
    def of(cls, rows: pl.DataFrame, ids: Sequence[str]) -> "Survey":
        labels = {}
        for column in rows.drop(ids):
            if not column.dtype.is_numeric() and as_text(column.head(1)) is not None:
                counts = label_counts(column).head(_MOST_LABELS)
                labels[column.name] = counts.with_columns(as_text(counts["label"]))
        return cls.joined([cls(labels, rows)])

    @classmethod
    def joined(cls, surveys: Sequence["Survey"]) -> "Survey":
        labels = {}
        for name in surveys[0].labels:
            counts = pl.concat(one.labels[name].cast({"len": pl.Int64}) for one in surveys)
            labels[name] = counts.group_by("label", maintain_order=True).sum().head(_MOST_LABELS)
        rows = pl.concat(one.extremes for one in surveys)
        ordered = pl.selectors.numeric() | pl.selectors.temporal() | pl.selectors.string()
        places = rows.select(ordered.arg_max()).row(0)
        return cls(labels, rows[sorted({place for place in places if place is not None})])


@dataclass(frozen=True)
class Sorter:
    ids: Sequence[str]
    blocks: int
    folder: Location

    def sort(self, piece: Piece) -> tuple[list[Location], Survey]:
        """Each file that it writes has a record batch for every block."""
        return piece.store.retrying(partial(self._sort, piece))

    def _sort(self, piece: Piece) -> tuple[list[Location], Survey]:
        files, surveys = [], []
        for rows in _gathered(piece.frames()):
            surveys.append(Survey.of(rows, self.ids))
            files.append(self.folder / f"{rows[LINE][0]}.arrow")
            files[-1].write_bytes(self._encoded(rows))
        return files, Survey.joined(surveys)

    def _encoded(self, rows: pl.DataFrame) -> bytes:
        blocks = rows.select((id_of(self.ids).hash() % self.blocks).alias(_BLOCK))
        parts = rows.hstack(blocks).partition_by(_BLOCK, as_dict=True, include_key=False)
        oldest, sink = pl.CompatLevel.oldest(), pa.BufferOutputStream()  # whose text can be cut
        empty = pa.RecordBatch.from_pylist([], rows.clear().to_arrow(compat_level=oldest).schema)
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_file(sink, empty.schema, options=options) as writer:
            for block in range(self.blocks):
                own = parts.pop((block,), rows.clear()).rechunk().to_arrow(compat_level=oldest)
                (batch,) = own.to_batches() or [empty]
                writer.write_batch(batch)
        return bytes(sink.getvalue())


def _gathered(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    held: list[pl.DataFrame] = []
    for frame in filter(len, frames):
        if held and sum(map(len, held)) * frame.width >= 6 * ROWS_PER_PIECE:
            yield pl.concat(held)
            held = []
        held.append(frame)
    if held:
        yield pl.concat(held)


def read_block(files: Sequence[Location], block: int) -> pl.DataFrame:
    """Its rows, in the input's order."""

    def read(file: Location) -> pa.RecordBatch:
        with file.filesystem.open_input_file(file.path) as opened:
            options = pa.ipc.IpcReadOptions(use_threads=False)
            return pa.ipc.open_file(opened, options=options).get_batch(block)

    batches = [file.retrying(partial(read, file)) for file in files]
    return pl.DataFrame(pa.Table.from_batches(batches)).rechunk()
