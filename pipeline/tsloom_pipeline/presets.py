"""Loading a config: defaults, then each YAML file from the one it extends, then overrides."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import yaml

from tsloom.checks import suggestion
from tsloom.errors import InputError
from tsloom.lake.storage import expand_home
from tsloom.settings import plain
from tsloom_pipeline.arms import arms_of, studies_of
from tsloom_pipeline.config import Config
from tsloom_pipeline.merging import changed
from tsloom_pipeline.study_config import SECTIONS, StudySections
from tsloom_pipeline.terminal import warn
from tsloom_pipeline.typed import assignments

_PACKAGE = Path(__file__).parent
_YAML_SUFFIXES = (".yaml", ".yml")


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, and refuses a repeated key, which YAML would silently drop."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if key.value == "<<":
                problem = "YAML merge keys are not read; write the settings out, or use `extends`"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value} is set twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def presets() -> dict[str, Path]:
    shipped = _PACKAGE / "configs"  # in a wheel; a checkout has them at its root
    folder = shipped if shipped.is_dir() else _PACKAGE.parents[1] / "configs"
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}


def load_config(source: str | None, overrides: Sequence[str] = ()) -> Config:
    """`source` is a preset's name, a YAML file, or None. Each override is `key=value`."""
    sections = StudySections()
    files = () if source is None else _file_settings(_find(source, Path()), sections)
    settings = [*files, *_override_settings(overrides, sections)]
    config = replace(changed(Config(), settings), **sections.typed())
    for name, study in studies_of(config).items():
        arms_of(config, name, study)
    return config


def config_from_yaml(text: str, overrides: Sequence[str] = ()) -> Config:
    """The inverse of `to_yaml`."""
    sections = StudySections()
    settings = [*_settings(yaml.load(text, _TextLoader), sections, quiet=True)]
    settings += _override_settings(overrides, sections)
    return replace(changed(Config(), settings), **sections.typed())


def to_yaml(config: Config) -> str:
    """A file that `load_config` reads back as the same config."""
    return yaml.safe_dump(plain(asdict(config)), sort_keys=False, allow_unicode=True)


def _settings(
    tree: dict[str, Any], sections: StudySections, quiet: bool = False
) -> Iterator[tuple[str, Any]]:
    """One file's or override's settings. Those about studies go into `sections`."""
    of_studies = {key: value for key, value in tree.items() if key.split(".")[0] in SECTIONS}
    for key, value in assignments(Config, {k: v for k, v in tree.items() if k not in of_studies}):
        sections.pin(key, value)
        if not quiet and (owners := sections.setters(key)):
            warn(f"{key} is also set by {', '.join(owners)}, where it keeps that value.")
        yield key, value
    for key, value in of_studies.items():
        sections.assign(key, value)


def _find(source: str, beside: Path) -> Path:
    file = beside / expand_home(source)
    if source in presets():
        return presets()[source]
    if file.is_file():
        return file
    if "=" in source:
        raise InputError(f"Name a preset before {source}. Choose from: {', '.join(presets())}.")
    if file.suffix in _YAML_SUFFIXES or "/" in source:
        raise InputError(f"There is no config file {file}. Check the path.")
    raise InputError(f"There is no preset or file {source!r}. {suggestion(source, presets())}")


def _file_settings(
    file: Path, sections: StudySections, chain: tuple[Path, ...] = ()
) -> Iterator[tuple[str, Any]]:
    if file.resolve() in chain:
        raise InputError(f"{file} extends itself. Take out one `extends`.")
    tree = _read_yaml(file)
    if base := tree.pop("extends", None):
        yield from _file_settings(_find(str(base), file.parent), sections, (*chain, file.resolve()))
    try:
        yield from _settings(tree, sections, quiet=file in presets().values())
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _read_yaml(file: Path) -> dict[str, Any]:
    try:
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    try:
        tree = yaml.load(text, _TextLoader) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        mend = " Use spaces, not tabs." if "\\t" in str(error.problem) else ""
        raise InputError(f"{file}, line {line}: {error.problem}.{mend}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not a YAML text file.") from error
    if not isinstance(tree, dict):
        raise InputError(f"{file} must hold `key: value` lines, such as `extends: quickstart`.")
    return tree


def _override_settings(
    overrides: Sequence[str], sections: StudySections
) -> Iterator[tuple[str, Any]]:
    for override in overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if not (key and equals):
            raise InputError(f"{override!r} is not key=value, as in train.steps=500.")
        try:
            value = yaml.load(text, _TextLoader) if text[:1] in tuple("[{'\"") else text
        except yaml.YAMLError as error:
            raise InputError(
                f"Cannot read {key}={text}. Write a list as '{key}=[a, b]'."
            ) from error
        yield from _settings({key: value}, sections)
