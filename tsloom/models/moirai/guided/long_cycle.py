"""What a longer cycle adds to a shorter one: the weekday's effect on hours, or the date's on days.

A step's effect comes from earlier cycles alone, so the known steps show how far it can be trusted.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from tsloom.models.moirai.guided.cycles import Periods
from tsloom.models.moirai.guided.series import by_phase, mean_of, moving_sum, without_level

_CYCLES, _DECAY = 16, 0.9
_SMOOTHEST = 24  # steps on each side
_YEAR = 365.25  # days. The longer period is 52 weeks, but holidays keep their dates


class LongCycle(NamedTuple):
    effect: Tensor  # [series, past + horizon]
    evidence: Tensor  # [series, 4]


def long_cycle_of(values: Tensor, periods: Periods, past: int, horizon: int) -> LongCycle:
    """For the last `past` steps of values [series, time], and those ahead."""
    (short, long), steps, device = periods.steps.split(1, dim=-1), values.shape[-1], values.device
    seen = (~values.isnan()).float()[:, None]
    rest = without_level(values.nan_to_num()[:, None], seen, long[..., None] // 2)
    # Where only one cycle shows, that one is taken out.
    inner = torch.where(periods.scores.diff() > -0.1, short, long) * (long > short)
    phases = torch.arange(-steps, 0, device=device) % inner.clamp(min=1)
    rest = (rest - by_phase(rest, seen, phases).gather(-1, phases[:, None]))[:, 0]
    rest = F.pad(rest + 0 * values, (1, 0), value=torch.nan)  # place 0 is before the series

    step = torch.arange(1 - past, horizon + _SMOOTHEST + 1, device=device)
    period = torch.where(long == 364, _YEAR, long)[..., None]
    back = torch.arange(_CYCLES, device=device)[:, None]
    lags = (period * ((step / period).ceil().clamp(min=1) + back)).round().long()
    places = (steps + step - lags).clamp(0, steps)
    cycles = rest.gather(-1, places.flatten(1)).view_as(places)  # [series, cycle, step]
    weights, cycles = _DECAY**back * ~cycles.isnan(), cycles.nan_to_num()
    count = weights.sum(1, keepdim=True)
    usual = (weights * cycles).sum(1, keepdim=True) / (count + 1e-6)
    apart = (cycles - usual).abs()
    size = mean_of(((weights * apart).sum(1) / (count[:, 0] + 1e-6))[:, :past])[..., None]
    weights = weights / (apart / (1.5 * size + 1e-6)).clamp(min=1)  # a holiday is no usual day
    usual = (weights * cycles).sum(1, keepdim=True) / (weights.sum(1, keepdim=True) + 0.1)

    reach = torch.where(short > 12, short // 12, 2).clamp(max=_SMOOTHEST)[..., None]
    smooth = moving_sum(usual, reach, reach) / (2 * reach + 1)
    bands = torch.cat([smooth, usual - smooth], dim=1)
    truth = rest.gather(-1, (steps + step[:past]).clamp(min=0).expand(len(rest), -1))[:, None]
    known = bands[..., :past] * ~truth.isnan()
    energy = known.square().sum(-1, keepdim=True)
    trust = ((known * truth.nan_to_num()).sum(-1, keepdim=True) / (energy + 1e-6)).clamp(0, 1)
    effect = (trust * bands).sum(1)[:, :-_SMOOTHEST]

    truth = truth[:, 0]
    pairs = (truth - effect[:, :past], truth), ((truth - effect[:, :past]).diff(), truth.diff())
    left = [(mean_of(a.abs()) + 1e-4) / (mean_of(b.abs()) + 1e-4) for a, b in pairs]
    gains = (10 * torch.cat(left, dim=-1).log()).asinh()
    return LongCycle(effect, torch.cat([gains, 2 * trust[..., 0] - 1], dim=-1))
