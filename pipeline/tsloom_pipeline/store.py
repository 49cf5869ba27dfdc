"""Finding and opening the MLflow store, with MLflow's calls home switched off."""

import logging
import os
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tsloom.errors import InputError
from tsloom.lake.storage import Location
from tsloom_pipeline.claims import exclusive
from tsloom_pipeline.config import MlflowConfig

if TYPE_CHECKING:
    from mlflow import MlflowClient

UI_PORT = 5000
_SQLITE = "sqlite:///"
_OURS = "tsloom.created"  # tags an experiment whose artifacts lie beside the database
_PRIVATE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
# MLflow's own defaults keep trying a server that is down for minutes.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}


def without_password(uri: str) -> str:
    parts = urlsplit(uri)
    return uri.replace(f":{parts.password}@", "@", 1) if parts.password else uri


@dataclass(frozen=True)
class Store:
    uri: str
    experiment: str

    @classmethod
    def locate(cls, config: MlflowConfig, lake: Location) -> "Store":
        uri = config.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
        if not uri:
            folder = Path(lake.path) if lake.is_local else Path.cwd()
            uri = _SQLITE + str(folder / "mlflow" / "mlflow.db")
        elif "://" not in uri or uri.startswith("file:"):
            raise InputError(
                f"mlflow.tracking_uri cannot be the folder {uri}. "
                "Give sqlite:///PATH/mlflow.db, or a server's http(s) address."
            )
        elif uri.startswith(_SQLITE):
            uri = _SQLITE + str(Path(uri.removeprefix(_SQLITE)).absolute())
        if uri.startswith(_SQLITE) and (found := re.search(r"%[0-9a-fA-F]{2}|\?", uri)):
            raise InputError(
                f"MLflow would read the {found[0]!r} in {uri} as part of a URL. "
                "Rename that folder, or set mlflow.tracking_uri to another place."
            )
        return cls(uri, config.experiment)

    @property
    def database(self) -> Path | None:
        return Path(self.uri.removeprefix(_SQLITE)) if self.uri.startswith(_SQLITE) else None

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def link(self, experiment_id: str, run_id: str | None = None, port: int = UI_PORT) -> str:
        """Without workflowType, MLflow opens on its GenAI view, which shows none of these runs."""
        base = (
            without_password(self.uri).rstrip("/") if self.is_server else f"http://127.0.0.1:{port}"
        )
        page = f"runs/{run_id}" if run_id else "runs"
        return f"{base}/#/experiments/{experiment_id}/{page}?workflowType=machine_learning"

    def open(self) -> tuple["MlflowClient", str]:
        """A client, and the id of the experiment, which is created if need be."""
        os.environ.update(_IMPATIENT | os.environ | _PRIVATE)
        from mlflow import MlflowClient

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        try:
            if not self.database:
                return self._experiment(MlflowClient(self.uri), artifacts=None)
            # Processes that create one database at the same time crash.
            with exclusive(Location.of(self.database.with_suffix(".lock"))):
                artifacts = self.database.with_name("artifacts").as_uri()
                opened = self._experiment(MlflowClient(self.uri), artifacts)
                _follow_move(self.database, artifacts)
                return opened
        except Exception as error:
            shown = without_password(self.uri)
            reason = str(error).splitlines()[0].replace(self.uri, shown)[:200]
            raise InputError(
                f"Cannot open MLflow at {shown}: {reason} Check mlflow.tracking_uri."
            ) from error

    def _experiment(
        self, client: "MlflowClient", artifacts: str | None
    ) -> tuple["MlflowClient", str]:
        found = client.get_experiment_by_name(self.experiment)
        if found is None:
            tags = {"mlflow.experimentKind": "custom_model_development", _OURS: "true"}
            return client, client.create_experiment(self.experiment, artifacts, tags)
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
        return client, found.experiment_id


def _follow_move(database: Path, artifacts: str) -> None:
    """MLflow stores absolute paths, so a moved or copied lake would write to its old place.

    Its API cannot change them.
    """
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        moved = connection.execute(
            "SELECT experiment_id, artifact_location FROM experiments JOIN experiment_tags "
            "USING (experiment_id) WHERE key = ? AND artifact_location != ?",
            (_OURS, artifacts),
        ).fetchall()
        for experiment, old in moved:
            connection.execute(
                "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?) "
                "WHERE experiment_id = ?",
                (old, artifacts, experiment),
            )
            connection.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                (artifacts, experiment),
            )
