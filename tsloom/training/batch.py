"""The one batch format."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True)
class Batch:
    """A batch, or one worker's rows of it."""

    values: np.ndarray  # [series, variate, context + horizon]; the last steps are only labels
    horizon: int = 1


class Seat(NamedTuple):
    """A worker's place among those that share each batch."""

    rank: int = 0
    workers: int = 1

    def rows(self, batch_size: int) -> slice:
        return slice(*(batch_size * edge // self.workers for edge in (self.rank, self.rank + 1)))

    @property
    def turns(self) -> slice:
        """Its part of a list of jobs that are dealt out in turn."""
        return slice(self.rank, None, self.workers)


ALONE = Seat()
