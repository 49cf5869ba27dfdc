"""A series as tokens. Each stands at the end of a patch, and looks back in units of its own."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tsloom.models.config import ModelConfig
from tsloom.models.lag_attention import LagAttention
from tsloom.models.lag_evidence import bands, lag_evidence
from tsloom.models.patch_sizes import BLOCKS, LAG_HEADS, SHORT_LAGS, SLOPE_SPANS, recent_steps


class Tokens(NamedTuple):
    """Each is [series, variate, token, ...]. `guides` are in units of `scale` about `last`."""

    features: Tensor  # [..., feature]
    guides: Tensor  # [..., GUIDES, horizon]: simple forecasts, for the head to weigh
    last: Tensor
    scale: Tensor  # 0 until two values differ
    step: Tensor  # the mean size of a change, in units of `scale`
    count: Tensor  # of observed values


def forward_filled(values: Tensor) -> Tensor:
    """Gaps take the value before them, and a gap at the start the first value."""
    observed = ~values.isnan()
    time = torch.arange(values.shape[-1], device=values.device)
    first = observed.int().argmax(-1, keepdim=True)
    return values.gather(-1, torch.where(observed, time, first).cummax(-1).values).nan_to_num()


def _squash(values: Tensor) -> Tensor:
    return values * (1 + values.square() / 16).rsqrt()


class Patches(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, self.recent = config, recent_steps(config)
        self.lags = LagAttention(config.history, self.recent, config.horizon)

    def _windows(self, series: Tensor) -> Tensor:
        """[row, token, ..., age] from [row, ..., time], newest first. The last patch is whole."""
        window, patch = self.config.history, self.config.patch
        padding = window - patch + -series.shape[-1] % patch
        newest_first = F.pad(series.flip(-1), (0, padding)).unfold(-1, window, patch)
        return newest_first.movedim(-2, 1).flip(1).flatten(0, 1)

    def forward(self, values: Tensor) -> Tokens:
        """values: [series, variate, time], NaN where missing."""
        rows = values.flatten(0, 1).float()
        filled, recent = forward_filled(rows), self.recent
        observed = self._windows((~rows.isnan()).float())
        age = torch.arange(observed.shape[-1], device=rows.device)
        length = (observed * (age + 1)).amax(-1, keepdim=True)
        levels = self._windows(filled)
        last = levels[:, :1].clone()
        levels = levels.sub_(last).mul_(age < length)

        weights = observed * (torch.exp(-age / 96) + 0.03)
        weights /= weights.sum(-1, keepdim=True).clamp(min=1e-9)
        mean = (weights * levels).sum(-1, keepdim=True)
        scale = (weights * (levels - mean).square_()).sum(-1, keepdim=True).sqrt()
        inverse = torch.where(scale > 0, 1 / scale, 0)
        levels, mean = levels.mul_(inverse), mean * inverse
        changes = F.pad(levels.diff(), (0, 1)).mul_(age + 1 < length).neg_()
        step = (weights * changes.abs()).sum(-1, keepdim=True)

        signals = self._windows(bands(filled))
        evidence = lag_evidence(signals, observed, length[:, 0].long())
        past, future, chosen = self.lags(levels, changes, length, evidence)
        seen = observed[:, None, :recent]
        misses = (levels[:, None, :recent] - past - (levels[:, None, :1] - past[..., :1])) * seen
        miss = (misses.detach().square().mean(-1, keepdim=True) + 1e-6).sqrt()
        ahead = future - past[..., :1]

        def average(series: Tensor, mask: Tensor, steps: int) -> Tensor:
            return series[..., :steps].sum(-1) / mask[..., :steps].sum(-1).clamp(min=1)

        known = levels * observed
        low, high = known.aminmax(dim=-1, keepdim=True)
        spans = (length - 1).clamp(min=1).minimum(age.new_tensor(SLOPE_SPANS))
        slopes = -levels.gather(-1, spans.long()) / spans
        offsets = [
            *(average(misses, seen, steps) for steps in (4, recent)),
            past[..., 0] * (torch.arange(LAG_HEADS, device=rows.device) < LAG_HEADS // 2),
            torch.stack([average(known, observed, steps) for steps in (4, 16)], dim=-1),
            mean,
            _squash(low),
            _squash(high),
        ]
        steps_ahead = 1 + torch.arange(self.config.horizon, device=rows.device)
        ramps = slopes[..., None] * torch.minimum(
            steps_ahead, 2 * spans[..., None].sqrt() * steps_ahead.sqrt()
        )
        flat = torch.cat(offsets, dim=-1)[..., None].expand(-1, -1, len(steps_ahead))
        blur = torch.exp(-((steps_ahead[:, None] - steps_ahead) / 4).square())
        blur = blur.masked_fill(blur < 1e-4, 0) / blur.sum(0)
        guides = torch.cat([ahead, ahead @ blur - ahead, flat, ramps], dim=1)

        blocks = (BLOCKS, -1)
        coverage = observed.unflatten(-1, blocks).mean(-1)
        block_means = known.unflatten(-1, blocks).mean(-1) / coverage.clamp(min=1e-3)
        count = observed.sum(-1, keepdim=True)
        fast = signals[..., : 4 * recent] * inverse[..., None]
        memory = [(fast[..., lag:] * fast[..., :-lag]).sum(-1) for lag in range(1, SHORT_LAGS + 1)]
        repeats = (changes[:, : 2 * recent] == 0).float().mean(-1, keepdim=True)
        about = [mean, _squash(low), _squash(high), (step + 1e-3).log(), repeats]
        features = [
            _squash(levels[:, : 2 * recent] - mean) * observed[:, : 2 * recent],
            _squash(changes[:, :recent] / (step + 1e-3)),
            1 - observed[:, :recent],
            _squash(block_means - mean) * coverage.ceil(),
            coverage - 0.5,
            2 * torch.cat(memory, dim=-1) / (fast.square().sum(-1) + 1e-6).repeat(1, SHORT_LAGS),
            *about,
            count.clamp(min=1).log() - 5,
            4 / count.clamp(min=1).sqrt(),
            (misses / miss).flatten(1),
            _squash(ahead).flatten(1) / 2,
            miss.log().flatten(1) + 1,
            chosen.flatten(1),
        ]
        parts = (
            torch.cat(features, dim=-1),
            guides,
            last[:, 0],
            scale[:, 0],
            step[:, 0],
            count[:, 0],
        )
        return Tokens(*(part.unflatten(0, (*values.shape[:2], -1)) for part in parts))
