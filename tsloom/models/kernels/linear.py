"""Matrix products through oneDNN. On AMD's processors, torch's default is half as quick."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from tsloom.models.kernels.build import is_cpu_training
from tsloom.models.kernels.product import is_built, product

_LEAST_PRODUCTS = 2**22  # below this, starting it costs more than it saves


@cache
def _is_quicker() -> bool:
    processor = Path("/proc/cpuinfo")
    is_amd = processor.exists() and "AuthenticAMD" in processor.read_text()
    is_wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return is_amd and is_wide and torch.backends.mkldnn.is_available()


def onednn_product(rows: Tensor, weight: Tensor) -> Tensor:
    """rows @ weight.T, by the operation that torch.compile uses."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, None, "none", [], "")


class Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(rows, weight)
        return onednn_product(rows, weight)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        (rows, weight), gradient = context.saved_tensors, gradient.contiguous()
        # oneDNN would first transpose a factor of the second product.
        to_weight = product(gradient.flatten(0, -2).T, rows.flatten(0, -2))
        return onednn_product(gradient, weight.T), to_weight


class Linear(nn.Linear):
    """With no bias."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def forward(self, rows: Tensor) -> Tensor:
        is_large = rows.numel() * self.out_features >= _LEAST_PRODUCTS
        is_plain = rows.is_cpu and rows.dtype == torch.float32 and not torch.compiler.is_compiling()
        if is_plain and is_large and not torch.is_autocast_enabled("cpu") and _is_quicker():
            if torch.is_inference_mode_enabled():
                return onednn_product(rows, self.weight)
            if is_cpu_training(rows) and is_built():
                return Product.apply(rows.contiguous(), self.weight)
        return super().forward(rows)
