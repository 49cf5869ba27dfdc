"""Fresh test series of one (d, q), and every forecaster's errors on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import polars as pl

from tsloom.forecasting.bayes import Bayes
from tsloom.forecasting.interface import Forecaster
from tsloom.forecasting.linear import GradientDescent, LeastSquares
from tsloom.forecasting.naive import Mean, Persistence
from tsloom.lake.storage import Location
from tsloom.scoring.expected import Misses, score
from tsloom.scoring.losses import Shape, losses_table
from tsloom.scoring.names import BAYES, LEAST_SQUARES, MEAN, ORACLE, PERSISTENCE
from tsloom.scoring.results import table
from tsloom.seeds import generator
from tsloom.series.family import Draws
from tsloom.series.priors import ARPrior

_SERIES_PER_CHUNK = 1024


@dataclass(frozen=True)
class Cell:
    prior: ARPrior
    d: int
    q: int
    series: int
    seed: int

    def misses(self, models: Mapping[str, Forecaster], contexts: Sequence[int]) -> Misses:
        """One origin for each context. All forecast the same step, so contexts are paired too."""
        baselines = _baseline_misses(self, tuple(contexts))
        misses = _joined([_misses(models, draws, contexts) for draws in self.draws(max(contexts))])
        return Misses(misses | baselines.misses, baselines.noise_variance)

    def stored_misses(self, folders: Mapping[str, Location], contexts: Sequence[int]) -> Misses:
        from tsloom.models.forecaster import load_scored

        return self.misses(
            {name: load_scored(folder) for name, folder in folders.items()}, contexts
        )

    def draws(self, context: int) -> Iterator[Draws]:
        prior = self.prior.for_testing(self.d, self.q)
        for start in range(0, self.series, _SERIES_PER_CHUNK):
            rng = generator(self.seed, "series/test", self.d, self.q, start)
            yield from prior.draw(rng, min(_SERIES_PER_CHUNK, self.series - start), context + 1)

    def baselines(self, draws: Draws) -> dict[str, Forecaster]:
        """All are told the true order, as in the paper."""
        found: dict[str, Forecaster] = {
            MEAN: Mean(level=0.0),
            PERSISTENCE: Persistence(),
            LEAST_SQUARES: LeastSquares(self.q),
            "gradient_descent_50": GradientDescent(self.q, steps=50),
            "gradient_descent_100": GradientDescent(self.q, steps=100),
        }
        if self.prior.has_bayes:
            memory = draws.parameters.get("covariate_memory")
            found[BAYES] = Bayes(self.q, self.prior, draws.noise_variance, memory)
        return found


@lru_cache(maxsize=32)  # a study scores many networks on the same series
def _baseline_misses(cell: Cell, contexts: tuple[int, ...]) -> Misses:
    misses, noise = [], []
    for draws in cell.draws(max(contexts)):
        misses.append(_misses(cell.baselines(draws), draws, contexts))
        noise.append(draws.noise_variance)
    oracle = {ORACLE: np.zeros((cell.series, len(contexts)))}
    return Misses(_joined(misses) | oracle, np.concatenate(noise))


def misses_of(
    forecast: Callable[[np.ndarray], np.ndarray], draws: Draws, contexts: Sequence[int]
) -> np.ndarray:
    """[series, context]. `forecast` gives each past's next value."""
    assert draws.conditional_mean is not None
    found = [forecast(draws.values[..., -1 - context : -1]) for context in contexts]
    return np.column_stack(found) - draws.conditional_mean[:, -1:]


def _misses(
    models: Mapping[str, Forecaster], draws: Draws, contexts: Sequence[int]
) -> dict[str, np.ndarray]:
    def next_value(model: Forecaster, past: np.ndarray) -> np.ndarray:
        return model.predict(past).mean

    return {
        name: misses_of(partial(next_value, model), draws, contexts)
        for name, model in models.items()
    }


def _joined(chunks: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def context_table(
    cells: Mapping[Shape, Misses],
    groups: Mapping[Shape, str],
    contexts: Sequence[int],
    **labels: str | int,
) -> pl.DataFrame:
    """Scores at each context: for each cell, and pooled over them with d and q null."""
    tables = []
    for origin, context in enumerate(contexts):
        here = {shape: misses.at_origin(origin) for shape, misses in cells.items()}
        tables.append(table(score(list(here.values())), context=context, **labels))
        for (d, q), one in here.items():
            group = groups[d, q]
            tables.append(table(score([one]), context=context, d=d, q=q, group=group, **labels))
    return pl.concat(tables)


def context_losses(
    cells: Mapping[Shape, Misses], contexts: Sequence[int], **labels: str | int
) -> pl.DataFrame:
    rows = []
    for (d, q), errors in cells.items():
        for origin, context in enumerate(contexts):
            here, place = errors.at_origin(origin), {"d": d, "q": q, "context": context}
            rows += [{"model": name, "loss": here.squared(name), **place} for name in here.misses]
    return losses_table(rows, labels)
