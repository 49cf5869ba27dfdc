"""The training loop. It is data-parallel when torch.distributed is set up, and knows no Ray."""

import math
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from tsloom.errors import DivergedError, InputError
from tsloom.lake.dataset import Dataset
from tsloom.lake.storage import Location
from tsloom.models.config import ModelConfig
from tsloom.models.folders import Network, StoredModel, build_network, load_model, save_model
from tsloom.seeds import generator
from tsloom.training.batches import Batch, Batches
from tsloom.training.checkpoint_records import CHECKPOINTS
from tsloom.training.checkpoints import Checkpoints
from tsloom.training.config import MODEL_FOLDER, Execution, Recipe
from tsloom.training.objective import Loss, batch_loss
from tsloom.training.optimizers import Optimizers, learning_rate
from tsloom.training.progress import Progress

NON_FINITE_PATIENCE = 10  # steps in a row


@dataclass(frozen=True)
class Trained:
    model: Location
    progress: Progress
    resumed_from_step: int
    parameters: int
    warnings: tuple[str, ...] = ()


class _Worker:
    """This process's part in each batch."""

    def __init__(self, recipe: Recipe, device: str) -> None:
        self.recipe = recipe
        self.rank, self.count = (
            (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
        )
        if self.count > recipe.batch_size:
            raise InputError(f"{self.count} workers cannot share a batch of {recipe.batch_size}.")
        self.device = torch.device(device)

    def loss(self, network: nn.Module, batch: Batch) -> Loss:
        """Weighted so that the mean over workers is the whole batch's loss, for any shares."""
        share = batch.share(self.rank, self.count)
        weight = len(share.values) * self.count / len(batch.values)
        return Loss(
            *(weight * part for part in batch_loss(network, share, self.recipe, self.device))
        )

    def mean(self, value: Tensor) -> float:
        if self.count > 1:
            dist.all_reduce(value)
        return value.item() / self.count

    @torch.no_grad()
    def validation_loss(self, network: nn.Module, batches: Batches) -> float:
        count = math.ceil(len(batches.data) / self.recipe.batch_size)
        losses = [self.loss(network, batches[number]).mse for number in range(count)]
        return self.mean(torch.stack(losses).mean())


@contextmanager
def _without_denormals() -> Iterator[None]:
    """A sharp softmax gives many, and a CPU takes tens of times as long over each."""
    was_on = (torch.tensor(1e-39) * 1).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_on)


@_without_denormals()
def train(
    folder: str | os.PathLike[str] | Location,
    data: Dataset,
    validation: Dataset,
    config: ModelConfig,
    recipe: Recipe,
    execution: Execution = Execution(),  # noqa: B008 (frozen)
    seed: int = 0,
    start: str | os.PathLike[str] | Location | None = None,
) -> Trained:
    """Train into `folder`, going on from its last checkpoint if it has one.

    `start` is a model whose weights take the place of fresh ones.
    """
    config.check("model")
    recipe.check("train")
    execution.check("train")
    folder = Location.of(folder)
    worker = _Worker(recipe, execution.device)
    leader = worker.rank == 0

    network = _first_network(config, seed, start)
    model = StoredModel(network.to(worker.device), recipe.context)
    optimizers = Optimizers(network, recipe)
    settings = asdict(config) | asdict(recipe) | {"seed": seed, "series": len(data)}
    checkpoints = Checkpoints(folder / CHECKPOINTS, model, optimizers, settings)
    progress = checkpoints.restore()
    resumed_from = saved = progress.step
    # find_unused_parameters: one variate needs no variate bias. It also keeps DDP from reordering
    # its buckets after the first step, which would change the rounding of a resumed run.
    parallel = (
        DistributedDataParallel(network, find_unused_parameters=True)
        if worker.count > 1
        else network
    )
    # A masked model predicts from one context a batch, so it has to be shown them all.
    windows = (not config.causal, config.horizon, config.patch)
    batches, held_out = (
        Batches(data, recipe, seed, *windows),
        Batches(validation, recipe, 0, *windows),
    )

    failures, tokens, clock = 0, 0, time.perf_counter()
    while (step := progress.step) < recipe.steps:
        batch = batches[step]
        network.zero_grad()
        loss = worker.loss(parallel, batch)
        loss.objective.backward()
        gradient_norm = nn.utils.clip_grad_norm_(network.parameters(), recipe.clip, foreach=True)
        mse = worker.mean(loss.mse)

        if math.isfinite(mse) and gradient_norm.isfinite():
            # Saved before the update: these weights have just proved that their loss is finite.
            if step // execution.checkpoint_every > saved // execution.checkpoint_every:
                saved = step
                if leader:
                    checkpoints.save(progress)
            optimizers.step(step)
            progress.unlogged_losses.append(mse)
            failures = 0
        else:
            failures += 1
            progress.skipped_steps += 1
            if failures == NON_FINITE_PATIENCE or (failures > 1 and step + 1 == recipe.steps):
                raise _diverged(step, checkpoints, saved)
        progress.step = done = step + 1
        tokens += batch.values[..., : -batch.horizon : config.patch].size

        last = done == recipe.steps
        row: dict[str, float] = {}
        if (last or done % execution.log_every == 0) and not failures:
            row["train_loss"] = statistics.fmean(progress.unlogged_losses)
            row["skipped_steps"] = progress.skipped_steps
            row["learning_rate"] = learning_rate(recipe, step)
            row["gradient_norm"] = gradient_norm.item()
            row["tokens_per_second"] = tokens / (time.perf_counter() - clock)
            progress.unlogged_losses, tokens, clock = [], 0, time.perf_counter()
        if last or done % execution.validate_every == 0:
            if math.isfinite(held_out_loss := worker.validation_loss(network, held_out)):
                row["validation_loss"] = held_out_loss
            elif last:
                raise _diverged(step, checkpoints, saved)
        if row:
            progress.history.append({"step": done, **row})
            if leader:
                progress.write(folder)

    if leader:
        if resumed_from < recipe.steps:
            checkpoints.save(progress)
        progress.write(folder)  # an earlier attempt's may be damaged
        save_model(folder / MODEL_FOLDER, model)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    warnings = tuple(checkpoints.warnings)
    return Trained(folder / MODEL_FOLDER, progress, resumed_from, parameters, warnings)


def _first_network(
    config: ModelConfig, seed: int, start: str | os.PathLike[str] | Location | None
) -> Network:
    if start is None:
        return build_network(config, int(generator(seed, "weights").integers(2**63)))
    network = load_model(Location.of(start)).network
    if network.config != config:
        raise InputError(f"The model in {start} has other settings than the one to be trained.")
    return network.train()


def _diverged(step: int, checkpoints: Checkpoints, saved: int) -> DivergedError:
    kept = (
        f"The last good checkpoint is {checkpoints.folder_of(saved)}."
        if saved
        else "No checkpoint had been written yet."
    )
    return DivergedError(
        f"The loss stayed non-finite up to step {step + 1}, so training stopped. {kept} "
        "Try a lower learning_rate."
    )
