"""A packed corpus: small Parquet files of usable series, for training or for validation."""

import io
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tsloom.lake.manifest import FileRecord
from tsloom.lake.storage import Location
from tsloom.series.families.corpus import Piece, in_deviations
from tsloom.series.families.recorded import FEWEST_VALUES
from tsloom.series.trained_rows import TestStarts, TrainedRows

TRAIN, VALIDATION = "train", "validation"
USED, CUT = "used", "cut"  # in a tally, beside these reasons for leaving a series out
REASONS = {
    "short": f"have under {FEWEST_VALUES} values",
    "constant": "never change",
    "repeated": "have a time twice",
    "tested": "have too little before a task's test windows",
}
MOST_MARKED = 200_000  # variates; a model of a larger corpus does not record their rows

_VALUES_PER_PIECE = 2**18
_LONGEST = 2**16  # steps in a piece's row
_SHORTEST_END = 64  # steps that are worth holding out of a series


@dataclass(frozen=True)
class Rules:
    most_steps: int
    validation: float
    tests: TestStarts
    values: int = 0  # in the whole corpus, roughly


class Packed(NamedTuple):
    file: FileRecord
    split: str
    weight: float


@dataclass
class Packer:
    """Takes series one at a time, and holds no more than a piece of each split."""

    folder: Location
    name: str
    rules: Rules
    pieces: list[Packed] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)
    marks: list[TrainedRows] = field(default_factory=list)
    _waiting: dict[str, list[tuple[np.ndarray, float]]] = field(default_factory=dict)
    _sizes: Counter[str] = field(default_factory=Counter)
    _spare: np.ndarray | None = None  # the longest so far, while nothing is held out

    def add(self, variates: Sequence[np.ndarray] | np.ndarray | None) -> None:
        if variates is None or not len(variates):
            self.tally["repeated" if variates is None else "short"] += 1
            return
        for length in dict.fromkeys(map(len, variates)):
            series = self._usable(np.stack([one for one in variates if len(one) == length]))
            if series is not None:
                self._mark(series)
                self._split(series)

    def close(self) -> "Packer":
        if (spare := self._spare) is not None:  # so that a small corpus has validation series too
            self._spare, end = None, spare.shape[1] // 5
            self._hold_out(
                spare, end if end >= FEWEST_VALUES else spare.shape[1] * (self.tally[USED] > 1)
            )
        for split in list(self._waiting):
            self._flush(split)
        self.marks = [TrainedRows.joined(self.marks)]
        return self

    def _usable(self, series: np.ndarray) -> np.ndarray | None:
        stop = min(map(self.rules.tests.first_in, series))
        self.tally[CUT] += (is_cut := stop < series.shape[1])
        series = series[:, :stop]
        series = series[(~np.isnan(series)).sum(axis=1) >= FEWEST_VALUES]
        if not len(series):
            self.tally["tested" if is_cut else "short"] += 1
            return None
        series = series[np.nanmax(series, axis=1) > np.nanmin(series, axis=1)]
        if not len(series):
            self.tally["constant"] += 1
            return None
        seen = ~np.isnan(series)
        self.tally.update({USED: 1, "variates": len(series), "values": int(seen.sum())})
        steps = np.flatnonzero(seen.any(axis=0))
        return series[:, steps[0] : steps[-1] + 1]

    def _mark(self, series: np.ndarray) -> None:
        """Validation can choose the weights, so its rows count as well."""
        if self.tally["variates"] <= MOST_MARKED:
            self.marks.append(TrainedRows.of(list(series), self.rules.values))

    def _split(self, series: np.ndarray) -> None:
        """A long series gives its end to validation. A short one goes whole, by its content."""
        share, length = self.rules.validation, series.shape[1]
        end = round(share * length)
        if end < _SHORTEST_END:
            end = length * (zlib.crc32(series.astype(np.float32).tobytes()) < share * 2**32)
        if end or self.tally[VALIDATION]:
            self._hold_out(series, end)
            if (spare := self._spare) is not None:
                self._spare = None
                self._hold_out(spare, 0)
        elif self._spare is None or self._spare.shape[1] < length:
            spare, self._spare = self._spare, series
            if spare is not None:
                self._hold_out(spare, 0)
        else:
            self._hold_out(series, 0)

    def _hold_out(self, series: np.ndarray, steps: int) -> None:
        parts = np.split(
            in_deviations(series).astype(np.float32), [series.shape[1] - steps], axis=1
        )
        for split, part in zip((TRAIN, VALIDATION), parts, strict=True):
            if not (count := int((~np.isnan(part)).any(axis=0).sum())):
                continue
            self.tally[split] += 1
            per_step = min(1, self.rules.most_steps / count) * len(part) ** 0.5
            for stretch in _stretches(part):
                if seen := (~np.isnan(stretch)).any(axis=0).sum():
                    self._put(split, stretch, per_step * seen * len(stretch) / len(part))

    def _put(self, split: str, series: np.ndarray, weight: float) -> None:
        self._waiting.setdefault(split, []).append((series, weight))
        self._sizes[split] += series.size
        if self._sizes[split] >= _VALUES_PER_PIECE:
            self._flush(split)

    def _flush(self, split: str) -> None:
        series, weights = zip(*self._waiting.pop(split), strict=True)
        del self._sizes[split]
        ends = np.cumsum([0, *(one.size for one in series)], dtype=np.int32)
        values = pa.ListArray.from_arrays(ends, np.concatenate([one.ravel() for one in series]))
        table = pa.table({"values": values, "variates": list(map(len, series)), "weight": weights})
        pq.write_table(table, buffer := io.BytesIO(), compression="none", use_dictionary=False)
        name = f"{split}-{self.name}-{len(self.pieces):05d}.parquet"
        (self.folder / name).write_bytes(content := buffer.getvalue())
        self.pieces.append(
            Packed(FileRecord.of(name, content, len(series)), split, float(sum(weights)))
        )


def _stretches(series: np.ndarray) -> Iterator[np.ndarray]:
    """A very long or wide series, in parts that fit a piece."""
    for stretch in np.array_split(series, -(-series.shape[1] // _LONGEST), axis=1):
        yield from np.array_split(stretch, -(-stretch.size // (4 * _VALUES_PER_PIECE)))


def read_piece(folder: Location, files: Sequence[FileRecord], number: int) -> Piece:
    table = pq.read_table(pa.BufferReader(files[number].read(folder)), use_threads=False)
    values = table["values"].combine_chunks()
    rows = np.split(values.flatten().to_numpy(), values.offsets.to_numpy()[1:-1])
    shaped = zip(rows, table["variates"].to_pylist(), strict=True)
    return Piece([one.reshape(count, -1) for one, count in shaped], table["weight"].to_numpy())
