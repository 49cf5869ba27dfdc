"""What a forecast is of, how far it may reach, and with which model."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import polars as pl

from tsloom.applied.wall_clock import Clock
from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecaster
from tsloom.forecasting.peers import Chronos, peer_name
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables import Series
from tsloom.lake.storage import Location
from tsloom.models.config import CONFIG, MLFLOW_SCHEMES
from tsloom.quantiles import QUANTILE_LEVELS

LONGEST_HORIZON = 100_000
MOST_ROWS = 20_000_000  # of one forecast: series times steps
SELF_TRAINED = {"stvnn": "tsloom.companions.stvnn.self_trained:SelfTrained"}  # JointForecasters

Model = Forecaster | str | os.PathLike[str] | Location | None  # None: the bundled one
Names = str | Sequence[str] | None
Warn = Callable[[str], None]


@dataclass(frozen=True)
class Target:
    series: Series
    covariates: Sequence[Series] = ()  # of the same id, so of the same times
    known: Sequence[Series] = ()  # likewise, but they may be read over the horizon too
    clock: Clock | None = None

    @property
    def name(self) -> str:
        series = self.series
        return series.column if series.id is None else f"{series.id}: {series.column}"

    @property
    def end(self) -> int:
        """The step after its last value. Later rows still await theirs."""
        values = self.series.values
        return len(values) - int(np.isnan(values[::-1]).argmin())

    @property
    def is_open_ended(self) -> bool:
        return bool(np.isnan(self.series.values[-1]))


def python_warning(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def is_self_trained(model: object) -> bool:
    """A model's folder of that name comes first."""
    return isinstance(model, str) and model in SELF_TRAINED and not Path(model, CONFIG).exists()


def resolved(model: Model) -> Forecaster:
    found = _opened(model)
    if not found.takes_any_variates:
        raise InputError(
            "This model reads its own columns in their order, and here each target comes first. "
            "Use one that takes any variates, or run this one through tsloom.CovarianceStream."
        )
    return found


def _opened(model: Model) -> Forecaster:
    if isinstance(model, Forecaster):
        return model
    if isinstance(model, str) and (peer := peer_name(model)):
        return Chronos(peer)
    if is_self_trained(model):
        return resolve_name(SELF_TRAINED[str(model)])()
    if str(model).startswith(MLFLOW_SCHEMES):
        raise InputError(f"Pass tsloom_pipeline.model_sources.open_model({model!r}) as the model.")
    from tsloom.models.forecaster import load

    return load(model)


def check_horizon(horizon: int, series: int, levels: int = len(QUANTILE_LEVELS)) -> None:
    if not isinstance(horizon, int | np.integer):
        raise InputError(f"The horizon must be a whole number of steps, not {horizon!r}.")
    check_between("The horizon", horizon, 1, LONGEST_HORIZON)
    most = MOST_ROWS * len(QUANTILE_LEVELS) // max(levels, len(QUANTILE_LEVELS))
    if horizon * series > most:
        raise InputError(
            f"{series:,} series of {horizon:,} steps are more than the {most:,} rows that a "
            f"forecast may have. Lower {option('horizon')}, or name one with {option('target')}."
        )


def like(data: Any, frame: pl.DataFrame) -> Any:
    """pandas for a user who gave pandas."""
    is_pandas = any(kind.__module__.startswith("pandas") for kind in type(data).__mro__)
    return frame.to_pandas() if is_pandas else frame
