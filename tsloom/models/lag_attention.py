"""Attention over lags: each head continues a series with what followed at the lags it favours.

A transformer can learn to copy from a period ago, but needs far more training than a CPU gives.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tsloom.models.patch_sizes import BANDS, EVIDENCE, LAG_HEADS

_GAIN = 8.0  # scores have to be large, and a weight moves by about the learning rate each step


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
        spectrum = torch.fft.rfft(source, size)
        context.spectrum, context.sizes = spectrum, (size, source.shape[-1], past)
        sums = torch.fft.irfft(torch.fft.rfft(weights, size).mul_(spectrum.conj_physical()), size)
        return torch.cat([sums[..., size - past + 1 :], sums[..., : horizon + 1]], dim=-1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        size, window, past = context.sizes
        spread = torch.fft.irfft(torch.fft.rfft(gradient, size).mul_(context.spectrum), size)
        return spread[..., past - 1 : past - 1 + window], None, None, None


class LagAttention(nn.Module):
    def __init__(self, window: int, past: int, horizon: int) -> None:
        super().__init__()
        self.past, self.horizon = past, horizon
        query = torch.zeros(LAG_HEADS, EVIDENCE + 2)
        query[:, :BANDS] = 0.4 + 0.15 * torch.randn(LAG_HEADS, BANDS)
        query[:, BANDS:EVIDENCE] = 0.15
        query[:, -1] = torch.tensor([-0.02, -0.25]).repeat(LAG_HEADS // 2)  # all cycles, or recent
        self.query = nn.Parameter(query)
        self.lag_bias = nn.Parameter(torch.zeros(LAG_HEADS, window))

    def forward(self, levels: Tensor, changes: Tensor, length: Tensor, evidence: Tensor) -> Analogues:
        """levels, changes: [token, age], 0 from `length` [token, 1] on. evidence: [token, _, lag]."""
        window = levels.shape[-1]
        lag = torch.arange(window, device=levels.device)
        distance = torch.stack([lag / 128, lag.clamp(min=1).log()])  # [2, lag]
        query = _GAIN * self.query
        bias = query[:, EVIDENCE:] @ distance + 2 * self.lag_bias
        closed = ((lag >= length) * -1e4).index_fill_(1, lag[:1], -2e4)
        each = query[:, :EVIDENCE].expand(len(levels), -1, -1)
        weights = torch.baddbmm(bias, each, evidence).add_(closed[:, None]).softmax(-1)

        sources = torch.stack([levels, changes], dim=1)[:, :, None]
        sums = _Copy.apply(weights.unflatten(1, (2, -1)), sources, self.past, self.horizon)
        # A step averages over the lags that lead to a known value: not the future, nor the void.
        steps = torch.arange(1 - self.past, self.horizon + 1, device=levels.device)
        ends = torch.cat([length - 1 + steps, (steps - 1).expand(len(levels), -1)], dim=-1)
        ends = ends.clamp(0, window - 1).long()[:, None].expand(-1, LAG_HEADS, -1)
        longest, too_short = weights.cumsum(-1).gather(-1, ends).chunk(2, dim=-1)
        level, change = (sums.flatten(1, 2) / (longest - too_short + 2e-4)).chunk(2, dim=1)
        paths = torch.cat([level, change.cumsum(-1)], dim=1)

        chosen = weights.detach()
        seen = torch.cat([chosen @ evidence.mT, chosen @ distance[1:].T / 4], dim=-1)
        return Analogues(paths[..., : self.past].flip(-1), paths[..., self.past :], seen)
