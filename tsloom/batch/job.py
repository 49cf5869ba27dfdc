"""Forecasting one block. A series that cannot be forecast is set aside, with its reason."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tsloom.applied.columns import Columns, named_columns
from tsloom.applied.forecasts import forecast_table
from tsloom.applied.levels import Levels
from tsloom.batch.blocks import id_of, read_block
from tsloom.batch.settling import Reading
from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecaster
from tsloom.lake.storage import Location

_VALUES_PER_FILE = 2**23
_MOST_WARNINGS = 20


@dataclass
class Done:
    """Of one block."""

    series: int = 0
    files: list[str] = field(default_factory=list)
    failed: int = 0
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    reading: Reading
    columns: Columns
    horizon: int
    levels: Levels
    time_type: pl.DataType
    blocks: Sequence[Location]  # the files that hold them
    folder: Location  # for what it writes

    def failures_file(self, block: int) -> Location:
        return self.folder / f"failures-{block}.parquet"

    def run(self, block: int, model: Forecaster) -> Done:
        rows, done, failures = read_block(self.blocks, block), Done(), list[pl.DataFrame]()
        each = self.horizon * (len(self.levels) + 4) * max(1, rows.width - 3)
        parts = self.reading.parts(rows, max(1, _VALUES_PER_FILE // each)) if len(rows) else []
        for number, part in enumerate(parts):
            if frames := list(self._forecasts(part, model, done.warnings, failures)):
                done.files.append(f"forecast-{block:06}-{number:03}.parquet")
                done.series += sum(map(len, frames)) // self.horizon
                write_parquet(self.folder / done.files[-1], pl.concat(frames))
        if failures:
            done.failed = sum(map(len, failures))
            write_parquet(self.failures_file(block), pl.concat(failures))
        del done.warnings[_MOST_WARNINGS:]
        return done

    def _forecasts(
        self,
        rows: pl.DataFrame,
        model: Forecaster,
        warnings: list[str],
        failures: list[pl.DataFrame],
    ) -> Iterator[pl.DataFrame]:
        """Rows that are refused are halved by id, until the ids at fault stand alone."""
        try:
            table = self.reading.table(rows)
            found = forecast_table(
                table, self.horizon, self.columns, model, warnings.append, self.levels
            )
        except InputError as error:
            if not (halves := self.reading.halves(rows)):
                ids = rows.head(1).select(id_of(self.reading.ids))
                failures.append(_failures(ids, None, str(error)))
            for half in halves:
                yield from self._forecasts(half, model, warnings, failures)
            return
        given, read = (
            rows.select(id_of(self.reading.ids)).unique(),
            table.ids(table.series).unique(),
        )
        if len(read) < len(given):
            lost = given.filter(~pl.col("id").cast(pl.String).is_in(read.cast(pl.String).implode()))
            failures.append(_failures(lost, None, "None of its rows has a time."))
        wanted, _ = named_columns(table, self.columns)
        is_finite = np.isfinite(found.forecast.quantiles).all(axis=(1, 2))
        is_finite &= np.isfinite(found.forecast.mean).all(axis=1)
        tried = {id(one.series): kept for one, kept in zip(found.targets, is_finite, strict=True)}
        for one in (one for one in table.series if one.column in wanted and not tried.get(id(one))):
            reason = "Its forecast is not finite." if id(one) in tried else "It has no values."
            failures.append(_failures(table.ids([one]).to_frame(), one.column, reason))
        yield found.frame().cast({"time": self.time_type}).filter(is_finite.repeat(self.horizon))


def _failures(ids: pl.DataFrame, column: str | None, reason: str) -> pl.DataFrame:
    """A null column stands for all of the id's."""
    reason = reason[0].upper() + reason[1:]
    return ids.with_columns(column=pl.lit(column, pl.String), reason=pl.lit(reason))


def write_parquet(file: Location, rows: pl.DataFrame) -> None:
    rows.write_parquet(content := io.BytesIO(), compression="lz4")
    file.write_bytes(content.getvalue())
