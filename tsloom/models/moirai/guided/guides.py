"""The forecasts that the outer network weighs, and the evidence that it weighs them by."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from tsloom.models.moirai.constants import constant
from tsloom.models.moirai.guided.architecture import LEVELS, PATHS, GuidedMoirai
from tsloom.models.moirai.guided.covariates import Covariates
from tsloom.models.moirai.guided.cycles import RECENT, Periods, Profiles, find_periods, profiles_of
from tsloom.models.moirai.guided.facts import facts_of
from tsloom.models.moirai.guided.long_cycle import LongCycle, long_cycle_of
from tsloom.models.moirai.guided.regression import EVIDENCE, Effect, effect_of
from tsloom.models.moirai.guided.series import (
    block_means,
    deviation_of,
    length_of,
    mean_of,
    spread_out,
)
from tsloom.models.moirai.guided.target import FARTHEST, Target
from tsloom.models.moirai.guided.trends import trends_of
from tsloom.models.moirai.lookback import forward_filled
from tsloom.quantiles import normal_quantiles

NORMAL = tuple(normal_quantiles(LEVELS))
TAIL = LEVELS.index(0.1)  # levels beyond the deciles, on each side

# From values [series, time]: the median and the deciles' 8 gaps [series, 9, step], and a state.
Inner = Callable[[Tensor], tuple[Tensor, Tensor]]


class Guides(NamedTuple):
    paths: Tensor  # [series, PATHS, step]; the first is the one to trust by default
    shifts: Tensor  # [series, SHIFTS, step]: recent misses, which may last
    gaps: Tensor  # [series, BANDS, level - 1, step]: between the inner network's quantiles
    deviations: Tensor  # [series, SPREADS - BANDS, 2, step]: below the median, and above it
    left: Tensor  # [series, 1, step]: the share of squared error that past covariates leave
    facts: Tensor  # [series, FACTS]
    near_state: Tensor  # [series, width], of the inner network
    coarse_state: Tensor
    has_coarse: Tensor  # [series, step]
    leaning: Tensor  # [series, PATHS, step]: is added to each one's logit; -inf where there is none


def guides_of(
    inner: Inner, config: GuidedMoirai, target: Target, covariates: Covariates, horizon: int
) -> Guides:
    """A step's guides do not depend on `horizon`."""
    values, size, near_steps = target.values, config.coarse, config.inner.horizon
    steps, length, history = values.shape[-1], length_of(values), config.history
    periods, has_known = find_periods(values), bool(covariates.known.shape[1])
    effect = _effect(target, covariates.known, periods)
    # All that follows forecasts the target as it would be without the known covariates.
    bare = ((values - effect.shift[:, :steps]) / effect.factor[:, :steps]).clamp(
        -FARTHEST, FARTHEST
    )
    origin = forward_filled(bare)[:, -1:]
    bare, zero = bare - origin, target.zero - origin
    blocks = min(-(-horizon // size) + 1, near_steps)
    profiles = profiles_of(bare, periods.steps, blocks * size)
    before, ahead, long_evidence = _long_cycle(bare, periods, history, blocks * size)

    unadjusted, near_state = inner(bare)
    near = unadjusted = _held(unadjusted, horizon)
    if steps > history:  # it sees few long cycles itself, so it forecasts the rest
        near, near_state = inner(bare[:, -history:] - before)
        near = _held(near, horizon) + F.pad(ahead[:, None, :horizon], (0, 0, 0, 8))
    coarse, coarse_state = near.new_zeros(len(near), 9, blocks), torch.zeros_like(near_state)
    if horizon > near_steps or steps > history:
        coarse, coarse_state = inner(block_means(bare, size))
    coarse = spread_out(coarse[..., :blocks], size)[..., :horizon]
    step = torch.arange(1, horizon + 1, device=values.device)
    is_near, has_coarse = step <= near_steps, (step > near_steps) | (length > history)

    both_cycles = (profiles.paths[:, 0, 0] + ahead)[:, None]
    shapes = torch.cat([both_cycles, profiles.paths[:, :, ::2].flatten(1, 2)], dim=1)
    detail = (shapes - spread_out(block_means(shapes, size), size))[..., :horizon]
    from_coarse = coarse[:, :1] + F.pad(detail, (0, 0, 0, 1))
    usual = torch.where(is_near, near[:, 0], from_coarse[:, 0])
    joint = mean_of((near[:, 0] - from_coarse[:, 0])[:, near_steps * 3 // 4 : near_steps])
    trends = trends_of(bare, zero, periods, profiles, step)
    # Where the past does not bear a trend out, its path is the usual one, and can do no harm.
    supported = usual[:, None] + trends.support[..., None] * (trends.paths - usual[:, None])
    each = [
        usual[:, None],
        torch.where(has_coarse[:, None], from_coarse, usual[:, None]),
        torch.cat([both_cycles, profiles.paths.flatten(1, 2)], dim=1)[..., :horizon],
        _levels(bare, history).expand(-1, -1, horizon),
        supported,
        torch.where(is_near, unadjusted[:, 0], usual)[:, None],
    ]
    led, left = (one[:, None] for one in covariates.leads(bare, horizon))
    factor, shift = (one[:, None, steps:] for one in effect[:2])
    paths = (led + left * torch.cat(each, dim=1) + origin[..., None]) * factor + shift
    plain = _held(inner(values)[0], horizon) if has_known else near
    # Where the covariates' effect held up on later steps, this path is near the usual one too.
    doubt = (left[:, 0] * effect.evidence[:, 2:3].clamp(max=0).exp()).sqrt()
    ignoring = paths[:, 0].lerp(torch.where(is_near, plain[:, 0], usual + origin), doubt)

    shifts = torch.cat([_misses(bare, zero, profiles, horizon), (joint * ~is_near)[:, None]], dim=1)
    coarse_gaps = torch.where(has_coarse[:, None], coarse[:, 1:], near[:, 1:])
    narrowing = factor * left.sqrt()
    gaps = [one * narrowing for one in (near[:, 1:], coarse_gaps, unadjusted[:, 1:])]
    change = mean_of(bare[:, -history:].diff(prepend=bare[:, :1] * torch.nan).abs())
    whole = torch.stack([deviation_of(bare).expand(-1, horizon), change * step.sqrt()], dim=1)
    even = torch.cat([profiles.deviations[..., :horizon], whole], dim=1)[:, :, None]
    deviations = torch.cat([even.expand(-1, -1, 2, -1), 2.5 * profiles.sides[..., :horizon]], dim=1)
    facts = facts_of(bare, zero, length, periods, profiles, change)
    leaning = torch.zeros(len(values), PATHS, horizon, device=values.device)
    leaning[:, 1 : 1 + from_coarse.shape[1]] = has_coarse[:, None].log()
    leaning[:, -1] = ((left[:, 0] < 1) | has_known).log()
    # A cycle that has moved or grown just so is too rare in training for that to be learned.
    leaning[:, -4:-2] = trends.exactness[..., None]
    return Guides(
        torch.cat([paths, ignoring[:, None]], dim=1),
        shifts * factor * left,
        _with_tails(torch.stack([*gaps, plain[:, 1:]], dim=1)),
        deviations * narrowing[:, None],
        left,
        torch.cat([*facts, *trends.facts, effect.evidence, long_evidence], dim=-1),
        near_state,
        coarse_state,
        has_coarse,
        leaning,
    )


def _long_cycle(values: Tensor, periods: Periods, recent: int, horizon: int) -> tuple[Tensor, ...]:
    """Its effect on the recent steps and on those ahead, and evidence. A short series has none."""
    found = LongCycle(
        *values.new_zeros(len(values), 2 * recent + horizon + 4).tensor_split([-4], 1)
    )
    if values.shape[-1] > recent:
        found = long_cycle_of(values, periods, 2 * recent, horizon)
    effect, evidence = (one * (length_of(values) > recent) for one in found)
    return effect[:, recent : 2 * recent], effect[:, 2 * recent :], evidence


def _misses(values: Tensor, zero: Tensor, profiles: Profiles, horizon: int) -> Tensor:
    """[series, 6, step]: each cycle's latest, its recent ones, and those in proportion to it."""
    latest, recent, all_ = (mean_of(profiles.misses[..., -count:]) for count in (2, 16, RECENT))
    height = profiles.paths[:, :, 1, :horizon] - zero[..., None]
    usual = (mean_of(values[:, -RECENT:]) - zero)[..., None] - all_
    scaled = all_ * torch.where(usual > 1e-3, height / usual, 1).clamp(0, 4)
    return torch.cat([torch.cat([latest, recent], dim=1).expand(-1, -1, horizon), scaled], dim=1)


def _effect(target: Target, known: Tensor, periods: Periods) -> Effect:
    if known.shape[1]:
        return effect_of(target.values, target.zero, known, periods)
    ones = target.zero.new_ones(len(known), known.shape[-1])
    return Effect(ones, 0 * ones, ones.new_zeros(len(ones), EVIDENCE))


def _held(forecast: Tensor, horizon: int) -> Tensor:
    """Past its end, a forecast stays at the mean of its last quarter."""
    late = forecast[..., forecast.shape[-1] * 3 // 4 :].mean(-1, keepdim=True)
    return torch.cat([forecast, late.expand(-1, -1, horizon)], dim=-1)[..., :horizon]


def _with_tails(gaps: Tensor) -> Tensor:
    """From the deciles' gaps [..., 8, step] to all levels', as a Gaussian would go on."""
    normal = constant(NORMAL, gaps).diff()[:, None]
    outer = normal[:TAIL] / normal[TAIL]
    return torch.cat([gaps[..., :1, :] * outer, gaps, gaps[..., -1:, :] * outer.flip(0)], dim=-2)


def _levels(values: Tensor, recent: int) -> Tensor:
    """[series, 4, 1]: the last value, two means and a median."""
    median = values[:, -recent:].nanmedian(-1, keepdim=True).values.nan_to_num()
    return torch.stack([0 * median, mean_of(values[:, -32:]), mean_of(values), median], dim=1)
