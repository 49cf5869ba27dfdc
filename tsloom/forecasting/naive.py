"""Forecasters that fit nothing."""

from dataclasses import dataclass

import numpy as np

from tsloom.forecasting.interface import Forecast, Forecaster, observed_moments
from tsloom.quantiles import QUANTILE_LEVELS


@dataclass(frozen=True)
class Mean(Forecaster):
    """The process mean where it is told one, and otherwise the context's."""

    level: float | None = None

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        mean, deviation = observed_moments(values[:, 0])
        if self.level is not None:
            mean = np.full_like(mean, self.level)
        return Forecast.gaussian(mean.repeat(horizon, axis=1), deviation)


class Median(Forecaster):
    """The context's own quantiles. Hard to beat on a series that is mostly zeros."""

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        quantiles = np.nanquantile(values[:, 0], QUANTILE_LEVELS, axis=1).T[:, None]
        quantiles = quantiles.repeat(horizon, axis=1)
        return Forecast(quantiles[..., QUANTILE_LEVELS.index(0.5)], quantiles)


class Persistence(Forecaster):
    """The last observed value, with a random walk's spread."""

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        target = values[:, 0]
        age = np.isnan(target[:, ::-1]).argmin(axis=1, keepdims=True)
        last = np.take_along_axis(target[:, ::-1], age, axis=1)
        step = np.hypot(*observed_moments(np.diff(target)))
        deviation = step * np.sqrt(age + np.arange(1, horizon + 1))
        return Forecast.gaussian(last.repeat(horizon, axis=1), deviation)


@dataclass(frozen=True)
class SeasonalNaive(Forecaster):
    """The last observed value at the same point of the cycle. Where there is none, the last."""

    season: int

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        target, season = values[:, 0], self.season
        padded = np.pad(target, ((0, 0), (-target.shape[1] % season, 0)), constant_values=np.nan)
        cycles = padded.reshape(len(target), -1, season)[:, ::-1]  # [series, cycles ago, point]
        age = np.isnan(cycles).argmin(axis=1, keepdims=True)
        last = np.take_along_axis(cycles, age, axis=1)[:, 0]
        ahead, point = np.divmod(np.arange(horizon), season)
        change = np.hypot(*observed_moments(target[:, season:] - target[:, :-season]))
        own = Forecast.gaussian(last[:, point], change * np.sqrt(age[:, 0, point] + ahead + 1))
        unknown = np.isnan(own.mean) | (target.shape[1] <= season)
        other = Persistence().predict(values, horizon)
        return Forecast(
            np.where(unknown, other.mean, own.mean),
            np.where(unknown[..., None], other.quantiles, own.quantiles),
        )
