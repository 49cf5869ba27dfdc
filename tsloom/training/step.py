"""One worker's training step. It needs torch and numpy alone, and never waits for its device."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import torch
import torch.distributed as dist

# Imported later, by the first optimiser, this would hold the caller's process group for good in its
# default arguments, and the group's threads could then abort the process as it exits.
import torch.distributed.nn
from torch import Tensor, nn

from tsloom.checks import check_choice
from tsloom.errors import InputError
from tsloom.models.kernels.build import in_training
from tsloom.models.network import BaseNetwork
from tsloom.models.outputs import Losses
from tsloom.seeds import generator
from tsloom.training.batch import ALONE, Batch, Seat
from tsloom.training.config import Execution, Recipe
from tsloom.training.losses import weighted_losses
from tsloom.training.objective import window_loss
from tsloom.training.optimizers import Optimizers


class Share(NamedTuple):
    """A worker's part of a batch, ready to be copied to its device."""

    values: Tensor  # [series, variate, context + horizon]
    horizon: int


def own_seat() -> Seat:
    return Seat(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else ALONE


class Stepper:
    """Data-parallel when torch.distributed is set up."""

    def __init__(
        self,
        network: BaseNetwork,
        recipe: Recipe,
        execution: Execution,
        seed: int = 0,
        epoch_steps: int = 1,
    ) -> None:
        self.recipe, self.execution, self.seed = recipe, execution, seed
        self.rank, self.workers = own_seat()
        if self.workers > recipe.batch_size:
            raise InputError(f"{self.workers} workers cannot share a batch of {recipe.batch_size}.")
        self.chosen = weighted_losses(recipe.loss)
        self.device = _device(execution.device)
        self.network = network.to(self.device)
        for part in recipe.freeze:
            check_choice("train.freeze", part, dict(network.named_children()))
            network.get_submodule(part).requires_grad_(False)
        self.warnings = network.accelerate(self.device, execution.compile, execution.recompute)
        self.optimizers = Optimizers(network, recipe, epoch_steps)
        self._parameters = list(network.parameters())
        # A forward pass changes batch norm's statistics. That change waits here for `update`.
        self._statistics = [one for name, one in network.named_buffers() if ".running_" in name]
        self._next_statistics: list[Tensor] = []

    def share(self, batch: Batch) -> Share:
        """Safe on any thread."""
        values = torch.as_tensor(batch.values)
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):
                values = values.contiguous().pin_memory()
        return Share(values, batch.horizon)

    def gradients(self, share: Share, step: int) -> Tensor:
        """Sets the clipped gradients of the whole batch. Returns [its loss, their norm before]."""
        if self.network.config.dropout:
            self._seed_dropout(step)
        for parameter in self._parameters:
            parameter.grad = None
        losses, before = [], [statistic.clone() for statistic in self._statistics]
        for values in self._passes(share):
            with in_training():
                loss = self._loss(values, share, self.network.config.penalty_weights)
                loss.objective.backward()
            losses.append(loss.shown)
        total = torch.stack(losses).sum()
        self._next_statistics = [statistic / self.workers for statistic in self._statistics]
        for statistic, old in zip(self._statistics, before, strict=True):
            statistic.copy_(old)
        if self.workers > 1:
            self._sum_over_workers(total)
        norm = nn.utils.clip_grad_norm_(self._parameters, self.recipe.clip, foreach=True)
        return torch.stack([total, norm])

    def update(self, step: int, figures: Tensor) -> None:
        """Skipped unless the `figures` from `gradients` are finite."""
        skip = ~figures.isfinite().all()
        for statistic, new in zip(self._statistics, self._next_statistics, strict=True):
            statistic.copy_(torch.where(skip, statistic, new))
        if self.device.type != "cpu":
            self.optimizers.step(step, skip)
        elif not skip:
            self.optimizers.step(step)

    @torch.no_grad()
    def mean_loss(self, shares: Iterable[Share]) -> float:
        with self._evaluating():
            losses = [
                torch.stack(
                    [self._loss(values, share).shown for values in self._passes(share)]
                ).sum()
                for share in shares
            ]
        loss = torch.stack(losses).mean()
        if self.workers > 1:
            dist.all_reduce(loss)
        return loss.item()

    def from_all(self, figures: Callable[[], Mapping[str, float]]) -> dict[str, float]:
        """Each worker's figures, joined. All get the same, so that they stop at the same step."""
        with self._evaluating():
            found = [dict(figures())] * self.workers
        if self.workers > 1:
            dist.all_gather_object(found, found[0])
        return dict(sorted(pair for own in found for pair in own.items()))

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        self.network.eval()
        with torch.compiler.set_stance("force_eager"):  # too short to repay compiling
            yield
        self.network.train()

    def _passes(self, share: Share) -> tuple[Tensor, ...]:
        values = share.values.to(self.device, non_blocking=True)
        least = self.network.passes_on_a_cpu(values.shape) if values.is_cpu else 1
        return values.tensor_split(min(max(self.execution.micro_batches, least), len(values)))

    def _loss(self, values: Tensor, share: Share, l_reg: tuple[float, ...] = ()) -> Losses:
        """Weighted so that the sum over passes and workers is the whole batch's loss."""
        chosen = self.chosen if self.network.training else {}
        loss = window_loss(self.network, values, share.horizon, self.recipe, l_reg, chosen)
        weight = len(values) / self.recipe.batch_size
        return loss if weight == 1 else Losses(*(weight * part for part in loss))

    def _sum_over_workers(self, loss: Tensor) -> None:
        """One message a step, however many passes it had.

        A batch's series have one shape, so the same parameters have a gradient on every worker.
        """
        gradients = [one.grad for one in self._parameters if one.grad is not None]
        parts = [loss, *gradients, *self._next_statistics]
        message = torch.cat([part.reshape(-1) for part in parts])
        dist.all_reduce(message)
        sums = zip(message.split([part.numel() for part in parts]), parts, strict=True)
        torch._foreach_copy_(parts, [total.view_as(part) for total, part in sums])

    def _seed_dropout(self, step: int) -> None:
        seed = int(generator(self.seed, "dropout", step, self.rank).integers(2**63))
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        else:
            torch.default_generator.manual_seed(seed)


def _device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device(name)
    if not torch.cuda.is_available():
        raise InputError("train.device is cuda, and torch sees no GPU here. Set train.device=cpu.")
    return torch.device(name, torch.cuda.current_device())
