"""`generate_share`: writing a shard of series, beside writing a shard of plain normals.

Both count the numbers in the `values` column and nothing else, on one thread, by the wall clock.

tsloom   `write_shard` on the `strong` prior, at quickstart's length and shard size. It draws
         parameters until they are stable, simulates, certifies, encodes, hashes and writes. Work
         that it gets no credit for: 100 steps of burn-in before the 65 that are kept, which take
         2.6 normals for each value, and the other columns, which add 60% to the bytes.
normals  Draws one float64 normal for each of those values with the same generator, and stores
         them as float32 in the `values` column alone: the same nesting, row groups, writer
         settings, sha256 and fsync.

Run alone, this prints the share at quickstart's length and at longer ones.
"""

import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from tsloom.lake.manifest import FileRecord
from tsloom.lake.shards import SCHEMA, to_parquet, write_shard
from tsloom.lake.storage import Location
from tsloom.seeds import generator
from tsloom.series.priors import PRIORS, Mixture
from tsloom.series.streams import Stream

QUICKSTART_LENGTH = 65
BLOCKS = 8  # in a shard of the default size


def contenders(folder: Path, length: int = QUICKSTART_LENGTH) -> dict[str, Callable[[], float]]:
    """Each call writes one shard into the folder, removes it, and returns values a second."""
    lake, stream = Location.of(folder), Stream(Mixture.of(PRIORS["strong"]), length, 0, "train")
    variates = [_variates(stream, block) for block in range(BLOCKS)]
    count = int(np.sum(variates)) * length
    schema = pa.schema([SCHEMA.field("values")])

    def series() -> FileRecord:
        return write_shard(lake, stream, 0, BLOCKS * stream.block_size)

    def normals() -> FileRecord:
        rng = generator(0, "normals")
        tables = (pa.table([_normals(rng, each, length)], schema=schema) for each in variates)
        return FileRecord.write(lake, "normals.parquet", to_parquet(tables, schema))

    def timed(write: Callable[[], FileRecord]) -> float:
        began = time.perf_counter()
        file = write()
        seconds = time.perf_counter() - began
        (lake / file.name).remove()  # or write_shard would find its work done
        return count / seconds

    return {"tsloom": lambda: timed(series), "normals": lambda: timed(normals)}


def _variates(stream: Stream, block: int) -> np.ndarray:
    """[series]: how many each has."""
    counts = np.empty(stream.block_size, dtype=np.int32)
    for indices, draws in stream.block(block):
        counts[indices % stream.block_size] = draws.values.shape[1]
    return counts


def _normals(rng: np.random.Generator, variates: np.ndarray, length: int) -> pa.Array:
    flat = rng.standard_normal(variates.sum() * length).astype(np.float32)
    rows = pa.ListArray.from_arrays(np.arange(0, len(flat) + 1, length, dtype=np.int32), flat)
    return pa.ListArray.from_arrays(np.r_[0, variates.cumsum()].astype(np.int32), rows)


def main() -> None:
    print("length  tsloom values/s  normals values/s  share")
    for length in (QUICKSTART_LENGTH, 257, 1025):
        with tempfile.TemporaryDirectory() as folder:
            both = contenders(Path(folder), length).values()
            rates = [run() for run in itertools.islice(itertools.cycle(both), 14)]
        ours, plain = statistics.median(rates[::2]), statistics.median(rates[1::2])
        print(f"{length:6}  {ours:15,.0f}  {plain:16,.0f}  {ours / plain:5.2f}")


if __name__ == "__main__":
    main()
