"""Certifies a user's file: one model for each id, over the chosen columns."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tsloom.certify.assessment import Assessment, Settings, certify
from tsloom.checks import suggestion
from tsloom.errors import InputError
from tsloom.forecasting.read_options import WORK_IT_OUT, ReadOptions
from tsloom.forecasting.tables import Series, read_table

MAX_IDS = 20


def certify_file(
    path: str | os.PathLike[str],
    targets: Sequence[str] = (),
    ids: Sequence[str] = (),
    settings: Settings | None = None,
    warn: Callable[[str], None] = warnings.warn,
    reading: ReadOptions = WORK_IT_OUT,
) -> dict[str | None, Assessment]:
    """By id, which is None unless the file is long. An id that cannot be fitted gets a warning."""
    table = read_table(path, reading)
    for message in table.warnings:
        warn(message)
    columns = {table.column(name) for name in targets} or {s.column for s in table.series}
    chosen = _choose("id", ids, [series.id for series in table.series if series.id is not None])
    if len(chosen) > MAX_IDS and not ids:
        raise InputError(
            f"{path} has {len(chosen):,} ids, and each needs its own model. "
            f"Choose some with --id, such as --id {chosen[0]!r}."
        )
    groups: dict[str | None, list[Series]] = {name: [] for name in chosen} or {None: []}
    for series in table.series:
        if series.id in groups and series.column in columns:
            groups[series.id].append(series)

    results = {}
    for name, group in groups.items():
        prefix = "" if name is None else f"Id {name!r}: "
        try:
            result = certify([s.values for s in group], settings, [s.column for s in group])
        except InputError as error:
            if len(groups) == 1:
                raise InputError(f"{prefix}{error}") from None
            warn(f"Id {name!r} is skipped. {error}")
            continue
        results[name] = replace(result, warnings=result.warnings + _uneven(group[0], result))
        for message in results[name].warnings:
            warn(prefix + message)
    if not results:
        raise InputError(f"{path}: no id could be fitted. The warnings say why.")
    return results


def _choose(what: str, asked: Sequence[str], present: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(present))
    for name in asked:
        if name not in names:
            some = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
            listing = f"It has: {some}." if names else "Leave the option out."
            raise InputError(f"The file has no {what} {name!r}. {suggestion(name, names, listing)}")
    return list(dict.fromkeys(asked)) or names


def _uneven(series: Series, result: Assessment) -> list[str]:
    if series.times is None:
        return []
    times = series.times[result.first_row - 1 :][: result.rows]
    steps = np.diff(times).astype(float)
    odd = np.abs(steps - np.median(steps)) > np.median(steps) / 4  # months differ by less
    if not odd.any():
        return []
    return [
        f"{odd.sum():,} of {len(steps):,} time steps are not the usual length, the first after "
        f"{np.datetime_as_string(times[odd.argmax()], 'auto')}. Each is fitted as one step."
    ]
