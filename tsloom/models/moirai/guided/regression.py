"""The effect of covariates that are known ahead, by regression in context.

The target's level and cycle are filtered out of both sides, so a covariate gets credit only for
what those do not explain. Each group of terms has its own ridge penalty, from the evidence for it
(MacKay, "Bayesian Interpolation"), which takes a useless one to 0.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from tsloom.models.moirai.constants import constant
from tsloom.models.moirai.guided.cycles import Periods
from tsloom.models.moirai.guided.series import (
    by_phase,
    deviation_of,
    length_of,
    mean_of,
    moving_sum,
    without_level,
)

EVIDENCE = 6

_WINDOW = 2048
# Of a covariate's terms: itself, bends, products with the cycle, echoes, and one with the others.
_GROUPS = (0, 1, 1, 2, 2, 2, 3, 3, 4)
_DOUBT = (1.5, *[2.2] * 8)  # multiplies the penalty that the evidence gives
_ROUNDS = 6
_CYCLES, _SPAN = 5, (25, 336)  # that a level is the mean of, and the ends of that in steps
_MEMORY, _LASTING = 500, 0.12  # a step's weight fades over this many steps, to this share
_WHITENING = 0.4
_FLOORS = (0.04, 0.5)  # of the mean: how far below 0 each logarithm starts
_FORMS = 1 + len(_FLOORS)  # the target, and its logarithms
_DECISIVE = 25  # how quickly a better fit decides between adding and multiplying


class Effect(NamedTuple):
    """The target is `factor` times what it would be without the covariates, plus `shift`."""

    factor: Tensor  # [series, time + horizon]
    shift: Tensor
    evidence: Tensor  # [series, EVIDENCE]; the first is the log of the share of error left


def effect_of(target: Tensor, zero: Tensor, known: Tensor, periods: Periods) -> Effect:
    """target [series, time], in which `zero` [series, 1] is 0; known [series, _, time + horizon].

    The covariates add to the target, or multiply it as far as that fits better.
    """
    steps = target.shape[-1]
    fitted = slice(max(0, steps - _WINDOW), steps)
    recent = target[:, fitted]
    seen, length = (~recent.isnan()).float()[:, None], length_of(recent)
    cycle = _cycle(periods, length)
    cycle = torch.where(_breaks_with(cycle, known, fitted), 1, cycle)
    span = (_CYCLES * periods.steps[:, :1] * (periods.scores[:, :1] > 0.1)).clamp(*_SPAN)[
        ..., None
    ] // 2
    phases = (torch.arange(known.shape[-1], device=target.device) - steps) % cycle  # [series, time]

    height = mean_of(recent) - zero
    is_positive = ~(target < zero - 1e-4).any(-1, keepdim=True) & (height > 0) & (zero > -200)
    floors = (zero - constant(_FLOORS, zero) * height)[..., None]
    logs = (recent[:, None] - floors).clamp(min=1e-9).log() * is_positive[..., None]
    sides = without_level(torch.cat([recent[:, None], logs], dim=1).nan_to_num(), seen, span)
    profile = by_phase(sides[:, :1], seen, phases[:, fitted]).gather(-1, phases[:, None])
    terms = _terms(known, fitted, seen, periods, profile)

    def filtered(rows: Tensor) -> Tensor:
        own = phases[:, None, fitted].expand_as(rows)
        return (rows - by_phase(rows, seen, phases[:, fitted]).gather(-1, own)) * seen

    # A covariate may count for more where the others press the same way.
    rows = filtered(without_level(terms[..., fitted].flatten(1, 2), seen, span))
    sides = filtered(sides)
    joint = _rough(torch.cat([sides, rows], dim=1))[:, :1] @ terms.flatten(1, 2)
    joint = joint - mean_of(joint[..., fitted], seen)
    joint = (joint / (deviation_of(joint[..., fitted], seen) + 1e-6)).clamp(-3, 3)
    products = terms[:, :, 0].clamp(-3, 3) * joint
    more = filtered(without_level(products[..., fitted], seen, span))
    terms = torch.cat([terms, products[:, :, None]], dim=2).flatten(1, 2)
    rows = torch.cat([rows.unflatten(1, (known.shape[1], -1)), more[:, :, None]], dim=2)
    rows = torch.cat([sides, rows.flatten(1, 2)], dim=1)
    free = (seen.sum(-1, keepdim=True) - cycle[..., None]).clamp(min=1)
    weights, errors, evidence = _fit(rows, seen, free)

    # The errors of a logarithm are compared in the target's units.
    misfit = errors.log() + F.pad(mean_of(logs)[..., 0] + 1e3 * ~is_positive, (1, 0))
    shares = (-_DECISIVE * misfit).softmax(-1)[..., None]
    effects = weights @ terms  # [series, form, time + horizon]
    effects = effects - mean_of(effects[..., fitted], seen)
    growth = shares[:, 1:] * effects[:, 1:].clamp(-5, 5).expm1()
    shift = shares[:, 0] * effects[:, 0] - (floors * growth).sum(1)
    facts = [(shares * evidence).sum(1), 1 - shares[:, 0], free[:, 0].log() - 5]
    return Effect(1 + growth.sum(1), shift, torch.cat(facts, dim=-1))


def _cycle(periods: Periods, length: Tensor) -> Tensor:
    """[series, 1]: the period whose profile is filtered out, or 1."""
    (short, long), (weak, strong) = (part.split(1, dim=-1) for part in periods)
    cycle = torch.where((weak > 0.1) & (3 * short <= length), short, 1)
    return torch.where((strong > weak.clamp(min=0.1) + 0.02) & (5 * long <= length), long, cycle)


def _breaks_with(cycle: Tensor, known: Tensor, fitted: slice) -> Tensor:
    """[series, 1]: whether a covariate kept to the cycle and will not, so may be its cause."""
    time = torch.arange(known.shape[-1], device=known.device)
    last_cycle = fitted.stop - cycle + (time - fitted.stop) % cycle
    usual = known.gather(-1, last_cycle.clamp(min=0)[:, None].expand_as(known))
    apart = ((known - usual) / deviation_of(known[..., fitted])).abs()
    has_kept = mean_of(apart[..., fitted].square()) < 0.05
    return (
        (has_kept & (apart[..., fitted.stop :] > 1) & apart[..., fitted.stop :].isfinite())
        .flatten(1)
        .any(-1, keepdim=True)
    )


def _terms(known: Tensor, fitted: slice, seen: Tensor, periods: Periods, profile: Tensor) -> Tensor:
    """[series, covariate, term, time]. A missing value is the usual one."""
    past = known[..., fitted].masked_fill(seen == 0, torch.nan)
    unit = deviation_of(past)
    plain = ((known - mean_of(past)) * torch.where(unit > 0, 1 / unit, 0)).nan_to_num().float()
    low, high = (end(plain[..., fitted] * seen, -1, True) for end in (torch.amin, torch.amax))
    plain = plain.clamp(low - 0.5 * (high - low), high + 0.5 * (high - low))  # no far extrapolation
    period, has_cycle = periods.steps[:, :1, None], periods.scores[:, :1, None] > 0.1
    time = torch.arange(known.shape[-1], device=known.device) - fitted.stop
    angle = 2 * torch.pi * (time % period) / period
    shape = profile / (deviation_of(profile[..., fitted], seen) + 1e-9)
    products = [plain * (one * has_cycle) for one in (angle.sin(), angle.cos(), shape)]
    reach = (period * has_cycle // 2).clamp(3, 48)
    echoes = [F.pad(plain, (1, -1)), moving_sum(plain, reach, 0 * reach) / (reach + 1)]
    bends = [(plain - 0.5).clamp(min=0), (-plain - 0.5).clamp(min=0)]
    return torch.stack([plain, *bends, *products, *echoes], dim=2)


def _rough(rows: Tensor) -> Tensor:
    """Weights [series, form, term] under one fixed penalty, for rows as `_fit` takes them."""
    gram = (rows @ rows.mT).double()
    ridge = torch.diag_embed(0.02 * gram.diagonal(0, 1, 2)[:, _FORMS:] + 1)
    return torch.linalg.solve_ex(
        gram[:, _FORMS:, _FORMS:] + ridge, gram[:, _FORMS:, :_FORMS]
    ).result.mT.float()


def _fit(rows: Tensor, seen: Tensor, free: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """rows [series, form + term, time] has the target, its logarithms and the terms.

    For each form: weights [series, form, term], the mean absolute error, and evidence.
    """
    first = _rough(rows)
    rest = rows[:, :_FORMS] - first @ rows[:, _FORMS:]
    rest = rest / (mean_of(rest.abs(), seen) + 1e-12)
    clipped = rest[:, :1].clamp(-4, 4)
    memory = (clipped[..., 1:] * clipped[..., :-1]).sum(-1) / (clipped.square().sum(-1) + 1)
    whitened = rows - _WHITENING * memory[..., None].clamp(min=0) * F.pad(rows, (1, -1))
    trust = seen * (rest.abs().amax(1, keepdim=True) / 2.5).clamp(min=1).rsqrt()  # Huber's
    age = torch.arange(rows.shape[-1] - 1, -1, -1, device=rows.device)
    recency = seen * (torch.exp(-age / _MEMORY) + _LASTING)  # effects drift
    whitened = whitened * trust * recency.sqrt()
    free = free * mean_of(recency, seen).square() / mean_of(recency.square(), seen).clamp(min=1e-9)
    is_late = seen.flip(-1).cumsum(-1).flip(-1) <= seen.sum(-1, keepdim=True) / 4
    gram, late = ((one @ one.mT).double() for one in (whitened, whitened * is_late))
    # Errors that still come in runs are fewer than they look.
    left = whitened[:, :_FORMS] - first @ whitened[:, _FORMS:]
    twelve = torch.full_like(free, 11).long()
    runs = moving_sum(left, twelve, 0 * twelve).square().sum(-1) / (
        12 * left.square().sum(-1) + 1e-12
    )
    weights, penalties, used = _by_evidence(gram, free.double() / runs[..., None].clamp(min=1))
    early = _solved(gram - late, penalties)
    gains = [_log_left(gram, weights), _log_left(late, weights), _log_left(late, early)]
    evidence = torch.cat([torch.cat(gains, dim=-1).clamp(-4, 1), used.log1p()], dim=-1).float()
    weights = weights.float().nan_to_num()
    errors = mean_of((rows[:, :_FORMS] - weights @ rows[:, _FORMS:]).abs(), seen)[..., 0] + 1e-9
    return weights, errors, evidence.nan_to_num()


def _squares_left(gram: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """[series, form, 1]: without the terms, and with them."""
    before = gram.diagonal(0, 1, 2)[:, :_FORMS, None]
    saved = (weights * (2 * gram[:, :_FORMS, _FORMS:] - weights @ gram[:, _FORMS:, _FORMS:])).sum(
        -1, keepdim=True
    )
    return before + 1e-12, (before - saved).maximum(1e-6 * before) + 1e-12


def _log_left(gram: Tensor, weights: Tensor) -> Tensor:
    before, after = _squares_left(gram, weights)
    return (after / before).log()


def _solved(gram: Tensor, penalties: Tensor) -> Tensor:
    system = gram[:, None, _FORMS:, _FORMS:] + torch.diag_embed(penalties)
    return torch.linalg.solve_ex(system, gram[:, :_FORMS, _FORMS:, None]).result[..., 0]


def _by_evidence(gram: Tensor, count: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Weights and penalties [series, form, term], and how many terms each form uses."""
    groups, doubt = (constant(numbers, gram) for numbers in (_GROUPS, _DOUBT))
    together = (groups[:, None] == groups).double()
    sizes = gram.diagonal(0, 1, 2)[:, None, _FORMS:] + 1e-6
    penalties = (sizes.unflatten(-1, (-1, len(groups))) * (0.01 + 0.3 * groups.sign())).flatten(-2)
    penalties = penalties.expand(-1, _FORMS, -1)
    for _ in range(_ROUNDS):
        inverse = torch.linalg.inv_ex(
            gram[:, None, _FORMS:, _FORMS:] + torch.diag_embed(penalties)
        ).inverse
        weights = (inverse @ gram[:, :_FORMS, _FORMS:, None])[..., 0]
        used = (1 - penalties * inverse.diagonal(0, -2, -1)).clamp(min=1e-12)
        terms = used.sum(-1, keepdim=True)
        noise = _squares_left(gram, weights)[1] / (count - terms).clamp(min=1)
        share, size = (
            one.unflatten(-1, (-1, len(groups))) @ together for one in (used, weights**2)
        )
        penalties = (noise * (doubt * share / (size + 1e-30)).flatten(-2)).clamp(
            1e-5 * sizes, 1e6 * sizes
        )
    return _solved(gram, penalties), penalties, terms
