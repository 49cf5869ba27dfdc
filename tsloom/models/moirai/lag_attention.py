"""Attention over lags: each head continues a series with what followed at the lags it favours.

A transformer can learn to copy from a period ago, but needs far more training than a CPU gives.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tsloom.models.moirai.architectures import BANDS, EVIDENCE, LAG_HEADS
from tsloom.models.moirai.multiples import multiples

_GAIN = 8.0  # scores have to be large, and a weight moves by about the learning rate each step
_DECAYS = (0.93, 0.8)  # from one cycle to the one before, for levels and for changes


class Analogues(NamedTuple):
    past: Tensor  # [token, head, age]: what each head makes of the steps that are known
    future: Tensor  # [token, head, horizon]
    evidence: Tensor  # [token, head, EVIDENCE + 1]: of the lags that it chose, and their size


class _Copy(torch.autograd.Function):
    """sums[h] = the sum over lags of weights[lag] x source[lag - h], by FFT.

    Autograd's own way back through an FFT takes several times as long.
    """

    @staticmethod
    def forward(context: Any, weights: Tensor, source: Tensor, past: int, horizon: int) -> Tensor:
        size = source.shape[-1] + max(past, horizon)
        size += -size % 128  # such sizes transform more quickly
        spectrum = torch.fft.rfft(source, size)
        context.spectrum, context.sizes = spectrum, (size, source.shape[-1], past)
        sums = torch.fft.irfft(torch.fft.rfft(weights, size).mul_(spectrum.conj_physical()), size)
        return torch.cat([sums[..., size - past + 1 :], sums[..., : horizon + 1]], dim=-1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        size, window, past = context.sizes
        spread = torch.fft.irfft(torch.fft.rfft(gradient, size).mul_(context.spectrum), size)
        return spread[..., past - 1 : past - 1 + window], None, None, None


def _with_cycles(picks: Tensor, length: Tensor) -> Tensor:
    """Of each pair of heads, the first picks a period, and spreads its weight over the cycles."""
    window, heads = picks.shape[-1], list(picks.unbind(1))
    within = torch.arange(window, device=length.device) < length
    for head, decay in zip((0, LAG_HEADS // 2), _DECAYS, strict=True):
        table = multiples(window, decay, picks.device)
        short, long = heads[head].split([table.periods, window - table.periods], dim=-1)
        short = short / table.within[length[:, 0].long()].clamp(min=1)
        heads[head] = (table.spread(short) + F.pad(long, (table.periods, 0))) * within
    return torch.stack(heads, dim=1)


class LagAttention(nn.Module):
    def __init__(self, window: int, past: int, horizon: int) -> None:
        super().__init__()
        self.past, self.horizon = past, horizon
        query = torch.zeros(LAG_HEADS, EVIDENCE + 2)
        query[:, :BANDS] = 0.15
        query[:, BANDS:EVIDENCE] = 0.15
        query[::2, -BANDS - 2 : -2] = 0.4
        query[:, -1] = -0.05
        query[:, -2] = -0.1
        self.query = nn.Parameter(query)
        self.lag_bias = nn.Parameter(torch.zeros(LAG_HEADS, window))

    def forward(
        self, levels: Tensor, changes: Tensor, length: Tensor, evidence: Tensor
    ) -> Analogues:
        """levels, changes: [token, age], 0 past `length` [token, 1]. evidence: [token, _, lag]."""
        window = levels.shape[-1]
        lag = torch.arange(window, device=levels.device)
        distance = torch.stack([lag / 128, lag.clamp(min=1).log()])  # [2, lag]
        query = _GAIN * self.query
        bias = query[:, EVIDENCE:] @ distance + 2 * self.lag_bias
        closed = ((lag >= length) * -1e4).index_fill_(1, lag[:2], -2e4)
        each = query[:, :EVIDENCE].expand(len(levels), -1, -1)
        picks = torch.baddbmm(bias, each, evidence).add_(closed[:, None]).softmax(-1)
        weights = _with_cycles(picks, length)

        sources = torch.stack([levels, changes], dim=1)[:, :, None]
        sums = _Copy.apply(weights.unflatten(1, (2, -1)), sources, self.past, self.horizon)
        # A step averages over the lags that lead to a known value: not the future, nor the void.
        steps = torch.arange(1 - self.past, self.horizon + 1, device=levels.device)
        ends = torch.cat([length - 1 + steps, (steps - 1).expand(len(levels), -1)], dim=-1)
        ends = ends.clamp(0, window - 1).long()[:, None].expand(-1, LAG_HEADS, -1)
        longest, too_short = weights.cumsum(-1).gather(-1, ends).chunk(2, dim=-1)
        level, change = (sums.flatten(1, 2) / (longest - too_short + 2e-4)).chunk(2, dim=1)
        paths = torch.cat([level, change.cumsum(-1)], dim=1)

        chosen = picks.detach()
        seen = torch.cat([(evidence @ chosen.mT).mT, chosen @ distance[1:].T / 4], dim=-1)
        return Analogues(paths[..., : self.past].flip(-1), paths[..., self.past :], seen)
