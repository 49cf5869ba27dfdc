"""What every forecaster takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tsloom.errors import InputError
from tsloom.quantiles import QUANTILE_LEVELS, normal_quantiles
from tsloom.series.trained_rows import NO_ROWS

LONGEST_HISTORY = 2048  # steps of a user's series

_NORMAL_QUANTILES = np.array(normal_quantiles(QUANTILE_LEVELS))
_VALUES_PER_CALL = 2**22


@dataclass(frozen=True)
class Forecast:
    mean: np.ndarray  # [series, horizon]
    quantiles: (
        np.ndarray
    )  # [series, horizon, level]; at QUANTILE_LEVELS, unless others were asked for

    @classmethod
    def gaussian(cls, mean: np.ndarray, deviation: np.ndarray) -> "Forecast":
        return cls(mean, mean[..., None] + deviation[..., None] * _NORMAL_QUANTILES)


@dataclass(frozen=True)
class Question:
    """What `predict` was asked, once checked."""

    values: np.ndarray  # [series, variate, time], float64; every target has an observed value
    horizon: int
    future: np.ndarray | None = None  # [series, variate, horizon]
    levels: tuple[float, ...] = QUANTILE_LEVELS
    times: np.ndarray | None = None  # [series, time + horizon]; an unknown time is NaT

    def at_levels(self, forecast: Forecast, given: tuple[float, ...] = QUANTILE_LEVELS) -> Forecast:
        """Other levels lie on lines against the normal quantiles, which is exact for a Gaussian."""
        if self.levels == given:
            return forecast
        known, wanted = (np.array(normal_quantiles(one)) for one in (given, self.levels))
        lower = (np.searchsorted(known, wanted, "right") - 1).clip(0, len(given) - 2)
        share = (wanted - known[lower]) / np.diff(known)[lower]
        low, high = forecast.quantiles[..., lower], forecast.quantiles[..., lower + 1]
        with np.errstate(over="ignore", invalid="ignore"):
            between = np.nan_to_num(low + share * (high - low))
        quantiles = np.select([share == 0, share == 1], [low, high], between)
        keeps_sign = forecast.quantiles[..., given.index(0.1), None] >= 0
        keeps_sign &= ~(self.values[:, :1] < 0).any(axis=2, keepdims=True)
        return Forecast(forecast.mean, np.where(keeps_sign, quantiles.clip(0), quantiles))


class Forecaster(ABC):
    """Sees the past alone, never the truth that it is scored against."""

    trained_rows = NO_ROWS  # of real series, on which it must not be scored

    @property
    def longest_history(self) -> int:
        """Steps, beyond which the past does not change its forecast."""
        return LONGEST_HISTORY

    @property
    def reads_future(self) -> bool:
        """Whether `future` would change its forecast."""
        return False

    @property
    def reads_times(self) -> bool:
        """Whether `times` would change its forecast."""
        return False

    @property
    def takes_any_variates(self) -> bool:
        """If not, it reads the columns that it was trained on, in their order."""
        return True

    def on(self, device: str) -> Self:
        """Moves it to `cpu` or `cuda`, if it has a network."""
        return self

    def predict(
        self,
        values: ArrayLike,
        horizon: int = 1,
        future: ArrayLike | None = None,
        levels: Sequence[float] | None = None,
        *,
        times: ArrayLike | None = None,
    ) -> Forecast:
        """Forecast variate 0 of values [series, variate, time], where NaN is missing.

        `future` [series, variate, horizon] is what is known ahead, and NaN for variate 0.
        `levels` are those of the quantiles, by default the nine deciles.
        `times` [series, time + horizon] has the dates of the values, and then of the forecast.
        """
        if not isinstance(horizon, Integral) or horizon < 1:
            raise InputError(f"horizon must be a whole number of at least 1, not {horizon!r}.")
        values, horizon = _checked(values), int(horizon)
        if future is not None:
            future = _checked_future(future, (*values.shape[:2], horizon))
        if times is not None:
            times = _checked_times(times, (len(values), values.shape[-1] + horizon))
        return self._answer(Question(values, horizon, future, _checked_levels(levels), times))

    def predict_targets(
        self,
        values: np.ndarray,
        targets: int,
        horizon: int,
        future: np.ndarray,
        levels: Sequence[float],
    ) -> np.ndarray:
        """Quantiles [series, target, horizon, level] of the first variates, each from all."""
        variates = range(values.shape[1])
        orders = np.array([[one, *(v for v in variates if v != one)] for one in range(targets)])
        series, target = np.divmod(np.arange(len(values) * targets), targets)
        size, parts = max(1, _VALUES_PER_CALL // values[0].size), []
        for own in (slice(start, start + size) for start in range(0, len(series), size)):
            rows = series[own, None], orders[target[own]]
            parts.append(self.predict(values[rows], horizon, future[rows], levels).quantiles)
        return np.concatenate(parts).reshape(len(values), targets, horizon, -1)

    def _answer(self, question: Question) -> Forecast:
        """For one that reads a future or times, or has quantiles beyond the deciles, to replace."""
        return question.at_levels(self._predict(question.values, question.horizon))

    @abstractmethod
    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        """The deciles, from the past alone."""


class JointForecaster(Forecaster):
    """Is trained on the series that it is asked about, and forecasts all of them together."""

    @abstractmethod
    def along(
        self, values: np.ndarray, ends: Sequence[int], horizon: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Means and deviations [end, variate, step], each from values [variate, :end] alone."""

    @abstractmethod
    def check_groups(self, count: int) -> None:
        """Raise an InputError if a backtest has too many sets of series to train on each."""


