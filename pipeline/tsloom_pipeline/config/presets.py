"""Loading a config: defaults, then each YAML file from the one it extends, then overrides."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from tsloom.checks import suggestion
from tsloom.credentials import has_credentials
from tsloom.errors import InputError
from tsloom.lake.storage import expand_home
from tsloom.plug_ins.loading import load_files
from tsloom.settings import as_tree
from tsloom.settings.text import from_text
from tsloom.settings.yaml_text import read_file, read_override, read_text
from tsloom_pipeline.config.arms import checked_arms, swept_keys, varies_size
from tsloom_pipeline.config.merging import OF_STUDIES, Draft
from tsloom_pipeline.config.references import texts
from tsloom_pipeline.config.schema import Config
from tsloom_pipeline.console import warn

_Layer = tuple[Path | None, dict[str, Any]]  # settings, after the file that has them

_PACKAGE = Path(__file__).parents[1]
_YAML_SUFFIXES = (".yaml", ".yml")
_MAX_FILES = 16  # in a chain of `extends`


def presets() -> dict[str, Path]:
    shipped = _PACKAGE / "configs"  # in a wheel; a checkout has them at its root
    folder = shipped if shipped.is_dir() else _PACKAGE.parents[1] / "configs"
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}


def load_config(source: str | None, overrides: Sequence[str] = ()) -> Config:
    """`source` is a preset's name, a YAML file, or None. Each override is `key=value`."""
    layers = [] if source is None else list(_layers(find_config(source, Path())))
    config = _merged(layers, overrides)
    _refuse_credentials(config)
    has_references = "${" in repr((config.sweep, config.studies))
    for arm in checked_arms(config):
        if has_references:
            _refuse_credentials(arm.config)
    return config


def config_from_yaml(text: str, overrides: Sequence[str] = ()) -> Config:
    """The inverse of `to_yaml`."""
    return _merged([(None, read_text(text, "The stored config"))], overrides)


def stored_section(text: str, name: str, overrides: Sequence[str] = ()) -> Config:
    """With only that section of a stored config, so that none of its plug-ins is needed or run."""
    tree = read_text(text, "The stored config")
    return _merged([(None, {name: tree.get(name, {})})], overrides)


def override(key: str, value: Any) -> str:
    """As it would be typed."""
    return f"{key}={json.dumps(as_tree(value), ensure_ascii=False)}"


def to_yaml(config: Config) -> str:
    """A file that `load_config` reads back as the same config."""
    return yaml.safe_dump(as_tree(config), sort_keys=False, allow_unicode=True)


def _refuse_credentials(config: Config) -> None:
    """MLflow's address is stored without its own, and every other setting as it is."""
    for key, text in texts("", as_tree(config)):
        if key != "mlflow.tracking_uri" and has_credentials(text):
            raise InputError(
                f"{key} holds a login or a key, and a config is stored with its run. Take it out, "
                "and let the code that needs it read it from the environment."
            )


def find_config(source: str, beside: Path) -> Path:
    file = beside / expand_home(source)
    if source in presets():
        return presets()[source]
    if os.path.isfile(file):  # noqa: PTH113 (Path's raises for too long a name)
        return file
    if os.path.exists(file):  # noqa: PTH110
        raise InputError(f"{file} is a folder, a pipe or a device. Name a preset or a YAML file.")
    if "=" in source:
        raise InputError(f"Name a preset before {source}. Choose from: {', '.join(presets())}.")
    if file.suffix in _YAML_SUFFIXES or "/" in source:
        raise InputError(f"There is no config file {file}. Check the path.")
    raise InputError(f"There is no preset or file {source!r}. {suggestion(source, presets())}")


def _layers(file: Path, chain: tuple[Path, ...] = ()) -> Iterator[_Layer]:
    if file.resolve() in chain:
        raise InputError(f"{file} extends itself. Take out one `extends`.")
    if len(chain) == _MAX_FILES:
        raise InputError(f"{chain[0]} extends a chain of over {_MAX_FILES} files. Join some.")
    tree = read_file(file)
    if base := tree.pop("extends", None):
        yield from _layers(find_config(str(base), file.parent), (*chain, file.resolve()))
    yield file, tree


def _merged(layers: Sequence[_Layer], overrides: Sequence[str]) -> Config:
    draft, later = Draft(Config()), list(map(read_override, overrides))
    plugins = _loaded_plugins([*layers, *((None, tree) for tree in later)])
    for file, tree in layers:
        try:
            _merge(draft, tree, quiet=file is None or file in presets().values())
        except InputError as error:
            raise InputError(f"{file}: {error}" if file else str(error)) from None
    for tree in (*later, {"plugins": plugins}):
        _merge(draft, tree)
    config = draft.config()
    return config if varies_size(config) else config.sized()  # an arm's size replaces the run's


def _loaded_plugins(layers: Sequence[_Layer]) -> list[str]:
    """First, since any key may be theirs. A config file's are found beside it."""
    found = []
    for file, tree in layers:
        if "plugins" in tree:
            names = from_text(tuple[str, ...], tree["plugins"], "plugins")
            beside = file.parent if file else Path()
            found = [os.path.abspath(beside / expand_home(name)) for name in names]  # noqa: PTH100
    load_files(found)
    return found


def _merge(draft: Draft, tree: dict[str, Any], quiet: bool = False) -> None:
    """One file or override. A setting of a key that was swept before leaves it that one value."""
    of_studies = [key for key in tree if key.partition(".")[0] in OF_STUDIES]
    earlier = len(draft.assigned)
    draft.merge((key, tree[key]) for key in tree if key not in of_studies)
    owners = {"the sweep": {"sweep": draft.section("sweep")}, **draft.section("studies")}
    kept = {name: _keeps(owner) for name, owner in owners.items() if not quiet}
    for key, value in draft.assigned[earlier:]:
        for owner in owners.values():
            if key in owner.get("sweep", {}):
                owner["sweep"][key] = [value]
        if keepers := [name for name in kept if key in kept[name]]:
            warn(f"{key} is also set by {', '.join(keepers)}, where it keeps that value.")
    draft.merge((key, tree[key]) for key in of_studies)


def _keeps(study: dict[str, Any]) -> set[str]:
    """The keys to which it gives values that a later setting does not replace."""
    sweep, models = study.get("sweep", {}), study.get("models", {}).values()
    return (swept_keys(sweep) - set(sweep)).union(study.get("set", {}), *models)
