"""The one batch format."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Batch:
    values: np.ndarray  # [series, variate, context + horizon]; the last steps are only labels
    horizon: int = 1

    def share(self, rank: int, workers: int) -> "Batch":
        return Batch(self.values[rank::workers], self.horizon)
