"""A task's Parquet or Arrow data, some ids at a time. A row is a step, and nothing is cleaned."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

from tsloom.checks import suggestion
from tsloom.errors import InputError
from tsloom.lake.parquet_files import as_one_dataset
from tsloom.lake.storage import Location
from tsloom.suites.tasks.definition import ALL_COLUMNS, Task
from tsloom.suites.tasks.windows import Column

Columns = tuple[str, np.ndarray, dict[str, Column]]  # an id, its times, and its columns by name

_VALUES_PER_READ = 2**23


class StoredRows:
    """One row for each step, or one for each id with its steps in lists."""

    def __init__(self, task: Task, files: Sequence[Location]) -> None:
        self._retrying = files[0].retrying
        self._data = self._retrying(partial(_opened, files, task))
        schema = pl.from_arrow(self._data.schema.empty_table()).schema  # type: ignore[union-attr]
        self._id = task.id_column or ("id" if "id" in schema else None)
        self._time = task.timestamp_column or "timestamp"
        self.targets = task.generate_univariate_targets_from or task.target or ("target",)
        if self.targets == ALL_COLUMNS:
            self.targets = tuple(_numeric(schema, [self._id, self._time, *task.covariates]))
        roles = {self._id or "": "id_column", self._time: "timestamp_column"}
        roles |= dict.fromkeys(self.targets, "target") | dict.fromkeys(task.covariates, "covariate")
        for name in (name for name in roles if name and name not in schema):
            raise InputError(
                f"its data has no {roles[name]} {name!r}. {suggestion(name, schema.names())}"
            )
        self._values = (*self.targets, *task.covariates)
        self._columns = [name for name in roles if name]
        self._lists = [name for name in self._columns if schema[name].is_nested()]
        for name in self._lists:
            if schema[name] == pl.Struct or self._time not in self._lists or name == self._id:
                raise InputError(
                    f"column {name!r} holds {schema[name]}. A cell holds one value or, if those of "
                    f"{self._time!r} do too, a list with one for each step."
                )
        for name in (self._time, *self.targets):
            kind = getattr(schema[name], "inner", schema[name])
            if not (
                kind.is_numeric()
                or (kind.is_temporal() if name == self._time else kind == pl.Boolean)
            ):
                wanted = "times or step numbers" if name == self._time else "numbers"
                raise InputError(
                    f"column {name!r} holds {kind}, and must hold {wanted}. Convert it."
                )
        self._steps = self._steps_by_id()

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[Columns]:
        read = pl.col("steps").cum_sum() * len(self._columns) // _VALUES_PER_READ
        for ids in self._steps.with_columns(read=read).partition_by("read"):
            yield from self._between(ids["id"][0], ids["id"][-1])

    def _steps_by_id(self) -> pl.DataFrame:
        time = pl.col(self._time)
        steps = time.list.len().cast(pl.Int64).sum() if self._lists else pl.len().cast(pl.Int64)

        def count() -> list[pl.DataFrame]:
            batches = self._data.to_batches(columns=self._columns[: 1 + bool(self._id)])
            return [_frame(one).group_by(id=self._ids).agg(steps=steps) for one in batches if one]

        if not (counts := self._retrying(count)):
            raise InputError("its data has no rows.")
        found = pl.concat(counts).group_by("id").sum().sort("id")
        if found["id"].has_nulls():
            raise InputError(f"some rows have no {self._id!r}.")
        return found

    @property
    def _ids(self) -> pl.Expr:
        return pl.col(self._id) if self._id else pl.repeat("", pl.len())

    def _between(self, first: Any, last: Any) -> Iterator[Columns]:
        chosen = (ds.field(self._id) >= first) & (ds.field(self._id) <= last) if self._id else None
        rows = _frame(self._retrying(partial(self._data.to_table, self._columns, chosen)))
        rows = rows.explode(self._lists) if self._lists else rows
        rows = rows.sort(self._ids, self._time, maintain_order=True)
        if rows[self._time].has_nulls():
            raise InputError(f"some rows have no {self._time!r}.")
        times = rows[self._time].to_numpy()
        times = times.astype("M8[us]") if times.dtype.kind == "M" else times
        columns, stop = {name: as_column(rows[name]) for name in self._values}, 0
        for steps, name in rows.select(self._ids.rle().struct.unnest()).iter_rows():
            own, stop = slice(stop, stop + steps), stop + steps
            _check_one_series(times[own], name if self._id else None)
            cut = {key: one._replace(values=one.values[own]) for key, one in columns.items()}
            yield str(name), times[own], cut


def _check_one_series(times: np.ndarray, name: object) -> None:
    """A clock that goes back repeats an hour. Any other repeat is another series' row."""
    repeated = times[1:][times[1:] == times[:-1]]
    if len(repeated) and times.dtype.kind == "M":
        _, counts = np.unique(repeated.astype("M8[h]"), return_counts=True)
        years = np.ptp(times) / np.timedelta64(365, "D")
        each_hour = np.timedelta64(1, "h") / max(np.median(np.diff(times)), np.timedelta64(1, "s"))
        if len(counts) <= 1 + years and counts.max() <= each_hour:
            return
    if len(repeated):
        who = "its data" if name is None else f"id {name!r}"
        raise InputError(
            f"{who} has several rows at {repeated[0]}. Set id_column to a column that tells all "
            "the series apart."
        )


def _numeric(schema: pl.Schema, others: Sequence[str | None]) -> Iterator[str]:
    """The columns that can be targets."""
    has_lists = any(kind.is_nested() for kind in schema.values())
    for name, kind in schema.items():
        is_series = kind.is_nested() == has_lists and getattr(kind, "inner", kind).is_numeric()
        if is_series and name not in others:
            yield name


def as_column(cells: pl.Series) -> Column:
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        values = cells.cast(pl.Float64).to_numpy()
        return Column(np.where(np.isfinite(values), values, np.nan))
    return Column(cells.cast(pl.String).rank("dense").cast(pl.Float64).to_numpy(), True)


def _opened(files: Sequence[Location], task: Task) -> ds.Dataset:
    if files[0].path.lower().endswith(".arrow"):
        return ds.dataset(list(map(_arrow_table, files)))
    named = task.generate_univariate_targets_from or task.target or ("target",)
    base = os.path.commonpath([os.path.dirname(file.path) for file in files])  # noqa: PTH120
    return as_one_dataset(
        files, base, (task.timestamp_column or "timestamp", *named, *task.covariates)
    )


def _arrow_table(file: Location) -> pa.Table:
    content = file.read_bytes()
    read = pl.read_ipc if content.startswith(b"ARROW1") else pl.read_ipc_stream
    return read(content).to_arrow(compat_level=pl.CompatLevel.oldest())  # whose text compares


def _frame(rows: pa.Table | pa.RecordBatch) -> pl.DataFrame:
    labels = pl.selectors.categorical() | pl.selectors.enum()
    return pl.DataFrame(rows).with_columns(
        labels.cast(pl.String), pl.selectors.array().arr.to_list()
    )
