"""A table's rows as numbers, and how rows of the same time become one."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tsloom.errors import InputError
from tsloom.forecasting.tables.grid import warn_of_lines

MERGE = "--duplicates first, last, mean or sum"


@dataclass(frozen=True)
class Rows:
    groups: np.ndarray  # [row] each row's id, numbered from 0 in the file's order
    keys: np.ndarray  # [row] int64 microseconds, or step numbers
    values: np.ndarray  # [column, row]
    lines: np.ndarray  # [row]
    written: pl.Series  # [row] the time as the file has it
    warnings: list[str]

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(
            self.groups[rows],
            self.keys[rows],
            self.values.take(rows, axis=1),
            self.lines[rows],
            self.written.gather(rows),
            self.warnings,
        )

    def order(self) -> np.ndarray:
        """By id, then time, then line."""
        frame = pl.DataFrame({"group": self.groups, "key": self.keys, "line": self.lines})
        return frame.select(pl.arg_sort_by(frame.columns)).to_series().to_numpy()

    def repeats(self) -> np.ndarray:
        """In sorted rows: those with the id and time of the row before."""
        return np.r_[False, (np.diff(self.groups) == 0) & (np.diff(self.keys) == 0)]

    def warn(self, rows: np.ndarray, problem: str) -> None:
        if rows.any():
            found = np.flatnonzero(rows)
            found = found[np.argsort(self.lines[found])]
            warn_of_lines(self.warnings, self.lines[found], self.written[int(found[0])], problem)

    def quote(self, row: int) -> str:
        return f"{self.written[row][:60]!r} on line {self.lines[row]}"


def merge_repeats(rows: Rows, how: str | None, columns: list[str]) -> Rows:
    """For sorted rows. Missing values take no part, and without `how` the rest must agree."""
    repeats = rows.repeats()
    if not repeats.any():
        return rows
    starts, values = np.flatnonzero(~repeats), rows.values
    present = ~np.isnan(values)
    if how is None:
        merged = np.fmin.reduceat(values, starts, axis=1)
        _check_agreement(rows, merged, np.cumsum(~repeats) - 1, columns)
        rows.warn(repeats, "repeats an earlier row, and is read once; --duplicates sum adds them")
    elif how in ("first", "last"):
        index = np.where(present, np.arange(values.shape[1]), np.nan)
        chosen = (np.fmin if how == "first" else np.fmax).reduceat(index, starts, axis=1)
        merged = np.take_along_axis(values, np.nan_to_num(chosen).astype(np.int64), axis=1)
        merged[np.isnan(chosen)] = np.nan
    else:
        counts = np.add.reduceat(present, starts, axis=1, dtype=np.int64)
        if how == "sum":
            _warn_of_partial_ends(rows, starts)
        merged = np.add.reduceat(np.where(present, values, 0), starts, axis=1)
        merged = np.where(counts, merged / (np.maximum(counts, 1) if how == "mean" else 1), np.nan)
    return replace(rows.take(starts), values=merged)


def _warn_of_partial_ends(rows: Rows, starts: np.ndarray) -> None:
    sizes, groups = np.diff(starts, append=len(rows.keys)), rows.groups[starts]
    usual = pl.DataFrame({"size": sizes, "group": groups}).select(
        pl.col("size").quantile(0.1, "higher").over("group")
    )
    is_last = np.diff(groups, append=-1) != 0
    partial = np.zeros(len(rows.keys), bool)
    partial[starts[is_last & (sizes < 0.8 * usual.to_series().to_numpy())]] = True
    rows.warn(
        partial,
        "starts a last period that has fewer rows than the others, "
        "so its sum may be too low; leave it out until it is whole",
    )


def _check_agreement(rows: Rows, least: np.ndarray, runs: np.ndarray, columns: list[str]) -> None:
    for name, values, low in zip(columns, rows.values, least, strict=True):
        if (differs := values > low[runs]).any():
            row = int(differs.argmax())
            other = int(((runs == runs[row]) & (values == low[runs[row]])).argmax())
            first, second = sorted((row, other))
            raise InputError(
                f"{rows.quote(second)} is the same time step as {rows.quote(first)}, but {name!r} "
                f"is {values[second]:.12g} there and not {values[first]:.12g}. Choose {MERGE}; "
                "or name the series with --id-column, the step with --frequency, or a clock change "
                "with --time-zone."
            )
