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
    # The rest are for patch_moirai, where `history` is how far back a token looks.
    patch: int = optional(1)  # steps a token
    horizon: int = optional(1)  # steps that each token forecasts
    head: str = optional("mse")  # or quantile, or student_t
    covariates: str = optional("attention")  # or regression, in context: the network sees none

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
    def has_patches(self) -> bool:
        return self.architecture == "patch_moirai"

    @property
    def causal(self) -> bool:
        return self.objective == "causal"

    def check(self, section: str) -> None:
        check_between(f"{section}.width", self.width, 4, 16_384)
        check_between(f"{section}.layers", self.layers, 1, 256)
        check_between(f"{section}.heads", self.heads, 1, 256)
        check_between(f"{section}.history", self.history, 0, 8192)
        check_between(f"{section}.rotary_base", self.rotary_base, 1)
        check_between(f"{section}.role_scale", self.role_scale, 0, 100)
        check_between(f"{section}.output_scale", self.output_scale, 0, 100)
        if self.feed_forward is not None:
            check_between(f"{section}.feed_forward", self.feed_forward, 1, 65_536)
        check_choice(f"{section}.objective", self.objective, OBJECTIVES)
        check_choice(f"{section}.architecture", self.architecture, ["moirai", "patch_moirai"])
        check_choice(f"{section}.attention", self.attention, ["joint", "split"])
        check_choice(f"{section}.activation", self.activation, ["softmax", "relu"])
        if self.attention == "split":
            check_between(f"{section}.heads, with split attention,", self.heads, 2, 256)
            if self.activation != "softmax" or not self.variate_bias:
                raise InputError(
                    f"{section}.activation and {section}.variate_bias apply to joint attention "
                    f"alone. Set {section}.attention=joint."
                )
        self._check_patches(section)
        if self.width % (4 * self.heads):
            raise InputError(
                f"{section}.width ({self.width}) must be a multiple of 4 x {section}.heads "
                f"({4 * self.heads}), since half of each head is rotated in pairs."
            )

    def _check_patches(self, section: str) -> None:
        check_between(f"{section}.patch", self.patch, 1, 256)
        check_between(f"{section}.horizon", self.horizon, 1, 1024)
        check_choice(f"{section}.head", self.head, ["mse", "quantile", "student_t"])
        check_choice(f"{section}.covariates", self.covariates, ["attention", "regression"])
        if not self.has_patches:
            for key in ("patch", "horizon", "head", "covariates"):
                if getattr(self, key) != getattr(ModelConfig, key):
                    raise InputError(
                        f"{section}.{key} needs {section}.architecture=patch_moirai. "
                        "The foundation preset has it."
                    )
            return
        if not self.causal:
            raise InputError(f"patch_moirai is causal. Set {section}.objective=causal.")
        if self.history % 32 or self.history < max(128, 4 * self.patch):
            raise InputError(
                f"{section}.history, with patch_moirai, is how far back a token looks. Make it a "
                f"multiple of 32, and at least {max(128, 4 * self.patch)}, not {self.history}."
            )
