"""Asking each node of a cluster what it has installed, and what it can reach."""

import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tsloom.lake.storage import Location

ANSWER_SECONDS = 180  # a node may first have to fetch the job's code


@dataclass(frozen=True)
class NodeReport:
    name: str
    has_gpu: bool
    facts: dict[str, Any] | None  # None: it did not answer


def probe_nodes(lake: Location, mlflow_url: str | None) -> list[NodeReport]:
    """Each node reads a token that this process wrote into the lake, and writes its own back."""
    import ray

    nodes = [node for node in ray.nodes() if node["Alive"]]
    folder = lake / ".runs" / f"probe-{uuid.uuid4().hex}"
    (folder / "driver").write_bytes(b"token")
    try:
        # Nodes that share a machine unpack a job's code over each other, so that goes first.
        _on_each(nodes, installed, ())
        answers = _on_each(nodes, examine, (folder.root, folder.parts, mlflow_url))
        for facts in filter(None, answers):
            if not facts["lake"] and not (folder / facts["wrote"]).exists():
                facts["lake"] = "what it writes there does not reach the driver"
    finally:
        with suppress(OSError):
            folder.remove()
    return [
        NodeReport(
            f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})",
            node["Resources"].get("GPU", 0) > 0,
            facts,
        )
        for node, facts in zip(nodes, answers, strict=True)
    ]


def _on_each(nodes: list[Any], function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    # By value, since a node without tsloom must be able to say so.
    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    task = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(function)
    calls = [
        task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(*arguments)
        for node in nodes
    ]
    ray.wait(calls, num_returns=len(calls), timeout=ANSWER_SECONDS)
    answers = []
    for call in calls:
        try:
            answers.append(ray.get(call, timeout=0.1))
        except ray.exceptions.RayError:
            answers.append(None)
    return answers


def installed() -> dict[str, str | None]:
    """The version of each package that decides a result. For tsloom, a hash of its source."""
    import hashlib
    import platform
    from importlib import metadata, util
    from pathlib import Path

    versions: dict[str, str | None] = {"python": ".".join(platform.python_version_tuple()[:2])}
    for name in ("ray", "torch", "numpy", "scipy", "pyarrow", "polars"):
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = None
    specs = [util.find_spec(name) for name in ("tsloom", "tsloom_tasks")]
    roots = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    source = b"".join(file.read_bytes() for root in roots for file in sorted(root.rglob("*.py")))
    versions["tsloom"] = hashlib.sha256(source).hexdigest()[:8] if len(roots) == 2 else None
    return versions


def examine(root: str, parts: tuple[str, ...], mlflow_url: str | None) -> dict[str, Any]:
    """`lake` and `mlflow` say what is wrong, and are empty if nothing is."""
    import shutil
    import tempfile
    import urllib.error
    import urllib.request

    facts: dict[str, Any] = {"versions": installed(), "wrote": uuid.uuid4().hex}
    facts |= {"lake": "", "mlflow": "", "free": shutil.disk_usage(tempfile.gettempdir()).free}
    try:
        from tsloom.lake import storage

        folder = storage.Location(root, parts)
        if (folder / "driver").exists():
            (folder / facts["wrote"]).write_bytes(b"token")
        else:
            facts["lake"] = "it does not see what the driver wrote there"
    except Exception as error:
        facts["lake"] = str(error).splitlines()[0][:300]
    if mlflow_url:
        # Not /health, which answers even under a host name that the server refuses.
        request = f"{mlflow_url.rstrip('/')}/api/2.0/mlflow/experiments/get?experiment_id=0"
        try:
            urllib.request.urlopen(request, timeout=10).close()
        except urllib.error.HTTPError as error:
            if error.code == 403 or error.code >= 500:  # 401 only asks for the driver's password
                facts["mlflow"] = f"HTTP {error.code}"
        except OSError as error:
            facts["mlflow"] = str(getattr(error, "reason", error))
    return facts
