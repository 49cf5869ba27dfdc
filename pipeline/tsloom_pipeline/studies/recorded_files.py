"""Reading the users' files that a mixture names."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from tsloom.checks import check_choice
from tsloom.forecasting.read_options import ReadOptions
from tsloom.forecasting.spelling import keys, spelled_as
from tsloom.series.families.corpus import Corpus
from tsloom.series.families.recorded import Recorded
from tsloom.series.priors import Mixture
from tsloom.settings.text import from_text
from tsloom.suites.files.held_out import TrainingFile
from tsloom.suites.files.reading import READER_REVISION, is_as_published, read_named
from tsloom.suites.run import RunConfig
from tsloom_pipeline.config.schema import Config
from tsloom_pipeline.console import warn
from tsloom_pipeline.studies.data_files import checksum, named_files


def recorded_families(config: RunConfig) -> dict[str, Recorded]:
    families = config.data.mixture().families.items()
    return {label: one.settings for label, one in families if isinstance(one.settings, Recorded)}


def mixture_without_files(config: RunConfig) -> Mixture:
    """The families that can give fresh series."""
    families = config.data.mixture().families.items()
    return Mixture(
        {k: one for k, one in families if not isinstance(one.settings, Recorded | Corpus)}
    )


def mixture_with_files(config: RunConfig) -> Mixture:
    """A file then counts by its name and content, and not by where it is."""
    families = dict(config.data.mixture().families)
    for label, family, path, file in _read_files(config):
        series = [one.values for one in file.series]
        settings = family.holding(series, path=path.name, sha256=file.sha256)
        version = families[label].version
        if not is_as_published(file.sha256, file.options):
            version += f"/reader {READER_REVISION}"
        families[label] = replace(families[label], settings=settings, version=version)
    return Mixture(families)


def training_files(config: Config) -> list[TrainingFile]:
    """Of every stage."""
    return [file for stage in config.by_stage().values() for *_, file in _read_files(stage)]


def _read_files(config: RunConfig) -> Iterator[tuple[str, Recorded, Path, TrainingFile]]:
    for label, family in recorded_families(config).items():
        key = f"data.families.{label}"
        (path,) = named_files(f"{key}.path", [family.path], config.data_dir).values()
        yield label, family, path, _read(key, family, path, checksum(key, path))


@lru_cache(maxsize=16)  # so that a run warns once
def _read(key: str, family: Recorded, path: Path, sha256: str) -> TrainingFile:
    where = f"{{}} in {key}.reading"
    with spelled_as(keys(where)):
        options = _options(f"{key}.reading", family.reading)
    table = read_named(path, sha256, options, where)
    for warning in table.warnings:
        warn(f"{path.name}: {warning}")
    wanted = {table.column(name) for name in family.columns}
    series = [one for one in table.series if not wanted or one.column in wanted]
    return TrainingFile(sha256, options, family.share, series)


def _options(key: str, entries: tuple[str, ...]) -> ReadOptions:
    defaults = {item.name: item.default for item in fields(ReadOptions)}
    given: dict[str, Any] = {}
    for entry in entries:
        name, has_value, value = entry.partition("=")
        name = name.strip().removeprefix("--").replace("-", "_")
        name = "id_columns" if name == "id_column" else name
        check_choice(f"An option of {key}", name, defaults)
        if defaults[name] == ():
            given[name] = (*given.get(name, ()), value)
        elif isinstance(defaults[name], bool):  # a switch needs no value
            given[name] = from_text(bool, value if has_value else True, f"{name} in {key}")
        else:
            given[name] = value
    return ReadOptions(**given)
