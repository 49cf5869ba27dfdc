"""Which rows of real series a model has learned from, known by their values and not by a name.

A mark is a 64-bit hash of a stretch of a series, with the number of values that training took in
after it. So the rows are found again in a copy, in a frame, and in a file that has since gained or
lost rows, and no value is stored.
"""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

TRAINED_ROWS = "trained_rows"  # the key in a model's config.json

_MARK = np.dtype([("hash", "<u8"), ("after", "<u4")])
_MOST_MARKS = 20_000  # beside the first and the last of each series
_CLOSEST_MARKS = 8
# A stretch has 16 changes of a measurement, or 48 of a small count, which says less.
_STRETCH, _MEASUREMENT = 48, 3
_BASE = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class TrainedRows:
    packed: bytes = b""  # the marks, in the order of their hashes

    @classmethod
    def of(cls, parts: Sequence[np.ndarray], among: int = 0) -> "TrainedRows":
        """Each part is a series up to the end of what was learned from, `among` so many values."""
        values = max(among, sum(map(len, parts)))
        apart = max(_CLOSEST_MARKS, 1 << (values // _MOST_MARKS).bit_length())
        marks = [np.empty(0, _MARK)]
        for observed in filter(len, (part[~np.isnan(part)] for part in parts)):
            hashes, is_whole = _stretches(observed)
            # Chosen by content, so that a file that grows each night keeps its marks.
            chosen = is_whole & (hashes % np.uint64(apart) == 0)
            chosen[[is_whole.argmax() if is_whole.any() else -1, -1]] = True
            marks.append(own := np.empty(chosen.sum(), _MARK))
            own["hash"], own["after"] = hashes[chosen], len(observed) - 1 - np.flatnonzero(chosen)
        return cls._merged(np.concatenate(marks))

    @classmethod
    def _merged(cls, marks: np.ndarray) -> "TrainedRows":
        marks = marks[np.lexsort((~marks["after"], marks["hash"]))]
        return cls(marks[np.unique(marks["hash"], return_index=True)[1]].tobytes())

    @classmethod
    def joined(cls, parts: Sequence["TrainedRows"]) -> "TrainedRows":
        return cls._merged(np.frombuffer(b"".join(one.packed for one in parts), _MARK))

    @classmethod
    def from_text(cls, text: str) -> "TrainedRows":
        return cls._merged(np.frombuffer(base64.b64decode(text, validate=True), _MARK))

    def as_text(self) -> str:
        return base64.b64encode(self.packed).decode()

    def __bool__(self) -> bool:
        return bool(self.packed)

    def __or__(self, other: "TrainedRows") -> "TrainedRows":
        return self.joined([self, other])

    @cached_property
    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        marks = np.frombuffer(self.packed, _MARK)
        return marks["hash"].copy(), marks["after"].astype(np.int64)

    def first_unseen(self, values: np.ndarray) -> int:
        """The step of a series after the last that was learned from; 0 for a new series."""
        if not self or not len(steps := np.flatnonzero(~np.isnan(values))):
            return 0
        known, after = self._columns
        hashes, _ = _stretches(values[steps])
        nearest = np.searchsorted(known[:-1], hashes)
        places = np.flatnonzero(known[nearest] == hashes)
        if not len(places):
            return 0
        # Where a series repeats itself exactly, a mark stands for its first match.
        marks, first = np.unique(nearest[places], return_index=True)
        last = (places[first] + after[marks]).max()
        return int(steps[min(last, len(steps) - 1)]) + 1


NO_ROWS = TrainedRows()


@dataclass(frozen=True, eq=False)
class TestStarts:
    """Where series' tests begin, known by their values too, so that any copy can be cut there."""

    hashes: np.ndarray  # sorted: of the stretches that end in a test, or just before it
    inside: np.ndarray  # for each, the test's values up to its end

    @classmethod
    def of(cls, series: Iterable[tuple[np.ndarray, int]]) -> "TestStarts":
        """Each with its first tested step."""
        found, inside = [np.empty(0, np.uint64)], [np.empty(0, int)]
        for values, start in series:
            seen = ~np.isnan(values)
            if (before := int(seen[:start].sum())) < seen.sum():
                hashes, tells = _stretches(values[seen])
                tells[-1] = True  # of a short or sparse series, only the whole is its own
                places = np.flatnonzero(tells & (np.arange(len(tells)) >= before - 1))
                found.append(hashes[places])
                inside.append(places + 1 - before)
        hashes, counts = np.concatenate(found), np.concatenate(inside)
        order = np.lexsort((-counts, hashes))  # of two tests of one series, the earlier is found
        return cls(hashes[order], counts[order])

    def first_in(self, values: np.ndarray) -> int:
        """The first step of a series that a test may hold, or its length."""
        if not len(self.hashes) or not len(steps := np.flatnonzero(~np.isnan(values))):
            return len(values)
        hashes, _ = _stretches(values[steps])
        nearest = np.searchsorted(self.hashes[:-1], hashes)
        if not len(places := np.flatnonzero(self.hashes[nearest] == hashes)):
            return len(values)
        last = (places - self.inside[nearest[places]]).min()
        return int(steps[last]) + 1 if last >= 0 else 0


def _stretches(observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hash of the stretch that ends at each value, and whether the start did not cut it short.

    A run of one value counts once, or every sparse series would match every other.
    """
    with np.errstate(over="ignore"):  # a frame may hold the file's numbers as float32
        values = observed.astype(np.float32) + np.float32(0)  # and -0 is 0
    is_new = np.concatenate([[True], values[1:] != values[:-1]])
    starts, run = np.flatnonzero(is_new), np.cumsum(is_new) - 1
    so_far = (np.arange(len(values)) - starts[run]).astype(np.uint64)
    tokens = _mixed(values.view(np.uint32).astype(np.uint64) << np.uint64(32) | so_far)

    levels = values[starts]
    is_measured = (levels != np.floor(levels)) | (np.abs(levels) >= 100)
    is_measured[2:] &= levels[2:] != levels[:-2]  # not a price that goes on and off offer
    weight = np.cumsum(np.where(is_measured, _MEASUREMENT, 1))
    first = np.searchsorted(weight, weight - _STRETCH, side="right")

    # A polynomial in the finished runs, modulo 2**64, so that each stretch is one subtraction.
    powers, inverses = (
        np.cumprod(np.full(len(starts), base, np.uint64)) for base in (_BASE, pow(_BASE, -1, 2**64))
    )
    sums = np.zeros(len(starts), np.uint64)
    np.cumsum(tokens[starts[1:] - 1] * powers[:-1], out=sums[1:])
    earlier = (sums - sums[first]) * inverses[first]
    return _mixed(_mixed(earlier)[run] ^ tokens), (weight >= _STRETCH)[run]


def _mixed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's step. Stored marks depend on it, so it must not change."""
    bits = bits + np.uint64(_BASE)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits ^ bits >> np.uint64(31)
