"""Expected errors on synthetic series, from the true conditional mean and beside Bayes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import erf

from tsloom.scoring.intervals import mean_of
from tsloom.scoring.names import MEAN, best_among
from tsloom.scoring.results import Score
from tsloom.scoring.skill import skill


@dataclass(frozen=True)
class Misses:
    """Every model's misses on the same series. NaN marks a fit that diverged.

    A miss is forecast minus true conditional mean. Adding the noise variance to its square gives
    the expected squared error, with far less spread than the next value itself would bring.
    """

    misses: dict[str, np.ndarray]  # [series, origin], by model
    noise_variance: np.ndarray  # [series]

    def squared(self, model: str) -> np.ndarray:
        return (self.misses[model] ** 2).mean(axis=1) + self.noise_variance

    def absolute(self, model: str) -> np.ndarray:
        """The mean of a folded normal."""
        miss, deviation = self.misses[model], np.sqrt(self.noise_variance)[:, None]
        z = miss / (deviation * np.sqrt(2))
        return (deviation * np.sqrt(2 / np.pi) * np.exp(-(z**2)) + miss * erf(z)).mean(axis=1)

    def at_origin(self, origin: int) -> "Misses":
        misses = {name: miss[:, origin, None] for name, miss in self.misses.items()}
        return Misses(misses, self.noise_variance)

    def where_finite(self, model: str) -> "Misses":
        kept = np.isfinite(self.misses[model]).all(axis=1)
        misses = {name: miss[kept] for name, miss in self.misses.items()}
        return Misses(misses, self.noise_variance[kept])


def score(cells: Sequence[Misses]) -> Iterator[Score]:
    """Every model's scores, pooled over the cells by summing their MSEs."""
    total = sum(len(cell.noise_variance) for cell in cells)
    for model in cells[0].misses:
        kept = [cell.where_finite(model) for cell in cells]
        if lost := total - sum(len(cell.noise_variance) for cell in kept):
            yield Score(model, "diverged", lost, count=total)
        if all(len(cell.noise_variance) for cell in kept):
            yield from _score_model(model, kept)


def _score_model(model: str, cells: Sequence[Misses]) -> Iterator[Score]:
    yield Score(model, "mse", *mean_of([cell.squared(model) for cell in cells]))
    yield Score(model, "mae", *mean_of([cell.absolute(model) for cell in cells]))
    if (best := best_among(cells[0].misses)) not in cells[0].misses:
        return
    excess = [cell.squared(model) - cell.squared(best) for cell in cells]
    yield Score(model, "excess_mse", *mean_of(excess))
    if found := skill(
        *([cell.squared(one)[None] for cell in cells] for one in (model, MEAN, best))
    ):
        yield Score(model, "skill", *found)
