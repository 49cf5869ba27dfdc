"""What to forecast in a table, from what, and with which model."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecast, Forecaster
from tsloom.forecasting.peers import Chronos, peer_name
from tsloom.forecasting.tables import Series, Table
from tsloom.lake.storage import Location
from tsloom.quantiles import QUANTILE_LEVELS

LONGEST_HORIZON = 100_000
MOST_ROWS = 20_000_000  # of one forecast: series times steps
LONGEST_HISTORY = 2048  # steps; no model here reads more
MLFLOW_SCHEMES = ("models:/", "runs:/", "mlflow-artifacts:/")
SELF_TRAINED = "stvnn"
_VALUES_PER_CALL = 2**22

Model = Forecaster | str | os.PathLike[str] | Location | None  # None: the bundled one
Names = str | Sequence[str] | None
Warn = Callable[[str], None]


@dataclass(frozen=True)
class Target:
    series: Series
    covariates: Sequence[Series]  # of the same id, so of the same times

    @property
    def name(self) -> str:
        series = self.series
        return series.column if series.id is None else f"{series.id}: {series.column}"

    def history(self, end: int | None = None, most: int = LONGEST_HISTORY) -> np.ndarray:
        """[variate, time], before step `end`. It always reaches back to a value of the target."""
        own = self.series.values[:end]
        end = len(own)
        start = max(0, end - most)
        if np.isnan(own[start:]).all():
            start = max(0, end - int(np.isnan(own[::-1]).argmin()) - most)
        return np.stack([one.values[start:end] for one in (self.series, *self.covariates)])


def python_warning(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def is_self_trained(model: object) -> bool:
    """A model's folder of that name comes first."""
    return model == SELF_TRAINED and not Path(SELF_TRAINED, "config.json").exists()


def resolved(model: Model) -> Forecaster:
    found = _opened(model)
    if not getattr(getattr(found, "network", None), "takes_any_variates", True):
        raise InputError(
            "An lstm or tpca model reads its own columns in their order, and here each target "
            "comes first. Use an stvnn model, or run this one through tsloom.CovarianceStream."
        )
    return found


def _opened(model: Model) -> Forecaster:
    if isinstance(model, Forecaster):
        return model
    if isinstance(model, str) and (peer := peer_name(model)):
        return Chronos(peer)
    if is_self_trained(model):
        from tsloom.applied.streamed import SelfTrained

        return SelfTrained()
    if str(model).startswith(MLFLOW_SCHEMES):
        raise InputError(f"Pass tsloom_pipeline.model_sources.open_model({model!r}) as the model.")
    from tsloom.forecasting.neural import load

    return load(model)


def find_targets(table: Table, target: Names, covariates: Names, warn: Warn) -> list[Target]:
    """With no `target`, every column, each alone. With one, the others are its covariates."""
    for warning in table.warnings:
        warn(warning)
    columns = list(dict.fromkeys(one.column for one in table.series))
    named, helpers = _columns(table, target), _columns(table, covariates)
    wanted = named or columns
    if covariates is None and named:
        helpers = [name for name in columns if name not in wanted]
    elif helpers and not named:
        wanted = [name for name in columns if name not in helpers] or columns
    by_id: dict[str | None, dict[str, Series]] = defaultdict(dict)
    for series in table.series:
        by_id[series.id][series.column] = series
    found, empty = list[Target](), list[Target]()
    for own in by_id.values():
        for name in filter(own.__contains__, wanted):
            others = [own[other] for other in helpers if other != name and other in own]
            one = Target(own[name], others)
            (empty if np.isnan(one.series.values).all() else found).append(one)
    if not found:
        raise InputError(f"There is no value in {', '.join(map(repr, wanted))} to forecast from.")
    if empty:
        more = f", like {len(empty) - 1:,} more" if empty[1:] else ""
        warn(f"Series {empty[0].name!r} has no values, and is skipped{more}.")
    return found


def _columns(table: Table, names: Names) -> list[str]:
    if names is None:
        return []
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
    return list(dict.fromkeys(table.column(str(name)) for name in listed))


def check_horizon(horizon: int, series: int) -> None:
    if not isinstance(horizon, int | np.integer):
        raise InputError(f"The horizon must be a whole number of steps, not {horizon!r}.")
    check_between("The horizon", horizon, 1, LONGEST_HORIZON)
    if horizon * series > MOST_ROWS:
        raise InputError(
            f"{series:,} series of {horizon:,} steps are more than the {MOST_ROWS:,} rows that a "
            "forecast may have. Lower --horizon, or name a --target."
        )


def predict_all(model: Forecaster, histories: Sequence[np.ndarray], horizon: int) -> Forecast:
    """For histories [variate, time] of any sizes. A count or an amount stays at 0 or above."""
    mean = np.empty((len(histories), horizon))
    quantiles = np.empty((*mean.shape, len(QUANTILE_LEVELS)))
    for places, values in _padded(histories):
        with np.errstate(over="ignore"):
            forecast = model.predict(values, horizon)
        mean[places] = floored(forecast.mean, values[:, 0])
        quantiles[places] = floored(forecast.quantiles, values[:, 0])
    return Forecast(mean, quantiles)


def floored(forecasts: np.ndarray, past: np.ndarray) -> np.ndarray:
    """Forecasts [series, ...], kept at 0 or above where past [series, time] counts something."""
    largest = np.finfo(float).max
    is_amount = (past == 0).any(axis=1) | ~(past % 1 > 0).any(axis=1)
    floor = np.where(is_amount & ~(past < 0).any(axis=1), 0, -largest)
    return forecasts.T.clip(floor, largest).T


def _padded(histories: Sequence[np.ndarray]) -> Iterator[tuple[list[int], np.ndarray]]:
    """Batches of histories with like shapes, and their places."""
    groups = defaultdict(list)
    for place, history in enumerate(histories):
        groups[len(history), -(-history.shape[1] // 32) * 32].append(place)
    for (variates, length), places in groups.items():
        size = max(1, _VALUES_PER_CALL // (variates * length))
        for start in range(0, len(places), size):
            batch = places[start : start + size]
            values = np.full((len(batch), variates, length), np.nan)
            for row, place in zip(values, batch, strict=True):
                row[:, length - histories[place].shape[1] :] = histories[place]
            yield batch, values


def like(data: Any, frame: pl.DataFrame) -> Any:
    """pandas for a user who gave pandas."""
    is_pandas = any(kind.__module__.startswith("pandas") for kind in type(data).__mro__)
    return frame.to_pandas() if is_pandas else frame
