"""A series' two main cycles, such as a day and a week, and what earlier ones say of the next."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from tsloom.models.moirai.constants import constant
from tsloom.models.moirai.guided.series import length_of, mean_of
from tsloom.models.moirai.lag_evidence import bands
from tsloom.models.moirai.lookback import forward_filled

RECENT = 32  # known steps that a cycle is also fitted to, which shows how it misses

_CALENDAR = (4, 7, 12, 24, 48, 52, 96, 144, 168, 288, 336, 364, 365, 672, 1008, 1440, 2016)
_CALENDAR_GAIN, _WEEK_OR_YEAR_GAIN = 1.25, 0.08
_SPELL_LOSS = 0.7  # a long period that no calendar has is mostly a slow swing, seen twice
_MULTIPLES, _CYCLES = 8, 12
_NEARLY = 0.6  # of the best period's score, for one that divides it to be the shorter cycle


class Periods(NamedTuple):
    """Each is [series, 2]. The second period is a multiple of the first, where one fits."""

    steps: Tensor
    scores: Tensor  # about a correlation


def find_periods(values: Tensor) -> Periods:
    """values: [series, time]."""
    length, device = length_of(values), values.device
    likeness = _likeness(values, length)  # [series, lag]
    period = torch.arange(max(3, likeness.shape[-1] * 3 // 5 + 1), device=device)[None]
    fits = (period >= 2) & (period <= length * 0.6)
    total, weight = _over_multiples(likeness, period, length, _MULTIPLES, 0.85)
    # A lag with few multiples in the series can be high by chance.
    wary, plain = (total / (weight + doubt) for doubt in (0.3, 0.05))
    is_dated = (period[..., None] == constant(_CALENDAR, period)).any(-1)
    favour = torch.where(is_dated, _CALENDAR_GAIN, torch.where(period > 200, _SPELL_LOSS, 1.0))
    wary = torch.where(fits, wary * favour, -1)
    top, best = wary.max(-1, keepdim=True)
    divides = (best % period.clamp(min=1) == 0) & (wary >= _NEARLY * top) & (period >= 2)
    rough = torch.where(divides, period, best).amin(-1, keepdim=True).clamp(min=1)
    short = _exact(likeness, rough, length)

    # A longer cycle stands out from the multiples of the shorter one on either side of it.
    lag = torch.arange(likeness.shape[-1], device=device)
    sides = (likeness.gather(-1, (lag + way * short).clamp(0, len(lag) - 1)) for way in (-1, 1))
    contrast, _ = _over_multiples(likeness - sum(sides) / 2, period, length, _MULTIPLES, 0.85)
    week = short * torch.where(1440 % short == 0, 7, 5)  # only opening hours make other days
    is_usual = ((period == week) & (short > 12)) | (period == 364)
    merit = total / (weight + 0.2) + 3 * contrast / (weight + 1) + _WEEK_OR_YEAR_GAIN * is_usual
    is_multiple = fits & (period % short == 0) & (period > short)
    long = torch.where(is_multiple, merit, -9).argmax(-1, keepdim=True).maximum(short)
    steps = torch.cat([short, long], dim=-1)
    return Periods(steps, plain.gather(-1, steps) * fits.gather(-1, steps))


def _over_multiples(
    by_lag: Tensor, period: Tensor, length: Tensor, count: int, decay: float
) -> tuple[Tensor, Tensor]:
    """A weighted sum over each period's multiples, and its weight. Both are [series, period]."""
    multiple = torch.arange(1, count + 1, device=period.device)
    lags = period[..., None] * multiple
    weights = decay ** (multiple - 1) * (1 - lags / length[..., None]).clamp(min=0)
    places = lags.clamp(max=by_lag.shape[-1] - 1).expand_as(weights)
    return (by_lag.gather(-1, places.flatten(1)).view_as(weights) * weights).sum(-1), weights.sum(
        -1
    )


