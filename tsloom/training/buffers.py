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
from itertools import count

import numpy as np

from tsloom.lake.series import Series
from tsloom.seeds import generator
from tsloom.training.batch import Seat
from tsloom.training.config import Recipe
from tsloom.training.lanes import lane_count, lane_unit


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
        self._buffer: _Buffer | None = None
        self._round, self._picks = -1, list[tuple[int, int]]()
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
        assert self._buffer
        values, sizes = self._buffer.pool(d)
        if d not in self._orders:
            self._orders[d] = self._shuffled(d, sizes)
        places = (position + np.arange(self.each)) % sizes[:, None]
        return values, self._orders[d][(sizes.cumsum() - sizes)[:, None] + places].ravel()[
            self.rows
        ]

    def _plan_pass(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Its buffers in order, and the first step in each."""
        order = generator(self.seed, "buffers", number).permutation(self.buffers)
        steps = self.rounds * self._batches[order]
        return order, steps.cumsum() - steps

    def _visit(self, visit: int) -> tuple[int, list[int], int]:
        """Its buffer, the edges of the lanes, and the pilot: the lane whose mix of d all follow."""
        number, turn = divmod(visit, self.buffers)
        buffer = int(self._pass(number)[0][turn])
        start = int(buffer * self.size)
        stop = len(self.data) if buffer == self.buffers - 1 else int((buffer + 1) * self.size)
        edges = [start + (stop - start) * lane // self.lanes for lane in range(self.lanes + 1)]
        return buffer, edges, int(generator(self.seed, "pilots", visit).integers(self.lanes))

    def _expect(self, visit: int) -> None:
        _, edges, pilot = self._visit(visit)
        own = range(edges[self.own.start], edges[self.own.stop])
        self.data.expect([own, range(*edges[pilot : pilot + 2])])

    def _start(self, visit: int, round_number: int) -> None:
        buffer, edges, pilot = self._visit(visit)
        if is_new := not self._buffer or self._buffer.edges != edges:
            self._buffer, self._round = None, -1  # let go of one before reading the next
            self._expect(visit)
            self._buffer = _Buffer(self.data, edges, self.own)
        assert self._buffer
        ds, sizes = np.unique(self._buffer.variates(pilot), return_counts=True)
        if is_new and self.buffers > 1:
            self._expect(visit + 1)
        rng = generator(self.seed, "rounds", round_number)
        orders, found = picks(rng, sizes.tolist(), int(self._batches[buffer]))
        self._picks = [(int(ds[which]), position) for which, position in found]
        self._orders = dict(zip(ds.tolist(), orders, strict=True)) if self.lanes == 1 else {}
        self._round = round_number

    def _shuffled(self, d: int, sizes: np.ndarray) -> np.ndarray:
        """Each lane within itself, and by its own address, since another worker may have it too."""
        lanes = zip(self.own, sizes.cumsum() - sizes, sizes, strict=True)
        return np.concatenate(
            [
                first + generator(self.seed, "lanes", self._round, d, lane).permutation(size)
                for lane, first, size in lanes
            ]
        )


class _Buffer:
    """A worker's lanes of one buffer."""

    def __init__(self, data: Series, edges: list[int], own: range) -> None:
        self.data, self.edges, self.own = data, edges, own
        data.verify(edges[0], edges[-1])
        start, stop = edges[own.start], edges[own.stop]
        self._groups = {group.shape[1]: group for group in data.groups(start, stop)}
        cuts = [edges[lane] - start for lane in own[1:]]
        self._variates = dict(zip(own, np.split(data.variates(start, stop), cuts), strict=True))
        self._sizes: dict[int, np.ndarray] = {}

    def variates(self, lane: int) -> np.ndarray:
        if lane not in self._variates:
            self._variates[lane] = self.data.variates(*self.edges[lane : lane + 2])
        return self._variates[lane]

    def pool(self, d: int) -> tuple[np.ndarray, np.ndarray]:
        """The series with this d, lane after lane, and how many each lane has."""
        if d not in self._sizes:
            sizes = np.array([(self.variates(lane) == d).sum() for lane in self.own])
            if not sizes.all():
                group = self._groups.get(d, np.empty((0, d, self.data.length), np.float32))
                held = dict(zip(self.own, np.split(group, sizes.cumsum()[:-1]), strict=True))
                parts = [self._nearest(lane, d, held) for lane in self.own]
                self._groups[d], sizes = np.concatenate(parts), np.array(list(map(len, parts)))
            self._sizes[d] = sizes
        return self._groups[d], self._sizes[d]

    def _nearest(self, first: int, d: int, held: dict[int, np.ndarray]) -> np.ndarray:
        """A lane with no series of a rare d borrows those of the next lane that has some."""
        lanes = (lane % (len(self.edges) - 1) for lane in count(first))
        lane = next(lane for lane in lanes if d in self.variates(lane))  # the pilot, at the latest
        if lane not in held:
            groups = self.data.groups(*self.edges[lane : lane + 2])
            held[lane] = next(group for group in groups if group.shape[1] == d)
        return held[lane]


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
