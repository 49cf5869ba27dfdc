"""Running one function on a Ray Train worker group, joined by gloo or NCCL."""

import ipaddress
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from tsloom.lake.storage import Location
from tsloom.plug_ins.loading import carrying
from tsloom_tasks.cluster.fan_out import await_task
from tsloom_tasks.stage import Need

Result = TypeVar("Result")


class WorkerError(Exception):
    """A worker's own exception. Ray Train would bury its traceback, so it travels as text."""

    def __repr__(self) -> str:
        return str(self).rstrip().splitlines()[-1]


class NoRoomError(Exception):
    """The cluster is busy, or short of a node. The driver bounds both waits."""


def run_data_parallel(work: Callable[[], Result], need: Need, scratch: Location) -> Result:
    """Rank 0's result. Ray Train keeps its own state in `scratch`, which is removed after."""
    import ray

    # In a task beside the driver, since nothing can stop Ray Train but the end of its process.
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    task = ray.remote(num_cpus=0, max_retries=0, label_selector=here)(_fit)
    # Torch's TCP store listens on every interface, which a private cluster must not.
    is_private = ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback
    try:
        while True:
            with tempfile.TemporaryDirectory(prefix="tsloom-") as folder, suppress(NoRoomError):
                file = f"{folder}/rendezvous" if is_private else None
                with _freeing_reservations():
                    return await_task(task.remote(carrying(work), need, scratch, file))
    finally:
        with suppress(OSError):
            scratch.remove()


@contextmanager
def _freeing_reservations() -> Iterator[None]:
    """A controller that is killed keeps its workers' CPUs reserved for as long as the job lives."""
    import ray
    from ray.util.placement_group import PlacementGroup

    job = ray.get_runtime_context().get_job_id()

    def reserved() -> set[str]:  # a group's id ends in its job's
        groups = ray.util.placement_group_table().items()
        return {key for key, group in groups if key.endswith(job) and group["state"] != "REMOVED"}

    before = reserved()
    try:
        yield
    finally:
        if ray.is_initialized():
            for key in reserved() - before:
                group = PlacementGroup(ray.PlacementGroupID(bytes.fromhex(key)))
                ray.util.remove_placement_group(group)


def _fit(*arguments: Any) -> Any:
    from tsloom_tasks.cluster.ray_train import fit

    return fit(*arguments)
