"""Running one function on a Ray Train worker group, joined by gloo or NCCL."""

import socket
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import ray
import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from tsloom.errors import TsloomError
from tsloom.lake.storage import Location
from tsloom_tasks.stage import Need

Result = TypeVar("Result")

_listeners: list[socket.socket] = []  # rank 0's, between its two calls


def _listen() -> tuple[str, int]:
    host = ray.util.get_node_ip_address()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    _listeners.append(socket.create_server((host, 0), family=family, backlog=4096))
    return host, _listeners[-1].getsockname()[1]


def _join(host: str, port: int, rank: int, workers: int, gpu: bool) -> None:
    import torch
    import torch.distributed as dist

    if gpu:
        from ray.train.torch import get_device

        torch.cuda.set_device(get_device())
    listener = _listeners.pop().detach() if rank == 0 else None
    store = dist.TCPStore(host, port, workers, is_master=rank == 0, master_listen_fd=listener)
    dist.init_process_group("nccl" if gpu else "gloo", store=store, rank=rank, world_size=workers)


class _ProcessGroup(Backend):
    """TorchTrainer's backend opens its rendezvous, which has no password, on every interface.

    This one binds it to the node's own address: loopback, in an embedded run.
    """

    share_cuda_visible_devices = True  # NCCL needs to see a node's other GPUs

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        host, port = worker_group.execute_single(0, _listen)
        workers, gpu = len(worker_group), backend_config.gpu
        ray.get(
            [
                worker_group.execute_single_async(rank, _join, host, port, rank, workers, gpu)
                for rank in range(workers)
            ]
        )


@dataclass
class _ProcessGroupConfig(BackendConfig):
    gpu: bool

    @property
    def backend_cls(self) -> type[Backend]:
        return _ProcessGroup


def run_data_parallel(work: Callable[[], Result], need: Need, scratch: Location) -> Result:
    """Rank 0's result. Ray Train keeps its own state in `scratch`, which is removed after."""
    trainer = DataParallelTrainer(
        lambda: work(),  # Ray Train inspects the function's name and signature
        backend_config=_ProcessGroupConfig(gpu=need.gpus > 0),
        scaling_config=ray.train.ScalingConfig(
            num_workers=need.workers,
            use_gpu=need.gpus > 0,
            resources_per_worker={"CPU": need.cpus} | ({"GPU": need.gpus} if need.gpus else {}),
        ),
        # A fresh name each time: resuming is the loop's job, from checkpoints that it has verified.
        run_config=ray.train.RunConfig(
            name=uuid.uuid4().hex, storage_path=scratch.path, storage_filesystem=scratch.filesystem
        ),
    )
    try:
        result: Result = trainer.fit().return_value  # type: ignore[attr-defined]
    except ray.train.WorkerGroupError as error:
        for failure in error.worker_failures.values():
            if isinstance(failure, TsloomError):
                raise failure from error
        raise
    finally:
        scratch.remove()
    return result
