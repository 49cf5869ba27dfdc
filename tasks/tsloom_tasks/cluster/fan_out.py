"""Running many calls as Ray tasks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from tsloom.plug_ins.loading import carrying
from tsloom_tasks.cluster.capacity import node_selector
from tsloom_tasks.cluster.restarts import RESTARTS, WorkerLostError
from tsloom_tasks.cluster.stopping import check_stopped

Result = TypeVar("Result")

MOST_IN_FLIGHT = 1024  # keeps the driver's memory flat, however many calls there are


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
    ahead: int = MOST_IN_FLIGHT,
) -> Iterator[tuple[int, Result]]:
    """Like `fan_out`, but holds only `ahead` calls: yields (call's number, its result).

    `total` is for showing progress, and may be too low.
    """
    import ray

    # The retries are ours: Ray repeats a task that it killed for memory without limit.
    options = {"num_cpus": cpus, "num_gpus": gpus, "label_selector": node_selector(gpus)}
    task = ray.remote(max_retries=0, **options)(carrying(function))  # type: ignore[call-overload]
    waiting = enumerate(calls)
    pending: dict[Any, tuple[int, tuple[Any, ...]]] = {}
    losses: Counter[int] = Counter()  # of each call, since any call last finished
    done = 0
    try:
        while True:
            for number, call in islice(waiting, ahead - len(pending)):
                pending[task.remote(*call)] = number, call
            if not pending:
                return
            advance(done, max(total, done + len(pending)))
            finished = _first_to_finish(list(pending))
            number, call = pending.pop(finished)
            try:
                result = _result_of(finished)
            except WorkerLostError as lost:
                if not retries:
                    raise
                losses[number] += 1
                if losses[number] > retries:
                    raise WorkerLostError(
                        f"{lost} That happened to one task {losses[number]} times in a row. If "
                        "memory is short, lower data.shard_size or evaluate.series, or give Ray "
                        "fewer CPUs on that node; Ray's logs have the cause."
                    ) from None
                pending[task.remote(*call)] = number, call
                continue
            losses.clear()
            done += 1
            yield number, result
    finally:
        cancel(reversed(pending), force=False)


def await_task(task: Any) -> Any:
    """Its result. If the stage is stopped first, its process is killed, with the actors it owns."""
    try:
        return _result_of(_first_to_finish([task]))
    finally:
        cancel([task], force=True)


def cancel(tasks: Iterable[Any], force: bool) -> None:
    """Ray may outlive the run. It aborts the driver if a task is cancelled as its answer lands."""
    import ray

    for task in tasks:
        if ray.is_initialized() and not ray.wait([task], timeout=0, fetch_local=False)[0]:
            ray.cancel(task, force=force)


def _first_to_finish(pending: list[Any]) -> Any:
    import ray

    while True:
        check_stopped()
        for finished in ray.wait(pending, timeout=1)[0]:
            return finished


def _result_of(finished: Any) -> Any:
    import ray

    try:
        return ray.get(finished)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except (
        ray.exceptions.WorkerCrashedError,
        ray.exceptions.NodeDiedError,
        ray.exceptions.LocalRayletDiedError,
        ray.exceptions.OutOfMemoryError,
        ray.exceptions.ObjectLostError,
    ) as error:
        raise WorkerLostError.of(error) from None
