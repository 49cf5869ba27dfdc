"""Kinds of output that several networks give. Each has its loss in `training.objective`."""

from typing import NamedTuple

from torch import Tensor


class Paths(NamedTuple):
    """The last `step` steps of the horizon, of the first `variate` variates, in their units."""

    mean: Tensor  # [series, variate, step]
    deviation: Tensor | None = None  # likewise; trained apart, so it must not touch the rest


class Gaussians(NamedTuple):
    """The law of the target's next value after each step. Trained by likelihood."""

    mean: Tensor  # [series, origin]
    deviation: Tensor
