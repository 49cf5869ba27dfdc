"""Writing a shard of series, beside a generator whose arithmetic is free. Both use one thread.

tsloom   `write_shard` on the `strong` prior, at quickstart's length and shard size. It draws
         parameters until they are stable, simulates, certifies, encodes, hashes and writes.
ceiling  Draws the normals that those series consume, their burn-in included, and then encodes,
         hashes and writes the same rows, which were made beforehand.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from timing import Contender

from tsloom.lake.manifest import FileRecord
from tsloom.lake.shards import to_parquet, write_shard
from tsloom.lake.storage import Location
from tsloom.seeds import generator
from tsloom.series.priors import PRIORS, Mixture
from tsloom.series.streams import Stream

LENGTH = 65
BLOCKS = 8  # in a shard of the default size


def contenders(folder: Path) -> dict[str, Contender]:
    """Each call writes one shard into the folder, removes it, and returns series a second."""
    lake, prior = Location.of(folder), PRIORS["strong"]
    stream = Stream(Mixture.of(prior), LENGTH, 0, "train")
    count = BLOCKS * stream.block_size

    def series() -> FileRecord:
        return write_shard(lake, stream, 0, count)

    first = lake / series().name
    shard = pq.ParquetFile(pa.BufferReader(first.read_bytes()))
    first.remove()
    blocks = [shard.read_row_group(number).combine_chunks() for number in range(BLOCKS)]

    def no_arithmetic() -> FileRecord:
        rng = generator(0, "normals")
        for block in blocks:
            steps = block["q"].to_numpy() + prior.burn_in + LENGTH
            rng.standard_normal(block["d"].to_numpy() @ steps)
        return FileRecord.write(lake, "ceiling.parquet", to_parquet(blocks, blocks[0].schema))

    def timed(work: Callable[[], FileRecord]) -> float:
        began = time.perf_counter()
        file = work()
        seconds = time.perf_counter() - began
        (lake / file.name).remove()  # or write_shard would find its work done
        return count / seconds

    return {"tsloom": partial(timed, series), "ceiling": partial(timed, no_arithmetic)}
