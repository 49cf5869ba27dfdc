"""Windows of many real series, drawn from the pieces that a corpus was packed into."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from tsloom.series.family import MAX_VARIATES, Draws, Family
from tsloom.settings import between, setting, settings

_PIECES_PER_DRAW = 16
_FARTHEST_ZERO = 1000  # deviations; further, float32 would lose the series' changes


class Piece(NamedTuple):
    series: Sequence[np.ndarray]  # each [variate, time]
    weights: np.ndarray  # [series]


@settings
class Corpus(Family):
    """Its pieces are attached, and the stage that packs them is an input of its data set."""

    path: str
    columns: tuple[str, ...] = ()  # empty: a list column `target`, or else all that hold numbers
    id_column: tuple[str, ...] = ()
    time_column: str | None = None
    variates: int = setting(4, between(1, MAX_VARIATES))  # the most in a window
    most_steps: int = setting(4096, between(1))  # a longer series is drawn no more often
    validation: float = setting(0.05, between(0.001, 0.5))  # the share that is held out

    no_certificate = "It was recorded, and its law is unknown."

    @property
    def max_variates(self) -> int:
        return self.variates

    def holding(self, read: Callable[[int], Piece], weights: Sequence[float]) -> Self:
        attached = replace(self)
        object.__setattr__(attached, "_pieces", (read, np.array(weights)))
        return attached

    def draw(self, rng: np.random.Generator, count: int, length: int) -> Iterator[Draws]:
        """From a few pieces, so that memory does not grow with the corpus."""
        read, weights = vars(self)["_pieces"]
        picks = rng.choice(len(weights), _PIECES_PER_DRAW, p=weights / weights.sum())
        by_variates: dict[int, list[np.ndarray]] = {}
        for number, size in zip(
            *np.unique(np.resize(picks, count), return_counts=True), strict=True
        ):
            series, own = read(int(number))
            for place in rng.choice(len(own), size, p=own / own.sum()):
                window = self._window(rng, series[place], length)
                by_variates.setdefault(len(window), []).append(window)
        for _, windows in sorted(by_variates.items()):
            yield Draws(np.stack(windows))

    def _window(self, rng: np.random.Generator, series: np.ndarray, length: int) -> np.ndarray:
        """It ends on a value of a random variate, which is its target. A short one is padded."""
        rows = rng.permutation(len(series))[: self.variates]
        seen = np.flatnonzero(~np.isnan(series[rows[0]]))
        if not len(seen):  # in this stretch of a long series
            rows[0] = np.isnan(series).all(axis=1).argmin()
            seen = np.flatnonzero(~np.isnan(series[rows[0]]))
        earliest = min(int(seen.searchsorted(length - 1)), len(seen) // 2)
        stop = seen[rng.integers(earliest, len(seen))] + 1
        values = series[rows, max(0, stop - length) : stop]
        window = np.full((len(rows), length), np.nan, np.float32)
        window[:, -values.shape[1] :] = in_deviations(values)
        return window


def in_deviations(values: np.ndarray) -> np.ndarray:
    """values [variate, time]. 0 stays where it is, unless it is very far from them."""
    count = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)
    size = np.abs(np.nan_to_num(values)).max(axis=1, keepdims=True).astype(float)
    values = values / np.where(size > 0, size, 1)  # so that no square overflows
    mean = np.nansum(values, axis=1, keepdims=True) / count
    unit = np.sqrt(np.nansum((values - mean) ** 2, axis=1, keepdims=True) / count)
    is_far = np.abs(mean) > _FARTHEST_ZERO * unit
    return (values - is_far * mean) / np.where(unit > 1e-14, unit, 1)
