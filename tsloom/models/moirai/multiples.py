"""From a period to the lags that are its multiples, and back."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F


class _Sparse:
    """A matrix [out, in] that is nearly all 0, which a CPU gains by skipping."""

    def __init__(self, matrix: Tensor) -> None:
        outs, self.ins = matrix.nonzero().T.contiguous()
        self.matrix, self.weights = matrix, matrix[outs, self.ins]
        self.starts = torch.searchsorted(outs, torch.arange(len(matrix), device=matrix.device))

    def __call__(self, rows: Tensor) -> Tensor:
        """[..., in] to [..., out]."""
        if not rows.is_cpu:
            return rows @ self.matrix.T
        columns, weights = rows.flatten(0, -2).T.contiguous(), self.weights.to(rows.dtype)
        sums = F.embedding_bag(
            self.ins, columns, self.starts, mode="sum", per_sample_weights=weights
        )
        return sums.T.contiguous().unflatten(0, rows.shape[:-1])


class Multiples:
    """For the periods up to half the window. The k-th multiple weighs decay^(k - 1)."""

    def __init__(self, window: int, decay: float, device: torch.device) -> None:
        lag = torch.arange(window, device=device)
        period = lag[: window // 2, None].clamp(min=1)
        is_multiple = (lag % period == 0) & (lag > 0)
        weights = is_multiple * decay ** (lag // period - 1).clamp(min=0)
        weights = weights.masked_fill(weights < 1e-3, 0)
        self.periods = len(weights)
        self.pooled, self.spread = _Sparse(weights), _Sparse(weights.T)
        # [length, period]: the weight of the multiples that a series of this length holds
        self.within = F.pad(weights.cumsum(-1), (1, 0)).T.contiguous()


@lru_cache(maxsize=16)
def multiples(window: int, decay: float, device: torch.device) -> Multiples:
    with torch.inference_mode(False):  # a training may use what a forecast has cached
        return Multiples(window, decay, device)
