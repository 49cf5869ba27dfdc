"""The bytes that a worker reads in one pass over a million series, as Linux counts them."""

from pathlib import Path

import psutil

from tsloom.lake.dataset import Dataset
from tsloom.lake.shards import write_shard
from tsloom.lake.storage import Location
from tsloom.series.priors import PRIORS, Mixture
from tsloom.series.streams import Stream
from tsloom.training.batch import Seat
from tsloom.training.batches import Batches
from tsloom.training.config import Recipe

SERIES, SHARD, RECIPE = 2**20, 2**15, Recipe(batch_size=1024)


def bytes_read(folder: Path, *counts: int) -> list[list[int]]:
    """For each count of workers, each rank's. They take their turns, and check their shards."""
    lake = Location.of(folder)
    stream = Stream(Mixture.of(PRIORS["strong"]), RECIPE.context + 1, 0, "train")
    shards = [write_shard(lake, stream, start, start + SHARD) for start in range(0, SERIES, SHARD)]

    def read_by(seat: Seat) -> int:
        before = psutil.Process().io_counters().read_chars
        batches = Batches(Dataset(lake, shards, seat.turns), RECIPE, 0, False, seat=seat)
        for step in range(batches.per_pass):
            batches[step]
        return psutil.Process().io_counters().read_chars - before

    return [[read_by(Seat(rank, count)) for rank in range(count)] for count in counts]
