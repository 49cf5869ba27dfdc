"""Paths that carry a trend on, each with how well the past bears it out."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from tsloom.models.moirai.guided.cycles import Periods, Profiles
from tsloom.models.moirai.guided.series import deviation_of, length_of, mean_of


class Trends(NamedTuple):
    """Two lines, steady growth, and the last cycle moved or grown."""

    paths: Tensor  # [series, 5, step]
    support: Tensor  # [series, 5], from 0 to 1
    facts: list[Tensor]  # each [series, some]
    exactness: Tensor  # [series, 2]: of the last two, as the log of a gain over simpler guesses


def trends_of(
    values: Tensor, zero: Tensor, periods: Periods, profiles: Profiles, step: Tensor
) -> Trends:
    """values [series, time] are about their last one, and `zero` [series, 1] is 0 among them."""
    is_positive = ~(values < zero - 1e-4).any(-1, keepdim=True) & (zero > -5e3)
    steady = _steady(values, zero, is_positive, step)
    cyclic = _cyclic(
        values, zero, is_positive, periods, profiles.paths[:, 0, -1, : len(step)], step
    )
    paths, support = (torch.cat(both, dim=1) for both in zip(steady[:2], cyclic[:2], strict=True))
    return Trends(paths, support, [*steady.facts, *cyclic.facts, is_positive], cyclic.exactness)


def _steady(values: Tensor, zero: Tensor, is_positive: Tensor, step: Tensor) -> Trends:
    recent = F.pad(values[:, -49:], (max(0, 49 - values.shape[-1]), 0), value=torch.nan)
    rates = (recent - zero).log().masked_fill(~is_positive | (recent <= zero), torch.nan).diff()
    parts = recent.diff()[:, -8:], recent.diff(), rates[:, -16:]
    means = torch.cat([mean_of(one) for one in parts], dim=1)
    spreads = torch.cat([deviation_of(one) for one in parts], dim=1)
    counts = torch.stack([(~one.isnan()).sum(-1) for one in parts], dim=1)
    steadiness = means / (spreads + 0.01 * means.abs() + 1e-9)
    support = steadiness.square() / (steadiness.square() + 2) * (counts >= 5)
    lines = means[..., None] * step
    growth = -zero[..., None] * lines[:, 2:].clamp(-8, 8).expm1()
    return Trends(
        torch.cat([lines[:, :2], growth], dim=1), support, [steadiness.asinh()], support[:, :0]
    )


def _cyclic(
    values: Tensor, zero: Tensor, is_positive: Tensor, periods: Periods, cycle: Tensor, step: Tensor
) -> Trends:
    """Each is tried on the last cycle, from the two before it, against a plain repeat."""
    period, time = periods.steps[:, :1], torch.arange(values.shape[-1], device=step.device)
    weights = [(time.flip(0) // period == back) * 1.0 for back in range(3)]
    last, before, earlier = (mean_of(values, one) for one in weights)
    counts = (length_of(values) >= 3 * period) & (period >= 4) & (periods.scores[:, :1] > 0.1)
    ratio, old_ratio = (
        ((new - zero) / (old - zero + 1e-9)).clamp(0.5, 2).log() * (counts * is_positive)
        for new, old in ((last, before), (before, earlier))
    )
    repeated = values.gather(-1, (time - period).clamp(min=0))
    changes = 0 * last, before - earlier, (repeated - zero) * old_ratio.expm1()
    plain, *tried = (mean_of((values - repeated - one).abs(), weights[0]) for one in changes)
    support = (1 - ((torch.cat(tried, dim=1) + 1e-6) / (plain + 1e-6)).square()).clamp(
        min=0
    ) * counts
    ahead = -(-step // period)
    moved = cycle + (last - before) * ahead
    grown = cycle + (cycle - zero) * (ratio * ahead).clamp(-3, 3).expm1()
    facts = [(10 * ratio).asinh(), (10 * old_ratio).asinh(), -(1.01 - support).log()]
    simpler = plain.minimum(mean_of(values.diff().abs(), weights[0][:, 1:]) / 2)
    exactness = 2 * ((simpler + 1e-4) / (torch.cat(tried, dim=1) + 1e-4)).log().clamp(0, 3) * counts
    return Trends(torch.stack([moved, grown], dim=1), support.square(), facts, exactness)
