"""SwiGLU's gating through gate.c, which reads each of its large inputs once."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from tsloom.models.kernels.build import call, is_cpu_training, library

_SIZE = 16


def gated(gate: Tensor, up: Tensor) -> Tensor:
    if is_cpu_training(gate) and gate.numel() % _SIZE == 0 and library("gate", _SIZE):
        return _Gate.apply(gate.contiguous(), up.contiguous())
    return F.silu(gate) * up


def _run(function: str, *tensors: Tensor) -> None:
    call("gate", _SIZE, function, tensors[0].numel() // _SIZE, torch.get_num_threads(), *tensors)


class _Gate(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, gate: Tensor, up: Tensor) -> Tensor:
        _run("forward", gate, up, out := torch.empty_like(gate))
        context.save_for_backward(gate, up)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        saved = context.saved_tensors
        changes = tuple(map(torch.empty_like, saved))
        _run("backward", *saved, gradient.contiguous(), *changes)
        return changes
