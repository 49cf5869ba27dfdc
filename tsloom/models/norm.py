"""RMSNorm. On a CPU torch builds it from many small steps, and this takes about half of them."""

from typing import Any

import torch
from torch import Tensor, nn


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, gain: Tensor, eps: float) -> Tensor:
        length = torch.linalg.vector_norm(rows, dim=-1, keepdim=True)
        inverse = length.square_().div_(len(gain)).add_(eps).rsqrt_()
        unit = rows * inverse
        context.save_for_backward(unit, inverse, gain)
        return unit * gain

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        unit, inverse, gain = context.saved_tensors
        products = (gradient * unit).reshape(-1, len(gain))
        along = (products @ gain).view_as(inverse)
        to_rows = (gradient * gain).addcmul_(unit, along, value=-1 / len(gain)).mul_(inverse)
        return to_rows, products.sum(0), None


class RMSNorm(nn.RMSNorm):
    def forward(self, rows: Tensor) -> Tensor:
        if rows.is_cuda or torch.compiler.is_compiling():
            return super().forward(rows)
        return _Normalise.apply(rows, self.weight, self.eps)
