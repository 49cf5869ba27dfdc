"""The loss of a batch, by the kind of a network's output.

The causal and the masked objective differ only in which steps predict.
"""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tsloom.models.logits import penalty, watching
from tsloom.models.moirai import Prediction
from tsloom.models.outputs import Gaussians, Paths
from tsloom.models.patch_moirai import Outlook
from tsloom.training.batch import Batch
from tsloom.training.config import Recipe

_FARTHEST = 30  # deviations; a first value after a flat start can lie any distance away


class Loss(NamedTuple):
    objective: Tensor  # what the optimiser lowers
    mse: Tensor  # what is logged: in the data's units, or the network's own loss where it has one


def batch_loss(network: nn.Module, batch: Batch, recipe: Recipe, device: torch.device) -> Loss:
    return window_loss(network, torch.as_tensor(batch.values, device=device), batch.horizon, recipe)


def window_loss(
    network: nn.Module, values: Tensor, horizon: int, recipe: Recipe, l_reg: Sequence[float] = ()
) -> Loss:
    """values: [series, variate, context + horizon]. `l_reg` has a weight for each layer."""
    with (
        torch.autocast(values.device.type, torch.bfloat16, enabled=recipe.precision == "bf16"),
        watching(network) if l_reg else nullcontext() as logits,
    ):
        output = network(values[..., :-horizon])
    match output:
        case Outlook():
            loss = _patch_loss(output, values[:, 0], horizon, recipe)
        case Paths():
            loss = _paths_loss(output, values, "mse" if network.training else recipe.select_by)
        case Gaussians():
            loss = _likelihood_loss(output, values[:, 0], recipe)
        case _:
            loss = _step_loss(output, values[:, 0], recipe)
    return Loss(loss.objective + penalty(logits, l_reg), loss.mse) if logits else loss


def _paths_loss(paths: Paths, values: Tensor, shown: str) -> Loss:
    _, variates, steps = paths.mean.shape
    labels = values[:, :variates, -steps:]
    missing = labels.isnan()
    error = (paths.mean - labels.nan_to_num()).masked_fill(missing, 0)
    objective = mse = error.square().mean()
    if paths.deviation is not None:
        objective = mse + _spread_loss(paths.deviation, error, missing)
    return Loss(objective, (mse if shown == "mse" else error.abs().mean()).detach())


def _likelihood_loss(law: Gaussians, target: Tensor, recipe: Recipe) -> Loss:
    """The negative log-likelihood of a value, in nats."""
    origins = target.shape[-1] - recipe.min_context
    mean, deviation, labels = (part[:, -origins:].float() for part in (*law, target))
    surprise = ((labels.nan_to_num() - mean) / deviation).square() / 2 + deviation.log()
    loss = (surprise + math.log(2 * math.pi) / 2).masked_fill(labels.isnan(), 0).mean()
    return Loss(loss, loss.detach())


def _step_loss(prediction: Prediction, target: Tensor, recipe: Recipe) -> Loss:
    origins = min(prediction.mean.shape[1], target.shape[-1] - recipe.min_context)
    mean, deviation = (part[:, -origins:] for part in prediction)
    labels = target[:, -origins:]
    missing = labels.isnan()
    error = (mean - labels.nan_to_num()).masked_fill(missing, 0)
    mse = error.square().mean()
    return Loss(mse + _spread_loss(deviation, error, missing), mse.detach())


def _spread_loss(deviation: Tensor, error: Tensor, missing: Tensor) -> Tensor:
    """Trains the deviation alone, and is weighted low so that it does not set off clipping."""
    # A Gaussian's mean absolute error is sqrt(2 / pi) of its deviation.
    spread = (deviation - (torch.pi / 2) ** 0.5 * error.detach().abs()).masked_fill(missing, 0)
    return 0.01 * spread.square().mean()


def _patch_loss(outlook: Outlook, target: Tensor, horizon: int, recipe: Recipe) -> Loss:
    """A missing label counts as 0, so that the loss is the same however workers share a batch."""
    head, last, scale, count, ends = outlook
    ahead = torch.arange(1, horizon + 1, device=target.device)
    labels = (target[:, ends[:, None] + ahead] - last) / scale  # [series, origin, horizon]
    counts = labels.isfinite() & (count >= recipe.min_context)
    objective, shown = head.losses(labels.nan_to_num().clamp(-_FARTHEST, _FARTHEST))
    nearness = (1 + ahead / 8) ** -0.5  # near steps are asked for more often
    weights = counts * (nearness / nearness.mean())
    return Loss((weights * objective).mean(), (weights * shown.detach()).mean())
