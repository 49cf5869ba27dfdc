"""What is known of an architecture before it is built. Free of torch, for planning."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tsloom.models.config import ModelConfig

# What a network is for, which decides the experiments that can score it.
IN_CONTEXT = "in_context"  # any series' target, from its context alone
LONG_HORIZON = "long_horizon"  # every column of the table that it was trained on
STREAMING = "streaming"  # every column of a stream, learning as it goes
POINTS = "points"  # a function's value at the next of some unordered points


@dataclass(frozen=True)
class Blueprint:
    task: str
    keys: tuple[str, ...]  # those of ModelConfig's OWN_KEYS that it reads
    check: Callable[["ModelConfig", str], None]  # (config, its section)
    parameters: Callable[["ModelConfig"], int]
    flops: Callable[["ModelConfig", int, int], int]  # forward, for (variates, steps) of one series
    fixed_context: bool = False  # it reads `history` steps, no more and no fewer
