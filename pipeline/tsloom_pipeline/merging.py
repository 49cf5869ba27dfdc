"""Applying settings to a config, with OmegaConf's merging and interpolation."""

from collections.abc import Iterable
from dataclasses import asdict, is_dataclass
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tsloom.errors import InputError
from tsloom.settings import plain
from tsloom_pipeline.config import Config
from tsloom_pipeline.sizing import sized
from tsloom_pipeline.typed import assignments, convert


def changed(config: Config, settings: Iterable[tuple[str, Any]]) -> Config:
    """A checked copy of a config that has no studies. Settings are (dotted key, text)."""
    whole = plain(asdict(config))
    updates = [pair for setting in settings for pair in assignments(Config, dict([setting]))]
    # OmegaConf is slow, and a study has many arms. Only an interpolation needs it to see all.
    sees_all = "${" in repr((whole, updates))
    merged = OmegaConf.create(whole if sees_all else _part(whole, [key for key, _ in updates]))
    try:
        for key, value in updates:
            # An empty entry adds its label, and keeps what an earlier file set under it.
            OmegaConf.update(merged, key, value, merge=value == {})
        tree = cast("dict[str, Any]", OmegaConf.to_container(merged, resolve=True))
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    for name, own in tree.items():
        whole[name] = whole[name] | own if is_dataclass(getattr(config, name)) else own
    result: Config = convert(Config, whole)
    result.check()
    if result.size > 1:
        (result := sized(result)).check()
    return result


def _part(whole: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """The settings that these dotted keys lie in, down to a section's own."""
    part: dict[str, Any] = {}
    for name, *inner in (key.split(".") for key in keys):
        if inner:
            part.setdefault(name, {})[inner[0]] = whole[name][inner[0]]
        else:
            part[name] = whole[name]
    return part
