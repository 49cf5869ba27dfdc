"""What --model takes: a folder, an MLflow URI, or a peer's name."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecaster
from tsloom.forecasting.peers import PEERS, Chronos

_MLFLOW = ("models:/", "runs:/", "mlflow-artifacts:/")


def peer_name(model: str | None) -> str | None:
    name = (model or "").lower().removeprefix("amazon/").replace("-", "_")
    return name if name in PEERS and not Path(model or "").is_dir() else None


def open_model(model: str | None, lake: str) -> Forecaster:
    from tsloom.forecasting.neural import load

    if name := peer_name(model):
        return Chronos(name)
    with model_folder(model, lake) as folder:
        return load(folder)


@contextmanager
def model_folder(model: str | None, lake: str) -> Iterator[str | None]:
    """From MLflow, only weights and settings are read. No code of its own is run."""
    if model is None or not model.startswith(_MLFLOW):
        yield model
        return
    with tempfile.TemporaryDirectory(prefix="tsloom-model-") as scratch:
        _download(model, lake, scratch)
        found = sorted(Path(scratch).rglob("model.safetensors"))
        if len(found) != 1:
            raise InputError(
                f"--model {model} holds {len(found) or 'no'} tsloom models. "
                "Give models:/NAME@champion, or runs:/ID/model with the id of a pretrain run."
            )
        yield str(found[0].parent)


def _download(uri: str, lake: str, folder: str) -> None:
    from tsloom.lake.storage import Location
    from tsloom_pipeline.config import MlflowConfig
    from tsloom_pipeline.store import Store, quiet_mlflow, without_password

    store = Store.locate(MlflowConfig(), Location.of(lake))
    mend = "Set MLFLOW_TRACKING_URI, or give the lake that holds the store with --lake."
    if store.database and not store.database.exists():
        raise InputError(f"--model {uri}: there is no MLflow store at {store.database}. {mend}")
    os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
    quiet_mlflow()
    import mlflow

    try:
        mlflow.set_tracking_uri(store.uri)  # a registered model's files are found through it
        mlflow.artifacts.download_artifacts(uri, dst_path=folder)
    except Exception as error:
        shown, reason = without_password(store.uri), store.describe(error)
        raise InputError(f"Cannot get --model {uri} from {shown}: {reason}. {mend}") from error
