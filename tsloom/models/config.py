"""A model's flat settings, from a program, a config or a config.json, as its Architecture."""

import json
import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from tsloom.errors import InputError, MissingPlugInError
from tsloom.models.architecture import ARCHITECTURES, Architecture
from tsloom.models.hub import HUB_SCHEME, hub_folder
from tsloom.plug_ins.loading import load_files
from tsloom.settings import HERE, as_tree, released, validated
from tsloom.settings.entries import configured

WEIGHTS, CONFIG = "model.safetensors", "config.json"  # the files of a model's folder
PLUG_IN = "plug_in"  # the key in a config.json
PLUG_IN_FILES = "TSLOOM_PLUGINS"  # a variable, for the commands that take no config
BUNDLED = Path(__file__).parents[1] / "bundled"
MLFLOW_SCHEMES = ("models:/", "runs:/", "mlflow-artifacts:/")


def ModelConfig(architecture: str = "moirai", **keys: Any) -> Any:
    """The keys of the config's `model` section."""
    return _chosen({"architecture": architecture, **keys}, "model")


def stored_config(stored: Mapping[str, Any]) -> Architecture:
    """Equal settings compare equal, whichever release stored them."""
    return _chosen({**released.MODEL, **stored}, "model", strict=True)


def check_plug_in(about: Mapping[str, Any], model: str) -> None:
    """`about` is a config.json. It only says which plug-in is needed, and cannot load one."""
    if PLUG_IN not in about:
        return
    name, where = (
        str(one)[:200] for one in (about["model"]["architecture"], about[PLUG_IN]["from"])
    )
    load_files(filter(None, os.environ.get(PLUG_IN_FILES, "").split(os.pathsep)))
    if name not in ARCHITECTURES:
        raise MissingPlugInError(
            f"{model} needs the architecture {name}, a plug-in from {where}. If you trust that "
            f"code, install or import it, or give its file in `plugins` or {PLUG_IN_FILES}."
        )


def model_defaults(architecture: str) -> dict[str, Any]:
    """Of every key under `model`, with that architecture."""
    own = fields(ARCHITECTURES.get(architecture, Architecture))
    return released.MODEL | {item.name: as_tree(item.default) for item in own}


def _chosen(keys: Mapping[str, Any], section: str, strict: bool = False) -> Architecture:
    name = str(keys.get("architecture", Architecture.architecture))
    kind = ARCHITECTURES.find(name, f"{section}.architecture")
    own = kind.__dataclass_fields__
    for key in keys:
        if key not in own and released.MODEL.get(key, ...) != as_tree(keys[key]):
            _check_idle(key, keys[key], name, section)
    given = {key: keys[key] for key in keys if key in own}
    if name in ARCHITECTURES.built_in:
        return validated(kind, given, section, strict)
    return configured(kind, given, section)


def _check_idle(key: str, value: Any, name: str, section: str) -> None:
    """Another architecture's key may stand at its default, so that an override can switch them."""
    defaults = {
        other: as_tree(item.default)
        for other in ARCHITECTURES.built_in
        for item in fields(ARCHITECTURES[other])
        if item.name == key
    }
    if not defaults:
        raise InputError(f"{section}.{key} is not a known key.")
    if as_tree(value) not in defaults.values():
        raise InputError(
            f"{section}.{key} needs {section}.architecture={' or '.join(list(defaults)[:3])}. "
            f"{name} does not read it, so set it to {json.dumps(next(iter(defaults.values())))}."
        )


# The type of a config section that holds any architecture's keys.
ModelSection = Annotated[
    Architecture,
    BeforeValidator(lambda keys: keys if isinstance(keys, Architecture) else _chosen(keys, HERE)),
]


def folder_named(model: str) -> str:
    """`bundled` is the bundled model, unless a model's folder has that name."""
    if model.startswith(HUB_SCHEME):
        return hub_folder(model, [WEIGHTS, CONFIG])
    return str(BUNDLED) if model == BUNDLED.name and not Path(model, CONFIG).exists() else model
