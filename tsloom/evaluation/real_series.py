"""Real series to test on: those that statsmodels ships, and users' files."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from tsloom.errors import InputError
from tsloom.evaluation.rolling import rolling_origins
from tsloom.forecasting.tables import read_table

Columns = dict[str, np.ndarray]  # [time] by column name


def _by_column(frame: Any, skip: tuple[str, ...] = ()) -> Columns:
    return {name: frame[name].to_numpy(float) for name in frame.columns if name not in skip}


BUILTIN: dict[str, Callable[[Any], Columns]] = {
    "co2": _by_column,
    "elec_equip": _by_column,
    "elnino": lambda frame: {"temperature": frame.drop(columns="YEAR").to_numpy(float).ravel()},
    "macrodata": lambda frame: _by_column(frame, skip=("year", "quarter")),
    "sunspots": lambda frame: _by_column(frame, skip=("YEAR",)),
}


def builtin_series(name: str) -> Columns:
    return BUILTIN[name](import_module(f"statsmodels.datasets.{name}").load_pandas().data)


def file_series(path: str | os.PathLike[str]) -> tuple[Columns, list[str]]:
    """A file's series, and the reader's warnings."""
    table = read_table(path)
    columns = {
        series.column if series.id is None else f"{series.id}/{series.column}": series.values
        for series in table.series
    }
    return columns, table.warnings


def scorable(columns: Columns, context: int) -> tuple[Columns, list[str]]:
    """The columns that can be scored, and a sentence on each of the rest."""
    kept, skipped = {}, []
    for name, values in columns.items():
        try:
            rolling_origins(values, context, most=2)
            kept[name] = values
        except InputError as reason:
            skipped.append(f"Series {name!r} is skipped: {reason}.")
    return kept, skipped
