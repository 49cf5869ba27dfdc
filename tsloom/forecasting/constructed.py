"""The constructed transformer as a Forecaster."""

from dataclasses import dataclass, field

import numpy as np

from tsloom.forecasting.interface import Forecast, Forecaster, gaussian_forecast, observed_moments
from tsloom.forecasting.linear import iterate_means, iterate_spread
from tsloom.models.constructed.network import ConstructedTransformer


@dataclass(frozen=True)
class ConstructedForecaster(Forecaster):
    """One forward pass gives the next value, the noise variance and the AR coefficients.

    Later steps iterate those coefficients. As with GradientDescent, the forecast is NaN where
    descent diverges, and a network with an intercept sees each context in standard units.
    """

    network: ConstructedTransformer
    # Remark 3.8: read the first max_variates variates of a wider series, and do not refuse it.
    drop_extra_variates: bool = field(default=False, kw_only=True)

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        if self.drop_extra_variates:
            values = values[:, : self.network.max_variates]
        return gaussian_forecast(self._extrapolate, values, horizon, self.network.intercept)

    def _extrapolate(self, values: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        series, d, steps = values.shape
        lags, variates = self.network.max_lags, self.network.max_variates
        values = np.pad(values, ((0, 0), (0, 0), (max(lags - steps, 0), 0)), constant_values=np.nan)
        level, spread = observed_moments(values)  # [series, d, 1]
        readout = self.network(values, fill=level)
        fitted = np.where(readout.diverged[:, None], np.nan, readout.coefficients)
        first, variance = np.where(readout.diverged, np.nan, [readout.mean, readout.variance])

        weights = fitted[:, : lags * variates].reshape(series, lags, variates)[..., :d]
        offset = fitted[:, -1] if self.network.intercept else 0.0
        recent = np.where(np.isnan(values), level, values)[..., ::-1][..., :lags].swapaxes(1, 2)
        mean = iterate_means(weights, offset, recent, level[..., 0], horizon)
        mean[:, 0] = first
        # After a perfect fit, rounding can leave the variance just under 0.
        shock = np.column_stack([np.sqrt(np.maximum(variance, 0)), spread[:, 1:, 0]])
        return mean, iterate_spread(weights, shock, horizon)
