"""Series that are drawn as a training needs them, by Ray tasks, and never stored."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import ray

from tsloom.lake.series import Piece, Series
from tsloom.plug_ins.loading import carrying
from tsloom.series.streams import Stream
from tsloom_tasks.cluster.capacity import node_selector
from tsloom_tasks.cluster.fan_out import cancel

_REMEMBERED_BLOCKS = 4096
_DICE = random.SystemRandom()


def draw_block(stream: Stream, number: int) -> Piece:
    """In index order, as its row group in a shard has it."""
    groups, each = list(stream.block(number)), np.empty(stream.block_size, np.int32)
    for indices, draws in groups:
        each[indices % len(each)] = draws.values.shape[1]
    firsts, variates = each.cumsum() - each, np.empty((each.sum(), stream.length), np.float32)
    for indices, draws in groups:
        rows = firsts[indices % len(each), None] + np.arange(draws.values.shape[1])
        variates[rows] = draws.values
    return each, variates


class _Census:
    """The d of each series of the latest blocks. Every worker needs all, and draws only its own."""

    def __init__(self) -> None:
        self._blocks: dict[int, np.ndarray] = {}

    def exchange(self, news: dict[int, np.ndarray], wanted: list[int]) -> dict[int, np.ndarray]:
        self._blocks |= news
        for number in list(self._blocks)[:-_REMEMBERED_BLOCKS]:
            del self._blocks[number]
        return {number: self._blocks[number] for number in wanted if number in self._blocks}


@contextmanager
def shared_census() -> Iterator[Any]:
    """Beside the driver, for the workers of one training."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    census: Any = ray.remote(num_cpus=0, label_selector=here)(_Census).remote()
    try:
        yield census
    finally:
        if ray.is_initialized():
            ray.kill(census)


class DrawnSeries(Series):
    """The first `count` of a stream.

    What no task or other worker has finished when it is needed is drawn here. So a training never
    waits for a free CPU, and a lost task costs only time.
    """

    def __init__(self, stream: Stream, count: int, census: Any = None) -> None:
        self.stream, self.count, self._census = stream, count, census
        self.length, self.max_variates = stream.length, stream.prior.max_variates
        self._shared = ray.put(stream)
        # Outside the training's own reservation, whose CPUs are all taken.
        self._task = ray.remote(
            max_retries=0, scheduling_strategy="DEFAULT", label_selector=node_selector(0)
        )(carrying(draw_block))
        self._ordered: dict[int, Any] = {}
        self._drawn: dict[int, Piece] = {}

    def __len__(self) -> int:
        return self.count

    def expect(self, start: int, stop: int) -> None:
        wanted = self._blocks(start, stop)
        cancel([self._ordered.pop(number) for number in self._ordered.keys() - wanted], False)
        self._drawn = {number: one for number, one in self._drawn.items() if number in wanted}
        for number in wanted:
            if number not in self._ordered and number not in self._drawn:
                self._ordered[number] = self._task.remote(self._shared, number)

    def variates(self, start: int, stop: int) -> np.ndarray:
        stop, size = min(stop, self.count), self.stream.block_size
        blocks = self._blocks(start, stop)
        for number in reversed(blocks):  # the tasks work from the other end
            if number in self._ordered:
                self._drawn[number] = self._collect(number)
        found = news = {number: one[0] for number, one in self._drawn.items()}
        while missing := self._lacking(blocks, found, news):
            number = _DICE.choice(missing)  # so that idle workers seldom draw the same one
            found |= (news := {number: draw_block(self.stream, number)[0]})
        return np.concatenate([found[number] for number in blocks])[start % size :][: stop - start]

    def _lacking(
        self, blocks: range, found: dict[int, np.ndarray], news: dict[int, np.ndarray]
    ) -> list[int]:
        """After it has told the others its news, and added theirs to what it has found."""
        if self._census:
            wanted = [number for number in blocks if number not in found]
            with suppress(ray.exceptions.RayError):
                found |= ray.get(self._census.exchange.remote(news, wanted))
        return [number for number in blocks if number not in found]

    def _blocks(self, start: int, stop: int) -> range:
        size = self.stream.block_size
        return range(start // size, -(-stop // size))

    def _pieces(self, start: int, stop: int) -> Iterator[Piece]:
        size = self.stream.block_size
        for number in self._blocks(start, stop):
            each, variates = self._drawn.get(number) or self._collect(number)
            first, last = max(0, start - number * size), stop - number * size
            yield each[first:last], variates[each[:first].sum() : each[:last].sum()]

    def _collect(self, number: int) -> Piece:
        if task := self._ordered.pop(number, None):
            if ray.wait([task], timeout=0, fetch_local=False)[0]:
                with suppress(ray.exceptions.RayError):  # a family's own error comes again below
                    return ray.get(task)
            cancel([task], force=False)
        return draw_block(self.stream, number)
