"""Making the next batches on a thread, while the device works on this one."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Generic, Self, TypeVar

Item = TypeVar("Item")


class Prefetch(Generic[Item]):
    """`make(step)` for each step in order, up to `depth` ahead. Its errors come at their step."""

    def __init__(self, make: Callable[[int], Item], steps: range, depth: int) -> None:
        self.waited = 0.0  # seconds in all
        self._thread = ThreadPoolExecutor(1, "prefetch")
        self._orders: Iterator[Future[Item]] = (self._thread.submit(make, step) for step in steps)
        self._ready, self._depth = deque[Future[Item]](), depth

    def __next__(self) -> Item:
        start = time.perf_counter()
        # Several at once: on a busy CPU, waking the thread costs more than making a batch.
        if len(self._ready) <= self._depth * 3 // 4:
            self._ready.extend(islice(self._orders, self._depth - len(self._ready)))
        item = self._ready.popleft().result()
        self.waited += time.perf_counter() - start
        return item

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._thread.shutdown(cancel_futures=True)
