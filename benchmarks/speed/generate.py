"""`generate_share`: writing a shard of series, beside writing a shard of plain normals.

Both count the numbers in the `values` column and nothing else, on one thread, by the wall clock.

tsloom   `write_shard` on the `strong` prior, at quickstart's length and shard size. It draws
         parameters until they are stable, simulates, certifies, encodes, hashes and writes. Work
         that it gets no credit for: 100 steps of burn-in before the 65 that are kept, which take
         2.6 normals for each value, and the other columns, which add 60% to the bytes.
normals  Draws one float64 normal for each of those values with the same generator, and stores
         them as float32 in the `values` column alone: the same nesting, row groups, writer
         settings, sha256 and fsync.

Run alone, this prints the share at quickstart's length and at longer ones, and two figures that
explain it:

ceiling  The share of a generator whose arithmetic is free: it draws the normals that the series
         consume, and writes the shard's rows, made beforehand.
stored   The share when the normals also fill `conditional_mean`, the shard's other column of steps.
"""

import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tsloom.lake.manifest import FileRecord
from tsloom.lake.shards import SCHEMA, to_parquet, write_shard
from tsloom.lake.storage import Location
from tsloom.seeds import generator
from tsloom.series.priors import PRIORS, Mixture
from tsloom.series.streams import Stream

QUICKSTART_LENGTH = 65
BLOCKS = 8  # in a shard of the default size
ROUNDS = 7


def contenders(folder: Path, length: int = QUICKSTART_LENGTH) -> dict[str, Callable[[], float]]:
    """Each call writes one shard into the folder, removes it, and returns values a second."""
    every = _contenders(Location.of(folder), length)
    return {name: every[name] for name in ("tsloom", "normals")}


def _contenders(lake: Location, length: int) -> dict[str, Callable[[], float]]:
    prior = PRIORS["strong"]
    stream = Stream(Mixture.of(prior), length, 0, "train")

    def series() -> FileRecord:
        return write_shard(lake, stream, 0, BLOCKS * stream.block_size)

    first = lake / series().name
    shard = pq.ParquetFile(pa.BufferReader(first.read_bytes()))
    first.remove()
    blocks = [shard.read_row_group(number).combine_chunks() for number in range(BLOCKS)]
    variates = [block["d"].to_numpy() for block in blocks]

    def write(tables: Iterable[pa.Table], schema: pa.Schema) -> FileRecord:
        return FileRecord.write(lake, "normals.parquet", to_parquet(tables, schema))

    def normals(with_means: bool = False) -> FileRecord:
        rng = generator(0, "normals")
        schema = pa.schema(map(SCHEMA.field, ["values", "conditional_mean"][: 1 + with_means]))

        def table(each: np.ndarray) -> pa.Table:
            offsets = np.r_[0, each.cumsum()].astype(np.int32)
            values = pa.ListArray.from_arrays(offsets, _normals(rng, each.sum(), length))
            means = [_normals(rng, len(each), length)] if with_means else []
            return pa.table([values, *means], schema=schema)

        return write(map(table, variates), schema)

    def no_arithmetic() -> FileRecord:
        rng = generator(0, "normals")
        for block, each in zip(blocks, variates, strict=True):
            rng.standard_normal(each @ (block["q"].to_numpy() + prior.burn_in + length))
        return write(blocks, blocks[0].schema)

    def timed(work: Callable[[], FileRecord]) -> float:
        began = time.perf_counter()
        file = work()
        seconds = time.perf_counter() - began
        (lake / file.name).remove()  # or write_shard would find its work done
        return int(np.sum(variates)) * length / seconds

    return {
        "tsloom": partial(timed, series),
        "normals": partial(timed, normals),
        "normals_with_means": partial(timed, partial(normals, with_means=True)),
        "no_arithmetic": partial(timed, no_arithmetic),
    }


def _normals(rng: np.random.Generator, rows: int, length: int) -> pa.Array:
    flat = rng.standard_normal(rows * length).astype(np.float32)
    return pa.ListArray.from_arrays(np.arange(0, len(flat) + 1, length, dtype=np.int32), flat)


def main() -> None:
    print("length  tsloom values/s  normals values/s  share  ceiling  stored")
    for length in (QUICKSTART_LENGTH, 257, 1025):
        with tempfile.TemporaryDirectory() as folder:
            every = _contenders(Location.of(folder), length).values()
            rates = [[run() for run in every] for _ in range(ROUNDS)]
        ours, plain, with_means, free = np.median(rates, axis=0)
        shares = f"{ours / plain:5.2f}  {free / plain:7.2f}  {ours / with_means:6.2f}"
        print(f"{length:6}  {ours:15,.0f}  {plain:16,.0f}  {shares}")


if __name__ == "__main__":
    main()
