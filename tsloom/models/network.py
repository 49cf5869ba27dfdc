"""What the loop and a model's folder need of any network."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tsloom.models.architecture import Architecture
from tsloom.plug_ins.registry import resolved


class BaseNetwork(nn.Module):
    """`forward` takes values [series, variate, time], NaN if missing, to a `NetworkOutput`."""

    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self.config: Any = config

    def calibrate(self, read: Callable[[], Tensor]) -> None:
        """Fill any buffers before the first step, from training series [series, variate, time]."""

    def start_from(self, other: "BaseNetwork") -> None:
        """Take the weights of one that its settings `can_start_from`."""
        self.load_state_dict(other.state_dict())

    def adaptable(self, context: int) -> tuple["BaseNetwork", int]:
        """The part that a few series of a user's should change, and the steps that it reads."""
        return self, context

    def passes_on_a_cpu(self, shape: torch.Size) -> int:
        """The parts to take a batch of this shape in, where that is quicker and changes nothing."""
        return 1

    def accelerate(self, device: torch.device, compile: bool, recompute: bool) -> list[str]:
        """Returns a warning for each wish that cannot be met."""
        unmet = "train.compile and train.recompute are for MOIRAI, and change nothing here."
        return [unmet] if compile or recompute else []


def build_network(config: Architecture, seed: int) -> BaseNetwork:
    """Fresh weights that depend on the seed alone. The caller's random state is left as it was."""
    kind = resolved(config.network)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return kind(config)
