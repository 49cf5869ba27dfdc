"""Removing an expired night's model from MLflow's artifacts. Its runs and their figures stay."""

from collections.abc import Sequence
from typing import Any

from tsloom.training.config import MODEL_FOLDER
from tsloom_pipeline.engine.ledger import Night
from tsloom_pipeline.engine.records import RunRecord
from tsloom_pipeline.tracking.logged_models import logged_model
from tsloom_pipeline.tracking.packaging import PACKAGE
from tsloom_pipeline.tracking.places import OURS
from tsloom_pipeline.tracking.run_log import IDENTITY, RunLog


def purge(log: RunLog, night: Night, records: Sequence[RunRecord]) -> None:
    """Two names can share a run, and users can register one, so what has a version stays."""
    attempts = {record.identity for record in records if record.name.endswith(f" {night.name}")}
    for identity in attempts.union(filter(None, [night.run])):
        for parent in _parents(log, identity):
            for child in log.children(parent):
                if _is_removed_training(log, child):
                    _delete(log, child, MODEL_FOLDER)
                    _delete_model(log, parent, child)
            if identity == night.run:
                _delete(log, parent, PACKAGE)


def _parents(log: RunLog, identity: str) -> list[Any]:
    """Its run, and those that it had before the lake was moved or copied."""
    ours = log.client.search_experiments(filter_string=f"tags.`{OURS}` = 'true'")
    others = [one.experiment_id for one in ours if one.experiment_id != log.experiment_id]
    earlier = log.find(IDENTITY, identity, others) if others and log.store.artifacts else []
    moved = [run for run in earlier if log.moved(run.info.run_id)]
    return [*filter(None, [log.parent(identity)]), *moved]


def _is_removed_training(log: RunLog, run: Any) -> bool:
    kind, key = (run.data.tags.get(f"tsloom.{tag}") for tag in ("kind", "key"))
    return kind == "pretrain" and not (log.store.lake / kind / key).folders()


def _delete(log: RunLog, run: Any, prefix: str) -> None:
    # The interface of MLflow's storage plug-ins: its client has no call that deletes an artifact.
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    run_id, is_own = run.info.run_id, run.info.experiment_id == log.experiment_id
    folder = run.info.artifact_uri if is_own else log.moved(run_id)  # never another lake's
    if not folder or log.client.search_model_versions(f"run_id = '{run_id}'"):
        return
    artifacts = get_artifact_repository(folder, tracking_uri=log.store.uri)
    for entry in artifacts.list_artifacts():
        if entry.is_dir and entry.path.startswith(prefix):
            artifacts.delete_artifacts(entry.path)


def _delete_model(log: RunLog, parent: Any, training: Any) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    model = parent.info.experiment_id == log.experiment_id and logged_model(log, parent)
    if not model or model.source_run_id != training.info.run_id:
        return
    if not any(
        model.model_id in f"{one.model_id} {one.source}"
        for one in log.client.search_model_versions()
    ):
        get_artifact_repository(
            model.artifact_location, tracking_uri=log.store.uri
        ).delete_artifacts()
        log.client.delete_logged_model(model.model_id)
