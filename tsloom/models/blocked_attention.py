"""Softmax attention for a CPU, in blocks that fit its cache (Dao et al., "FlashAttention").

Torch's own kernel skips nothing under a mask by time, and wants values as wide as the keys.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

_SCORES_IN_CACHE = 2**17
_QUERIES_PER_BLOCK = 64
_LOG2_E = math.log2(math.e)  # exp2 takes a third of exp's time


class _Block(NamedTuple):
    queries: tuple[slice, slice]  # of [head, token]
    keys: tuple[slice, slice]
    mask: Tensor | None  # additive, for the last keys


def _blocks(query: Tensor, key: Tensor, steps: int) -> Iterator[_Block]:
    heads, queries, _ = query.shape
    keys = key.shape[1]
    if steps:
        asking, asked = queries // steps, keys // steps
        span = min(steps, max(_QUERIES_PER_BLOCK // asking, 8))
        time = torch.arange(span)
        later = time.repeat_interleave(asking)[:, None] < time.repeat_interleave(asked)
        mask = query.new_zeros(later.shape).masked_fill_(later, -math.inf)
        ends = [(start, min(start + span, steps)) for start in range(0, steps, span)]
        spans = [
            (a * asking, b * asking, b * asked, mask[: (b - a) * asking, : (b - a) * asked])
            for a, b in ends
        ]
    else:
        size = math.ceil(queries / math.ceil(queries * keys / _SCORES_IN_CACHE))
        spans = [(a, min(a + size, queries), keys, None) for a in range(0, queries, size)]  # type: ignore[misc]
    for start, stop, visible, own_mask in spans:
        together = torch.get_num_threads() * max(1, _SCORES_IN_CACHE // ((stop - start) * visible))
        for first in range(0, heads, together):
            some = slice(first, first + together)
            yield _Block((some, slice(start, stop)), (some, slice(visible)), own_mask)


def _scores(query: Tensor, key: Tensor, block: _Block) -> Tensor:
    scores = query[block.queries].bmm(key[block.keys].mT)
    if block.mask is not None:
        scores[..., -block.mask.shape[1] :].add_(block.mask)
    return scores


@torch.library.custom_op("tsloom::blocked_attention", mutates_args=())
def _forward(query: Tensor, key: Tensor, value: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The output, and log2 of each query's sum of weights before they are normalised."""
    query = query * _LOG2_E
    mixed, largest = _empty_outputs(query, key, value, steps)
    total = torch.empty_like(largest)
    for block in _blocks(query, key, steps):
        scores = _scores(query, key, block)
        largest[block.queries] = top = scores.amax(-1, keepdim=True)
        weights = scores.sub_(top).exp2_()
        total[block.queries] = weights.sum(-1, keepdim=True)
        mixed[block.queries] = weights.bmm(value[block.keys])
    return mixed.div_(total), largest.add_(total.log2())


@_forward.register_fake
def _empty_outputs(query: Tensor, key: Tensor, value: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    return query.new_empty(*query.shape[:2], value.shape[2]), query.new_empty(*query.shape[:2], 1)


@torch.library.custom_op("tsloom::blocked_attention_backward", mutates_args=())
def _backward(gradient: Tensor, saved: list[Tensor], steps: int) -> list[Tensor]:
    query, key, value, mixed, log_total = saved
    scaled, gradient = query * _LOG2_E, gradient.contiguous()
    shared = (gradient * mixed).sum(-1, keepdim=True)
    to_query, to_key, to_value = (part.zero_() for part in _empty_gradients(gradient, saved, steps))
    for block in _blocks(query, key, steps):
        queries, keys = block.queries, block.keys
        weights = _scores(scaled, key, block).sub_(log_total[queries]).exp2_()
        to_scores = gradient[queries].bmm(value[keys].mT).sub_(shared[queries]).mul_(weights)
        # Each is worked out transposed, since a product with a thin last axis is slow.
        to_value[keys].mT.add_(gradient[queries].mT.bmm(weights))
        to_key[keys].mT.add_(query[queries].mT.bmm(to_scores))
        to_query[queries].mT.copy_(key[keys].mT.bmm(to_scores.mT))
    return [to_query, to_key, to_value]


@_backward.register_fake
def _empty_gradients(gradient: Tensor, saved: list[Tensor], steps: int) -> list[Tensor]:
    return [part.new_empty(part.mT.shape).mT for part in saved[:3]]


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    *tensors, ctx.steps = inputs
    ctx.save_for_backward(*tensors, *output)


def _gradients(context: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *_backward(gradient, list(context.saved_tensors), context.steps), None


_forward.register_autograd(_gradients, setup_context=_keep)


def blocked_attention(query: Tensor, key: Tensor, value: Tensor, causal: bool) -> Tensor:
    """Each is [series, variate, time, head, size]. The query is scaled already."""
    by_time = (part.permute(0, 3, 2, 1, 4) for part in (query, key, value))
    flat = (part.contiguous().flatten(2, 3).flatten(0, 1) for part in by_time)
    series, asking, steps, heads, _ = query.shape
    mixed, _ = _forward(*flat, steps if causal else 0)
    return mixed.view(series, heads, steps, asking, -1).permute(0, 3, 2, 1, 4)
