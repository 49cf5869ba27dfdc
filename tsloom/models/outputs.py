"""What a network gives in training: an output that knows its own loss."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor


class Losses(NamedTuple):
    objective: Tensor  # what the optimiser lowers
    shown: Tensor  # what is logged: the MSE in the data's units, or the network's own loss


class Predicted(NamedTuple):
    """An output beside its labels, as any loss takes it. The first four have one shape."""

    centre: Tensor
    deviation: Tensor | None
    truth: Tensor  # NaN where missing
    weights: Tensor | float
    spread_loss: Tensor  # the network's own loss, through all but the centre


class NetworkOutput(Protocol):
    def loss(self, values: Tensor, min_context: int, shown: str) -> Losses:
        """values: [series, variate, context + horizon]. `shown` asks for mse or mae, if it can."""

    def predicted(self, values: Tensor, min_context: int) -> Predicted:
        """For `train.loss`. An output that lacks it takes only its own loss."""


class Paths(NamedTuple):
    """The last `step` steps of the horizon, of the first `variate` variates, in their units."""

    mean: Tensor  # [series, variate, step]
    deviation: Tensor | None = None  # likewise; trained apart, so it must not touch the rest

    def loss(self, values: Tensor, min_context: int, shown: str) -> Losses:
        _, variates, steps = self.mean.shape
        return squared_loss(self.mean, self.deviation, values[:, :variates, -steps:], shown)

    def predicted(self, values: Tensor, min_context: int) -> Predicted:
        _, variates, steps = self.mean.shape
        return with_spread(self.mean, self.deviation, values[:, :variates, -steps:])


def with_spread(mean: Tensor, deviation: Tensor | None, labels: Tensor) -> Predicted:
    own = squared_loss(mean.detach(), deviation, labels)
    return Predicted(mean, deviation, labels, 1.0, own.objective - own.shown)


def squared_loss(
    mean: Tensor, deviation: Tensor | None, labels: Tensor, shown: str = "mse"
) -> Losses:
    missing = labels.isnan()
    error = (mean - labels.nan_to_num()).masked_fill(missing, 0)
    objective = mse = error.square().mean()
    if deviation is not None:
        # A Gaussian's mean absolute error is sqrt(2 / pi) of its deviation.
        spread = (deviation - (torch.pi / 2) ** 0.5 * error.detach().abs()).masked_fill(missing, 0)
        objective = mse + 0.01 * spread.square().mean()  # low, so as not to set off clipping
    return Losses(objective, (mse if shown == "mse" else error.abs().mean()).detach())
