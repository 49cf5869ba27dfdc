"""Making a config's stages in this process, at toy size."""

import pickle
from collections.abc import Sequence
from functools import partial
from typing import Any

import cloudpickle

from tsloom.errors import InputError
from tsloom.lake.dataset import Dataset
from tsloom.lake.manifest import Manifest
from tsloom.lake.shards import write_shard
from tsloom.lake.storage import Location
from tsloom.scoring.results import RESULTS, encode
from tsloom.suites.suite import Scored
from tsloom.training.config import MODEL_FOLDER
from tsloom.training.loop import train
from tsloom_pipeline.config.presets import config_from_yaml
from tsloom_pipeline.config.schema import Config
from tsloom_tasks.generate import Generate
from tsloom_tasks.stage import Stage

_TOY = """
data: {series: 16, validation_series: 4}
train: {steps: 6, batch_size: 4, context: 8, min_context: 2, checkpoint_every: 3, log_every: 1}
evaluate: {series: 40}
"""
TINY_MOIRAI = "model={width: 16, layers: 1, heads: 2}"


def toy_config(overrides: Sequence[str]) -> Config:
    return config_from_yaml(_TOY, overrides)


def require(name: str, holds: object, promise: str) -> None:
    if not holds:
        raise InputError(f"{name} breaks its contract: {promise}.")


def made(stage: Stage[Any], root: Location) -> Location:
    """The folder that a suite is given for a data set, a training or another suite."""
    place = root / stage.key
    manifest = partial(Manifest, stage.kind, stage.name, stage.key, 1, {}, {}, "")
    if stage.kind == "evaluate":
        scored = scored_by(stage, root)
        for name, content in {RESULTS: encode(scored.results), **scored.files}.items():
            (place / name).write_bytes(content)
        manifest([], details=scored.details).write(place)
    elif isinstance(stage, Generate) and not place.exists():
        manifest([write_shard(place, stage.stream, 0, stage.spec.series)]).write(place)
    elif not place.exists():
        train(place, *data_of(stage, root), stage.spec.model, stage.spec.train)
    return place / MODEL_FOLDER if stage.kind == "pretrain" else place


def data_of(training: Stage[Any], root: Location) -> tuple[Dataset, Dataset]:
    data, validation = (made(training.inputs[role], root) for role in ("data", "validation"))
    return Dataset.open(data), Dataset.open(validation)


def scored_by(stage: Stage[Any], root: Location) -> Scored:
    stage.preflight()
    folders = {role: made(one, root) for role, one in stage.inputs.items()}
    calls = pickle.loads(
        cloudpickle.dumps(dict(stage.spec.calls(folders)))
    )  # as for another machine
    scored: Scored = stage.spec.score({key: call() for key, call in calls.items()}, folders)
    return scored
