"""A family must draw what it is asked for, from its seed alone, in a form that a shard holds."""

from collections.abc import Sequence

import numpy as np

from tsloom.lake.dataset import Dataset
from tsloom.lake.storage import Location
from tsloom.series.config import DataSpec
from tsloom_pipeline.contracts.toys import made, require, toy_config
from tsloom_tasks.generate import Generate


def check_family(name: str, root: Location, overrides: Sequence[str]) -> None:
    config = toy_config([f"data.families={name}", *overrides])
    stage = Generate(
        "series", DataSpec(config.data.mixture(), 50, 17, 0, "train"), {}, None, "data.families.{}"
    )
    stage.preflight()
    stored = Dataset.open(made(stage, root)).groups(0, 50)
    require(name, sum(map(len, stored)) == 50, "a shard must hold all its series")
    first, other = (
        next(stage.spec.prior.draw(np.random.default_rng(seed), 8, 17)) for seed in (0, 1)
    )
    is_fresh = not np.array_equal(first.values, other.values, equal_nan=True)
    is_one = stage.spec.prior.families[name].settings.is_one_series
    require(name, is_fresh or is_one, "another seed must give other series")
