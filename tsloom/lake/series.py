"""Series by their index, whether they are stored or drawn when they are asked for."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from tsloom.series.streams import block_size

Piece = tuple[np.ndarray, np.ndarray]  # each series' d, and all their variates [variate, time]


class Series(ABC):
    length: int
    max_variates: int

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def variates(self, start: int, stop: int) -> np.ndarray:
        """The d of series [start, stop)."""

    @abstractmethod
    def _pieces(self, start: int, stop: int) -> Iterator[Piece]: ...

    def verify(self, start: int, stop: int) -> None:  # noqa: B027 (optional)
        """Does this reader's part in checking these series, which it may never read itself."""

    def expect(self, start: int, stop: int) -> None:  # noqa: B027 (optional)
        """These will be asked for next, and no earlier ones."""

    def groups(self, start: int, stop: int) -> list[np.ndarray]:
        """Series [start, stop) in index order, as one [series, variate, time] for each d."""
        each = self.variates(start, stop)
        return list(self.take(start + np.arange(len(each)), each).values())

    def take(self, indices: np.ndarray, their_d: np.ndarray) -> dict[int, np.ndarray]:
        """Likewise by d, for rising indices. Long stretches between them are not read.

        Each value is copied once, and beside the result only one piece is held.
        """
        ds, counts = np.unique(their_d, return_counts=True)
        groups = {
            d: np.empty((count, d, self.length), dtype=np.float32)
            for d, count in zip(ds.tolist(), counts.tolist(), strict=True)
        }
        unfilled, is_far = (
            dict(groups),
            np.diff(indices) > block_size(self.max_variates, self.length),
        )
        for run in filter(len, np.split(indices, np.flatnonzero(is_far) + 1)):
            start = int(run[0])
            for each, variates in self._pieces(start, int(run[-1]) + 1):
                own = run[slice(*run.searchsorted([start, start + len(each)]))] - start
                firsts, start = (each.cumsum() - each)[own], start + len(each)
                for d in np.unique(each[own]).tolist():
                    rows = firsts[each[own] == d, None] + np.arange(d)
                    place, unfilled[d] = np.split(unfilled[d], [len(rows)])
                    variates.take(rows, axis=0, out=place, mode="clip")  # "raise" would copy twice
        return groups
