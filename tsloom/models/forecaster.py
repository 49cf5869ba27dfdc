"""A trained network as a Forecaster."""

import os
from functools import lru_cache
from typing import Self

import numpy as np

from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecaster
from tsloom.forecasting.peers import Chronos
from tsloom.lake.storage import Location
from tsloom.models.config import BUNDLED, CONFIG, folder_named
from tsloom.models.folders import StoredModel, load_model
from tsloom.plug_ins.registry import resolved


class NetworkForecaster(Forecaster):
    def __init__(self, model: StoredModel) -> None:
        self.network, self.context = model.network, model.context
        self.config, self.trained_rows = model.network.config, model.trained_rows

    @property
    def longest_history(self) -> int:
        return max(self.context, super().longest_history)

    def on(self, device: str) -> Self:
        self.network.to(device)
        return self

    def _recent(self, values: np.ndarray) -> np.ndarray:
        recent = values[..., -self.context :]
        empty = np.isnan(recent[:, 0]).all(axis=1)
        if empty.any():
            raise InputError(
                f"Series {empty.argmax()} has no observed target in its last {self.context} "
                "steps, which is all that this model reads. Cut off the missing steps at its end."
            )
        return recent


def as_forecaster(model: StoredModel) -> NetworkForecaster:
    return resolved(model.network.config.forecaster)(model)


def load(folder: str | os.PathLike[str] | Location | None = None) -> NetworkForecaster:
    """The bundled model, an hf:// URI, or a folder with model.safetensors and config.json."""
    folder = folder_named(folder) if isinstance(folder, str) else folder
    return as_forecaster(load_model(Location.of(BUNDLED if folder is None else folder)))


def load_scored(folder: Location) -> Forecaster:
    """From a model's folder in a lake, where a peer has only its name and revision."""
    about = (folder / CONFIG).read_json()
    return _peer(about["peer"], about["revision"]) if "peer" in about else load(folder)


@lru_cache(maxsize=1)  # a worker makes many calls
def _peer(name: str, revision: str) -> Forecaster:
    return Chronos(name, None, revision)
