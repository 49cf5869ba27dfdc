"""A network's settings. Free of torch, so that planning a run stays quick."""

from dataclasses import dataclass

from tsloom.checks import check_between, check_choice
from tsloom.errors import InputError
from tsloom.settings import optional

OBJECTIVES = ("causal", "masked")


def gated_width(width: int) -> int:
    """Of the feed-forward layer: as many parameters as an ungated one of 4 x width."""
    return (width * 8 // 3 + 7) // 8 * 8


@dataclass(frozen=True)
class ModelConfig:
    architecture: str = "moirai"
    width: int = 64
    layers: int = 4
    heads: int = 4
    # causal: every step predicts the next from its past. masked: one hidden step, as published.
    objective: str = "causal"
    # Each token embeds this many of its own and the target's last values. 0: its own value alone.
    history: int = 0
    # The published base suits long contexts. A lower one tells near steps apart more sharply.
    rotary_base: float = 10_000.0
    # joint: every head sees every token, as published. split: along time or across variates.
    attention: str = optional("joint")
    activation: str = optional("softmax")  # of the attention scores; or relu, as in the theory
    variate_bias: bool = optional(True)
    feed_forward: int | None = optional(None)  # the gated layer's width; null: 8/3 x width
    specialise_heads: bool = optional(True)  # false: all heads start alike, as published
    role_scale: float = optional(
        0.3
    )  # the first size of the vectors that mark target and covariate
    output_scale: float = optional(1.0)  # shrinks what each fresh layer adds to its input

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def across_heads(self) -> int:
        """With split attention, those that look across variates."""
        return max(1, self.heads // 4)

    @property
    def hidden(self) -> int:
        return self.feed_forward or gated_width(self.width)

    @property
    def token_features(self) -> int:
        return 2 * self.history or 1

    @property
    def causal(self) -> bool:
        return self.objective == "causal"

    def check(self, section: str) -> None:
        check_between(f"{section}.width", self.width, 4, 16_384)
        check_between(f"{section}.layers", self.layers, 1, 256)
        check_between(f"{section}.heads", self.heads, 1, 256)
        check_between(f"{section}.history", self.history, 0, 1024)
        check_between(f"{section}.rotary_base", self.rotary_base, 1)
        check_between(f"{section}.role_scale", self.role_scale, 0, 100)
        check_between(f"{section}.output_scale", self.output_scale, 0, 100)
        if self.feed_forward is not None:
            check_between(f"{section}.feed_forward", self.feed_forward, 1, 65_536)
        check_choice(f"{section}.objective", self.objective, OBJECTIVES)
        check_choice(f"{section}.architecture", self.architecture, ["moirai"])
        check_choice(f"{section}.attention", self.attention, ["joint", "split"])
        check_choice(f"{section}.activation", self.activation, ["softmax", "relu"])
        if self.attention == "split":
            check_between(f"{section}.heads, with split attention,", self.heads, 2, 256)
            if self.activation != "softmax" or not self.variate_bias:
                raise InputError(
                    f"{section}.activation and {section}.variate_bias apply to joint attention "
                    f"alone. Set {section}.attention=joint."
                )
        if self.width % (4 * self.heads):
            raise InputError(
                f"{section}.width ({self.width}) must be a multiple of 4 x {section}.heads "
                f"({4 * self.heads}), since half of each head is rotated in pairs."
            )
