"""Fresh test series of one (d, q), and every forecaster's errors on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tsloom.evaluation.results import table
from tsloom.evaluation.scores import BAYES, MEAN, ORACLE, Errors, score
from tsloom.forecasting.bayes import Bayes
from tsloom.forecasting.interface import Forecaster
from tsloom.forecasting.linear import GradientDescent, LeastSquares
from tsloom.forecasting.naive import Mean, Persistence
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

    def errors(self, models: Mapping[str, Forecaster], contexts: Sequence[int]) -> Errors:
        """One origin for each context. All forecast the same step, so contexts are paired too."""
        prior = self.prior.for_testing(self.d, self.q)
        chunks = []
        for start in range(0, self.series, _SERIES_PER_CHUNK):
            rng = generator(self.seed, "series/test", self.d, self.q, start)
            count = min(_SERIES_PER_CHUNK, self.series - start)
            for draws in prior.draw(rng, count, max(contexts) + 1):
                chunks.append(_errors({**models, **self._baselines(draws)}, draws, contexts))
        return Errors(
            {name: np.concatenate([c.misses[name] for c in chunks]) for name in chunks[0].misses},
            np.concatenate([chunk.noise_variance for chunk in chunks]),
        )

    def _baselines(self, draws: Draws) -> dict[str, Forecaster]:
        """All are told the true order, as in the paper."""
        return {
            MEAN: Mean(level=0.0),
            "persistence": Persistence(),
            "least_squares": LeastSquares(self.q),
            "gradient_descent_50": GradientDescent(self.q, steps=50),
            "gradient_descent_100": GradientDescent(self.q, steps=100),
            BAYES: Bayes(
                self.q, self.prior, draws.noise_variance, draws.parameters.get("covariate_memory")
            ),
        }


def _errors(models: Mapping[str, Forecaster], draws: Draws, contexts: Sequence[int]) -> Errors:
    pasts = [draws.values[..., -1 - context : -1] for context in contexts]
    assert draws.conditional_mean is not None
    truth = draws.conditional_mean[:, -1:]
    misses = {
        name: np.concatenate([model.predict(past).mean for past in pasts], axis=1) - truth
        for name, model in models.items()
    }
    return Errors(misses | {ORACLE: np.zeros((len(truth), len(contexts)))}, draws.noise_variance)


def context_table(
    cells: Sequence[Cell], errors: Sequence[Errors], contexts: Sequence[int], **labels: str | int
) -> pl.DataFrame:
    """Scores at each context: for each cell, and pooled over them with d and q null."""
    tables = []
    for origin, context in enumerate(contexts):
        here = [cell_errors.at_origin(origin) for cell_errors in errors]
        tables.append(table(score(here), context=context, **labels))
        for cell, one in zip(cells, here, strict=True):
            tables.append(table(score([one]), context=context, d=cell.d, q=cell.q, **labels))
    return pl.concat(tables)
