"""Reading the users' files that a mixture names."""

from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tsloom.checks import check_choice
from tsloom.forecasting.read_options import ReadOptions
from tsloom.series.families.recorded import Recorded
from tsloom.series.priors import Mixture
from tsloom_pipeline.config import Config
from tsloom_pipeline.data_files import checksum, named_files
from tsloom_pipeline.terminal import warn


def recorded_families(config: Config) -> dict[str, Recorded]:
    families = config.data.mixture().families.items()
    return {label: one.settings for label, one in families if isinstance(one.settings, Recorded)}


def mixture_without_files(config: Config) -> Mixture:
    """The families that can give fresh series."""
    families, files = config.data.mixture().families, recorded_families(config)
    return Mixture({label: one for label, one in families.items() if label not in files})


def mixture_with_files(config: Config) -> Mixture:
    """A file then counts by its name and content, and not by where it is."""
    families = dict(config.data.mixture().families)
    for label, family in recorded_families(config).items():
        key = f"data.families.{label}"
        (path,) = named_files(f"{key}.path", [family.path], config.data_dir).values()
        sha256, options = checksum(key, path), _options(f"{key}.reading", family.reading)
        series = _series(path, sha256, family.columns, options)
        settings = family.holding(series, path=path.name, sha256=sha256)
        families[label] = replace(families[label], settings=settings)
    return Mixture(families)


def _options(key: str, entries: tuple[str, ...]) -> ReadOptions:
    defaults = {item.name: item.default for item in fields(ReadOptions)}
    given: dict[str, Any] = {}
    for entry in entries:
        name, _, value = entry.partition("=")
        name = name.strip().removeprefix("--").replace("-", "_")
        name = "id_columns" if name == "id_column" else name
        check_choice(f"An option of {key}", name, defaults)
        given[name] = (*given.get(name, ()), value) if defaults[name] == () else value
    return ReadOptions(**given)


@lru_cache(maxsize=16)  # a run builds its stages more than once
def _series(
    path: Path, _sha256: str, columns: tuple[str, ...], options: ReadOptions
) -> list[np.ndarray]:
    from tsloom.forecasting.tables import read_regular

    table = read_regular(path, options)
    for warning in table.warnings:
        warn(f"{path.name}: {warning}")
    wanted = {table.column(name) for name in columns}
    return [one.values for one in table.series if not wanted or one.column in wanted]
