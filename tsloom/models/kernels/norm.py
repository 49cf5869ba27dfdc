"""RMSNorm through norm.c. On a CPU, torch builds it from many small steps."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from tsloom.models.kernels.build import call, is_cpu_training, library


class RMSNorm(nn.RMSNorm):
    def is_fused(self, rows: Tensor) -> bool:
        return is_cpu_training(rows) and library("norm", rows.shape[-1]) is not None

    def forward(self, rows: Tensor) -> Tensor:
        """rows: [series, token, ..., size]."""
        return self.fused(rows) if self.is_fused(rows) else super().forward(rows)

    def fused(self, rows: Tensor, turn: Tensor | None = None) -> Tensor:
        """Then rotates each pair by its token's cosine and sine, turn [token, ..., size / 2, 2]."""
        return _Normalise.apply(rows.contiguous(), self.weight, turn, self.eps)


def _run(function: str, eps: float, rows: Tensor, *rest: Tensor | None) -> None:
    shape = *rows.shape[:2], rows.shape[2:-1].numel()
    call("norm", rows.shape[-1], function, *shape, torch.get_num_threads(), eps, rows, *rest)


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, gain: Tensor, turn: Tensor, eps: float) -> Tensor:
        _run("forward", eps, rows, gain, turn, out := torch.empty_like(rows))
        context.save_for_backward(rows, gain, turn)
        context.eps = eps
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        rows, gain, _ = saved = context.saved_tensors
        to_rows, to_gain = torch.empty_like(rows), torch.zeros(len(rows), len(gain))
        _run("backward", context.eps, *saved, gradient.contiguous(), to_rows, to_gain)
        return to_rows, to_gain.sum(0), None, None
