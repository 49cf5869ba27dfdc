"""A run's model as an MLflow model, linked to its training, its data and its scores."""

import tempfile
from pathlib import Path
from typing import Any

from tsloom.models.card import CARD
from tsloom.training.config import VALIDATION_LOSS
from tsloom_pipeline.engine.made_model import MadeModel
from tsloom_pipeline.tracking.metrics import headline_key, safe_key, task_points
from tsloom_pipeline.tracking.packaging import MODEL_IN_PACKAGE, save_pyfunc
from tsloom_pipeline.tracking.run_log import RunLog, as_text
from tsloom_tasks.pretrain import MODEL_FILES

MODEL_ID = "tsloom.model_id"  # tags a parent run
_LOSS_ON = {"train_loss": "data", VALIDATION_LOSS: "validation"}


def log_model(log: RunLog, made: MadeModel, name: str, parent: str, training: str) -> str:
    """Its URI. `parent` and `training` are runs. A repeat adds only what is missing."""
    from mlflow.entities import LoggedModelOutput

    client = log.client
    if not (model := logged_model(log, client.get_run(parent))):
        settings = made.training.manifest.settings
        params = {k: as_text(v) for k, v in settings.items() if k.startswith(("model.", "train."))}
        tags = {"tsloom.fingerprint": made.training.manifest.fingerprint}
        model = client.create_logged_model(
            log.experiment_id, safe_key(name), training, tags, params
        )
        log.text(parent, tags={MODEL_ID: model.model_id})
    if model.status != "READY":
        files = [file for file in made.training.manifest.files if file.name in MODEL_FILES]
        with tempfile.TemporaryDirectory() as scratch:
            package = save_pyfunc(made.training.folder, files, Path(scratch))
            client.log_model_artifacts(model.model_id, str(package))
        for run_id in (parent, training):
            client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
        for stage in made.chain:
            log.datasets(parent, {role: made.stages[one] for role, one in stage.inputs.items()})
        _link_losses(log, made, training, model.model_id)
        client.finalize_logged_model(model.model_id, "READY")
    scores = [(headline_key(line), 0, line["value"]) for line in made.headlines]
    scores += [point for rows in made.results for point in task_points(rows)]
    log.points(training, scores, model.model_id)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, CARD).write_text(made.card(), "utf-8")
        client.log_model_artifacts(model.model_id, scratch, MODEL_IN_PACKAGE)
    return f"models:/{model.model_id}"


def logged_model(log: RunLog, parent: Any) -> Any:
    """None where the run has none, or someone has deleted it."""
    from mlflow.exceptions import MlflowException

    try:
        return MODEL_ID in parent.data.tags and log.client.get_logged_model(
            parent.data.tags[MODEL_ID]
        )
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def _link_losses(log: RunLog, made: MadeModel, training: str, model_id: str) -> None:
    """MLflow knows a model's data by its metrics. The same point again is not a second one."""
    from mlflow.entities import Metric

    linked = []
    for one in log.client.get_run(training).data.to_proto().metrics:
        if role := _LOSS_ON.get(one.key):
            data = made.stages[made.stages[made.name].inputs[role]]
            linked.append(
                Metric(one.key, one.value, one.timestamp, one.step, model_id, data.name, data.key)
            )
    log.client.log_batch(training, metrics=linked)
