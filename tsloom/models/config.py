"""A network's settings. Free of torch, so that planning a run stays quick."""

from dataclasses import dataclass

from tsloom.checks import check_between, check_choice
from tsloom.errors import InputError

OBJECTIVES = ("causal", "masked")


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

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def causal(self) -> bool:
        return self.objective == "causal"

    def check(self, section: str) -> None:
        check_between(f"{section}.width", self.width, 4, 16_384)
        check_between(f"{section}.layers", self.layers, 1, 256)
        check_between(f"{section}.heads", self.heads, 1, 256)
        check_between(f"{section}.history", self.history, 0, 1024)
        check_between(f"{section}.rotary_base", self.rotary_base, 1)
        check_choice(f"{section}.objective", self.objective, OBJECTIVES)
        check_choice(f"{section}.architecture", self.architecture, ["moirai"])
        if self.width % (4 * self.heads):
            raise InputError(
                f"{section}.width ({self.width}) must be a multiple of 4 x {section}.heads "
                f"({4 * self.heads}), since half of each head is rotated in pairs."
            )
