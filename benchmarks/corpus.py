"""Time and memory of packing a corpus, as it grows: python benchmarks/corpus.py FOLDER"""

import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import tsloom_pipeline
from tsloom_tasks.cluster.connection import connect

VALUES_PER_FILE, LENGTH = 5_000_000, 2500
SERIES = VALUES_PER_FILE // LENGTH


def write(file: Path, number: int, layout: str) -> None:
    values = np.random.default_rng(number).standard_normal((SERIES, LENGTH), np.float32).cumsum(1)
    ids = number * SERIES + np.arange(SERIES)
    columns = {"id": ids, "target": pa.FixedSizeListArray.from_arrays(values.ravel(), LENGTH)}
    if layout == "long":  # by time, so that every series is spread over the file
        times = np.repeat(np.arange(LENGTH), SERIES)
        columns = {"id": np.tile(ids, LENGTH), "step": times, "target": values.T.ravel()}
    pq.write_table(pa.table(columns), file, use_dictionary=["id", "step"])


def measured(corpus: Path, lake: Path) -> tuple[float, float, float]:
    """Seconds, and the most megabytes of the driver and of any worker."""
    driver, peaks, done = psutil.Process(), [0, 0], threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            peaks[0] = max(peaks[0], driver.memory_info().rss)
            for process in driver.children(recursive=True):
                with suppress(psutil.Error):
                    peaks[1] = max(peaks[1], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    began, family = time.monotonic(), {"data.families.corpus.path": corpus}
    tsloom_pipeline.run("smoke", family, lake=lake, only="pack-corpus")
    done.set()
    return time.monotonic() - began, peaks[0] / 1e6, peaks[1] / 1e6


def main(folder: Path) -> None:
    print("Layout  Values  Seconds  Driver, MB  Worker, MB")
    with connect(None):
        for layout in ("lists", "long"):
            (corpus := folder / layout).mkdir(parents=True)
            for files in (1, 4, 40):  # the first starts the workers and MLflow
                for number in range(len(list(corpus.iterdir())), files):
                    write(corpus / f"{number:03d}.parquet", number, layout)
                seconds, driver, worker = measured(corpus, folder / "lake")
                if files > 1:
                    size = f"{files * VALUES_PER_FILE // 10**6}M"
                    print(f"{layout:6}  {size:>6}  {seconds:7.1f}  {driver:10.0f}  {worker:10.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
