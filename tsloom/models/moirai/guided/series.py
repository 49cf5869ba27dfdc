"""Operations on rows [..., time] in which NaN is missing. Padding at the start changes nothing."""

import torch
from torch import Tensor
from torch.nn import functional as F

_VALUES_PER_SPIKE = 200
_MARGIN = 1.5  # of the range of the other values


def mean_of(values: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """[..., 1], or 0 where all is missing."""
    weights = ~values.isnan() * weights
    total = (values.nan_to_num() * weights).sum(-1, keepdim=True)
    return total / weights.sum(-1, keepdim=True).clamp(min=1e-12)


def deviation_of(values: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    return mean_of((values - mean_of(values, weights)).square(), weights).sqrt()


def length_of(values: Tensor) -> Tensor:
    """[..., 1]: the steps back to the first observed value."""
    return values.shape[-1] - (~values.isnan()).int().argmax(-1, keepdim=True)


def without_spikes(values: Tensor) -> Tensor:
    """A few values far beyond all the others are drawn in, unless the series ends on them."""
    missing, most = values.isnan(), min(values.shape[-1], 2 + values.shape[-1] // _VALUES_PER_SPIKE)
    count = (~missing).sum(-1, keepdim=True)
    skipped = (1 + count // _VALUES_PER_SPIKE).clamp(max=most - 1)
    low, high = (
        sign
        * (sign * values).masked_fill(missing, -torch.inf).topk(most).values.gather(-1, skipped)
        for sign in (-1, 1)
    )
    margin = torch.where((high > low) & (count >= 12), _MARGIN * (high - low), torch.inf)
    low, high = (low - margin).nan_to_num(-torch.inf), (high + margin).nan_to_num(torch.inf)
    is_usual = (values >= low) & (values <= high)
    is_past = is_usual.flip(-1).cummax(-1).values.flip(-1)
    return torch.where(is_past, values.clamp(low, high), values)


def moving_sum(values: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """Over each step, those `before` it and those `after`, which are [series, 1, 1]."""
    sums, time = (
        F.pad(values.cumsum(-1), (1, 0)),
        torch.arange(values.shape[-1], device=values.device),
    )
    start, stop = (time - before).clamp(min=0), (time + after + 1).clamp(max=len(time))
    return sums.gather(-1, stop.expand_as(values)) - sums.gather(-1, start.expand_as(values))


def block_means(values: Tensor, size: int) -> Tensor:
    """The last block is whole."""
    padded = F.pad(values, (-values.shape[-1] % size, 0), value=torch.nan)
    return padded.unflatten(-1, (-1, size)).nanmean(-1)


def spread_out(means: Tensor, size: int) -> Tensor:
    """[series, row, block] to steps, on lines between the blocks' centres."""
    return F.interpolate(means, scale_factor=size, mode="linear")


def without_level(rows: Tensor, seen: Tensor, span: Tensor) -> Tensor:
    """Less the mean of the `span` steps on each side. Here, `seen` is 0 where one is missing."""
    level = moving_sum(rows * seen, span, span) / moving_sum(seen, span, span).clamp(min=1)
    return (rows - level) * seen


def by_phase(rows: Tensor, seen: Tensor, phases: Tensor) -> Tensor:
    """[series, row, phase]: the mean at each point of the cycle."""
    sums, counts = (
        torch.zeros_like(one).scatter_add_(-1, phases[:, None].expand_as(one), one)
        for one in (rows, seen)
    )
    return sums / counts.clamp(min=1)
