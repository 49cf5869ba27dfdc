"""Writing to MLflow's runs, in ways that are safe to repeat."""

import json
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tsloom.lake.layout import Published
from tsloom.lake.manifest import digest
from tsloom.lake.storage import Location
from tsloom_pipeline.engine.records import StageRecord
from tsloom_pipeline.tracking.copies import other_copy, place_tags
from tsloom_pipeline.tracking.metrics import Point, safe_key
from tsloom_pipeline.tracking.places import moved_artifacts
from tsloom_pipeline.tracking.store import Store
from tsloom_tasks.stage import CARD

IDENTITY, STAGE = "tsloom.identity", "tsloom.stage"  # tag a parent run, and a child
_KEY_LENGTH, _TAG_LENGTH = 250, 8000  # the most that MLflow takes


class RunLog:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.client, self.experiment_id = store.open()
        self._last_steps: dict[str, dict[str, int]] = {}  # by run id, then metric

    def parent(self, identity: str) -> Any:
        """This lake's run, or None. A copy's has the same identity, and may have other weights."""
        here, found = place_tags(self.store), self.find(IDENTITY, identity, [self.experiment_id])
        if own := [run for run in found if here.items() <= run.data.tags.items()]:
            return own[0]
        run = next((run for run in found if not other_copy(self.store, run.data.tags)), None)
        if run:
            self.text(run.info.run_id, tags=here)
        return run

    def new_parent(self, identity: str, name: str, tags: Mapping[str, str] = {}) -> Any:
        tags = {IDENTITY: identity, **place_tags(self.store), **tags}
        return self.new_run(name, tags)

    def new_run(self, name: str, tags: Mapping[str, str]) -> Any:
        return self.client.create_run(self.experiment_id, None, dict(tags), name)

    def children(self, parent: Any) -> list[Any]:
        return self.find("mlflow.parentRunId", parent.info.run_id, [parent.info.experiment_id])

    def find(self, tag: str, value: str, experiments: list[str]) -> list[Any]:
        found = self.client.search_runs(
            experiments, f"tags.`{tag}` = '{value}'", max_results=50_000
        )
        return list(found)

    def moved(self, run_id: str) -> str | None:
        """Where its artifacts are now, if the run is from before the lake was moved or copied."""
        return moved_artifacts(self.client, self.store.artifacts, run_id)

    def artifacts(self, run_id: str) -> str:
        return self.moved(run_id) or str(self.client.get_run(run_id).info.artifact_uri)

    def points(
        self,
        run_id: str,
        points: Iterable[Point],
        model_id: str | None = None,
        times: Mapping[int, float] = {},
    ) -> None:
        """`times` are in seconds, by step. Other points are of now."""
        from mlflow.entities import Metric

        # Popped, so that a failure below makes the next call ask MLflow what it really has.
        last = self._last_steps.pop(run_id, None)
        if last is None:
            logged = self.client.get_run(run_id).data.to_proto().metrics
            last = {metric.key: metric.step for metric in logged}
        now = time.time()
        fresh = [
            Metric(key, value, int(1000 * times.get(step, now)), step, model_id)
            for key, step, value in points
            if step > last.get(key, -1)
        ]
        fresh.sort(key=lambda metric: metric.step)
        if fresh:
            self.client.log_batch(run_id, metrics=fresh)
        self._last_steps[run_id] = last | {metric.key: metric.step for metric in fresh}

    def text(
        self, run_id: str, params: Mapping[str, Any] = {}, tags: Mapping[str, str] = {}
    ) -> None:
        from mlflow.entities import Param, RunTag

        self.client.log_batch(
            run_id,
            params=[
                Param(".".join(map(safe_key, key.split("."))), as_text(value))
                for key, value in params.items()
            ],
            tags=[RunTag(key, value) for key, value in tags.items()],
        )

    def datasets(
        self, run_id: str, inputs: Mapping[str, StageRecord], settings: Mapping[str, Any] = {}
    ) -> None:
        """The data sets among a stage's inputs, and the task that its `settings` may name."""
        from mlflow.entities import Dataset, DatasetInput, InputTag

        found = {
            role: (data.name, data.key, str(data.folder(self.store.lake)))
            for role, data in inputs.items()
            if data.kind == "generate"
        }
        if task := settings.get("stored.task.task_name"):
            found["evaluation"] = task, digest(settings["stored.sha256"]), task
        used = [
            DatasetInput(
                Dataset(
                    name, key, "s3" if uri.startswith("s3:") else "local", json.dumps({"uri": uri})
                ),
                [InputTag("mlflow.data.context", role)],
            )
            for role, (name, key, uri) in found.items()
        ]
        if used:
            self.client.log_inputs(run_id, used)

    def files(self, run_id: str, folder: Location, names: Sequence[str]) -> None:
        self.upload(run_id, ((name, (folder / name).read_bytes()) for name in names))

    def upload(self, run_id: str, contents: Iterable[tuple[str, bytes]]) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in contents:
                copy = Path(scratch, name)
                copy.parent.mkdir(exist_ok=True)
                copy.write_bytes(content)
            self.client.log_artifacts(run_id, scratch)


def code_tags(code: Mapping[str, str]) -> dict[str, str]:
    tags = {f"tsloom.code.{name}": version for name, version in code.items()}
    return tags | ({"mlflow.source.git.commit": code["commit"]} if "commit" in code else {})


def output_tags(output: Published) -> dict[str, str]:
    manifest = output.manifest
    tags = {
        f"tsloom.input.{safe_key(*role.split('/'))}"[:_KEY_LENGTH]: value
        for role, value in manifest.inputs.items()
    }
    tags |= {"tsloom.fingerprint": manifest.fingerprint} | code_tags(manifest.code)
    if manifest.kind == "generate":  # MLflow shows this on the run's first page
        tags["mlflow.note.content"] = (output.folder / CARD).read_bytes().decode()[:_TAG_LENGTH]
    return tags


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
