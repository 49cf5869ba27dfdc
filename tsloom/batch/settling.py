"""Settling once how all the rows are read, by the same reader as for any file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import polars as pl

from tsloom.applied.columns import Columns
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
from tsloom.forecasting.tables.layout.columns import Roles, find_columns, find_roles
from tsloom.forecasting.tables.layout.ids import named_as_ids
from tsloom.forecasting.tables.numbers import blank_missing_words
from tsloom.lake.storage import Location

READ_WHOLE = 1_000_000  # rows: up to here, the sample is all of the data
_SAMPLE_ROWS = 250_000
_MOST_TRIES = 64  # reads that fail, before any has not


@dataclass(frozen=True)
class Reading:
    options: ReadOptions
    ids: Sequence[str]  # as the files spell them
    idle: Sequence[str] = ()  # columns that are left out
    decisions: Decisions = field(default_factory=Decisions)

    def table(self, rows: pl.DataFrame) -> Table:
        """Whatever these rows alone decide holds for no others."""
        return _table(rows.drop(self.idle), self.options, self.decisions.copy())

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


def _roles_in(rows: pl.DataFrame, options: ReadOptions, warn: Warn = lambda _: None) -> Roles:
    """By the files' names for the columns."""
    grid, _, roles = find_roles(blank_missing_words(_grid(rows, options)))
    for warning in grid.warnings:
        warn(warning)
    return Roles(*([grid.typed[name].name for name in names] for names in roles))


def _no_ids(source: Source) -> InputError:
    return InputError(
        f"A sample of the {source.rows:,} rows does not show which columns tell their series "
        f"apart. Name each with {option('id_columns')}."
    )


def find_ids(source: Source, options: ReadOptions, warn: Warn) -> list[str]:
    """Enough columns to keep each series in one block."""
    if options.layout == "across" or options.sheet or options.table:
        raise InputError("A batch takes one long table, with a row for each id and time.")
    rows = source.some_rows(READ_WHOLE)
    if len(rows) == source.rows:
        return _roles_in(rows, options, warn).ids
    try:
        found = _roles_in(rows, options).ids
    except InputError:  # in a few rows of very many series, no id may come twice
        if options.id_columns or not named_as_ids(rows.columns):
            raise
        found = []
    if not (found := found or named_as_ids(rows.columns) * (not options.id_columns)):
        raise _no_ids(source)
    return found


def _sample(files: Sequence[Location], source: Source, survey: Survey) -> pl.DataFrame:
    """Whole series, and the survey's rows."""
    parts, wanted = [], source.rows if source.rows <= READ_WHOLE else _SAMPLE_ROWS
    for block in count():
        parts.append(read_block(files, block))
        if sum(map(len, parts)) >= wanted:
            break
    return pl.concat([*parts, survey.extremes]).unique(LINE).sort(LINE)


def settle(
    files: Sequence[Location],
    source: Source,
    survey: Survey,
    ids: Sequence[str],
    options: ReadOptions,
    columns: Columns,
) -> tuple[Reading, Table]:
    """With a table of the sample. A series that cannot be read is left to fail in its block."""
    sample, options = _sample(files, source, survey), replace(options, layout="down")
    sample = sample.filter(id_of(ids).is_not_null()) if ids else sample
    roles = _roles_in(sample, options)  # whole series may show further id columns
    if not set(ids) <= set(roles.ids):
        raise _no_ids(source)
    named = str([columns.target, columns.covariates, columns.known]).lower()
    idle = [
        one for one in source.of_folders if one in roles.free and repr(one.lower()) not in named
    ]
    spelled = tuple(
        name for name, one in _grid(sample[:1], options).typed.items() if one.name in roles.ids
    )
    if not options.id_columns:
        options = replace(options, id_columns=spelled or (NONE,))

    def fresh() -> Reading:
        reading = Reading(options, roles.ids, idle)
        for name, counts in survey.labels.items():
            written = blank_missing_words(CellGrid.of(counts.select("label"), options=options))
            settle_labels(name.strip(), counts.with_columns(written.cells).clone, reading.decisions)
        return reading

    reading = fresh()
    try:
        return reading, _table(sample.drop(idle), options, reading.decisions)
    except InputError:
        if not (good := _readable_parts(reading, sample)):
            raise
    reading = fresh()
    return reading, _table(pl.concat(good).sort(LINE).drop(idle), options, reading.decisions)


def _readable_parts(reading: Reading, rows: pl.DataFrame) -> list[pl.DataFrame]:
    good, waiting, tries = list[pl.DataFrame](), reading.halves(rows), count()
    while waiting and (good or next(tries) < _MOST_TRIES):
        try:
            reading.table(part := waiting.pop())
            good.append(part)
        except InputError:
            waiting += reading.halves(part)
    return good
