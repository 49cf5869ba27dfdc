"""Applying settings to a config, with OmegaConf's merging and interpolation."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tsloom.errors import InputError
from tsloom.settings import plain
from tsloom_pipeline.config import Config
from tsloom_pipeline.sizing import sized
from tsloom_pipeline.typed import assignments, convert


def changed(config: Config, settings: Iterable[tuple[str, Any]]) -> Config:
    """A checked copy of a config that has no studies. Settings are (dotted key, text)."""
    merged = OmegaConf.create(plain(asdict(config)))
    try:
        for setting in settings:
            for key, value in assignments(Config, dict([setting])):
                # An empty entry adds its label, and keeps what an earlier file set under it.
                OmegaConf.update(merged, key, value, merge=value == {})
        tree = OmegaConf.to_container(merged, resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    result: Config = convert(Config, tree)
    result.check()
    if result.size > 1:
        (result := sized(result)).check()
    return result
