"""Mirroring the lake into MLflow: a parent run for the pipeline, and a child run for each stage.

Runs are found again by tag, and a point is logged only past the last one there. So a resumed or
repeated pipeline fills in what is missing and doubles nothing.
"""

import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tsloom.lake.layout import Published
from tsloom.lake.manifest import MANIFEST, digest
from tsloom.training.progress import Progress
from tsloom_pipeline.code_version import code_version
from tsloom_pipeline.config import Config
from tsloom_pipeline.metrics import Point, headline_points, output_points, safe_key, training_points
from tsloom_pipeline.plan import Step
from tsloom_pipeline.presets import to_yaml
from tsloom_pipeline.runner import StageError
from tsloom_pipeline.store import Store, without_password
from tsloom_tasks.generate import CARD
from tsloom_tasks.stage import flatten

_IDENTITY = "tsloom.identity"
_RETRY_SECONDS = 30
_KEY_LENGTH, _TAG_LENGTH = 250, 8000  # the most that MLflow takes


class Tracker:
    def __init__(
        self,
        store: Store,
        name: str,
        config: Config,
        plan: Sequence[Step],
        lake_id: str,
        warn: Callable[[str], None],
    ) -> None:
        self.store, self._warn = store, warn
        self.client, self.experiment_id = store.open()
        self._retry_at = 0.0
        self._last_steps: dict[str, dict[str, int]] = {}  # by run id, then metric
        self._open: set[str] = set()
        self._paths = {step.stage.name: str(step.folder) for step in plan}
        self._identity = digest([lake_id, *((s.stage.key, s.generation) for s in plan)])

        parent = self._find(_IDENTITY, self._identity)
        self.run_id: str = parent[0].info.run_id if parent else self._create_parent(name, config)
        children = self._find("mlflow.parentRunId", self.run_id)
        self._children = {run.data.tags.get("tsloom.stage"): run.info.run_id for run in children}
        self._complete = {
            r.info.run_id for r in [*parent, *children] if r.info.status == "FINISHED"
        }
        for step in plan:
            if step.cached:
                self.finished(step, step.cached)

    @property
    def url(self) -> str:
        return self.store.link(self.experiment_id, self.run_id)

    def started(self, step: Step) -> None:
        with self._tolerant():
            self._complete.discard(self._child(step))  # its files were deleted, and are made again

    def advanced(self, step: Step, done: int, total: int, training: Progress) -> None:
        if training.history and time.monotonic() > self._retry_at:
            with self._tolerant():
                self._log_points(self._child(step), training_points(training))

    def finished(self, step: Step, output: Published) -> None:
        if self._children.get(step.stage.name) in self._complete:
            return
        with self._tolerant():
            run_id, manifest = self._child(step), output.manifest
            self._log_points(run_id, output_points(output))
            self._log_points(self.run_id, headline_points(output))
            tags = {
                f"tsloom.input.{safe_key(*role.split('/'))}"[:_KEY_LENGTH]: value
                for role, value in manifest.inputs.items()
            }
            tags |= {"tsloom.fingerprint": manifest.fingerprint} | _code_tags(manifest.code)
            if manifest.kind == "generate":  # MLflow shows this on the run's first page
                tags["mlflow.note.content"] = (
                    (output.folder / CARD).read_bytes().decode()[:_TAG_LENGTH]
                )
            self._log_text(run_id, tags=tags)
            # Shards stay in the lake. The manifest identifies them, by checksum.
            names = [file.name for file in manifest.files if file.rows is None]
            self._log_files(run_id, output, [MANIFEST, *names])
            if manifest.kind == "report":
                self._log_files(self.run_id, output, names)
            self._end(run_id, "FINISHED")

    @contextmanager
    def closing(self) -> Iterator[None]:
        """Ends the open runs with a status that says how the work ended."""
        try:
            yield
        except StageError as error:
            self._close("FAILED", error.step)
            raise
        except BaseException:
            self._close("KILLED")
            raise
        self._close("FINISHED")

    def _close(self, status: str, failed: Step | None = None) -> None:
        with self._tolerant():
            culprit = failed and self._children.get(failed.stage.name)
            for run_id in list(self._open - {self.run_id}):
                self._end(run_id, "FAILED" if run_id == culprit else "KILLED")
            if self.run_id in self._open or self.run_id not in self._complete:
                self._end(self.run_id, status)

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        """The lake is the truth, so trouble with its mirror must not stop the work."""
        try:
            yield
        except Exception as error:
            if not self._retry_at:
                self._warn(
                    f"MLflow missed an update ({str(error).splitlines()[0][:160]}). The work goes "
                    "on; run the same command again to fill it in."
                )
            self._retry_at = time.monotonic() + _RETRY_SECONDS

    def _find(self, tag: str, value: str) -> list[Any]:
        found = self.client.search_runs(
            [self.experiment_id], f"tags.`{tag}` = '{value}'", max_results=50_000
        )
        return list(found)

    def _create_parent(self, name: str, config: Config) -> str:
        tags = {_IDENTITY: self._identity} | _code_tags(code_version())
        run_id: str = self.client.create_run(
            self.experiment_id, tags=tags, run_name=name
        ).info.run_id
        shown = replace(config.mlflow, tracking_uri=without_password(self.store.uri))
        config = replace(config, mlflow=shown)
        self._log_text(run_id, params=flatten(asdict(config)))
        self.client.log_text(run_id, to_yaml(config), "config.yaml")
        return run_id

    def _child(self, step: Step) -> str:
        stage = step.stage
        if stage.name not in self._children:
            tags = {
                "mlflow.parentRunId": self.run_id,
                "tsloom.stage": stage.name,
                "tsloom.kind": stage.kind,
                "tsloom.key": stage.key,
                "tsloom.path": str(step.folder),
                "tsloom.cached": str(step.cached is not None).lower(),
            }
            run = self.client.create_run(self.experiment_id, tags=tags, run_name=stage.name)
            self._children[stage.name] = run.info.run_id
        run_id: str = self._children[stage.name]
        if run_id not in self._open:
            self._log_text(run_id, params=stage.settings)
            self._log_datasets(run_id, step)
        for opened in {run_id, self.run_id} - self._open:
            self.client.update_run(opened, status="RUNNING")
            self._open.add(opened)
        return run_id

    def _end(self, run_id: str, status: str) -> None:
        self.client.set_terminated(run_id, status)
        self._open.discard(run_id)

    def _log_points(self, run_id: str, points: Iterable[Point]) -> None:
        from mlflow.entities import Metric

        # Popped, so that a failure below makes the next call ask MLflow what it really has.
        last = self._last_steps.pop(run_id, None)
        if last is None:
            logged = self.client.get_run(run_id).data.to_proto().metrics
            last = {metric.key: metric.step for metric in logged}
        now = int(time.time() * 1000)
        fresh = [
            Metric(key, value, now, step) for key, step, value in points if step > last.get(key, -1)
        ]
        fresh.sort(key=lambda metric: metric.step)
        if fresh:
            self.client.log_batch(run_id, metrics=fresh)
        self._last_steps[run_id] = last | {metric.key: metric.step for metric in fresh}

    def _log_text(
        self, run_id: str, params: Mapping[str, Any] = {}, tags: Mapping[str, str] = {}
    ) -> None:
        from mlflow.entities import Param, RunTag

        self.client.log_batch(
            run_id,
            params=[
                Param(".".join(map(safe_key, key.split("."))), _text(value))
                for key, value in params.items()
            ],
            tags=[RunTag(key, value) for key, value in tags.items()],
        )

    def _log_datasets(self, run_id: str, step: Step) -> None:
        from mlflow.entities import Dataset, DatasetInput, InputTag

        used = [
            DatasetInput(
                Dataset(data.name, data.key, "local", json.dumps({"uri": self._paths[data.name]})),
                [InputTag("mlflow.data.context", role)],
            )
            for role, data in step.stage.inputs.items()
            if data.kind == "generate"
        ]
        if used:
            self.client.log_inputs(run_id, used)

    def _log_files(self, run_id: str, output: Published, names: Sequence[str]) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            for name in names:
                copy = Path(scratch, name)
                copy.parent.mkdir(exist_ok=True)
                copy.write_bytes((output.folder / name).read_bytes())
            self.client.log_artifacts(run_id, scratch)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _code_tags(code: Mapping[str, str]) -> dict[str, str]:
    tags = {f"tsloom.code.{name}": version for name, version in code.items()}
    return tags | ({"mlflow.source.git.commit": code["commit"]} if "commit" in code else {})
