"""The loss of a batch. The causal and the masked objective differ only in which steps predict."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tsloom.models.moirai import Prediction
from tsloom.models.patch_moirai import Outlook
from tsloom.training.batches import Batch
from tsloom.training.config import Recipe

_FARTHEST = 30  # deviations; a first value after a flat start can lie any distance away


class Loss(NamedTuple):
    objective: Tensor  # what the optimiser lowers
    mse: Tensor  # what is logged: in the data's units, or a patch model's own loss in its units


def batch_loss(network: nn.Module, batch: Batch, recipe: Recipe, device: torch.device) -> Loss:
    values = torch.as_tensor(batch.values, device=device)
    with torch.autocast(device.type, torch.bfloat16, enabled=recipe.precision == "bf16"):
        output = network(values[..., : -batch.horizon])
    if isinstance(output, Outlook):
        return _patch_loss(output, values[:, 0], batch.horizon, recipe)
    return _step_loss(output, values[:, 0], recipe)


def _step_loss(prediction: Prediction, target: Tensor, recipe: Recipe) -> Loss:
    origins = min(prediction.mean.shape[1], target.shape[-1] - recipe.min_context)
    mean, deviation = (part[:, -origins:] for part in prediction)
    labels = target[:, -origins:]
    missing = labels.isnan()
    error = (mean - labels.nan_to_num()).masked_fill(missing, 0)
    mse = error.square().mean()
    # A Gaussian's mean absolute error is sqrt(2 / pi) of its deviation. This term trains the
    # deviation head alone, and is weighted low so that it does not set off gradient clipping.
    spread = (deviation - (torch.pi / 2) ** 0.5 * error.detach().abs()).masked_fill(missing, 0)
    return Loss(mse + 0.01 * spread.square().mean(), mse.detach())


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
