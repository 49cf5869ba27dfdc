"""The loss of a batch. The causal and the masked objective differ only in which steps predict."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tsloom.training.batches import Batch
from tsloom.training.config import Recipe


class Loss(NamedTuple):
    objective: Tensor  # what the optimiser lowers
    mse: Tensor  # against the observed values, in the data's units


def batch_loss(network: nn.Module, batch: Batch, recipe: Recipe, device: torch.device) -> Loss:
    values = torch.as_tensor(batch.values, device=device)
    with torch.autocast(device.type, torch.bfloat16, enabled=recipe.precision == "bf16"):
        mean, deviation = network(values[..., :-1])
    origins = min(mean.shape[1], values.shape[-1] - recipe.min_context)
    mean, deviation = mean[:, -origins:], deviation[:, -origins:]

    error = mean - values[:, 0, -origins:]
    mse = error.square().mean()
    # A Gaussian's mean absolute error is sqrt(2 / pi) of its deviation. This term trains the
    # deviation head alone, and is weighted low so that it does not set off gradient clipping.
    spread = (deviation - (torch.pi / 2) ** 0.5 * error.detach().abs()).square().mean()
    return Loss(mse + 0.01 * spread, mse.detach())
