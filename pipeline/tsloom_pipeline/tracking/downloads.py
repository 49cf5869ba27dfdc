"""Fetching what an MLflow URI names, from one given store."""

import re
from typing import TYPE_CHECKING

from tsloom.errors import InputError
from tsloom_pipeline.tracking.places import moved_artifacts
from tsloom_pipeline.tracking.store import Store

if TYPE_CHECKING:
    from mlflow import MlflowClient

_MODEL = re.compile(
    r"models:/(?P<name>[^/]+?)(@(?P<alias>[^/@]+)|/(?P<version>[^/]+))?(?P<path>/.*)?"
)
_RUN = re.compile(r"runs:/(?P<run>\w+)(?P<path>/.*)?")


def download(store: Store, uri: str, folder: str) -> None:
    """Sets no tracking URI for the process, where the next call would find it."""
    mend = "Set MLFLOW_TRACKING_URI, or give the lake that holds the store with --lake."
    if store.database and not store.database.exists():
        raise InputError(f"{uri}: there is no MLflow store at {store.database}. {mend}")
    try:
        client = store.client()
        from mlflow.artifacts import download_artifacts

        source = _source(client, uri.rstrip("/"))
        run = _RUN.fullmatch(source)
        if run and (moved := moved_artifacts(client, store.artifacts, run["run"])):
            source = moved + (run["path"] or "")
        own = store.artifacts and store.artifacts / "models" / uri.split("/")[-1] / "artifacts"
        if own and own.is_local and own.exists():  # a logged model, whose lake may have moved
            source = own.path
        download_artifacts(source, dst_path=folder, tracking_uri=store.uri)
    except Exception as error:
        reason = store.describe(error)
        raise InputError(f"Cannot get {uri} from {store.shown}: {reason}. {mend}") from error


def _source(client: "MlflowClient", uri: str) -> str:
    """MLflow would look a models:/ URI up in the process's store, whichever one it is given."""
    if not (found := _MODEL.fullmatch(uri)):
        return uri
    name, version = found["name"], found["version"]
    if found["alias"]:
        version = client.get_model_version_by_alias(name, found["alias"]).version
    elif not version:
        return str(client.get_logged_model(name).artifact_location)
    elif not version.isdecimal():  # `latest`, or a stage
        versions = client.get_registered_model(name).latest_versions  # one for each stage
        fitting = [
            one for one in versions if version.lower() in ("latest", one.current_stage.lower())
        ]
        if not fitting:
            raise InputError(f"{name} has no version that is {version}")
        version = max(int(one.version) for one in fitting)
    return client.get_model_version_download_uri(name, str(version)) + (found["path"] or "")
