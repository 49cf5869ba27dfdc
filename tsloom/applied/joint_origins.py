"""Backtesting a self-trained network, which reads all the series that share their times."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from tsloom.applied.inputs import Target, floored
from tsloom.applied.origins import Windows
from tsloom.applied.streamed import SelfTrained
from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecast
from tsloom.forecasting.tables import Series

_MOST_TRAININGS = 100


def joint_forecast(model: SelfTrained, windows: Windows, context: int, alone: bool) -> Forecast:
    """Of each window. Training gets at most `context` rows, all before the first origin."""
    groups = defaultdict(list)
    for place, number in enumerate(windows.series):
        groups[number if alone else _times(windows.targets[number].series)].append(place)
    if len(groups) > _MOST_TRAININGS:
        raise InputError(
            "stvnn trains a network for each set of series with the same times, or for each series "
            f"with --no-covariates. Here that makes {len(groups):,}, and the limit is "
            f"{_MOST_TRAININGS}. Give fewer series, or give them the same rows."
        )
    mean, deviation = np.empty((2, *windows.truth.shape))
    for places in groups.values():
        targets = [windows.targets[number] for number in windows.series[places]]
        values, variates = _side_by_side(targets)
        ends, origins = np.unique(windows.ends[places], return_inverse=True)
        first = max(0, ends[0] - context)
        found = model.along(values[:, first:], (ends - first).tolist(), mean.shape[1])
        mean[places], deviation[places] = (part[origins, variates] for part in found)
    forecast = Forecast.gaussian(mean, deviation)
    for place, history in enumerate(windows.histories):
        own = forecast.quantiles[place : place + 1]
        own[...] = floored(own, history[:1])
    return forecast


def _times(series: Series) -> Hashable:
    return (
        len(series.values),
        series.steps,
        None if series.times is None else series.times.tobytes(),
    )


def _side_by_side(targets: Sequence[Target]) -> tuple[np.ndarray, list[int]]:
    """Values [variate, time] of the targets and their covariates, and each target's variate."""
    found = {id(one): one for target in targets for one in (target.series, *target.covariates)}
    variates = {key: variate for variate, key in enumerate(found)}
    values = np.stack([one.values for one in found.values()])
    return values, [variates[id(target.series)] for target in targets]
