"""Which of a table's columns are forecast, and which help."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from tsloom.applied.inputs import Names, Target, Warn
from tsloom.applied.public_holidays import holiday_series, place_named
from tsloom.applied.wall_clock import Clock, clock_of
from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecaster
from tsloom.forecasting.read_options import NONE
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables import Series, Table

MOST_COVARIATES = 1000  # of one target; each label of a category counts


@dataclass(frozen=True)
class Columns:
    """As a user typed them."""

    target: Names = None
    covariates: Names = None
    known: Names = None
    holidays: str | None = None


@dataclass(frozen=True)
class Covariates:
    """As the table spells them."""

    past: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    holidays: str | None = None

    def knowing(self, columns: Sequence[str]) -> "Covariates":
        """A column that is known ahead has its past read too, and not twice."""
        past = tuple(name for name in self.past if name not in columns)
        return replace(self, past=past, known=(*self.known, *columns))

    def check_read_by(self, model: Forecaster, name: str = "This model") -> None:
        given = [option(key) for key in ("known", "holidays") if getattr(self, key)]
        if given and not model.reads_future:
            instead = f", or give the columns' past with {option('covariates')}" * bool(self.known)
            raise InputError(
                f"{name} cannot read what is known ahead. Choose one that can with "
                f"{option('model')}, or leave out {' and '.join(given)}{instead}."
            )


def named_columns(table: Table, typed: Columns) -> tuple[tuple[str, ...], Covariates]:
    """The columns to forecast: with no target named, every one but the covariates."""
    columns = list(dict.fromkeys(one.column for one in table.series))
    is_off = _listed(typed.known) == [NONE]
    known = () if is_off else _matched(table.covariate_column, typed.known)
    past = _matched(table.covariate_column, typed.covariates)
    place = None if typed.holidays is None else place_named(typed.holidays)
    wanted = _matched(table.column, typed.target)
    wanted = wanted or tuple(name for name in columns if name not in (*past, *known))
    wanted = wanted or tuple(name for name in columns if name not in known) or tuple(columns)
    if both := [name for name in wanted if name in known]:
        raise InputError(
            f"Column {both[0]!r} is to be forecast, so it cannot be known ahead. Leave it out of "
            f"{option('known')}, or forecast another with {option('target')}."
        )
    return wanted, Covariates(past, (), place).knowing(known)


def find_targets(table: Table, typed: Columns, warn: Warn) -> tuple[list[Target], Covariates]:
    """`with_covariates` joins the two."""
    for warning in table.warnings:
        warn(warning)
    wanted, covariates = named_columns(table, typed)
    by_id: dict[Any, dict[str, Series]] = defaultdict(dict)
    for series in table.series:
        by_id[series.id][series.column] = series
    found, empty = list[Target](), list[Target]()
    for own in by_id.values():
        for name in filter(own.__contains__, wanted):
            (empty if np.isnan(own[name].values).all() else found).append(Target(own[name]))
    if not found:
        raise InputError(f"There is no value in {', '.join(map(repr, wanted))} to forecast from.")
    if empty:
        warn(f"Series {empty[0].name!r} has no values, and is skipped{like_more(empty)}.")
    return found, covariates


def with_covariates(
    table: Table,
    targets: Sequence[Target],
    chosen: Covariates | Sequence[Covariates],
    ahead: int = 0,
) -> list[Target]:
    """`chosen` is for all, or for each. Holidays and the clock go `ahead` steps past the rows."""
    each = [chosen] * len(targets) if isinstance(chosen, Covariates) else chosen
    any_series = {one.series.id: one.series for one in targets}

    @cache  # an id's targets share their covariates
    def columns(key: Any, names: tuple[str, ...]) -> list[Series]:
        return [one for name in names for one in table.covariates(key, name)]

    @cache
    def holidays(key: Any, place: str | None) -> list[Series]:
        return holiday_series(table, any_series[key], place, ahead) if place else []

    @cache
    def clock(key: Any) -> Clock | None:
        return clock_of(table, any_series[key], ahead)

    found = []
    for target, own in zip(targets, each, strict=True):
        key = target.series.id
        past, known = columns(key, own.past), columns(key, own.known)
        if (count := len(past) + len(known)) > MOST_COVARIATES:
            raise InputError(
                f"Series {target.name!r} has {count:,} covariates, and the limit is "
                f"{MOST_COVARIATES:,}. Name fewer with "
                f"{option('known' if len(known) > len(past) else 'covariates')}."
            )
        others = [one for one in past if one is not target.series]
        found.append(Target(target.series, others, known + holidays(key, own.holidays), clock(key)))
    return found


def like_more(cases: Sequence[object]) -> str:
    """For a message that names the first."""
    return f", like {len(cases) - 1:,} more" if len(cases) > 1 else ""


def _listed(names: Names) -> list[str]:
    if names is None:
        return []
    is_one = isinstance(names, str) or not isinstance(names, Iterable)
    return [str(names)] if is_one else list(map(str, names))


def _matched(match: Callable[[str], str], names: Names) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(match, _listed(names))))
