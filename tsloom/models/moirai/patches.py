"""A series as tokens: what each one embeds, and the simple forecasts that its output weighs."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tsloom.models.moirai.architectures import (
    BLOCKS,
    LAG_HEADS,
    SHORT_LAGS,
    SLOPE_SPANS,
    PatchedMoirai,
)
from tsloom.models.moirai.constants import constant
from tsloom.models.moirai.lag_attention import LagAttention
from tsloom.models.moirai.lag_evidence import lag_evidence
from tsloom.models.moirai.lookback import Lookback

_TOKENS_IN_CACHE = 128


class Tokens(NamedTuple):
    """Each is [series, variate, token, ...]. `guides` are in units of `scale` about `last`."""

    features: Tensor  # [..., feature]
    guides: Tensor  # [series, origin, GUIDES, horizon], of the target alone
    last: Tensor  # [..., 1], like the rest
    scale: Tensor
    step: Tensor
    observations: Tensor


class Patches(nn.Module):
    def __init__(self, config: PatchedMoirai) -> None:
        super().__init__()
        self.config, self.recent = config, config.recent_steps
        self.lags = LagAttention(config.history, self.recent, config.horizon)

    def forward(self, values: Tensor, origins: slice = slice(None)) -> Tokens:
        """values: [series, variate, time], NaN where missing."""
        back, recent = Lookback.of(values.flatten(0, 1).float(), self.config), self.recent
        past, future, chosen = self._analogues(back)
        # Each head's path is moved to pass through the last value.
        levels, seen = back.levels[:, None], back.observed[:, None, :recent]
        misses = (levels[..., :recent] - past - (levels[..., :1] - past[..., :1])) * seen
        miss = (misses.detach().square().mean(-1, keepdim=True) + 1e-6).sqrt()
        ahead = future - past[..., :1]

        copies_levels = torch.arange(LAG_HEADS, device=values.device) < LAG_HEADS // 2
        shifts = [_average(misses, seen, steps) for steps in (4, recent)]

        def at_origins(part: Tensor) -> Tensor:
            return part.unflatten(0, (*values.shape[:2], -1))[:, 0, origins].flatten(0, 1)

        heights = torch.cat([*shifts, past[..., 0] * copies_levels], dim=-1)
        paths = back.levels, back.observed, back.length, back.mean, ahead, heights
        guides = _guides(*map(at_origins, paths))
        of_heads = [misses / miss, _squash(ahead) / 2, miss.log() + 1, chosen]
        features = torch.cat([*_features(back, recent), *(one.flatten(1) for one in of_heads)], -1)
        count = back.observed.sum(-1, keepdim=True)
        parts = (features, back.last, back.scale, back.step, count)
        features, *rest = (part.unflatten(0, (*values.shape[:2], -1)) for part in parts)
        return Tokens(features, guides.unflatten(0, (len(values), -1)), *rest)

    def _analogues(self, back: Lookback) -> Iterator[Tensor]:
        size = _TOKENS_IN_CACHE if back.levels.is_cpu else len(back.levels)
        parts = back.levels, back.changes, back.length, back.signals, back.observed
        found = [
            self.lags(levels, changes, length, lag_evidence(signals, observed, length[:, 0].long()))
            for levels, changes, length, signals, observed in zip(
                *(part.split(size) for part in parts), strict=True
            )
        ]
        return map(torch.cat, zip(*found, strict=True))


def _guides(
    levels: Tensor, observed: Tensor, length: Tensor, mean: Tensor, ahead: Tensor, shifts: Tensor
) -> Tensor:
    """[token, GUIDES, horizon]: the lag heads' paths, sharp and blurred; levels; damped slopes."""
    known, steps = levels * observed, torch.arange(1, ahead.shape[-1] + 1, device=ahead.device)
    recent_means = torch.stack([_average(known, observed, span) for span in (4, 16)], dim=-1)
    heights = torch.cat([shifts, recent_means, mean, *_extremes(known)], dim=-1)
    spans = (length - 1).clamp(min=1).minimum(constant(SLOPE_SPANS, steps))
    slopes = -levels.gather(-1, spans.long()) / spans
    ramps = slopes[..., None] * torch.minimum(steps, 2 * spans[..., None].sqrt() * steps.sqrt())
    blur = torch.exp(-((steps[:, None] - steps) / 4).square())
    blur = blur.masked_fill(blur < 1e-4, 0) / blur.sum(0)
    flat = heights[..., None].expand(-1, -1, len(steps))
    return torch.cat([ahead, ahead @ blur - ahead, flat, ramps], dim=1)


def _features(back: Lookback, recent: int) -> list[Tensor]:
    """Each is [token, some], of a size near 1."""
    observed, known, blocks = back.observed, back.levels * back.observed, (BLOCKS, -1)
    coverage = observed.unflatten(-1, blocks).mean(-1)
    block_means = known.unflatten(-1, blocks).mean(-1) / coverage.clamp(min=1e-3)
    count = observed.sum(-1, keepdim=True).clamp(min=1)
    signals = back.signals[..., : 4 * recent] * back.inverse[..., None]
    memory = [
        (signals[..., lag:] * signals[..., :-lag]).sum(-1) for lag in range(1, SHORT_LAGS + 1)
    ]
    return [
        _squash(back.levels[:, : 2 * recent] - back.mean) * observed[:, : 2 * recent],
        _squash(back.changes[:, :recent] / (back.step + 1e-3)),
        1 - observed[:, :recent],
        _squash(block_means - back.mean) * coverage.ceil(),
        coverage - 0.5,
        2 * torch.cat(memory, dim=-1) / (signals.square().sum(-1) + 1e-6).repeat(1, SHORT_LAGS),
        back.mean,
        *_extremes(known),
        (back.step + 1e-3).log(),
        (back.changes[:, : 2 * recent] == 0).float().mean(-1, keepdim=True),
        count.log() - 5,
        4 / count.sqrt(),
    ]


def _average(path: Tensor, mask: Tensor, steps: int) -> Tensor:
    return path[..., :steps].sum(-1) / mask[..., :steps].sum(-1).clamp(min=1)


def _extremes(known: Tensor) -> list[Tensor]:
    return [_squash(end) for end in (known.amin(-1, True), known.amax(-1, True))]


def _squash(values: Tensor) -> Tensor:
    """Near the identity up to 2, and never past 4."""
    return values * (1 + values.square() / 16).rsqrt()