def _checked(values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"values must be an array of numbers: {error}") from error
    if array.ndim != 3 or 0 in array.shape:
        raise InputError(
            f"values must have shape [series, variate, time], not {list(array.shape)}. "
            "For one series x, pass x[None, None]."
        )
    if np.isinf(array).any():
        raise InputError("values holds an infinity. Mark missing values with NaN.")
    empty = np.isnan(array[:, 0]).all(axis=1)
    if empty.any():
        raise InputError(f"Series {empty.argmax()} has no observed value of its target, variate 0.")
    return array


def _checked_future(future: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.asarray(future, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"future must be an array of numbers: {error}") from error
    if array.shape != shape:
        raise InputError(
            f"future must have shape [series, variate, horizon], here {list(shape)}, not "
            f"{list(array.shape)}."
        )
    if np.isinf(array).any() or not np.isnan(array[:, 0]).all():
        raise InputError("future must be NaN for variate 0, the target, and hold no infinity.")
    return array


def _checked_levels(levels: Sequence[float] | None) -> tuple[float, ...]:
    if levels is None:
        return QUANTILE_LEVELS
    given = np.atleast_1d(levels)
    if (
        given.ndim > 1
        or given.dtype.kind != "f"
        or not (given.size and (given * (1 - given) > 0).all())
    ):
        raise InputError(f"levels must lie between 0 and 1, as in [0.05, 0.95], not {levels!r}.")
    return tuple(given.tolist())


def _checked_times(times: ArrayLike, shape: tuple[int, int]) -> np.ndarray:
    try:
        return np.broadcast_to(np.asarray(times, dtype="M8[us]"), shape)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"times must be dates of shape [series, time + horizon], here {list(shape)}: {error}"
        ) from error


def observed_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation [..., 1] over the last axis, skipping NaN; 0 where all is NaN."""
    count = np.maximum((~np.isnan(values)).sum(axis=-1, keepdims=True), 1)
    # Relative to the largest value, so that squares neither overflow nor vanish.
    size = np.abs(np.nan_to_num(values)).max(axis=-1, keepdims=True, initial=0.0)
    unit = values / np.where(size > 0, size, 1.0)
    mean = np.nansum(unit, axis=-1, keepdims=True) / count
    variance = np.nansum((unit - mean) ** 2, axis=-1, keepdims=True) / count
    return size * mean, size * np.sqrt(variance)


def gaussian_forecast(
    method: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]],
    values: np.ndarray,
    horizon: int,
    standardise: bool,
) -> Forecast:
    """From a method that gives a mean and a deviation [series, horizon].

    With `standardise`, it sees each variate in standard units, and its answer is scaled back.
    """
    if not standardise:
        return Forecast.gaussian(*method(values, horizon))
    level, unit = observed_moments(values)
    mean, deviation = method((values - level) / np.where(unit > 0, unit, 1.0), horizon)
    return Forecast.gaussian(level[:, 0] + unit[:, 0] * mean, unit[:, 0] * deviation)
