"""Standardising each variate, which makes a network blind to its units."""

import torch
from torch import Tensor


def running_moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and deviation of the observed values up to each time, all [..., time] float64.

    The deviation is exactly 0 until two values differ. An epsilon there would carry a unit.
    """
    observed = ~values.isnan()
    first = observed.int().argmax(dim=-1, keepdim=True)
    # Sums about the first value lose no digits to a large offset.
    anchor = values.gather(-1, first).nan_to_num().double()
    centred = torch.where(observed, values - anchor, 0.0)
    seen = observed.cumsum(-1)
    count = seen.clamp(min=1)
    mean = centred.cumsum(-1) / count
    variance = centred.square().cumsum(-1) / count - mean.square()
    return torch.where(seen > 0, anchor + mean, 0.0), variance.clamp(min=0).sqrt()


def standardise(values: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    """0 where a value is missing, or nothing has varied yet."""
    return ((values - mean) / deviation).nan_to_num(0.0, 0.0, 0.0)
