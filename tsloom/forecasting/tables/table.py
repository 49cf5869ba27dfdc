"""What the reader returns."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tsloom.forecasting.tables.axis import Axis
from tsloom.forecasting.tables.names import match_name


@dataclass(frozen=True)
class Series:
    id: str | None  # the value of the id column in a long file
    column: str  # the header as written, or "column 1"... when there is none
    values: np.ndarray  # [time] float64, oldest first, NaN = missing
    times: np.ndarray | None  # [time] datetime64[us], UTC if the table has a zone; or None
    rows: int = 0  # its own rows in the file, before repeats are merged and gaps filled
    steps: range | None = None  # the file's own step numbers, where a column counts evenly


@dataclass(frozen=True)
class Table:
    time_column: str | None
    series: list[Series]
    warnings: list[str]
    frequency: str | None = None  # as pandas spells it; None without regular times
    season: int = 1  # steps in the natural cycle
    time_zone: str | None = None
    id_columns: tuple[str, ...] = ()
    axis: Axis = field(default_factory=Axis, repr=False)

    def column(self, name: str) -> str:
        """The column of numbers that a user means, whatever their letter case and spaces."""
        names = list(dict.fromkeys(series.column for series in self.series))
        return match_name(name, names, "column of numbers")

    def past(self, series: Series) -> pl.Series:
        """A series' own times, of the same type as `future` gives."""
        if series.times is not None:
            return self.axis.typed(series.times)
        return pl.Series("time", _step_numbers(series, 0, len(series.values)))

    def future(self, series: Series, horizon: int) -> pl.Series:
        """The times after a series' last: Date, Datetime, or Int64 without a time column."""
        if series.times is not None:
            return self.axis.after(series.times, horizon)
        return pl.Series("time", _step_numbers(series, len(series.values), horizon))


def _step_numbers(series: Series, skipped: int, count: int) -> np.ndarray:
    steps = series.steps or range(1, 2)
    return steps.start + steps.step * np.arange(skipped, skipped + count, dtype=np.int64)
