"""What `mlflow.pyfunc.load_model` imports. It is copied into each MLflow model."""

import re
import runpy
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE
from pandas.api.types import is_float_dtype, is_hashable, is_numeric_dtype

import tsloom
from tsloom.applied.inputs import check_horizon
from tsloom.applied.levels import Levels, levels_of
from tsloom.forecasting.spelling import keys, spelled_as
from tsloom.forecasting.tables.layout.ids import named_as_ids
from tsloom.quantiles import quantile_name

_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|series|ticker|symbol|sku)|.*[a-z](Id|ID)")
_CALENDAR_NAME = re.compile(r"(?i).*(day|week|month|quarter|season|year).*")
_TIME = r"\d{4}[-/.](\d\d?\b|[QWM]\d)|\d{4}[QWM]\d|\d\d?([-/.]\w+[-/.]|:)\d\d"  # how one begins
_MOST_REPEATED = 0.1  # of one series' times: a clock that is put back repeats a few


class BadRequestError(MlflowException, tsloom.InputError):
    """MLflow's server answers it with a 400 and its message."""

    def __init__(self, message: str) -> None:
        super().__init__(message, INVALID_PARAMETER_VALUE)

    def serialize_as_json(self) -> str:
        self.message = self.args[0]  # the server has put all of the request's data before it
        return str(super().serialize_as_json())


class Model:
    def __init__(self, folder: str) -> None:
        self.forecaster = tsloom.load(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """A long frame gets what `tsloom.forecast` gives, and all else series, step, mean, q..."""
        given = {key: one for key, one in (params or {}).items() if one}
        given.pop("horizon", None)
        try:
            return self._answer(_as_frame(model_input), (params or {}).get("horizon", 1), given)
        except tsloom.InputError as error:
            raise BadRequestError(str(error)) from None

    def _answer(self, data: Any, horizon: int, given: dict[str, Any]) -> pd.DataFrame:
        levels = levels_of(given.pop("quantiles", None))
        is_frame = isinstance(data, pd.DataFrame | pd.Series)
        if given and not is_frame:
            raise tsloom.InputError(f"The parameter {min(given)} needs a frame, and not an array.")
        ids = _named_ids(pd.DataFrame(data)) if is_frame else {}
        if given or ids:
            if rare := [name for name, one in ids.items() if _seldom_recurs(one)]:
                given.setdefault("id_columns", rare)  # which the reader would not take for ids
            options = {field.name for field in fields(tsloom.ReadOptions)} & given.keys()
            with spelled_as(keys("params.{}")):
                reading = tsloom.ReadOptions(**{name: given.pop(name) for name in options})
                return self._long(data, horizon, levels, reading=reading, **given)
        values = _values(data)
        if self.forecaster.reads_times:
            return self._dated(data, horizon, levels)
        check_horizon(horizon, len(np.atleast_1d(values)), len(levels))
        forecast = self.forecaster.predict(values, horizon, levels=levels)
        series, step = np.indices(forecast.mean.shape).reshape(2, -1)
        columns = {"series": series, "step": step + 1, "mean": forecast.mean.ravel()}
        for place, level in enumerate(levels):
            columns[quantile_name(level)] = forecast.quantiles[..., place].ravel()
        return pd.DataFrame(columns)

    def _long(self, frame: Any, horizon: int, levels: Levels, **options: Any) -> pd.DataFrame:
        return tsloom.forecast(frame, horizon, quantiles=levels, model=self.forecaster, **options)

    def _dated(self, data: Any, horizon: int, levels: Levels) -> pd.DataFrame:
        """The reader finds a frame's dates, and those that follow."""
        if not isinstance(data, pd.DataFrame | pd.Series):
            raise tsloom.InputError(
                "This model was trained with dates, and an array has none. Pass a frame of one "
                "series, with a column of dates."
            )
        frame = pd.DataFrame(data).rename(columns=str)
        numeric = list(frame.select_dtypes("number"))
        table = self._long(frame, horizon, levels, target=numeric[:1], covariates=numeric[1:])
        steps = pd.DataFrame({"series": 0, "step": np.arange(1, horizon + 1)})
        return steps.join(table.drop(columns=["id", "column", "time"]))


def _as_frame(data: Any) -> Any:
    """Columns or records, which is how the server hands on `inputs` and `instances`."""
    is_listed = isinstance(data, list | np.ndarray) and getattr(data, "ndim", True) and len(data)
    if isinstance(data, pl.DataFrame):
        return data.to_pandas()
    try:
        if is_listed and isinstance(data[0], dict):
            return pd.DataFrame([{k: np.asarray(v).item() for k, v in row.items()} for row in data])
        return pd.DataFrame(data).infer_objects() if isinstance(data, dict) else data
    except (ValueError, AttributeError) as error:
        raise tsloom.InputError(f"The input is no table: {error}.") from None


def _named_ids(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """A frame's only column is its values, whatever it is called, and so are fractions."""
    levels = {
        name: frame.index.get_level_values(name).to_series() for name in frame.index.names if name
    }
    columns = {str(name): one for name, one in (levels | dict(frame.items())).items()}
    for name, one in columns.items():
        if one.dtype == object and not all(map(is_hashable, one)):
            raise tsloom.InputError(f"Column {name!r} holds lists. Give a row for each step.")
    numeric = list(frame.select_dtypes("number"))
    named = (name for name in named_as_ids(columns) if numeric != [name])
    return {name: columns[name] for name in named if _is_discrete(columns[name])}


def _seldom_recurs(ids: pd.Series) -> bool:
    counts_rows = len(ids) > 1 and list(ids) in (list(range(n, n + len(ids))) for n in (0, 1))
    return 2 * ids.nunique() > len(ids) and not counts_rows


def _values(model_input: Any) -> np.ndarray:
    """[series, variate, time], from that, [series, time], [time], or one series' frame."""
    if isinstance(model_input, pd.Series):
        _check_one_series(model_input.to_frame("values"))
    if isinstance(model_input, pd.DataFrame):
        _check_one_series(model_input)
        # A row a step, and the first numeric column is the target.
        if (numbers := model_input.select_dtypes("number")).empty:
            raise tsloom.InputError("The frame has no rows, or no column of numbers.")
        return numbers.to_numpy(dtype=float).T[None]
    try:
        values = np.asarray(model_input)
    except ValueError:
        raise tsloom.InputError("The series differ in length. Pad their starts with NaN.") from None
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
        f"A frame with no named id holds one series, but {problem}. Name that column with the "
        "parameter id_columns, or call it unique_id."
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
