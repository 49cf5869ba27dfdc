"""Matrix products through oneDNN. On AMD's processors, torch's default is half as quick."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tsloom.models.kernels.build import is_cpu_training

_IMAGES = 16  # torch gives a 1 x 1 convolution to oneDNN from this many on
_LEAST_PRODUCTS = 2**22  # below this, starting it costs more than it saves


@cache
def _is_quicker() -> bool:
    processor = Path("/proc/cpuinfo")
    is_amd = processor.exists() and "AuthenticAMD" in processor.read_text()
    return is_amd and torch.backends.cpu.get_cpu_capability() == "AVX512"


def as_convolution(rows: Tensor, weight: Tensor) -> Tensor:
    """rows @ weight.T, for a multiple of 16 rows."""
    images = rows.reshape(_IMAGES, -1, 1, rows.shape[-1]).permute(0, 3, 1, 2)
    products = F.conv2d(images, weight[..., None, None])
    return products.permute(0, 2, 3, 1).reshape(*rows.shape[:-1], -1)


class Linear(nn.Linear):
    """With no bias."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def forward(self, rows: Tensor) -> Tensor:
        if is_cpu_training(rows) and not torch.is_autocast_enabled("cpu") and _is_quicker():
            count = rows.shape[:-1].numel()
            if count % _IMAGES == 0 and count * self.weight.numel() >= _LEAST_PRODUCTS:
                return as_convolution(rows, self.weight)
        return super().forward(rows)
