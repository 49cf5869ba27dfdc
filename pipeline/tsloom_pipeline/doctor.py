"""The checks that come before a job. Each finding names its mend."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from rich.filesize import decimal

from tsloom.credentials import scrub
from tsloom.errors import InputError
from tsloom.lake.storage import Location
from tsloom_pipeline.plan import Step
from tsloom_pipeline.store import Store, without_password
from tsloom_tasks.capacity import ClusterConfig, live_nodes, may_grow, shortfall, wanted
from tsloom_tasks.probe import ANSWER_SECONDS, NodeReport, installed, probe_nodes

OK, WARNING, FAILED = "ok", "warning", "failed"

_SCRATCH_BYTES = 10**9  # Ray keeps its logs and each job's code in the temporary folder


@dataclass(frozen=True)
class Check:
    name: str
    status: str
    message: str


def attempt(name: str, action: Callable[[], object], passed: str) -> Check:
    try:
        action()
    except InputError as error:
        return Check(name, FAILED, scrub(str(error)))
    return Check(name, OK, passed)


def enforce(checks: Iterable[Check], warn: Callable[[str], None]) -> None:
    failures = []
    for check in checks:
        if check.status == WARNING:
            warn(check.message)
        elif check.status == FAILED:
            failures.append(check.message)
    if failures:
        raise InputError("\n".join(failures))


def check_disk(lake: Location, work: Sequence[Step]) -> Check:
    costly = [(step.folder, step.stage.cost) for step in work if step.stage.cost]
    if not lake.is_local:
        total = decimal(sum(cost.disk_bytes for _, cost in costly))
        return Check("disk", OK, f"About {total} goes to the object store, whose quota is unknown.")
    # Less what an unfinished attempt has already written.
    needed = sum(
        max(0, cost.disk_bytes - sum(folder.file_sizes().values())) for folder, cost in costly
    )
    place = Path(lake.path)
    free = shutil.disk_usage(next(p for p in (place, *place.parents) if p.exists())).free
    sizes = f"needs about {decimal(needed)}, and the disk of {lake} has {decimal(free)} free"
    if needed <= free:
        return Check("disk", OK, f"The run {sizes}.")
    mend = "Free some space (`tsloom lake gc` lists what can go), lower data.series, or give"
    return Check("disk", FAILED, f"The run {sizes}. {mend} another --lake.")


def check_workers(work: Sequence[Step], config: ClusterConfig) -> Iterator[Check]:
    nodes = live_nodes()
    for need in dict.fromkeys(step.stage.need for step in work):
        if not (problem := shortfall(need, nodes)):
            yield Check("workers", OK, f"{need.section or 'Tasks'}: room for {wanted(need)}.")
        elif may_grow(config):
            wait = f"A run waits {config.wait} s (cluster.wait) for the cluster to grow."
            yield Check("workers", WARNING, f"No room yet for {wanted(need)}. {wait}")
        else:
            yield Check("workers", FAILED, problem)


def check_nodes(lake: Location, store: Store, work: Sequence[Step]) -> Iterator[Check]:
    """Like findings of several nodes become one."""
    server = urlsplit(without_password(store.uri))
    url = server._replace(netloc=server.netloc.rpartition("@")[2]).geturl()
    reports = probe_nodes(lake, url if store.is_server else None)
    needs_cuda, versions = any(step.stage.need.gpus for step in work), installed()
    found: dict[Check, list[str]] = {}
    for report in reports:
        for check in node_findings(report, versions, lake, store, needs_cuda):
            found.setdefault(check, []).append(report.name)
    for check, names in found.items():
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        nodes = f"Node{'s' * (len(names) > 1)} {', '.join(names[:3])}{more}"
        yield Check(check.name, check.status, scrub(f"{nodes}: {check.message}", lake.root))
    passed = {"versions": "has the driver's versions", "lake": f"reads and writes {lake}"}
    passed |= {"mlflow": "reaches MLflow"} if store.is_server else {}
    if all(report.facts for report in reports):
        for name in passed.keys() - {check.name for check in found}:
            yield Check(name, OK, f"Every node ({len(reports)}) {passed[name]}.")


def node_findings(
    report: NodeReport,
    versions: dict[str, str | None],
    lake: Location,
    store: Store,
    needs_cuda: bool,
) -> Iterator[Check]:
    if not (facts := report.facts):
        problem = f"ran no task in {ANSWER_SECONDS} s. Restart Ray there, or take it out."
        yield Check("nodes", FAILED, problem)
        return
    for package, own in versions.items():
        if mismatch := _version_problem(package, facts["versions"].get(package), own):
            yield Check("versions", FAILED, mismatch)
    if needs_cuda and report.has_gpu and str(facts["versions"]["torch"]).endswith("+cpu"):
        yield Check("versions", FAILED, "has a GPU but torch's CPU build. Use the CUDA image.")
    if facts["lake"] and facts["versions"]["tsloom"]:
        mend = (
            "Mount it at that path on every node, or use an s3:// lake."
            if lake.is_local
            else "Give Ray there the store's AWS_* variables, or a role that may write."
        )
        yield Check("lake", FAILED, f"cannot use the lake {lake}: {facts['lake']}. {mend}")
    if facts["mlflow"]:
        problem = f"cannot reach MLflow at {without_password(store.uri)}: {facts['mlflow']}."
        mend = "Check mlflow.tracking_uri, and the server's --host and --allowed-hosts."
        yield Check("mlflow", WARNING, f"{problem} A driver there could not log. {mend}")
    if facts["free"] < _SCRATCH_BYTES:
        problem = (
            f"under {decimal(_SCRATCH_BYTES)} is free in the temporary folder, which Ray uses."
        )
        yield Check("disk", WARNING, f"{problem} Free some space there.")


def _version_problem(package: str, found: str | None, own: str | None) -> str | None:
    if package == "tsloom":
        has = "another tsloom than the driver's" if found else "no tsloom"
        mend = "Use `tsloom submit`, which ships it, or install the same one there."
        return None if found == own else f"has {has}. {mend}"
    # CPU and CUDA builds of one release agree.
    there, here = (version and version.partition("+")[0] for version in (found, own))
    if there == here:
        return None
    has = f"{package} {there}" if there else f"no {package}"
    return f"has {has}, and the driver has {here}. Install {package}=={here} there."
