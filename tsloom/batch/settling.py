"""Settling once how all the rows are read, by the same reader as for any file."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import polars as pl

from tsloom.applied.inputs import Warn
from tsloom.batch.blocks import Survey, id_of, read_block
from tsloom.batch.source import LINE, Source
from tsloom.errors import InputError
from tsloom.forecasting.read_options import NONE, ReadOptions
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables import Table
from tsloom.forecasting.tables.calendar.series import on_calendar
from tsloom.forecasting.tables.categories import settle_labels
from tsloom.forecasting.tables.cells.frames import stored_grid
from tsloom.forecasting.tables.decisions import Decisions
from tsloom.forecasting.tables.grid import CellGrid
from tsloom.forecasting.tables.layout.columns import find_columns, find_roles
from tsloom.forecasting.tables.layout.ids import is_id_name
from tsloom.forecasting.tables.numbers import blank_missing_words
from tsloom.lake.storage import Location

READ_WHOLE = 1_000_000  # rows: up to here, the sample is all of the data
_SAMPLE_ROWS = 250_000
_MOST_TRIES = 64


@dataclass(frozen=True)
class Reading:
    options: ReadOptions
    ids: Sequence[str]  # as the files spell them
    decisions: Decisions = field(default_factory=Decisions)

    def table(self, rows: pl.DataFrame) -> Table:
        """Whatever these rows alone decide holds for no others."""
        return _table(rows, self.options, self.decisions.copy())

    def halves(self, rows: pl.DataFrame) -> list[pl.DataFrame]:
        """By id. There are none where the rows are of one."""
        return self.parts(rows, -(-rows.select(id_of(self.ids)).n_unique() // 2), least=2)

    def parts(self, rows: pl.DataFrame, size: int, least: int = 1) -> list[pl.DataFrame]:
        """Each has up to `size` ids."""
        places = rows.select(id_of(self.ids).rank("dense").fill_null(0)).to_series()
        parts = (places - places.min()) // size
        found = rows.hstack([parts.alias("__part__")]).partition_by("__part__", include_key=False)
        return found if len(found) >= least else []


def _grid(rows: pl.DataFrame, options: ReadOptions) -> CellGrid:
    return replace(stored_grid(rows.drop(LINE), options), lines=rows[LINE])


def _table(rows: pl.DataFrame, options: ReadOptions, decisions: Decisions) -> Table:
    return on_calendar(find_columns(replace(_grid(rows, options), decisions=decisions)))


def _ids_in(rows: pl.DataFrame, options: ReadOptions, warn: Warn) -> dict[str, str]:
    """The files' name for each id column, by the reader's."""
    grid, _, roles = find_roles(blank_missing_words(_grid(rows, options)))
    for warning in grid.warnings:
        warn(warning)
    return {name: grid.typed[name].name for name in roles.ids}


def find_ids(source: Source, options: ReadOptions, warn: Warn) -> list[str]:
    """Enough columns to keep each series in one block."""
    if options.layout == "across" or options.sheet or options.table:
        raise InputError("A batch takes one long table, with a row for each id and time.")
    rows = source.some_rows(READ_WHOLE)
    if len(rows) == source.rows:
        return list(_ids_in(rows, options, warn).values())
    # In a few rows of very many series, no id may come twice.
    named = [name for name in rows.columns if is_id_name(name)][:1] * (not options.id_columns)
    if found := named or list(_ids_in(rows, options, lambda _: None).values()):
        return found
    raise InputError(
        f"No id column was found, and {source.rows:,} rows are too many for one series. "
        f"Name the ids with {option('id_columns')}."
    )


def sample_of(files: Sequence[Location], source: Source, survey: Survey) -> pl.DataFrame:
    """Whole series, and the survey's rows."""
    parts, wanted = [], source.rows if source.rows <= READ_WHOLE else _SAMPLE_ROWS
    for block in count():
        parts.append(read_block(files, block))
        if sum(map(len, parts)) >= wanted:
            break
    return pl.concat([*parts, survey.extremes]).unique(LINE).sort(LINE)


def settle(
    sample: pl.DataFrame, survey: Survey, ids: Sequence[str], options: ReadOptions
) -> tuple[Reading, Table]:
    """With a table of some of the series. One that cannot be read is left to fail in its block."""
    options = replace(options, layout="down")
    found = _ids_in(sample, options, lambda _: None)  # whole series may show further id columns
    if not set(ids) <= set(found.values()):
        found = _ids_in(sample, replace(options, id_columns=tuple(ids)), lambda _: None)
    options = replace(options, id_columns=tuple(found) or (NONE,))
    reading, errors = Reading(options, list(found.values())), list[InputError]()
    for name, counts in survey.labels.items():
        written = blank_missing_words(CellGrid.of(counts.select("label"), options=options)).cells
        settle_labels(name.strip(), counts.with_columns(written).clone, reading.decisions)
    waiting = deque([sample.filter(id_of(ids).is_not_null()) if ids else sample])
    while waiting and len(errors) < _MOST_TRIES:
        rows = waiting.pop()
        try:
            return reading, _table(rows, options, reading.decisions)
        except InputError as error:
            errors.append(error)
            waiting.extendleft(reading.halves(rows))
    raise errors[0]
