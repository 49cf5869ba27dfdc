"""Series that are drawn as a training needs them, by Ray tasks, and never stored."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import ray

from tsloom.lake.series import Piece, Series
from tsloom.plug_ins.loading import carrying
from tsloom.series.streams import Stream
from tsloom_tasks.cluster.capacity import node_selector
from tsloom_tasks.cluster.fan_out import cancel


def draw_block(stream: Stream, number: int) -> Piece:
    """In index order, as its row group in a shard has it."""
    groups, each = list(stream.block(number)), np.empty(stream.block_size, int)
    for indices, draws in groups:
        each[indices % len(each)] = draws.values.shape[1]
    firsts, variates = each.cumsum() - each, np.empty((each.sum(), stream.length), np.float32)
    for indices, draws in groups:
        rows = firsts[indices % len(each), None] + np.arange(draws.values.shape[1])
        variates[rows] = draws.values
    return each, variates


class DrawnSeries(Series):
    """The first `count` of a stream.

    A block that no task has finished when it is needed is drawn here. So a training never waits
    for a free CPU, and a lost task costs only time.
    """

    def __init__(self, stream: Stream, count: int) -> None:
        self.stream, self.count = stream, count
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

    def expect(self, ranges: Sequence[range]) -> None:
        wanted = dict.fromkeys(
            block for one in ranges for block in self._blocks(one.start, one.stop)
        )
        cancel([self._ordered.pop(number) for number in self._ordered.keys() - wanted], False)
        self._drawn = {number: one for number, one in self._drawn.items() if number in wanted}
        for number in wanted:
            if number not in self._ordered and number not in self._drawn:
                self._ordered[number] = self._task.remote(self._shared, number)

    def variates(self, start: int, stop: int) -> np.ndarray:
        return np.concatenate([each for each, _ in self._pieces(start, stop)])

    def _blocks(self, start: int, stop: int) -> range:
        size = self.stream.block_size
        return range(start // size, -(-stop // size))

    def _pieces(self, start: int, stop: int) -> Iterator[Piece]:
        stop, size = min(stop, self.count), self.stream.block_size
        for number in reversed(self._blocks(start, stop)):  # the tasks work from the other end
            if number not in self._drawn:
                self._drawn[number] = self._collect(number)
        for number in self._blocks(start, stop):
            each, variates = self._drawn[number]
            first, last = max(0, start - number * size), stop - number * size
            yield each[first:last], variates[each[:first].sum() : each[:last].sum()]

    def _collect(self, number: int) -> Piece:
        if task := self._ordered.pop(number, None):
            if ray.wait([task], timeout=0, fetch_local=False)[0]:
                with suppress(ray.exceptions.RayError):  # a family's own error comes again below
                    return ray.get(task)
            cancel([task], force=False)
        return draw_block(self.stream, number)
