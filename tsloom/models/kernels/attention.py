"""Joint and split attention through attention.c.

Torch's own kernel skips nothing under a mask by time, and is slow on small heads.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from tsloom.models.kernels.build import call, is_cpu_training, library

_LARGEST_HEAD = 256  # a block's rows are on the stack


def applies(query: Tensor) -> bool:
    size = query.shape[-1]
    return is_cpu_training(query) and size <= _LARGEST_HEAD and bool(library("attention", size))


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    steps: int,
    causal: bool,
    gaps: Tensor | None = None,
    within: int = 0,
) -> Tensor:
    """Each is [series, token, head, size]. The queries are those of the first variates.

    `gaps` [head] is added to the logits within a variate. With `within`, that many heads see their
    own variate alone, and the rest their own step.
    """
    gaps = query.new_zeros(query.shape[2]) if gaps is None else gaps
    parts = (part.float().contiguous() for part in (query, key, value, gaps))
    return _Attend.apply((steps, within, causal), *parts)


def _run(pattern: tuple[int, int, bool], query: Tensor, key: Tensor, *rest: Tensor | None) -> None:
    (steps, within, causal), (series, tokens, heads, size) = pattern, key.shape
    threads = torch.get_num_threads()
    # No less than attention.c lays out, whatever the vectors' width.
    memory = torch.empty(threads, (tokens + 24) * (4 * (size + 16) + 16))
    shape = series, query.shape[1] // steps, tokens // steps, steps, heads, within, causal
    call("attention", size, "attend", *shape, threads, memory, memory.shape[1], query, key, *rest)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pattern: tuple[int, int, bool], *inputs: Tensor) -> Tensor:
        mixed, level = torch.empty_like(inputs[0]), torch.empty(inputs[0].shape[:-1])
        _run(pattern, *inputs, mixed, level, *[None] * 5)
        context.save_for_backward(*inputs, mixed, level)
        context.pattern = pattern
        return mixed

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        query, key, *_ = saved = context.saved_tensors
        # With fewer queries than keys, split attention leaves some keys unread.
        fresh = torch.empty_like if query.shape == key.shape else torch.zeros_like
        to_parts, to_gaps = [fresh(part) for part in saved[:3]], torch.empty(key.shape[::2])
        _run(context.pattern, *saved, gradient.contiguous(), *to_parts, to_gaps)
        return None, *to_parts, to_gaps.sum(0)
