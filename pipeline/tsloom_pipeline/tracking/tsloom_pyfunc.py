"""What `mlflow.pyfunc.load_model` imports. It is copied into each registered version."""

import re
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_numeric_dtype

import tsloom
from tsloom.forecasting.interface import QUANTILE_LEVELS

_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|series|ticker|symbol|sku)|.*[a-z](Id|ID)")
_CALENDAR_NAME = re.compile(r"(?i).*(day|week|month|quarter|season|year).*")
_TIME = r"\d{4}[-/.](\d\d?\b|[QWM]\d)|\d{4}[QWM]\d|\d\d?([-/.]\w+[-/.]|:)\d\d"  # how one begins
_MOST_REPEATED = 0.1  # of one series' times: a clock that is put back repeats a few


class Model:
    def __init__(self, folder: str) -> None:
        self.forecaster = tsloom.load(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A row for each series and step: series, step, mean, q10 ... q90."""
        horizon = (params or {}).get("horizon", 1)
        values = _values(model_input)
        if self.forecaster.reads_times:
            return self._dated(model_input, horizon)
        forecast = self.forecaster.predict(values, horizon)
        series, step = np.indices(forecast.mean.shape).reshape(2, -1)
        columns = {"series": series, "step": step + 1, "mean": forecast.mean.ravel()}
        for place, level in enumerate(QUANTILE_LEVELS):
            columns[f"q{round(100 * level)}"] = forecast.quantiles[..., place].ravel()
        return pd.DataFrame(columns)

    def _dated(self, model_input: Any, horizon: int) -> pd.DataFrame:
        """The reader finds a frame's dates, and those that follow."""
        if not isinstance(model_input, pd.DataFrame | pd.Series):
            raise tsloom.InputError(
                "This model was trained with dates, and an array has none. Pass a frame of one "
                "series, with a column of dates."
            )
        frame = pd.DataFrame(model_input).rename(columns=str)
        numeric = list(frame.select_dtypes("number"))
        table = tsloom.forecast(
            frame, horizon, numeric[:1], covariates=numeric[1:], model=self.forecaster
        )
        steps = pd.DataFrame({"series": 0, "step": np.arange(1, horizon + 1)})
        return steps.join(table.drop(columns=["id", "column", "time"]))


def _values(model_input: Any) -> np.ndarray:
    """[series, variate, time], from that, [series, time], [time], or one series' frame."""
    if isinstance(model_input, pd.Series):
        _check_one_series(model_input.to_frame("values"))
    if isinstance(model_input, pd.DataFrame):
        _check_one_series(model_input)
        # A row a step, and the first numeric column is the target.
        return model_input.select_dtypes("number").to_numpy(dtype=float).T[None]
    values = np.asarray(model_input)
    return np.atleast_2d(values)[:, None] if values.ndim in (1, 2) else values


def _check_one_series(frame: pd.DataFrame) -> None:
    """An integer id would be forecast, and any id would leave its series joined end to end."""
    index = frame.index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    if index.names == [None] and is_numeric_dtype(index):  # row numbers, which a concat repeats
        levels = []
    levels = [level for level in levels if _is_time(level) or level.has_duplicates]
    columns = [(one.name, pd.Series(one)) for one in levels] + list(frame.items())
    times = {place: one.to_numpy() for place, (_, one) in enumerate(columns) if _is_time(one)}
    repeats = bool(times) and pd.DataFrame(times).duplicated().mean() > _MOST_REPEATED
    numeric = list(frame.select_dtypes("number"))
    for place, (name, column) in enumerate(columns):
        if place in times or not _is_discrete(column) or numeric == [name]:
            continue
        is_text, varies = not is_numeric_dtype(column), column.nunique() > 1
        if _ID_NAME.fullmatch(str(name)) or (place < len(levels) and varies):
            is_id = True
        elif is_text and _CALENDAR_NAME.fullmatch(str(name)):
            is_id = False
        elif is_text and times:
            is_id = varies and (repeats or _is_in_blocks(column))
        elif is_text:
            is_id = varies and column.duplicated().any()
        else:  # a covariate may be a step, and a target may be all zeros
            stands_out = varies or place < min(times, default=0) or column.any()
            parts_rows = _is_in_blocks(column) or (not times and _takes_turns(column))
            is_id = numeric[:1] == [name] and stands_out and parts_rows
        if is_id:
            raise _refusal(f"{name or 'its index'!r} is an id column")
    if repeats:
        raise _refusal("its times repeat, so it holds several, perhaps under an id column")


def _refusal(problem: str) -> ValueError:
    return tsloom.InputError(
        f"This model takes a frame of one series, and {problem}. Pass each series' rows alone "
        "and without ids, or all of them as an array of [series, time]."
    )


def _is_discrete(column: pd.Series) -> bool:
    return not is_float_dtype(column) or bool((column.dropna() % 1 == 0).all())


def _is_in_blocks(column: pd.Series) -> bool:
    """Whether each of its values fills one stretch of several rows."""
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    return bool(len(codes) and (np.diff(codes) >= 0).all() and np.bincount(codes).min() > 1)


def _takes_turns(column: pd.Series) -> bool:
    """Whether it goes round its values in one order, again and again."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return len(codes) > len(values) > 0 and bool(
        (codes == np.arange(len(codes)) % len(values)).all()
    )


def _is_time(column: pd.Series | pd.Index) -> bool:
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if is_numeric_dtype(column) or (text := column.dropna().astype(str)).empty:
        return False
    return bool(text.str.match(_TIME).all())


def _load_pyfunc(path: str) -> Model:
    if (plug_in := Path(path).parents[1] / "code" / "tsloom_plug_in.py").exists():
        runpy.run_path(str(plug_in))
    return Model(path)
