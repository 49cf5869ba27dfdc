"""Series by their index, whether they are stored or drawn when they are asked for."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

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

    def expect(self, ranges: Sequence[range]) -> None:  # noqa: B027 (optional)
        """These will be asked for next."""

    def groups(self, start: int, stop: int) -> list[np.ndarray]:
        """Series [start, stop) in index order, as one [series, variate, time] for each d.

        Each value is copied once, and beside the result only one piece is held.
        """
        ds, counts = np.unique(self.variates(start, stop), return_counts=True)
        groups = {
            d: np.empty((count, d, self.length), dtype=np.float32)
            for d, count in zip(ds.tolist(), counts.tolist(), strict=True)
        }
        unfilled = dict(groups)
        for each, variates in self._pieces(start, stop):
            firsts = each.cumsum() - each
            for d in np.unique(each).tolist():
                rows = firsts[each == d, None] + np.arange(d)
                place, unfilled[d] = np.split(unfilled[d], [len(rows)])
                variates.take(rows, axis=0, out=place, mode="clip")  # "raise" would copy twice
        return list(groups.values())
