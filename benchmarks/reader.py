"""Time and peak memory of `read_regular`, up to 10 million cells.

python benchmarks/reader.py [--cells N ...] [--shapes SHAPE ...]
"""

import argparse
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

SHAPES = ("wide.csv", "long.csv", "long.parquet")
WIDE_COLUMNS, ROWS_AN_ID = 500, 100
# A process for each reading, so that its peak is its own. VmHWM is Linux's; unlike ru_maxrss,
# it does not start from the parent's.
MEASURE = """
import re, sys, time
from tsloom.forecasting.tables import read_regular
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
before, start = peak(), time.process_time()
table = read_regular(sys.argv[1])
print(len(table.series), time.process_time() - start, peak() - before)
"""


def hours(count: int) -> pl.Series:
    start = datetime(2020, 1, 1)
    return pl.datetime_range(start, start + timedelta(hours=count - 1), "1h", eager=True)


def write(path: Path, cells: int) -> None:
    """Hourly values with three decimals. One row in a hundred is left out, to make gaps."""
    rng = np.random.default_rng(0)
    if path.stem == "wide":
        rows = cells // WIDE_COLUMNS
        frame = pl.DataFrame(rng.normal(100, 20, (rows, WIDE_COLUMNS - 1)).round(3))
        frame = frame.with_columns(date=hours(rows * 101 // 100).sample(rows, seed=0).sort())
    else:
        rows = cells // 3
        ids, steps = np.divmod(np.delete(np.arange(2 * rows), np.s_[::101])[:rows], ROWS_AN_ID)
        frame = pl.DataFrame(
            {
                "unique_id": "item " + pl.Series(ids).cast(pl.String),
                "ds": hours(ROWS_AN_ID).gather(steps),
                "y": rng.normal(100, 20, rows).round(3),
            }
        )
    if path.suffix == ".parquet":
        frame.write_parquet(path)
    else:
        frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs="+", default=[10**6, 3 * 10**6, 10**7])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    arguments = parser.parse_args()
    print("| File | Cells | Series | File MB | CPU seconds | Peak MB |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for shape in arguments.shapes:
            for cells in arguments.cells:
                write(path := Path(folder, shape), cells)
                output = subprocess.check_output([sys.executable, "-c", MEASURE, path])
                series, seconds, peak = map(float, output.split())
                print(
                    f"| {shape} | {cells:,} | {series:,.0f} | {path.stat().st_size / 1e6:.0f} "
                    f"| {seconds:.1f} | {peak / 1e6:,.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