def _exact(likeness: Tensor, rough: Tensor, length: Tensor) -> Tensor:
    """Only far multiples tell a period from its neighbour, such as 169 from a calendar's 168."""
    period = rough + torch.arange(-6, 7, device=rough.device)
    is_near = ((period - rough).abs() <= 1 + rough // 25) & (period >= 2) & (period <= length * 0.6)
    total, weight = _over_multiples(likeness, period.clamp(min=1), length, 32, 0.96)
    score = total / (weight + 0.3)
    score = score + (period == rough) * (0.02 * score.abs() + 0.5 / length.sqrt() / rough.sqrt())
    return period.gather(-1, torch.where(is_near | (period == rough), score, -9).argmax(-1, True))


def _likeness(values: Tensor, length: Tensor) -> Tensor:
    """The correlation at each lag, over three bands, as far as it has risen after a dip."""
    observed, steps = ~values[:, None].isnan(), values.shape[-1]
    signals = bands(forward_filled(values)).masked_fill(~observed, torch.nan)
    signals = signals - mean_of(signals)
    signals = (signals / (mean_of(signals.abs()) + 1e-20)).clamp(-4, 4).nan_to_num()
    size = 1 << (2 * steps - 1).bit_length()
    spectrum = torch.fft.rfft(signals, size)
    products = torch.fft.irfft(spectrum * spectrum.conj(), size)[..., :steps]
    share = (1 - torch.arange(steps, device=values.device) / length).clamp(min=0.1)[:, None]
    correlation = (products / (products[..., :1] * share + 4)).clamp(-1, 1)
    return correlation.minimum(correlation - correlation.cummin(-1).values).mean(1)


class Profiles(NamedTuple):
    paths: Tensor  # [series, 2, 4, step]: a slow mean, a quick one, the median, the last cycle
    deviations: Tensor  # [series, 2, step]: from one cycle to the next
    sides: Tensor  # [series, 2, 2, step]: the mean distance below the median, and above it
    misses: Tensor  # [series, 2, RECENT]: of the quick mean, on known steps; NaN where unknown


def profiles_of(values: Tensor, periods: Tensor, horizon: int) -> Profiles:
    """values [series, time], about their last one. Where no cycle is known, a path is 0."""
    device, period = values.device, periods[..., None, None]
    step = torch.arange(1 - RECENT, horizon + 1, device=device)
    back = torch.arange(_CYCLES, device=device)[:, None]
    nearest = (-(-step // period)).clamp(min=1)
    places = (values.shape[-1] + step - period * (nearest + back)).clamp(min=0)
    padded = F.pad(values, (1, 0), value=torch.nan)  # place 0 is before the series
    cycles = padded.gather(-1, places.flatten(1)).view_as(places)  # [series, 2, cycle, step]
    seen, known = (~cycles.isnan()).float(), cycles.nan_to_num()
    weights = (constant((0.92, 0.6, 0.002), values)[:, None] ** back.T).clamp(min=1e-25)
    slow, quick, last = ((weights @ known) / (weights @ seen).clamp(min=1e-30)).unbind(2)
    median = cycles.nanmedian(2).values.nan_to_num()
    pairs = seen[:, :, 1:] * seen[:, :, :-1]
    changes = weights[0, :-1] @ (known.diff(dim=2).abs() * pairs)
    counts = weights[0, :-1] @ pairs
    usual = (changes + 0.01)[..., :RECENT].sum(-1, keepdim=True) / (counts + 0.01)[
        ..., :RECENT
    ].sum(-1, keepdim=True)
    deviations = (changes + 0.5 * usual) / (counts + 0.5)
    recent = F.pad(values[:, -RECENT:], (max(0, RECENT - values.shape[-1]), 0), value=torch.nan)
    misses = (recent[:, None] - quick[..., :RECENT]).masked_fill(
        seen.amax(2)[..., :RECENT] == 0, torch.nan
    )
    apart = (known - median[:, :, None]) * seen
    above, both, count = (weights[0] @ one for one in (apart.clamp(min=0), apart.abs(), seen))
    sides = (torch.stack([both - above, above], 2) + 0.1 * deviations[:, :, None]) / (
        count[:, :, None] - 0.8
    ).clamp(min=0.2)
    paths = torch.stack([slow, quick, median, last], dim=2)
    return Profiles(paths[..., RECENT:], deviations[..., RECENT:], sides[..., RECENT:], misses)
