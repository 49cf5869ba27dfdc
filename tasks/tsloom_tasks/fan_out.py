"""Running many calls as Ray tasks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from tsloom_tasks.restarts import RESTARTS, WorkerLostError

Result = TypeVar("Result")

_MAX_IN_FLIGHT = 1024  # keeps the driver's memory flat, however many calls there are


def fan_out(
    function: Callable[..., Result],
    calls: Sequence[tuple[Any, ...]],
    advance: Callable[[int, int], None] = lambda done, total: None,
    cpus: int = 1,
    gpus: int = 0,
    retries: int = RESTARTS,
) -> list[Result]:
    """Results in the order of `calls`. A call is repeated if its worker dies, not if it raises."""
    results = dict(as_finished(function, calls, len(calls), advance, cpus, gpus, retries))
    return [results[number] for number in range(len(calls))]


def as_finished(
    function: Callable[..., Result],
    calls: Iterable[tuple[Any, ...]],
    total: int,
    advance: Callable[[int, int], None] = lambda done, total: None,
    cpus: int = 1,
    gpus: int = 0,
    retries: int = RESTARTS,
) -> Iterator[tuple[int, Result]]:
    """Like `fan_out`, but holds neither calls nor results: yields (call's number, its result)."""
    import ray

    task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=retries)(function)
    waiting = enumerate(calls)
    pending: dict[Any, int] = {}
    for done in range(total):
        advance(done, total)
        for number, call in islice(waiting, _MAX_IN_FLIGHT - len(pending)):
            pending[task.remote(*call)] = number
        (finished,), _ = ray.wait(list(pending))
        try:
            result = ray.get(finished)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except (
            ray.exceptions.WorkerCrashedError,
            ray.exceptions.NodeDiedError,
            ray.exceptions.LocalRayletDiedError,
            ray.exceptions.OutOfMemoryError,
        ) as error:
            raise WorkerLostError.of(error) from None
        yield pending.pop(finished), result
