"""Short runs of the real commands under Ray: two presets, and a batch with the second's model."""

import json
import subprocess
import sys
import tempfile
import time
from typing import Any

import numpy as np
import polars as pl
from cases import DEVICE, IS_TOY, show

SHORT = (
    f"train={{device: {DEVICE}, workers: 1, compile: false, steps: {2 if IS_TOY else 30}}}",
    *("data={series: 256, validation_series: 32}", "evaluate={series: 4, experiments: [context]}"),
    *("model={width: 16, layers: 1, heads: 2}", "train={batch_size: 4, threads: 1}") * IS_TOY,
)
SERIES, STEPS = 16 if IS_TOY else 4096, 100


def tsloom(folder: str, name: str, *arguments: str) -> Any:
    start, command = time.perf_counter(), [sys.executable, "-m", "tsloom_pipeline", *arguments]
    done = subprocess.run([*command, "--json"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    show(name, {"seconds": time.perf_counter() - start})
    return json.loads(done.stdout)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tsloom(folder, "run gpu", "run", "gpu", *SHORT)
        model = tsloom(folder, "run foundation", "run", "foundation", *SHORT)["model"]
        walks = np.random.default_rng(0).standard_normal((SERIES, STEPS)).cumsum(axis=1)
        ids, days = np.indices(walks.shape).reshape(2, -1)
        rows = pl.DataFrame(
            {"id": ids, "date": np.datetime64("2026-01-01") + days, "y": walks.ravel()}
        )
        rows.write_parquet(f"{folder}/rows.parquet")
        options = "--horizon=14", "--out=forecasts", f"--model={model}", f"--device={DEVICE}"
        tsloom(folder, f"batch of {SERIES:,} series", "batch", "rows.parquet", *options)
        assert len(pl.read_parquet(f"{folder}/forecasts/*.parquet")) == 14 * SERIES


if __name__ == "__main__":
    main()
