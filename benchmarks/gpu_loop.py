"""The gpu preset's recipe through the whole loop, on one GPU. Also needs pyarrow and scipy.

PYTHONPATH=. python benchmarks/gpu_loop.py
"""

import statistics
import tempfile
import time
from dataclasses import replace

import torch

from tsloom.lake.dataset import Dataset
from tsloom.lake.shards import write_shard
from tsloom.lake.storage import Location
from tsloom.models.config import ModelConfig
from tsloom.series.priors import PRIORS, Mixture
from tsloom.series.streams import Stream
from tsloom.training.config import Execution, Recipe
from tsloom.training.loop import train

PRIOR = Mixture.of(replace(PRIORS["strong"], d=(1, 5), q=(1, 5)))
MODEL = ModelConfig(width=384, layers=6, heads=6, history=8, rotary_base=100)
RECIPE = Recipe(1000, 256, 100, learning_rate=2e-3, weight_decay=0.05, precision="bf16")
EXECUTION = Execution(device="cuda", checkpoint_every=1000, validate_every=1000, log_every=100)
SHARD = 8192


def dataset(folder: Location, split: str, shards: int) -> Dataset:
    stream, starts = Stream(PRIOR, RECIPE.context + 1, 0, split), range(0, shards * SHARD, SHARD)
    return Dataset(
        folder / split, [write_shard(folder / split, stream, s, s + SHARD) for s in starts]
    )


def main() -> None:
    if not torch.cuda.is_available():
        print("Skipped: torch sees no GPU.")
        return
    torch.set_num_threads(2)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Location.of(scratch)
        data = dataset(folder, "train", 32), dataset(folder, "validation", 1)
        for compile in (False, True):
            start, execution = time.perf_counter(), replace(EXECUTION, compile=compile)
            _, *rows = train(
                folder / str(compile), *data, MODEL, RECIPE, execution
            ).progress.history
            print(f"compile={compile}: {time.perf_counter() - start:.0f} s")
            print(f"  validation_loss {rows[-1]['validation_loss']:.4f}")
            for key in sorted({"tokens_per_second", "mfu", "data_wait_share"} & set(rows[0])):
                print(f"  {key} {statistics.median(row[key] for row in rows):.4g}")


if __name__ == "__main__":
    main()
