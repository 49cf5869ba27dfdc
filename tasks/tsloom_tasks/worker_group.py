"""Running one function on a Ray Train worker group, joined by gloo or NCCL."""

import ipaddress
import re
import tempfile
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import ray
import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.v2._internal.exceptions import WorkerGroupStartupFailedError
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from tsloom.errors import TsloomError
from tsloom.lake.storage import Location
from tsloom_tasks.restarts import WorkerLostError
from tsloom_tasks.stage import Need

Result = TypeVar("Result")

# What gloo and NCCL raise in the workers that outlive another.
_PEER_LOST = re.compile(
    r"Connection (closed|reset) by peer|Broken pipe|Read error|Timed out waiting|"
    r"remote process exited|ncclRemoteError"
)
_DIED_AT_START = (WorkerGroupStartupFailedError, ray.exceptions.RayActorError)


class WorkerError(Exception):
    """A worker's own exception. Ray Train would bury its traceback, so it travels as text."""

    def __repr__(self) -> str:
        return str(self).rstrip().splitlines()[-1]


def _join(file: str, rank: int, workers: int, gpu: bool) -> None:
    import torch.distributed as dist

    store = dist.FileStore(file, workers)
    dist.init_process_group("nccl" if gpu else "gloo", store=store, rank=rank, world_size=workers)


class _OneMachine(Backend):
    """Workers meet through a file. Torch's TCP store listens on every interface, and asks DNS."""

    share_cuda_visible_devices = True  # NCCL needs to see the machine's other GPUs

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        file, workers, gpu = backend_config.file, len(worker_group), backend_config.gpu
        ray.get(
            [
                worker_group.execute_single_async(rank, _join, file, rank, workers, gpu)
                for rank in range(workers)
            ]
        )


@dataclass
class _OneMachineConfig(BackendConfig):
    file: str
    gpu: bool

    @property
    def backend_cls(self) -> type[Backend]:
        return _OneMachine


@contextmanager
def _backend(gpu: bool) -> Iterator[BackendConfig]:
    if ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback:
        with tempfile.TemporaryDirectory(prefix="tsloom-workers-") as folder:
            yield _OneMachineConfig(f"{folder}/rendezvous", gpu)
    else:
        from ray.train.torch import TorchConfig

        yield TorchConfig(backend="nccl" if gpu else "gloo")


def run_data_parallel(work: Callable[[], Result], need: Need, scratch: Location) -> Result:
    """Rank 0's result. Ray Train keeps its own state in `scratch`, which is removed after.

    Ray Train's own retries are off: they would repeat an exception as they do a crash.
    """
    gpu = need.gpus > 0

    def on_each_worker() -> Result:
        if gpu:  # torch keeps this for each thread, so it cannot be set in _join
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

    scaling = ray.train.ScalingConfig(
        num_workers=need.workers,
        use_gpu=gpu,
        resources_per_worker={"CPU": need.cpus} | ({"GPU": need.gpus} if gpu else {}),
    )
    # A fresh name each time: resuming is the loop's job, from checkpoints that it has verified.
    run = ray.train.RunConfig(
        name=uuid.uuid4().hex, storage_path=scratch.path, storage_filesystem=scratch.filesystem
    )
    try:
        with _backend(gpu) as backend:
            trainer = DataParallelTrainer(
                on_each_worker, backend_config=backend, scaling_config=scaling, run_config=run
            )
            result: Result = trainer.fit().return_value  # type: ignore[attr-defined]
    except ray.train.WorkerGroupError as error:
        for failure in error.worker_failures.values():
            is_own = isinstance(failure, TsloomError | WorkerError)
            if is_own and not isinstance(failure, WorkerLostError):
                raise failure from None
        raise WorkerLostError.of(error) from None
    except ray.train.ControllerError as error:
        if isinstance(error.controller_failure, _DIED_AT_START):
            raise WorkerLostError.of(error) from None
        raise
    except ray.exceptions.RayActorError as error:  # Ray Train's controller
        raise WorkerLostError.of(error) from None
    finally:
        with suppress(OSError):
            scratch.remove()
    return result
