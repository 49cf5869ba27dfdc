"""Forecasts of a file's or a frame's series, as a table with their future times."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tsloom.applied.columns import Columns, find_targets, like_more, with_covariates
from tsloom.applied.histories import History, predict_all
from tsloom.applied.inputs import (
    Model,
    Names,
    Target,
    Warn,
    check_horizon,
    like,
    python_warning,
    resolved,
)
from tsloom.applied.joint_origins import joint_forecast
from tsloom.applied.last_rows import check_named, find_plans
from tsloom.applied.levels import Levels, Quantiles, levels_of
from tsloom.forecasting.covariates import trusted
from tsloom.forecasting.interface import Forecast, JointForecaster
from tsloom.forecasting.read_options import WORK_IT_OUT, ReadOptions
from tsloom.forecasting.tables import Table, read_regular
from tsloom.quantiles import QUANTILE_LEVELS, quantile_name


@dataclass(frozen=True)
class Forecasts:
    table: Table
    targets: Sequence[Target]
    times: Sequence[pl.Series]  # of each target's forecast
    forecast: Forecast
    levels: Levels

    def frame(self) -> pl.DataFrame:
        """id, column, time, mean, and a quantile for each level: a row for each series and step."""
        horizon, series = self.forecast.mean.shape[1], [one.series for one in self.targets]
        columns = pl.Series("column", [one.column for one in series], pl.String)
        names = pl.DataFrame([self.table.ids(series), columns])
        quantiles = self.forecast.quantiles.reshape(-1, len(self.levels)).T
        return names[np.arange(len(series)).repeat(horizon)].with_columns(
            time=pl.concat(self.times),
            mean=self.forecast.mean.ravel(),
            **dict(zip(map(quantile_name, self.levels), quantiles, strict=True)),
        )


def forecast_table(
    table: Table,
    horizon: int,
    columns: Columns,
    model: Model,
    warn: Warn,
    levels: Levels = QUANTILE_LEVELS,
) -> Forecasts:
    targets, named = find_targets(table, columns, warn)
    check_horizon(horizon, len(targets), len(levels))
    horizon, forecaster = int(horizon), resolved(model)
    named.check_read_by(forecaster)
    times = _times_ahead(table, targets, horizon)
    chosen = [named] * len(targets)
    if named.known:
        check_named(table, targets, named.known, horizon, warn)
    elif columns.known is None and columns.target is not None:
        plans = find_plans(table, targets, horizon, forecaster.reads_future, warn)
        chosen = [named.knowing(plan) for plan in plans]
    unplanned = (one for one, own in zip(targets, chosen, strict=True) if not own.known)
    if open_ended := [one for one in unplanned if one.is_open_ended]:
        warn(
            f"Series {open_ended[0].name!r} ends in rows with no value{like_more(open_ended)}. "
            "Its forecast starts at the first of those rows."
        )
    targets = with_covariates(table, targets, chosen, horizon)
    histories = [History.before(one, one.end, forecaster.longest_history) for one in targets]
    _warn_of_strays(histories, warn)
    if isinstance(forecaster, JointForecaster):
        found = joint_forecast(forecaster, histories, horizon, levels)
        return Forecasts(table, targets, times, found, levels)
    histories = [_with_last_negative(one) for one in histories]
    if forecaster.reads_times:
        histories = [
            replace(one, later=own.to_numpy()) for one, own in zip(histories, times, strict=True)
        ]
    found = predict_all(forecaster, histories, horizon, levels)
    return Forecasts(table, targets, times, found, levels)


def _times_ahead(table: Table, targets: Sequence[Target], horizon: int) -> list[pl.Series]:
    """Those after each target's last value. Series that end alike share them."""
    found: dict[Hashable, pl.Series] = {}
    times = []
    for one in targets:
        series, end = one.series, one.end
        if series.times is None:
            key: Hashable = series.steps, len(series.values), end
        else:  # a time may come twice, where the clocks go back
            key = (
                series.times[end - 1 :].tobytes(),
                series.times[-1] in series.times[:-1],
                series.axis,
            )
        if key not in found:
            found[key] = table.future(series, horizon)
            if one.is_open_ended:
                found[key] = pl.concat([table.past(series)[end:], found[key]])[:horizon]
        times.append(found[key])
    return times


def _with_last_negative(history: History) -> History:
    """Last winter's frost may be older than the history, which would then be held above 0."""
    negative = np.flatnonzero(history.target.series.values < 0)
    return replace(history, start=int(negative[-1:].min(initial=history.start)))


def _warn_of_strays(histories: Sequence[History], warn: Warn) -> None:
    """Once, of the first covariate whose last value is left out."""
    for history in (one for one in histories if one.target.covariates):
        given = history.values()
        is_stray = np.isnan(trusted(given)[:, -1]) & ~np.isnan(given[:, -1])
        if is_stray.any():
            place = int(is_stray.argmax())
            warn(
                f"Covariate {history.target.covariates[place - 1].column!r} of series "
                f"{history.target.name!r} ends at {given[place, -1]:g}, far outside its earlier "
                "values. Such values are read as missing."
            )
            return


def forecast(
    data: Any,
    horizon: int,
    target: Names = None,
    *,
    covariates: Names = None,
    known: Names = None,
    holidays: str | None = None,
    quantiles: Quantiles = None,
    model: Model = None,
    reading: ReadOptions = WORK_IT_OUT,
) -> Any:
    """Forecast a file, a polars frame or a pandas frame. pandas in gives pandas out."""
    levels, columns = levels_of(quantiles), Columns(target, covariates, known, holidays)
    table = read_regular(data, reading)
    forecasts = forecast_table(table, horizon, columns, model, python_warning, levels)
    return like(data, forecasts.frame())
