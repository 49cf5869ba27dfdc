"""The stages of the foundation preset: drawing their series, and steps on their real batches."""

from dataclasses import replace
from pathlib import Path

import torch
from timing import Contender, timed
from torch.utils.flop_counter import FlopCounterMode

from tsloom.lake.dataset import Dataset
from tsloom.lake.shards import write_shard
from tsloom.lake.storage import Location
from tsloom.models.network import build_network
from tsloom.training.batches import Batches
from tsloom.training.config import Execution
from tsloom.training.objective import window_loss
from tsloom.training.step import Stepper
from tsloom_pipeline.config.presets import load_config
from tsloom_pipeline.studies.trainings import main_training
from tsloom_tasks.pretrain import Pretrain

STEPS = 12  # the last stage's batches differ in length and variates
SERIES = 1024


def stages() -> dict[str, Pretrain]:
    chain = main_training(load_config("foundation")).chain
    return {stage.name.removeprefix("pretrain-"): stage for stage in chain}


def generation(stage: Pretrain, folder: Path) -> Contender:
    """Series a second, into a shard."""
    stream, lake = stage.inputs["data"].stream, Location.of(folder)
    count = 4 * stream.block_size
    return timed(lambda: (lake / write_shard(lake, stream, 0, count).name).remove(), count)


def steps(stage: Pretrain, folder: Path) -> tuple[Contender, float]:
    """Series a second, making the batches included. And the FLOPs of one's matrix products."""
    model, recipe, lake = stage.spec.model, stage.spec.train, Location.of(folder / stage.name)
    data = Dataset(lake, [write_shard(lake, stage.inputs["data"].stream, 0, SERIES)])
    batches = Batches(data, recipe, 0, False, model.horizons, model.ragged_start)
    network = build_network(model, 0)
    for name, weight in network.named_parameters():
        if name.endswith("head.weight"):  # or every gradient would be 0
            torch.nn.init.normal_(weight, std=0.01)
    stepper = Stepper(network, replace(recipe, learning_rate=1e-5), Execution())
    with FlopCounterMode(display=False) as counter:  # in plain torch, where it sees every product
        for batch in map(batches.__getitem__, range(STEPS)):
            values = torch.as_tensor(batch.values)
            window_loss(network, values, batch.horizon, recipe).objective.backward()

    def run() -> None:
        for step in range(STEPS):
            stepper.update(step, stepper.gradients(stepper.share(batches[step]), step))

    count = STEPS * recipe.batch_size
    return timed(run, count), counter.get_total_flops() / count
