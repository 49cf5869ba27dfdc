"""Seeing a network's attention logits, which the fused kernel never holds, and Attn-L-Reg on them.

Zhang, Wang, Shen and Qiang, "Enhancing Time Series Forecasting via Logic-Inspired Regularization".
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Logits(NamedTuple):
    scores: Tensor  # [..., query, key]: QK' / sqrt(head size), before any bias and the softmax
    visible: Tensor | None = None  # [query, key]; None: every pair


class Attention(nn.Module):
    """While it is watched, it works its logits out and adds them to `seen`."""

    seen: list[Logits] | None = None

    def show(self, query: Tensor, key: Tensor, visible: Tensor | None = None) -> None:
        """query, key: [..., token, head_size]."""
        assert self.seen is not None
        self.seen.append(Logits((query * query.shape[-1] ** -0.5) @ key.mT, visible))


@contextmanager
def watching(network: nn.Module) -> Iterator[list[list[Logits]]]:
    """The logits of each layer, from the passes made inside."""
    layers = [module for module in network.modules() if isinstance(module, Attention)]
    seen: list[list[Logits]] = [[] for _ in layers]
    for layer, own in zip(layers, seen, strict=True):
        layer.seen = own
    try:
        yield seen
    finally:
        for layer in layers:
            layer.seen = None


def mean_size(layer: Sequence[Logits]) -> Tensor:
    """The mean absolute logit over series, heads and visible pairs."""
    total, count = [], []
    for scores, visible in layer:
        each_pair = scores.float().abs().flatten(0, -3).sum(0)
        visible = torch.ones_like(each_pair) if visible is None else visible
        total.append((each_pair * visible).sum())
        count.append(visible.sum() * scores.shape[:-2].numel())
    return torch.stack(total).sum() / torch.stack(count).sum()


def penalty(seen: Sequence[Sequence[Logits]], weights: Sequence[float]) -> Tensor:
    terms = [weight * mean_size(layer) for weight, layer in zip(weights, seen, strict=True)]
    return torch.stack(terms).sum()
