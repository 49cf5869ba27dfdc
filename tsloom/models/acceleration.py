"""Compiling MOIRAI's layers, and recomputing their activations. Neither changes its weights."""

import torch
from torch import nn


def accelerate(
    network: nn.Module, device: torch.device, compile: bool, recompute: bool
) -> list[str]:
    return []
