"""`tsloom batch` on daily series of 100 steps, in time order, beside `predict` on arrays.

    python benchmarks/batch.py FOLDER [SERIES ...]

Rates are for each second of CPU time, and the batch's counts all its processes and their start.
Memory is the peak of their proportional set sizes, added up.
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import torch

import tsloom

STEPS, HORIZON, DAYS_PER_FILE = 100, 14, 2


def values(series: int, days: np.ndarray) -> np.ndarray:
    """[series, day]: a level, a week and noise."""
    level, phase = np.random.default_rng(0).uniform((20, 0), (200, 7), (series, 2)).T[..., None]
    noise = np.random.default_rng(int(days[0]) + 1).standard_normal((series, len(days)))
    return level * (1 + 0.2 * np.sin(2 * np.pi * (days + phase) / 7) + 0.05 * noise)


def write(folder: Path, series: int) -> None:
    folder.mkdir(parents=True)
    ids = pl.select(pl.format("item-{}", pl.int_range(series))).to_series()
    for days in np.arange(STEPS).reshape(-1, DAYS_PER_FILE):
        dates = (np.datetime64("2026-01-01") + days).repeat(series)
        rows = {
            "id": pl.concat([ids] * len(days)),
            "date": dates,
            "y": values(series, days).T.ravel(),
        }
        pl.DataFrame(rows).write_parquet(folder / f"{days[0]:03}.parquet")


def predict_rate(model: tsloom.Forecaster) -> float:
    past, started = values(4096, np.arange(STEPS))[:, None], time.process_time()
    model.predict(past, HORIZON)
    return len(past) / (time.process_time() - started)


def measured(command: list[str]) -> tuple[float, float, int]:
    """Its seconds, CPU seconds and peak bytes."""
    started, run = time.monotonic(), psutil.Popen(command, stdout=subprocess.DEVNULL)
    cpu, peak = {}, 0
    while run.poll() is None:
        held = 0
        with suppress(psutil.Error):
            for process in (run, *run.children(recursive=True)):
                with suppress(psutil.Error):
                    cpu[process.pid] = sum(process.cpu_times()[:2])
                    held += process.memory_full_info().pss
        peak = max(peak, held)
        time.sleep(1)
    if run.returncode:
        sys.exit("The batch failed.")
    return time.monotonic() - started, sum(cpu.values()), peak


if __name__ == "__main__":
    folder, *sizes = sys.argv[1:] or sys.exit(__doc__)
    torch.set_num_threads(1)
    model = tsloom.load()
    for series in map(int, sizes or (100_000, 1_000_000)):
        if not (rows := Path(folder, f"rows-{series}")).exists():
            write(rows, series)
        options = ["--horizon", str(HORIZON), "--out", f"{folder}/forecasts"]
        before = predict_rate(model)
        seconds, cpu, peak = measured(
            [sys.executable, "-m", "tsloom_pipeline", "batch", str(rows), *options]
        )
        arrays = (before + predict_rate(model)) / 2
        print(
            f"{series:,} series: {seconds:.0f} s, {peak / 1e9:.2f} GB, {series / cpu:.0f} a CPU "
            f"second, {series / cpu / arrays:.0%} of predict's {arrays:.0f}"
        )
