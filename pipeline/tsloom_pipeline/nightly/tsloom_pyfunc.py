"""What `mlflow.pyfunc.load_model` imports. It is copied into each registered version."""

from typing import Any

import numpy as np
import pandas as pd

import tsloom
from tsloom.forecasting.interface import QUANTILE_LEVELS


class Model:
    def __init__(self, folder: str) -> None:
        self.forecaster = tsloom.load(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row for each series and step: series, step, mean, q10 ... q90."""
        horizon = (params or {}).get("horizon", 1)
        forecast = self.forecaster.predict(_values(model_input), horizon)
        series, step = np.indices(forecast.mean.shape).reshape(2, -1)
        columns = {"series": series, "step": step + 1, "mean": forecast.mean.ravel()}
        for place, level in enumerate(QUANTILE_LEVELS):
            columns[f"q{round(100 * level)}"] = forecast.quantiles[..., place].ravel()
        return pd.DataFrame(columns)


def _values(model_input: Any) -> np.ndarray:
    """[series, variate, time], from that, [series, time], [time], or one series' frame."""
    if isinstance(
        model_input, pd.DataFrame
    ):  # a row a step; the first numeric column is the target
        return model_input.select_dtypes("number").to_numpy(dtype=float).T[None]
    values = np.asarray(model_input)
    return np.atleast_2d(values)[:, None] if values.ndim in (1, 2) else values


def _load_pyfunc(path: str) -> Model:
    return Model(path)
