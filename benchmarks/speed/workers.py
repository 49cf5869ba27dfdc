"""Tokens a second of real runs on Ray, by their own logs, with the start left out."""

import json
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import Contender

_SETTINGS = (
    "data.d=5",
    "data.series=2048",
    "data.validation_series=32",
    "model={width: 64, layers: 4, heads: 4}",
    "train={steps: 80, batch_size: 32, context: 100, log_every: 5, threads: 1}",
    "generalization.sizes=[]",
)


def contender(workers: int) -> Contender:
    """Both share out the same batches, so they train the same model."""

    def once() -> float:
        with tempfile.TemporaryDirectory() as lake:
            run = ["run", "quickstart", *_SETTINGS, f"train.workers={workers}", "--lake", lake]
            for kind in ("generate", "pretrain"):
                command = [sys.executable, "-m", "tsloom_pipeline", *run, "--only", kind]
                done = subprocess.run(command, capture_output=True, text=True)
                if done.returncode:
                    raise RuntimeError(done.stderr)
            (progress,) = Path(lake).glob("pretrain/*/*/progress.json")
            history = json.loads(progress.read_text())["history"]
        return statistics.median(row["tokens_per_second"] for row in history[2:])

    return once


def two_runs() -> float:
    """What the two cores give when neither waits for the other."""
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(contender(1)) for _ in range(2)]
    return sum(run.result() for run in runs)
