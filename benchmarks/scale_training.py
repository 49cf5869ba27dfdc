"""The training part of benchmarks/scale.py: a worker under a memory cap, killed and resumed.

The worker is the library's loop in a process of its own, as in a Ray task. The cap is on its peak
resident memory, torch's libraries included: a watchdog kills a worker that passes it, which fails
the benchmark. The network is tiny, so that it asks for series as fast as a CPU can train on them.
Each worker starts with the shards dropped from the page cache, so it reads them from the disk.
"""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tsloom.lake.dataset import Dataset
from tsloom.lake.storage import Location
from tsloom.models.config import ModelConfig
from tsloom.training.batches import Batches
from tsloom.training.config import Execution, Recipe
from tsloom.training.progress import PROGRESS, Progress

CAP_MB = 750
CONTEXT = 32
MODEL = ModelConfig(width=16, layers=1, heads=2)
RECIPE = Recipe(steps=10**6, batch_size=256, context=CONTEXT)
EARLY, LOG_EVERY = 20, 10
_SPAWN = multiprocessing.get_context("spawn")


def peak_mb(pid: int) -> float:
    """The kernel's high-water mark of resident memory, which misses no spike. 0 once it is gone."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return 0.0


def measure(data: Path, scratch: Path, late: int) -> dict[str, float | None]:
    folder = Location.of(scratch / "training")
    peaks, resumes, waits = [], [], []
    for step in (EARLY, late):
        execution = Execution(checkpoint_every=step, validate_every=10**6, log_every=LOG_EVERY)
        peaks.append(_train_past(step, data, folder, execution)[0])
        history = [row for row in Progress.read(folder).history if row["step"] > EARLY]
        waits = [row for row in history if row.get("data_wait_share") is not None]
        peak, seconds = _train_past(step, data, folder, Execution(log_every=1))
        assert Progress.read(folder).step > step
        peaks.append(peak)
        resumes.append(seconds)
    sweep_peak, sweep_seconds = _capped(_sweep, data, done=lambda: False)
    size = sum(Location.of(data).file_sizes().values()) / 1e6
    return {
        "cap_mb": CAP_MB,
        "lake_over_cap": size / CAP_MB,
        "training_peak_mb": max(peaks),
        "sweep_peak_mb": sweep_peak,
        "sweep_series_per_second": len(Dataset.open(data)) / sweep_seconds,
        "data_wait_share": _wait_share(waits),
        "resume_early_seconds": resumes[0],
        "resume_late_seconds": resumes[1],
        "late_step": late,
    }


def _wait_share(rows: list[dict[str, float]]) -> float | None:
    """Weighted by about how long each row took, or a long wait would count for too little."""
    if not rows:
        return None
    shares = [row["data_wait_share"] for row in rows]
    return statistics.fmean(shares, [1 / row["tokens_per_second"] for row in rows])


def _train_past(
    step: int, data: Path, folder: Location, execution: Execution
) -> tuple[float, float]:
    file = Path((folder / PROGRESS).path)
    file.unlink(missing_ok=True)  # only a view, which the first logged step writes anew
    seen = 0

    def done() -> bool:
        nonlocal seen
        if not file.exists() or (written := file.stat().st_mtime_ns) == seen:
            return False
        seen = written
        return Progress.read(folder).step > step

    return _capped(_train, data, folder, execution, done=done)


def _capped(
    work: Callable[..., None], data: Path, *arguments: Any, done: Callable[[], bool]
) -> tuple[float, float]:
    """Peak MB, and the seconds from the end of its imports until it is done or ends."""
    _forget(data)
    began = _SPAWN.RawValue("d")
    worker = _SPAWN.Process(target=work, args=(began, data, *arguments))
    worker.start()
    peak = 0.0
    try:
        while worker.pid and worker.is_alive() and not done():
            time.sleep(0.02)
            if (peak := max(peak, peak_mb(worker.pid))) > CAP_MB:
                raise SystemExit(f"The worker took {peak:.0f} MB, over its cap of {CAP_MB}.")
        if worker.exitcode:
            raise SystemExit(f"The worker failed with exit code {worker.exitcode}.")
        return peak, time.time() - began.value
    finally:
        worker.kill()
        worker.join()


def _forget(data: Path) -> None:
    for shard in data.iterdir():
        with shard.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _train(began: Any, data: Path, folder: Location, execution: Execution) -> None:
    import torch

    from tsloom.training.loop import train

    torch.set_num_threads(1)
    began.value = time.time()
    series = Dataset.open(data, verify=True)
    train(folder, series, Dataset(series.folder, series.shards[:1]), MODEL, RECIPE, execution)


def _sweep(began: Any, data: Path) -> None:
    """Reads and verifies every buffer of a pass, which training would take many minutes over."""
    began.value = time.time()
    series = Dataset.open(data, verify=True)
    batches = Batches(series, RECIPE, seed=0, vary_context=False)
    steps_per_buffer = int(batches.sampler.size) // RECIPE.batch_size
    for visit in range(batches.sampler.buffers):
        batches[visit * steps_per_buffer]
