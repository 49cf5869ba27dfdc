"""Finding and opening the MLflow store, with MLflow's calls home switched off."""

import logging
import os
import re
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsloom.credentials import scrub, without_credentials
from tsloom.errors import InputError
from tsloom.lake.storage import Location
from tsloom_pipeline.config.schema import Config, MlflowConfig
from tsloom_pipeline.engine.locks import exclusive
from tsloom_pipeline.tracking.places import experiment_at

if TYPE_CHECKING:
    from mlflow import MlflowClient

UI_PORT = 5000
IN_JOB = "TSLOOM_IN_JOB"  # set where the working directory does not last
PUBLIC_URL = "TSLOOM_MLFLOW_URL"  # the server's address for a browser, where the driver's differs
_SQLITE = "sqlite:///"
_DATABASE_SERVER = re.compile(r"(postgresql|mysql|mssql)(\+\w+)?://")
_DATABRICKS = re.compile(r"databricks(://.*)?")
_PRIVATE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # it would come with the password
}
_DEFAULTS = {
    # MLflow's own keep trying a server that is down for minutes, or as long as that asks.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_HTTP_RESPECT_RETRY_AFTER_HEADER": "false",
    "PGCONNECT_TIMEOUT": "10",
    # A pooled connection would stay with a SQLite file that another has since replaced.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


def _default_uri(lake: Location) -> str:
    folder = Path(lake.path) if lake.is_local else Path.cwd()
    return _SQLITE + str(folder / "mlflow" / "mlflow.db")


@dataclass(frozen=True)
class Store:
    uri: str
    experiment: str
    lake: Location

    @classmethod
    def locate(cls, config: MlflowConfig, lake: Location) -> "Store":
        uri, usual = config.tracking_uri, os.environ.get("MLFLOW_TRACKING_URI", "")
        if not uri or uri == without_credentials(usual):  # a recorded one lacks its password
            uri = usual
        if not uri and not lake.is_local and os.environ.get(IN_JOB):
            raise InputError(
                f"A job on {lake} needs an MLflow server. Set mlflow.tracking_uri=http://HOST:PORT."
            )
        if not uri:
            uri = _default_uri(lake)
        elif uri.startswith("file:") or not ("://" in uri or _DATABRICKS.fullmatch(uri)):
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
        return cls(uri, config.experiment, lake)

    def as_recorded(self, config: Config) -> Config:
        return replace(config, mlflow=replace(config.mlflow, tracking_uri=self.recorded_uri))

    @property
    def recorded_uri(self) -> str | None:
        """None for the store that moves with the lake."""
        moves = self.lake.is_local and self.uri == _default_uri(self.lake)
        return None if moves else self.shown

    @property
    def shown(self) -> str:
        return without_credentials(self.uri)

    def check(self) -> None:
        """Like `open`, but makes no database where there is none yet."""
        if not self.database or self.database.exists():
            self.open()
        elif not os.access(next(p for p in self.database.parents if p.exists()), os.W_OK):
            raise InputError(f"Cannot create {self.database}. Set mlflow.tracking_uri.")

    @property
    def database(self) -> Path | None:
        return Path(self.uri.removeprefix(_SQLITE)) if self.uri.startswith(_SQLITE) else None

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def has_own_pages(self) -> bool:
        """Whether its runs can be browsed without `tsloom ui`."""
        return self.is_server or bool(_DATABRICKS.fullmatch(self.uri))

    def link(self, experiment_id: str, run_id: str | None = None, port: int = UI_PORT) -> str:
        """Without workflowType, MLflow opens on its GenAI view, which shows none of these runs."""
        page = f"experiments/{experiment_id}/runs" + f"/{run_id}" * bool(run_id)
        public = without_credentials(os.environ.get(PUBLIC_URL, "")).rstrip("/")
        if _DATABRICKS.fullmatch(self.uri):
            return f"{public or os.environ.get('DATABRICKS_HOST', '').rstrip('/')}/ml/{page}"
        base = f"http://127.0.0.1:{port}"
        if self.is_server:
            base = public or self.shown.rstrip("/")
        return f"{base}/#/{page}?workflowType=machine_learning"

    def run_link(
        self, experiment_id: str, run_id: str, model_uri: str | None = None
    ) -> dict[str, Any]:
        """As `run --json` prints it."""
        url = self.link(experiment_id, run_id)
        return {"tracking_uri": self.shown, "run_id": run_id, "url": url, "model_uri": model_uri}

    def open(self) -> tuple["MlflowClient", str]:
        """A client, and the id of the experiment, which is created if need be."""
        artifacts, file = self.artifacts, self.database
        # Processes that create one database at the same time crash.
        lock = exclusive(Location.of(file.with_suffix(".lock"))) if file else nullcontext()
        try:
            with lock:
                client = self.client()
                return client, experiment_at(client, self.experiment, artifacts, moves=bool(file))
        except Exception as error:
            reason, mend = self.describe(error), "Check that it is up, and mlflow.tracking_uri."
            if "Invalid Host header" in str(error):
                mend = "Add that host and port to the server's --allowed-hosts."
            raise InputError(f"Cannot open MLflow at {self.shown}: {reason}. {mend}") from error

    def client(self) -> "MlflowClient":
        """Like `open`, but with no experiment, and with MLflow's own errors."""
        os.environ.update(_DEFAULTS | os.environ | _PRIVATE)  # MLflow reads some as it loads
        import mlflow

        logging.getLogger(mlflow.__name__).setLevel(logging.CRITICAL)  # it raises what it logs
        return mlflow.MlflowClient(self.uri)

    @property
    def artifacts(self) -> Location | None:
        """A server has its own place. For a database, MLflow's would be the working folder."""
        if self.database:
            return Location.of(self.database.with_name("artifacts"))
        if not _DATABASE_SERVER.match(self.uri):
            return None
        folder = self.lake / "mlflow" / "artifacts"
        if self.lake.root.startswith("s3://") and not find_spec("boto3"):
            raise InputError(
                f"With a database as mlflow.tracking_uri, artifacts go to {folder}, and "
                "MLflow needs boto3 for that. Install it, or give an MLflow server's address."
            )
        return folder

    def describe(self, error: Exception) -> str:
        """An error of MLflow's in one line, without this store's password."""
        text = scrub(str(error) or repr(error), self.uri)
        if "timed out" in text:
            return f"timed out after {os.environ['MLFLOW_HTTP_REQUEST_TIMEOUT']} s a try"
        if found := re.search(r"Connection refused|Name or service not known", text):
            return found[0].lower()
        return text.splitlines()[0][:200].rstrip(". ")
