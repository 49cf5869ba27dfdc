"""A table's rows as numbers, and how rows of the same time become one."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from tsloom.errors import InputError
from tsloom.forecasting.read_options import ReadOptions
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables.decisions import Decisions
from tsloom.forecasting.tables.grid import CellGrid, how_to_merge, warn_of_lines


@dataclass(frozen=True)
class Rows:
    groups: np.ndarray  # [row] each row's id, numbered from 0 in the file's order
    keys: np.ndarray  # [row] int64 microseconds, or step numbers
    values: np.ndarray  # [column, row]
    labels: np.ndarray  # [column, row] the codes of the columns of labels
    places: np.ndarray  # [row] each row's place in `written`
    written: CellGrid  # the times as the file has them, for messages

    @property
    def warnings(self) -> list[str]:
        return self.written.warnings

    @property
    def options(self) -> ReadOptions:
        return self.written.options

    @property
    def decisions(self) -> Decisions:
        return self.written.decisions

    def of_part(self, name: Hashable) -> "Rows":
        """The same rows, with decisions of their own."""
        return replace(self, written=replace(self.written, decisions=self.decisions.of(name)))

    def take(self, rows: np.ndarray) -> "Rows":
        values, labels = self.values.take(rows, axis=1), self.labels.take(rows, axis=1)
        return Rows(
            self.groups[rows], self.keys[rows], values, labels, self.places[rows], self.written
        )

    def order(self) -> np.ndarray:
        """By id, then time, then line."""
        frame = pl.DataFrame({"group": self.groups, "key": self.keys, "place": self.places})
        return frame.select(pl.arg_sort_by(frame.columns)).to_series().to_numpy()

    def repeats(self) -> np.ndarray:
        """In sorted rows: those with the id and time of the row before."""
        return np.r_[False, (np.diff(self.groups) == 0) & (np.diff(self.keys) == 0)]

    def starts(self) -> np.ndarray:
        """In sorted rows: each id's first."""
        return np.r_[0, np.flatnonzero(np.diff(self.groups)) + 1]

    def spans(self) -> Iterator[tuple[int, slice]]:
        """In sorted rows: each id's number, and where its rows are."""
        starts = self.starts()
        spans = (slice(*ends) for ends in pairwise([*starts.tolist(), len(self.keys)]))
        return zip(self.groups[starts].tolist(), spans, strict=True)

    def warn(self, rows: np.ndarray, problem: str) -> None:
        if rows.any():
            places = np.sort(self.places[rows])
            lines = self.written.lines.gather(places).to_numpy()
            warn_of_lines(self.warnings, lines, self._time(places[0]), problem)

    def quote(self, row: int) -> str:
        place = int(self.places[row])
        return f"{self._time(place)[:60]!r} on line {self.written.lines[place]}"

    def _time(self, place: int) -> str:
        return " ".join(self.written.cells.row(int(place)))


def merge_repeats(rows: Rows, columns: list[str]) -> Rows:
    """For sorted rows. Missing values take no part, and unless told how, the rest must agree."""
    repeats, how = rows.repeats(), rows.options.duplicates
    if not repeats.any():
        return rows
    starts, values = np.flatnonzero(~repeats), rows.values
    present = ~np.isnan(values)
    if how is None:
        merged = np.fmin.reduceat(values, starts, axis=1)
        _check_agreement(rows, merged, np.cumsum(~repeats) - 1, columns)
        problem = "repeats an earlier row, and is read once"
        rows.warn(repeats, f"{problem}; {option('duplicates', 'sum')} adds them")
    elif how in ("first", "last"):
        index = np.where(present, np.arange(values.shape[1]), np.nan)
        chosen = (np.fmin if how == "first" else np.fmax).reduceat(index, starts, axis=1)
        merged = np.take_along_axis(values, np.nan_to_num(chosen).astype(np.int64), axis=1)
        merged[np.isnan(chosen)] = np.nan
    else:
        counts = np.add.reduceat(present, starts, axis=1, dtype=np.int64)
        merged = np.add.reduceat(np.where(present, values, 0), starts, axis=1)
        merged = np.where(counts, merged / (np.maximum(counts, 1) if how == "mean" else 1), np.nan)
    kept = np.r_[starts[1:], len(repeats)] - 1 if how == "last" else starts
    # A week with one holiday is a holiday week: the rarest label stands for the step.
    rarest = np.fmax.reduceat(rows.labels, starts, axis=1)
    labels = rows.labels[:, kept] if how in ("first", "last") else rarest
    return replace(rows.take(starts), values=merged, labels=labels)


def without_unfinished_ends(rows: Rows, is_log: bool) -> Rows:
    """For sorted rows. The sum of a last period that is not yet over would look like a slump."""
    if is_log:  # an item's last sale ends nothing, so only the file's last period can be short
        _, periods, sizes = np.unique(rows.keys, return_inverse=True, return_counts=True)
        groups = np.zeros(len(sizes), np.int64)
    else:
        periods = np.cumsum(is_first := ~rows.repeats()) - 1
        sizes, groups = np.bincount(periods), rows.groups[is_first]
    is_last = np.diff(groups, append=-1) != 0
    # Either end may be cut short, so where enough periods lie between, those show what is usual.
    is_inner = ~is_last & (np.diff(groups, prepend=-1) == 0)
    counts = is_inner | (np.bincount(groups)[groups] < 5)
    quiet = pl.DataFrame({"size": sizes, "group": groups, "counts": counts}).select(
        pl.col("size").filter("counts").quantile(0.1, "higher").over("group")
    )
    fewest = quiet.to_series().to_numpy()
    # Events come by chance, so it takes more to tell a short period from a quiet one.
    fewest = np.minimum(0.8 * fewest, fewest - 2 * np.sqrt(fewest)) if is_log else 0.8 * fewest
    if not is_log:
        rows.warn(
            is_first & (~is_last & (sizes < fewest))[periods],
            "starts a period that has fewer readings than the others, so its sum may be too low; "
            f"{option('duplicates', 'mean')} does not depend on their number",
        )
    unfinished = (is_last & (sizes < fewest))[periods]
    if is_log:
        unfinished = rows.keys >= rows.decisions.once(
            "unfinished", lambda: rows.keys[unfinished].min(initial=np.iinfo(np.int64).max)
        )
    if not unfinished.any():
        return rows
    rows.warn(
        np.arange(len(periods)) == unfinished.argmax(),
        "starts a last period that has fewer rows than the others, so its sum may be too low. "
        "That period is left out, and forecasts start with it",
    )
    if unfinished.all():
        raise InputError(f"all the rows, such as {rows.quote(0)}, lie in an unfinished period.")
    return rows.take(np.flatnonzero(~unfinished))


def _check_agreement(rows: Rows, least: np.ndarray, runs: np.ndarray, columns: list[str]) -> None:
    for name, values, low in zip(columns, rows.values, least, strict=True):
        if (differs := values > low[runs]).any():
            row = int(differs.argmax())
            other = int(((runs == runs[row]) & (values == low[runs[row]])).argmax())
            first, second = sorted((row, other))
            raise InputError(
                f"{rows.quote(second)} is the same time step as {rows.quote(first)}, but {name!r} "
                f"is {values[second]:.12g} there and not {values[first]:.12g}. Choose "
                f"{how_to_merge()}. Or name the series with {option('id_columns')}, the step with "
                f"{option('frequency')}, or a clock change with {option('time_zone')}."
            )
