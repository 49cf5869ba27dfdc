"""A model on disk: a folder with model.safetensors and config.json. No pickle."""

import copy
import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch

from tsloom.checks import check_between, check_format
from tsloom.errors import InputError, MissingPlugInError
from tsloom.lake.manifest import FileRecord, digest
from tsloom.lake.storage import Location
from tsloom.models.architecture import ARCHITECTURES
from tsloom.models.config import CONFIG, PLUG_IN, WEIGHTS, check_plug_in, stored_config
from tsloom.models.network import BaseNetwork, build_network
from tsloom.seeds import generator
from tsloom.series.trained_rows import NO_ROWS, TRAINED_ROWS, TrainedRows
from tsloom.settings import as_tree

FORMAT_VERSION = 1
_LONGEST_CONTEXT = 2**16


@dataclass(frozen=True)
class StoredModel:
    network: BaseNetwork
    context: int  # the longest that it was trained on
    trained_rows: TrainedRows = NO_ROWS  # of real series, so that no score is computed on them


def encoded_weights(network: BaseNetwork) -> bytes:
    """Copies, since safetensors refuses weights that are tied."""
    state = network.state_dict().items()
    return safetensors.torch.save({name: one.clone().contiguous() for name, one in state})


def save_model(folder: Location, model: StoredModel) -> list[FileRecord]:
    return [FileRecord.write(folder, *file) for file in encoded_model(model).items()]


def encoded_model(model: StoredModel) -> dict[str, bytes]:
    """Its files, by name."""
    weights = encoded_weights(model.network)
    about = {
        "format_version": FORMAT_VERSION,
        "model": as_tree(model.network.config),
        "context": model.context,
    }
    if origin := ARCHITECTURES.added.get(name := model.network.config.architecture):
        about[PLUG_IN] = {
            "from": origin.where,
            "version": ARCHITECTURES.version(name),
            "probe": _probe(model),
        }
    if model.trained_rows:
        about[TRAINED_ROWS] = model.trained_rows.as_text()
    about["checksums"] = _checksums(about, weights)
    return {WEIGHTS: weights, CONFIG: json.dumps(about, indent=1).encode() + b"\n"}


def load_model(folder: Location) -> StoredModel:
    settings, weights = (_read(folder, name) for name in (CONFIG, WEIGHTS))
    try:
        about = dict(json.loads(settings))
    except (ValueError, TypeError, RecursionError) as error:
        raise _damaged(folder, f"{CONFIG} is no JSON object") from error
    check_format(str(folder / CONFIG), about.get("format_version"), FORMAT_VERSION)
    try:
        check_plug_in(about, f"The model in {folder}")
        return _with_same_plug_in(about, weights, folder)
    except MissingPlugInError:
        raise
    except KeyError as error:
        raise _damaged(folder, f"{CONFIG} lacks {error}") from error
    except (ValueError, TypeError, OverflowError, safetensors.SafetensorError) as error:
        raise _damaged(folder, str(error).rstrip(".")) from error


def _with_same_plug_in(about: dict[str, Any], weights: bytes, folder: Location) -> StoredModel:
    """Its code may have been edited since, but must still give what it gave."""
    then, name = about.get(PLUG_IN), about["model"].get("architecture")
    if not then or then["version"] == ARCHITECTURES.version(name):
        return _decoded(about, weights)
    with suppress(ValueError):
        now = _probe(model := _decoded(about, weights))
        if now == then["probe"] or np.allclose(now, then["probe"], rtol=1e-3):
            return model
    raise MissingPlugInError(
        f"The model in {folder} was trained with an earlier version of the plug-in {name}, and "
        "today's does not give its forecasts. Go back to that version, or train anew; for nights, "
        "give nightly.model a new name."
    )


def _probe(model: StoredModel) -> list[float]:
    """Its loss on fixed noise, with each number of variates up to 3 that it takes."""
    network, config, losses = copy.deepcopy(model.network).cpu().eval(), model.network.config, []
    noise = generator(0, "probe").standard_normal((2, 3, model.context + config.horizon))
    for variates in (1, 2, 3):
        values = torch.tensor(noise[:, :variates]).float()
        parts = values.split([model.context, config.horizon], dim=-1)[: 1 + config.reads_future]
        with suppress(Exception), torch.no_grad():
            losses.append(network(*parts).loss(values, 1, "mse").objective.item())
    return [loss for loss in losses if np.isfinite(loss)]


def _read(folder: Location, name: str) -> bytes:
    if not (folder / name).exists():
        raise InputError(
            f"{folder} is not a model: it has no {name}. "
            "Give the model folder that `tsloom run` printed."
        )
    return (folder / name).read_bytes()


def _damaged(folder: Location, problem: str) -> InputError:
    return InputError(f"The model in {folder} is damaged: {problem}. Restore it from a copy.")


def _checksums(about: dict[str, Any], weights: bytes) -> dict[str, str]:
    return {WEIGHTS: hashlib.sha256(weights).hexdigest(), CONFIG: digest(about)}


def _decoded(about: dict[str, Any], weights: bytes) -> StoredModel:
    config, context = stored_config(about["model"]), about["context"]
    if type(context) is not int:
        raise ValueError(f"context must be a whole number, not {context!r}")
    check_between("context", context, 1, _LONGEST_CONTEXT)
    if "checksums" in about:  # the first release wrote none
        recorded = about.pop("checksums")
        for name, checksum in _checksums(about, weights).items():
            if recorded[name] != checksum:
                raise ValueError(f"{name} differs from its checksum")

    tensors = safetensors.torch.load(weights)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError(f"{WEIGHTS} holds numbers that are not finite")
    misfit = ValueError(f"{WEIGHTS} does not fit the network that {CONFIG} describes")
    # Counted first, since building takes whatever memory the settings ask for.
    if config.parameters() > sum(tensor.numel() for tensor in tensors.values()):
        raise misfit
    network = build_network(config, seed=0)
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise misfit from error
    trained_rows = TrainedRows.from_text(about.get(TRAINED_ROWS, ""))
    return StoredModel(network.eval(), context, trained_rows)
