"""Which series batch k holds, and reading only those of one worker's rows.

The data set is cut into buffers by series index, whatever its shards are, and each buffer into
lanes. A pass visits the buffers in a fresh order. A round shows each series of a buffer about once.
A batch takes the same number of series from every lane, all with the same d, so nothing is padded
and every worker has the same work.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tsloom.lake.series import Series
from tsloom.seeds import generator
from tsloom.training.batch import Seat
from tsloom.training.config import Recipe
from tsloom.training.lanes import lane_count, lane_unit

_UNEVEN = 0.2  # of a lane's fair share of the series of one d


class _Pool(NamedTuple):
    """A worker's series of one d, and where each of its lanes has them."""

    values: np.ndarray  # [series, variate, time]
    firsts: np.ndarray  # [lane]
    sizes: np.ndarray


class Sampler:
    def __init__(self, data: Series, recipe: Recipe, seed: int, rounds: int, seat: Seat) -> None:
        """`rounds`: in each visit to a buffer."""
        self.data, self.seed, self.rounds = data, seed, rounds
        batch_size, shape = recipe.batch_size, (data.max_variates, data.length)
        self.lanes = lanes = lane_count(recipe, len(data), *shape)
        self.each = each = batch_size // lanes  # rows from a lane
        rows = seat.rows(batch_size)
        self.own = range(rows.start // each, math.ceil(rows.stop / each))
        self.rows = slice(rows.start % each, rows.stop - self.own.start * each)  # of own lanes'

        capacity = max(batch_size, recipe.shuffle_values // math.prod(shape))
        if lanes == 1:
            self.size = Fraction(len(data), math.ceil(len(data) / capacity))
        else:
            unit = lanes * lane_unit(*shape)
            self.size = Fraction(unit * max(1, capacity // unit))
        self.buffers = max(1, round(len(data) / self.size))  # the last takes what is left
        last = len(data) - (self.buffers - 1) * self.size
        self._batches = np.full(self.buffers, math.ceil(self.size / batch_size))  # in a round
        self._batches[-1] = math.ceil(last / batch_size)
        self._per_pass = rounds * int(self._batches.sum())
        self._pass = lru_cache(2)(self._plan_pass)
        self._buffer = self._round = -1
        self._counts: dict[int, int] = {}  # of the buffer's series, by d
        self._pools: dict[int, _Pool] = {}
        self._picks: list[tuple[int, int]] = []
        self._orders: dict[int, np.ndarray] = {}

    def __getitem__(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Series [series, variate, time], and the worker's rows among them."""
        number, place = divmod(step, self._per_pass)
        order, starts = self._pass(number)
        turn = int(starts.searchsorted(place, "right")) - 1
        sweep, place = divmod(place - int(starts[turn]), int(self._batches[order[turn]]))
        visit = number * self.buffers + turn
        if (round_number := visit * self.rounds + sweep) != self._round:
            self._start(visit, round_number)
        d, position = self._picks[place]
        values, firsts, sizes = self._pools[d]
        if d not in self._orders:
            self._orders[d] = self._shuffled(d, firsts, sizes)
        places = (position // self.lanes + np.arange(self.each)) % sizes[:, None]
        return values, self._orders[d][(sizes.cumsum() - sizes)[:, None] + places].ravel()[
            self.rows
        ]

    def _plan_pass(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Its buffers in order, and the first step in each."""
        order = generator(self.seed, "buffers", number).permutation(self.buffers)
        steps = self.rounds * self._batches[order]
        return order, steps.cumsum() - steps

    def _buffer_of(self, visit: int) -> int:
        number, turn = divmod(visit, self.buffers)
        return int(self._pass(number)[0][turn])

    def _edges(self, buffer: int) -> np.ndarray:
        """Those of its lanes, as series' indices."""
        start = int(buffer * self.size)
        stop = len(self.data) if buffer == self.buffers - 1 else int((buffer + 1) * self.size)
        return start + (stop - start) * np.arange(self.lanes + 1) // self.lanes

    def _expect(self, buffer: int) -> None:
        self.data.expect(*self._edges(buffer)[[self.own.start, self.own.stop]].tolist())

    def _start(self, visit: int, round_number: int) -> None:
        if (buffer := self._buffer_of(visit)) != self._buffer:
            self._pools, self._buffer, self._round = {}, -1, -1  # let go of one before the next
            self._expect(buffer)
            self._read(self._edges(buffer))
            self.data.expect(0, 0)
            self._buffer = buffer
        if self._buffer_of(visit + 1) != buffer:
            self._expect(self._buffer_of(visit + 1))
        rng, ds = generator(self.seed, "rounds", round_number), list(self._counts)
        orders, found = picks(rng, list(self._counts.values()), int(self._batches[buffer]))
        self._picks = [(ds[which], position) for which, position in found]
        self._orders = dict(zip(ds, orders, strict=True)) if self.lanes == 1 else {}
        self._round = round_number

    def _read(self, edges: np.ndarray) -> None:
        """Every series' d, and the values of the worker's lanes."""
        start, stop = edges[[0, -1]].tolist()
        self.data.verify(start, stop)
        each = self.data.variates(start, stop)
        is_own, lanes, self._counts = np.zeros(len(each), bool), {}, {}
        for d in np.unique(each).tolist():
            places = np.flatnonzero(each == d)
            firsts, sizes = (one[self.own] for one in _dealt(places, edges - start))
            is_own[places[firsts[0] : firsts[-1] + sizes[-1]]] = True
            lanes[d], self._counts[d] = (firsts - firsts[0], sizes), len(places)
        groups = self.data.take(start + np.flatnonzero(is_own), each[is_own])
        self._pools = {d: _Pool(groups[d], *lanes[d]) for d in lanes}

    def _shuffled(self, d: int, firsts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Each lane within itself, and by its own address, since another worker may have it too."""
        return np.concatenate(
            [
                first + generator(self.seed, "lanes", self._round, d, lane).permutation(size)
                for lane, first, size in zip(self.own, firsts, sizes, strict=True)
            ]
        )


def _dealt(places: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each lane's first series among those of one d, and how many it has.

    A lane has those that lie in it. Where that is far from even, they are cut evenly instead, at
    the cost of more reading. With fewer series than lanes, some lanes have the same one.
    """
    cuts, lanes = places.searchsorted(edges), len(edges) - 1
    if np.abs(np.diff(cuts) * lanes / len(places) - 1).max() > _UNEVEN:
        cuts = len(places) * np.arange(lanes + 1) // lanes
    return cuts[:-1], np.diff(cuts).clip(min=1)


def picks(
    rng: np.random.Generator, sizes: Sequence[int], batches: int
) -> tuple[list[np.ndarray], list[tuple[int, int]]]:
    """An order for each group, and each batch's group with its first place in that order.

    The groups are lined up, and batches start at even spacing along the line. So a group gets
    batches in proportion to its size, and nearly every row is used once.
    """
    orders, ends = [rng.permutation(size) for size in sizes], np.cumsum(sizes)
    positions = (rng.permutation(batches) * ends[-1] + rng.integers(ends[-1])) // batches
    groups = ends.searchsorted(positions, "right")
    return orders, list(zip(groups.tolist(), positions.tolist(), strict=True))
