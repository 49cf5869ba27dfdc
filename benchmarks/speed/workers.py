"""Tokens a second of real runs on Ray, by their own logs, with the start left out."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from timing import Contender

_SETTINGS = (
    "data.d=5",
    "data.series=2048",
    "data.validation_series=32",
    "model={width: 64, layers: 4, heads: 4}",
    "train={steps: 40, batch_size: 32, context: 100, log_every: 5, threads: 1}",
    "generalization.sizes=[]",
)


def contenders(folder: Path) -> dict[str, Contender]:
    """Two workers share out the batches of one, so they train the same model.

    `apart` is what the two cores give when neither waits for the other.
    """
    _run(folder / "series", "generate", 1)

    def apart() -> float:
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(partial(_rate, folder), (1, 1)))

    return {"two": partial(_rate, folder, 2), "one": partial(_rate, folder, 1), "apart": apart}


def _rate(folder: Path, workers: int) -> float:
    lake = shutil.copytree(folder / "series", Path(tempfile.mkdtemp(dir=folder), "lake"))
    _run(lake, "pretrain", workers)
    (progress,) = lake.glob("pretrain/*/*/progress.json")
    history = json.loads(progress.read_text())["history"]
    return statistics.median(row["tokens_per_second"] for row in history[2:])


def _run(lake: Path, kind: str, workers: int) -> None:
    run = ["run", "quickstart", *_SETTINGS, f"train.workers={workers}", "--lake", str(lake)]
    command = [sys.executable, "-m", "tsloom_pipeline", *run, "--only", kind]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise RuntimeError(done.stderr)
