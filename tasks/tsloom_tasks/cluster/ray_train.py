"""One attempt of a worker group under Ray Train, with its many errors turned into ours."""

import re
import traceback
import uuid
from collections.abc import Callable
from typing import TypeVar

import ray
import ray.train
from ray.train.v2._internal.exceptions import (
    WorkerGroupStartupFailedError,
    WorkerGroupStartupTimeoutError,
)
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from tsloom.errors import DamagedFileError, TsloomError
from tsloom.lake.storage import Location
from tsloom_tasks.cluster.capacity import node_selector
from tsloom_tasks.cluster.rendezvous import Rendezvous
from tsloom_tasks.cluster.restarts import WorkerLostError
from tsloom_tasks.cluster.worker_group import NoRoomError, WorkerError
from tsloom_tasks.stage import Need

Result = TypeVar("Result")

# What gloo and NCCL raise in the workers that outlive another, or their link to it.
_PEER_LOST = re.compile(
    r"Connection (closed|reset) by peer|Broken pipe|Read error|Timed out waiting|"
    r"Connection timed out|No route to host|Network is unreachable|"
    r"remote process exited|ncclRemoteError"
)
# Ray has no public name for these failures of a start, nor another way to tell them apart.
_DIED_AT_START = (WorkerGroupStartupFailedError, ray.exceptions.RayActorError)


def fit(work: Callable[[], Result], need: Need, scratch: Location, file: str | None) -> Result:
    """Ray Train's own retries are off: they would repeat an exception as they do a crash, and a
    failed start without limit.
    """
    gpu = need.gpus > 0

    def on_each_worker() -> Result:
        if gpu:  # torch keeps this for each thread, so it cannot be set as the workers join
            import torch
            from ray.train.torch import get_device

            torch.cuda.set_device(get_device())
        try:
            return work()
        except TsloomError:
            raise
        except Exception as error:
            if isinstance(error, RuntimeError) and _PEER_LOST.search(str(error)):
                raise WorkerLostError.of(error) from None
            raise WorkerError("\n" + traceback.format_exc()) from None

    scaling = ray.train.ScalingConfig(  # type: ignore[call-arg]
        num_workers=need.workers,
        use_gpu=gpu,
        resources_per_worker={"CPU": need.cpus} | ({"GPU": need.gpus} if gpu else {}),
        label_selector=node_selector(need.gpus) or None,
    )
    # A fresh name each time: resuming is the loop's job, from checkpoints that it has verified.
    run = ray.train.RunConfig(
        name=uuid.uuid4().hex,
        storage_path=scratch.path,
        storage_filesystem=scratch.filesystem,
        failure_config=ray.train.FailureConfig(  # type: ignore[call-arg]
            max_failures=0, controller_failure_limit=0, max_preemption_failures=0
        ),
    )
    try:
        trainer = DataParallelTrainer(
            on_each_worker,
            backend_config=Rendezvous(file, gpu),
            scaling_config=scaling,
            run_config=run,
        )
        result: Result = trainer.fit().return_value  # type: ignore[attr-defined]
    except ray.train.WorkerGroupError as error:
        # A damaged file that one worker has found can be the cause of another's error.
        failures = error.worker_failures.values()
        for failure in sorted(failures, key=lambda one: not isinstance(one, DamagedFileError)):
            is_own = isinstance(failure, TsloomError | WorkerError)
            if is_own and not isinstance(failure, WorkerLostError):
                raise failure from None
        raise WorkerLostError.of(error) from None
    except ray.train.ControllerError as error:
        if isinstance(error.controller_failure, WorkerGroupStartupTimeoutError):
            raise NoRoomError from None
        if isinstance(error.controller_failure, _DIED_AT_START):
            raise WorkerLostError.of(error) from None
        if isinstance(error.controller_failure, OSError):
            raise _lake_lost(error.controller_failure, scratch) from None
        raise
    except OSError as error:
        raise _lake_lost(error, scratch) from None
    # A node that was taken back, or Ray Train's controller.
    except (ray.train.PreemptionError, ray.exceptions.RayActorError) as error:
        raise WorkerLostError.of(error) from None
    return result


def _lake_lost(error: OSError, scratch: Location) -> Exception:
    """Ray Train rides out no error of the store, so a write of our own waits for its end."""
    if scratch.is_local or isinstance(error, TsloomError):
        return error
    (scratch / "probe").write_bytes(b"")
    return WorkerLostError("The lake did not answer Ray Train.")
