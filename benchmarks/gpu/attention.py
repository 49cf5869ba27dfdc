"""One layer's attention as a training does it, beside FlexAttention, which skips masked blocks."""

from collections.abc import Callable
from functools import partial

import torch
from cases import DEVICE, IS_TOY, SERIES, SMALL, STEPS, VARIATES, seconds, show
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from tsloom.models.moirai.attention import AnyVariateAttention, Layout

TOKENS = VARIATES * STEPS


def _passes(way: Callable[[Tensor, Layout], Tensor], tokens: Tensor, layout: Layout) -> Tensor:
    """Forward and backward, though FlexAttention has no backward pass on a CPU."""
    with torch.set_grad_enabled(not IS_TOY), torch.autocast("cuda", torch.bfloat16, not IS_TOY):
        output = way(tokens, layout)
    if output.requires_grad:
        output.float().sum().backward()
    return output.detach().float()


def main() -> None:
    layer = AnyVariateAttention(SMALL.width, SMALL.heads, True, True).to(DEVICE)
    grid = torch.randn(SERIES, VARIATES, STEPS, SMALL.width, device=DEVICE)
    tokens, layout = grid.flatten(1, 2).requires_grad_(), Layout.of(grid, SMALL)

    # Here tokens go step by step, so that the masked pairs lie together.
    def is_seen(series: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return query // VARIATES >= key // VARIATES

    blocks = create_block_mask(is_seen, None, None, TOKENS, TOKENS, device=DEVICE)

    def skipping(tokens: Tensor, layout: Layout) -> Tensor:
        gaps = layer.same_variate_bias - layer.other_variate_bias

        def biased(
            logit: Tensor, series: Tensor, head: Tensor, query: Tensor, key: Tensor
        ) -> Tensor:
            return logit + gaps[head] * (query % VARIATES == key % VARIATES)

        *both, value = layer.project(tokens, layout, None)
        parts = (  # [series, head, token, head_size]
            part.to(value.dtype).unflatten(1, (VARIATES, STEPS)).transpose(1, 3).flatten(2, 3)
            for part in (*both, value)
        )
        mixed = flex_attention(*parts, biased, blocks).unflatten(2, (STEPS, VARIATES))
        return layer.output(mixed.transpose(1, 3).flatten(3).flatten(1, 2))

    expected = None
    for name, way in {"as trained": layer, "skipping masked blocks": skipping}.items():
        run = partial(_passes, way if IS_TOY else torch.compile(way), tokens, layout)
        output = run()
        expected = output if expected is None else expected
        difference = ((output - expected).norm() / expected.norm()).item()
        show(name, {"ms": 1e3 * seconds(run, 5, rounds=3), "difference": difference})
        assert difference < 0.02


if __name__ == "__main__":
    main()
