"""Mirroring the lake into MLflow: a parent run for the pipeline, and a child run for each stage.

Runs are found again by tag, and a point is logged only past the last one there. So a resumed or
repeated pipeline fills in what is missing and doubles nothing.
"""

import time
from collections.abc import Callable, Mapping
from typing import Any

import yaml

from tsloom.errors import InputError
from tsloom.lake.layout import Published
from tsloom.lake.manifest import MANIFEST
from tsloom.settings import leaves
from tsloom.training.progress import TIME, Progress
from tsloom_pipeline.console import warn
from tsloom_pipeline.engine.code_version import code_version
from tsloom_pipeline.engine.made_model import MadeModel
from tsloom_pipeline.engine.records import RunRecord, StageRecord
from tsloom_pipeline.tracking.logged_models import log_model
from tsloom_pipeline.tracking.marks import leave_mark
from tsloom_pipeline.tracking.metrics import output_points, parent_points, training_points
from tsloom_pipeline.tracking.run_log import STAGE, RunLog, code_tags, output_tags
from tsloom_pipeline.tracking.store import Store

Settings = Mapping[str, Any]

_RETRY_SECONDS = 30


class Tracker:
    def __init__(self, store: Store, record: RunRecord) -> None:
        self._store, self._record, self._log = store, record, RunLog(store)
        self._stages = {stage.name: stage for stage in record.stages}
        self._retry_at = 0.0  # 0 while MLflow answers
        self._owed: dict[str, tuple[StageRecord, Published]] = {}  # finished, and not yet logged
        self._outputs: dict[str, Published] = {}
        self._failed: list[tuple[StageRecord, Settings]] = []
        self._open: set[str] = set()
        try:
            self._open_parent()
        except Exception as error:
            raise InputError(
                f"Cannot start a run in MLflow at {store.shown}: {store.describe(error)}. "
                "Check that it is up and takes writes, and run the same command again."
            ) from error
        self.link = store.run_link(self._log.experiment_id, self._run_id)

    @property
    def is_behind(self) -> bool:
        return bool(self._retry_at)

    def started(self, stage: StageRecord, settings: Settings) -> None:
        # A run that is complete is opened again when its files were lost, and are made again.
        self._try(lambda: self._complete.discard(self._child(stage, settings)))

    def advanced(self, stage: StageRecord, settings: Settings, training: Progress) -> None:
        self._try(lambda: self._log_training(self._child(stage, settings), training))

    def _log_training(self, run_id: str, training: Progress) -> None:
        self._log.points(run_id, training_points(training), times=dict(training.curve(TIME)))

    def finished(self, stage: StageRecord, output: Published) -> None:
        self._owed[stage.name], self._outputs[stage.name] = (stage, output), output
        self._try(lambda: None)

    def failed(self, stage: StageRecord, settings: Settings) -> None:
        self._failed.append((stage, settings))

    def close(self, status: str | None) -> None:
        """With no status, the parent keeps the one that it had, unless that is RUNNING."""
        ending = status or self._parent.info.status.replace("RUNNING", "KILLED")
        self._try(lambda: self._end_all(ending), now=True)
        if status != "KILLED" and not self.is_behind:
            self._try(self._log_model)
        if self.is_behind:
            warn("MLflow lacks part of this run. Once it is back, `tsloom sync` fills it in.")
        elif status == "FINISHED":
            leave_mark(self._log, self._record, self._run_id, self.link["model_uri"])

    def _try(self, update: Callable[[], object], now: bool = False) -> None:
        """The lake is the truth, so trouble with its mirror must not stop the work."""
        if time.monotonic() < self._retry_at and not now:
            return
        try:
            if self.is_behind:  # a run may have been created whose answer was lost
                self._find_children()
            for name, (stage, output) in list(self._owed.items()):
                self._log_output(stage, output)
                del self._owed[name]
            update()
            self._retry_at = 0.0
        except Exception as error:
            if not self.is_behind:
                warn(f"MLflow missed an update ({self._store.describe(error)}). The work goes on.")
            self._retry_at = time.monotonic() + _RETRY_SECONDS

    def _open_parent(self) -> None:
        identity, name = self._record.identity, self._record.name
        found = self._log.parent(identity)
        self._parent = found or self._log.new_parent(identity, name, code_tags(code_version()))
        self._run_id: str = self._parent.info.run_id
        if not self._parent.data.params:  # also after a driver that died at this very point
            config = yaml.safe_load(self._record.config)
            config["mlflow"] = {
                "tracking_uri": self._store.shown,
                "experiment": self._store.experiment,
            }
            text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
            self._log.upload(self._run_id, [("config.yaml", text.encode())])
            self._log.text(self._run_id, params=dict(leaves(config)))
        self._find_children()

    def _find_children(self) -> None:
        runs = self._log.children(self._parent)
        self._children = {run.data.tags.get(STAGE): run.info.run_id for run in runs}
        self._complete = {run.info.run_id for run in runs if run.info.status == "FINISHED"}
        self._running = {run.info.run_id for run in runs if run.info.status == "RUNNING"}

    def _child(self, stage: StageRecord, settings: Settings) -> str:
        if stage.name not in self._children:
            tags = {
                "mlflow.parentRunId": self._run_id,
                STAGE: stage.name,
                "tsloom.kind": stage.kind,
                "tsloom.key": stage.key,
                "tsloom.path": str(stage.folder(self._store.lake)),
                "tsloom.cached": str(stage.reused).lower(),
            }
            self._children[stage.name] = self._log.new_run(stage.name, tags).info.run_id
        run_id: str = self._children[stage.name]
        if run_id not in self._open:
            self._log.text(run_id, params=settings)
            inputs = {role: self._stages[name] for role, name in stage.inputs.items()}
            self._log.datasets(run_id, inputs, settings)
        for opened in {run_id, self._run_id} - self._open:
            self._log.client.update_run(opened, status="RUNNING")
            self._open.add(opened)
        return run_id

    def _log_output(self, stage: StageRecord, output: Published) -> None:
        if self._children.get(stage.name) in self._complete:
            return
        manifest = output.manifest
        run_id = self._child(stage, manifest.settings)
        self._log_training(run_id, Progress.read(output.folder))
        self._log.points(run_id, output_points(output))
        self._log.points(self._run_id, parent_points(output))
        self._log.text(run_id, tags=output_tags(output))
        # Shards stay in the lake. The manifest identifies them, by checksum.
        names = [file.name for file in manifest.files if file.rows is None]
        self._log.files(run_id, output.folder, [MANIFEST, *names])
        if manifest.kind == "report":
            self._log.files(self._run_id, output.folder, names)
            for trial in manifest.details.get("trials", []):
                if child := self._children.get(trial["stage"]):
                    self._log.text(child, tags={"tsloom.trial": trial["status"]})
        self._end(run_id, "FINISHED")

    def _log_model(self) -> None:
        if made := MadeModel.of(self._record.stages, self._outputs):
            runs = self._run_id, self._children[made.name]
            self.link["model_uri"] = log_model(self._log, made, self._record.name, *runs)

    def _end_all(self, status: str) -> None:
        culprits = {self._child(*failed) for failed in self._failed}
        for run_id in (self._open | self._running) - {self._run_id}:
            self._end(run_id, "FAILED" if run_id in culprits else "KILLED")
        if self._run_id in self._open or self._parent.info.status not in ("FINISHED", status):
            self._end(self._run_id, status)

    def _end(self, run_id: str, status: str) -> None:
        self._log.client.set_terminated(run_id, status)
        self._open.discard(run_id)
        self._running.discard(run_id)
