"""An endless, indexable stream of series from a prior."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsloom.seeds import generator
from tsloom.series.family import Draws
from tsloom.series.priors import Mixture

VALUES_PER_BLOCK = 2**20


def block_size(max_variates: int, length: int) -> int:
    """Series that are drawn together, and stored as one row group."""
    fits = VALUES_PER_BLOCK // (max_variates * length)
    return min(4096, 2 ** max(4, fits.bit_length() - 1))


@dataclass(frozen=True)
class Stream:
    """Series i depends on these fields and i alone, so any prefix is a valid data set.

    Series are simulated together in blocks of a fixed size, each from its own address.
    """

    prior: Mixture
    length: int
    seed: int
    split: str  # train, validation and test share no randomness

    @property
    def block_size(self) -> int:
        if all(one.settings.is_one_series for one in self.prior.families.values()):
            return 1
        return block_size(self.prior.max_variates, self.length)

    def block(self, number: int) -> Iterator[tuple[np.ndarray, Draws]]:
        """One block, as groups of (indices [series], their draws)."""
        rng = generator(self.seed, f"series/{self.split}", number)
        # Shuffled, so that a series' shape says nothing about its index.
        indices = number * self.block_size + rng.permutation(self.block_size)
        for draws in self.prior.draw(rng, self.block_size, self.length):
            yield indices[: len(draws.values)], draws
            indices = indices[len(draws.values) :]
