"""A model on disk: a folder with model.safetensors and config.json. No pickle."""

import json
from dataclasses import dataclass

import safetensors
import safetensors.torch

from tsloom.errors import InputError
from tsloom.lake.manifest import FileRecord
from tsloom.lake.storage import Location
from tsloom.models.config import ModelConfig
from tsloom.models.network import BaseNetwork
from tsloom.models.networks import NETWORKS, build_network
from tsloom.settings import stored

__all__ = ["NETWORKS", "Network", "StoredModel", "build_network", "load_model", "save_model"]

FORMAT_VERSION = 1
WEIGHTS, CONFIG = "model.safetensors", "config.json"

Network = BaseNetwork


@dataclass(frozen=True)
class StoredModel:
    network: Network
    context: int  # the longest that it was trained on


def save_model(folder: Location, model: StoredModel) -> list[FileRecord]:
    about = {
        "format_version": FORMAT_VERSION,
        "model": stored(model.network.config),
        "context": model.context,
    }
    return [
        FileRecord.write(folder, WEIGHTS, safetensors.torch.save(model.network.state_dict())),
        FileRecord.write(folder, CONFIG, json.dumps(about, indent=1).encode() + b"\n"),
    ]


def load_model(folder: Location) -> StoredModel:
    for name in (CONFIG, WEIGHTS):
        if not (folder / name).exists():
            raise InputError(
                f"{folder} is not a model: it has no {name}. "
                "Give the model folder that `tsloom run` printed."
            )
    try:
        about = (folder / CONFIG).read_versioned(FORMAT_VERSION)
        config = ModelConfig(**about["model"])
        config.check("model")
        network = build_network(config, seed=0)
        network.load_state_dict(safetensors.torch.load((folder / WEIGHTS).read_bytes()))
        return StoredModel(network.eval(), about["context"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"The model in {folder} is damaged: {error}") from error
