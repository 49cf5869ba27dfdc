"""Connecting to Ray: a private embedded cluster, or the user's own."""

import logging
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tsloom.errors import InputError
from tsloom_tasks.cluster import janitor

_EMBEDDED_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, makes the node's address 127.0.0.1
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    # Nothing reads these on one machine, and they take time and memory from the training.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_enable_metrics_collection": "0",
}
_TOKEN = "RAY_AUTH_TOKEN"
_OBJECT_STORE_BYTES = 256 * 2**20  # series travel through the lake, so little goes through here
_LONGEST_TEMP_DIR = 32  # bytes: Ray adds some 70, and a socket's path may have 103

_joined: list[str] = []  # the address of the cluster that this process is on, as it was typed


@contextmanager
def connect(address: str | None) -> Iterator[None]:
    """Without an address, a Ray that this process is already on is used, and left up."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        own = sys.modules["ray"].get_runtime_context().gcs_address
        if address not in (None, "auto", own, *_joined):
            raise InputError(
                f"This process is already on another Ray than {address}. "
                "Leave the address out, or call ray.shutdown() first."
            )
        yield
        return
    # Or a stage's thread that outlives a failed run would have Ray connect again by itself.
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
    with ExitStack() as connection:
        with _keeping_sigterm():
            connection.enter_context(_remote(address) if address else _embedded())
        yield


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """ray.init takes SIGTERM over. Gives it back, along with one that Ray has caught meanwhile."""
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, on_terminate)
    except SystemExit as leaving:
        if leaving.code == signal.SIGTERM:  # how Ray's handler exits
            signal.raise_signal(signal.SIGTERM)
        raise


@contextmanager
def _remote(address: str) -> Iterator[None]:
    import ray

    if "://" in address:
        raise InputError(
            f"--address takes the head's HOST:PORT or `auto`, not a URL such as {address}. "
            "For a Ray Jobs URL, use `tsloom submit`."
        )
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"Cannot join the Ray cluster at --address {address}: {reason}") from error
    _joined.append(address)
    try:
        yield
    finally:
        _joined.clear()
        ray.shutdown()


@contextmanager
def _embedded() -> Iterator[None]:
    os.environ.update(_EMBEDDED_ENVIRONMENT)  # Ray reads some of these as it is imported
    temp_dir = os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR", "")
    if len(os.fsencode(temp_dir)) > _LONGEST_TEMP_DIR:
        os.environ["RAY_TMPDIR"] = f"/tmp/ray-{os.getuid()}"
    import ray

    # Where the caller imported Ray first, it has read the variable, and would face the network.
    ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
    ours_before = set(psutil.Process().children(recursive=True))
    with tempfile.TemporaryDirectory(prefix="tsloom-home-") as home, _own_token():
        try:
            with _home_without_cloud_probe(Path(home)):
                ray.init(
                    address="local",
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )
            with _janitor(_started(spare=ours_before)):
                yield
        finally:
            _stop_embedded(spare=ours_before)


@contextmanager
def _own_token() -> Iterator[None]:
    """Ray reads its token once in a process, and this one may go on to another cluster."""
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    before, forget = os.environ.get(_TOKEN), AuthenticationTokenLoader.instance().reset_cache
    os.environ[_TOKEN] = secrets.token_hex(32)
    forget()
    try:
        yield
    finally:
        del os.environ[_TOKEN]
        os.environ.update({_TOKEN: before} if before else {})
        forget()


@contextmanager
def _home_without_cloud_probe(stand_in: Path) -> Iterator[None]:
    """Ray's head asks cloud metadata hosts where it runs, unless HOME has a bootstrap file.

    So Ray's processes get a HOME with that file, and with links to all that the real one holds.
    """
    home = Path.home()
    (stand_in / "ray_bootstrap_config.yaml").write_text("{}\n")
    with suppress(OSError):
        for entry in home.iterdir():
            if entry.name != "ray_bootstrap_config.yaml":
                (stand_in / entry.name).symlink_to(entry)
    os.environ["HOME"] = str(stand_in)
    try:
        yield
    finally:
        os.environ["HOME"] = str(home)


def _started(spare: set[psutil.Process]) -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True)) - spare


@contextmanager
def _janitor(processes: Collection[psutil.Process]) -> Iterator[None]:
    command = [sys.executable, "-P", janitor.__file__, *(str(one.pid) for one in processes)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watching:
        try:
            yield
        finally:
            watching.kill()


def _stop_embedded(spare: set[psutil.Process]) -> None:
    import ray

    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C would leave processes
    # Listed first: Ray's agents and busy workers outlive their parent, and are then hard to find.
    started = _started(spare)
    try:
        ray.shutdown()
    finally:
        kill_all(started)
        signal.signal(signal.SIGINT, on_interrupt)


def kill_all(processes: Collection[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=3)
