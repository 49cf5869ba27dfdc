"""The gpu preset's recipe through the whole loop, at two sizes. Also needs pyarrow and scipy.

The figures count reading, checkpoints and validations, but not the first steps, which compile.
"""

import statistics
import tempfile
from dataclasses import replace

import torch
from cases import BASE, COMPILED, IS_TOY, RECIPE, SMALL, VARIATES, show

from tsloom.lake.dataset import Dataset
from tsloom.lake.shards import write_shard
from tsloom.lake.storage import Location
from tsloom.series.priors import PRIORS, Mixture
from tsloom.series.streams import Stream
from tsloom.training.config import VALIDATION_LOSS
from tsloom.training.loop import train

PRIOR = Mixture.of(replace(PRIORS["strong"], d=(1, VARIATES), q=(1, 5)))
SHARD = 16 if IS_TOY else 4096
STEPS = {"small": (SMALL, 600), "base": (BASE, 300)}


def dataset(folder: Location, split: str, shards: int) -> Dataset:
    stream, starts = Stream(PRIOR, RECIPE.context + 1, 0, split), range(0, shards * SHARD, SHARD)
    written = [write_shard(folder / split, stream, start, start + SHARD) for start in starts]
    return Dataset(folder / split, written, verify=True)


def main() -> None:
    torch.set_num_threads(2)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Location.of(scratch)
        data = dataset(folder, "train", 32), dataset(folder, "validation", 1)
        for name, (model, steps) in STEPS.items():
            recipe = replace(RECIPE, steps=100 if IS_TOY else steps)
            _, *rows = train(folder / name, *data, model, recipe, COMPILED).progress.history
            rates = {key: [row[key] for row in rows] for key in rows[0]}
            figures = {
                "million tokens/s": statistics.harmonic_mean(rates["tokens_per_second"]) / 1e6,
                "MFU": statistics.harmonic_mean(rates["mfu"]) if "mfu" in rates else None,
                "share of time waiting on data": statistics.fmean(rates["data_wait_share"]),
                "validation loss": rows[-1][VALIDATION_LOSS],
            }
            show(name, figures)


if __name__ == "__main__":
    main()
