"""What the loop and a model's folder need of any network."""

from collections.abc import Callable

from torch import Tensor, nn

from tsloom.models.config import ModelConfig


class BaseNetwork(nn.Module):
    """`forward` takes values [series, variate, time], NaN where missing."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    def calibrate(self, read: Callable[[], Tensor]) -> None:
        """Fill any buffers before the first step, from training series [series, variate, time]."""
