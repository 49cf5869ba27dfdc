"""Running many calls as Ray tasks."""

from collections.abc import Callable, Sequence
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
    import ray

    task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=retries)(function)
    results: dict[int, Result] = {}
    pending: dict[Any, int] = {}
    while len(results) < len(calls):
        advance(len(results), len(calls))
        for number in range(len(results) + len(pending), len(calls))[
            : _MAX_IN_FLIGHT - len(pending)
        ]:
            pending[task.remote(*calls[number])] = number
        (finished,), _ = ray.wait(list(pending))
        try:
            results[pending.pop(finished)] = ray.get(finished)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except (
            ray.exceptions.WorkerCrashedError,
            ray.exceptions.NodeDiedError,
            ray.exceptions.LocalRayletDiedError,
            ray.exceptions.OutOfMemoryError,
        ) as error:
            raise WorkerLostError.of(error) from None
    return [results[number] for number in range(len(calls))]
