"""Measuring contenders in turn, so that a change in the machine's speed reaches them all."""

import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

Name = TypeVar("Name", bound=Hashable)
Contender = Callable[[], float]  # does its work once, and returns its rate


def timed(work: Callable[[], object], amount: float) -> Contender:
    def once() -> float:
        start = time.perf_counter()
        work()
        return amount / (time.perf_counter() - start)

    return once


def medians(contenders: Mapping[Name, Contender], rounds: int, warm: int = 1) -> dict[Name, float]:
    rates = [[one() for one in contenders.values()] for _ in range(warm + rounds)][warm:]
    return dict(zip(contenders, map(statistics.median, zip(*rates, strict=True)), strict=True))
