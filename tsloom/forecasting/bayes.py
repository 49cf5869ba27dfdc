"""The Bayes forecast under an AR prior, told d, q, the noise variance and the units."""

from dataclasses import dataclass

import numpy as np

from tsloom.forecasting.linear import LinearForecaster, Regression
from tsloom.seeds import generator
from tsloom.series.priors import ARPrior

_DRAWS_PER_ROUND = 128
_ENOUGH_DRAWS = 64
_MAX_ROUNDS = 64


@dataclass(frozen=True)
class Bayes(LinearForecaster):
    """The ridge posterior that the prior implies, cut down by the prior's own tests.

    Draws come in mirrored pairs, so where none is rejected this is ridge exactly.
    """

    prior: ARPrior
    noise_variance: float | np.ndarray = 1.0  # or [series]
    covariate_memory: np.ndarray | None = None  # [series, covariate]; a certificate depends on it

    def _weights(self, regression: Regression) -> np.ndarray:
        series, features = regression.moment.shape
        noise = np.broadcast_to(self.noise_variance, series)
        deviation = self.prior.coefficient_deviation(features // self.lags, self.lags)
        precision = regression.gram / noise[:, None, None] + np.eye(features) / deviation**2
        covariance = np.linalg.inv(precision)
        ridge = np.einsum("sfg,sg->sf", covariance, regression.moment / noise[:, None])
        return self._mean_of_accepted(ridge, np.linalg.cholesky(covariance), noise)

    def _mean_of_accepted(
        self, mean: np.ndarray, root: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        """The average of the draws from N(mean, root root') that pass the prior's test."""
        series, features = mean.shape
        told = {"noise_variance": noise}
        if self.covariate_memory is not None:
            told["covariate_memory"] = self.covariate_memory
        total, kept = np.zeros_like(mean), np.zeros(series)
        chunk = max(1, 2**22 // (_DRAWS_PER_ROUND * features * features))
        for number in range(_MAX_ROUNDS):
            pending = np.flatnonzero(kept < _ENOUGH_DRAWS)
            for start in range(0, len(pending), chunk):
                rows = pending[start : start + chunk]
                # The same normals for every series, so a forecast does not depend on its batch.
                half = generator(0, "posterior", number).standard_normal(
                    (_DRAWS_PER_ROUND // 2, features)
                )
                draws = mean[rows, None] + np.concatenate([half, -half]) @ root[rows].swapaxes(1, 2)
                candidates = {name: v[rows].repeat(_DRAWS_PER_ROUND, 0) for name, v in told.items()}
                candidates["coefficients"] = draws.reshape(-1, self.lags, features // self.lags)
                passed = self.prior.accepts(candidates).reshape(len(rows), -1)
                total[rows] += np.einsum("sd,sdf->sf", passed, draws)
                kept[rows] += passed.sum(axis=1)
        return np.where(kept[:, None] > 0, total / np.maximum(kept, 1)[:, None], mean)
