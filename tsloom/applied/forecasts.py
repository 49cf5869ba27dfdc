"""Forecasts of a file's or a frame's series, as a table with their future times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tsloom.applied.inputs import (
    Model,
    Names,
    Target,
    Warn,
    check_horizon,
    find_targets,
    like,
    predict_all,
    python_warning,
    resolved,
)
from tsloom.forecasting.interface import Forecast
from tsloom.forecasting.read_options import WORK_IT_OUT, ReadOptions
from tsloom.forecasting.tables import Table, read_regular
from tsloom.quantiles import QUANTILE_NAMES


@dataclass(frozen=True)
class Forecasts:
    table: Table
    targets: Sequence[Target]
    forecast: Forecast

    def frame(self) -> pl.DataFrame:
        """id, column, time, mean, q10 ... q90: a row for each series and step."""
        horizon, series = self.forecast.mean.shape[1], [one.series for one in self.targets]
        futures = {one.id: one for one in series}  # an id's columns share their times
        times = {name: self.table.future(one, horizon) for name, one in futures.items()}
        names = pl.DataFrame(
            {"id": [one.id for one in series], "column": [one.column for one in series]},
            schema={"id": pl.String, "column": pl.String},
        )
        quantiles = self.forecast.quantiles.reshape(-1, len(QUANTILE_NAMES)).T
        return names[np.arange(len(series)).repeat(horizon)].with_columns(
            time=pl.concat([times[one.id] for one in series]),
            mean=self.forecast.mean.ravel(),
            **dict(zip(QUANTILE_NAMES, quantiles, strict=True)),
        )


def forecast_table(
    table: Table, horizon: int, target: Names, covariates: Names, model: Model, warn: Warn
) -> Forecasts:
    targets = find_targets(table, target, covariates, warn)
    check_horizon(horizon, len(targets))
    table.future(targets[0].series, horizon)  # a calendar may not reach that far
    if open_ended := [one for one in targets if np.isnan(one.series.values[-1])]:
        more = f", like {len(open_ended) - 1:,} more" if open_ended[1:] else ""
        warn(
            f"Series {open_ended[0].name!r} ends in rows with no value{more}. Forecasts start "
            "after the last row: remove those rows to have them forecast."
        )
    histories = [one.history() for one in targets]
    return Forecasts(table, targets, predict_all(resolved(model), histories, int(horizon)))


def forecast(
    data: Any,
    horizon: int,
    target: Names = None,
    *,
    covariates: Names = None,
    model: Model = None,
    reading: ReadOptions = WORK_IT_OUT,
) -> Any:
    """Forecast a file, a polars frame or a pandas frame. pandas in gives pandas out."""
    table = read_regular(data, reading)
    return like(
        data, forecast_table(table, horizon, target, covariates, model, python_warning).frame()
    )
