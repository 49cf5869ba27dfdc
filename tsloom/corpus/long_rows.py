"""Long rows, in any order and in any file, put together into series.

Each reader spills its rows to the lake, sorted into buckets by their id. A second task then takes
some buckets from every spill.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsloom.corpus.files import Names, numbers_of
from tsloom.errors import InputError
from tsloom.lake.manifest import digest
from tsloom.lake.storage import Location

BUCKETS = 4096
_LONGEST_GAP = 4096  # steps; a longer one is cut to this


def _row(variates: int) -> np.dtype:
    return np.dtype([("id", "<u8"), ("time", "<f8"), ("values", "<f8", (variates,))])


@dataclass(frozen=True)
class Spill:
    place: Location
    source: int  # the number of the file that its rows are from
    variates: int
    starts: np.ndarray  # [BUCKETS + 1]: the first row of each

    def between(self, start: int, stop: int) -> "Spill":
        """Of buckets."""
        return replace(self, starts=self.starts[[start, stop]])

    def read(self) -> np.ndarray:
        kind, (start, stop) = _row(self.variates), self.starts[[0, -1]].tolist()
        place = self.place
        with place.retrying(lambda: place.filesystem.open_input_file(place.path)) as opened:
            read = partial(opened.read_at, (stop - start) * kind.itemsize, start * kind.itemsize)
            return np.frombuffer(place.retrying(read), kind)


def rows_of(batch: pa.RecordBatch, names: Names, file: Location, first: int) -> np.ndarray:
    """An id is the same in files of one folder, less its partitions, that have the same columns.

    Rows with no times keep their order, and stay with their file, as do rows with no id.
    """
    from pandas.util import hash_array

    folders = [name for name in "/".join(file.parts).split("/")[:-1] if "=" not in name]
    scope = [folders, names.values] if names.ids and names.time else file.parts
    rows = np.empty(len(batch), _row(len(names.values)))
    rows["id"] = int(digest(scope), 16)
    for name in names.ids:
        codes = batch[name].cast(pa.string()).fill_null("").dictionary_encode()
        own = hash_array(codes.dictionary.to_numpy(zero_copy_only=False), categorize=False)
        rows["id"] = hash_array(rows["id"]) ^ own[codes.indices.to_numpy()]
    rows["time"] = _times(batch, names.time) if names.time else first + np.arange(len(batch))
    rows["values"] = np.stack([numbers_of(batch[name]) for name in names.values], axis=1)
    return rows[~np.isnan(rows["time"])]


def _times(batch: pa.RecordBatch, name: str) -> np.ndarray:
    """Dates are in microseconds."""
    column = batch[name]
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return numbers_of(column)
    try:
        dates = pc.cast(column, pa.timestamp("us", getattr(column.type, "tz", None)), safe=False)
    except pa.ArrowException:
        raise InputError(
            f"its time column {name!r} holds {column.type}. Convert it to dates or step numbers."
        ) from None
    return numbers_of(dates.cast(pa.int64()))


def spill(parts: Sequence[np.ndarray], place: Location, source: int) -> Spill:
    rows = np.concatenate(parts)
    buckets = (rows["id"] % BUCKETS).astype(np.uint16)
    place.write_bytes(rows[np.argsort(buckets, kind="stable")].tobytes())
    starts = np.pad(np.bincount(buckets, minlength=BUCKETS).cumsum(), (1, 0))
    return Spill(place, source, rows["values"].shape[1], starts.astype(np.int32))


def shares(spills: Sequence[Spill], values: int) -> Iterator[list[Spill]]:
    """For each run of buckets with about that many values, its part of every spill."""
    for variates in sorted({one.variates for one in spills}):
        own = [one for one in spills if one.variates == variates]
        before = sum(one.starts.astype(np.int64) for one in own) * (variates + 2)
        edges = [*np.unique(np.asarray(before)[:-1] // values, return_index=True)[1], BUCKETS]
        for start, stop in pairwise(edges):
            if having := [one for one in own if one.starts[stop] > one.starts[start]]:
                yield [one.between(start, stop) for one in having]


def series_in(spills: Sequence[Spill]) -> Iterator[np.ndarray | None]:
    """Each is [variate, time], or None where its times repeat."""
    parts = [one.read() for one in spills]
    rows = np.concatenate(parts)
    sources = np.repeat([one.source for one in spills], list(map(len, parts)))
    order = np.lexsort((rows["time"], rows["id"]))
    for own in np.split(order, np.flatnonzero(np.diff(rows["id"][order])) + 1):
        if np.diff(rows["time"][own]).all():
            yield _on_its_grid(rows[own])
        else:  # different series may have one id in different files
            yield from (
                _on_its_grid(rows[own[sources[own] == one]]) for one in np.unique(sources[own])
            )


def _on_its_grid(rows: np.ndarray) -> np.ndarray | None:
    """A step is the usual time between rows, and absent ones are missing."""
    if not (apart := np.diff(rows["time"])).all():
        return None
    usual = np.quantile(apart, 0.5, method="lower") if len(apart) else 1
    steps = np.pad(np.rint(apart / usual).clip(1, _LONGEST_GAP).astype(int).cumsum(), (1, 0))
    series = np.full((rows["values"].shape[1], steps[-1] + 1), np.nan)
    series[:, steps] = rows["values"].T
    return series
