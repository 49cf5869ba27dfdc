"""Running a plan's stages on Ray, side by side where their inputs allow."""

import queue
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Protocol

from tsloom.errors import DamagedFileError, TsloomError
from tsloom.lake.layout import Published
from tsloom.lake.manifest import MANIFEST, Manifest
from tsloom.training.progress import Progress
from tsloom_pipeline.claims import exclusive
from tsloom_pipeline.code_version import code_version
from tsloom_pipeline.plan import RUN, Step
from tsloom_tasks.stage import Job

_POLL_SECONDS = 1.0


class StageError(TsloomError):
    """A stage failed. Its cause is the stage's own exception."""

    def __init__(self, step: Step, cause: BaseException) -> None:
        reason = str(cause) if isinstance(cause, TsloomError) else repr(cause)[:300]
        if isinstance(cause, DamagedFileError):
            inputs = step.stage.inputs.values()
            holder = next((source.name for source in inputs if source.key in reason), "STAGE")
            reason += f" Rebuild it with --only {holder} --force."
        super().__init__(f"Stage {step.stage.name} failed. {reason}")
        self.step = step


class Watcher(Protocol):
    """Told of events, always on the main thread."""

    def started(self, step: Step) -> None: ...
    def advanced(self, step: Step, done: int, total: int, training: Progress) -> None: ...
    def finished(self, step: Step, output: Published) -> None: ...


@dataclass
class _Running:
    step: Step
    counts: tuple[int, int] = (0, 1)

    def advance(self, done: int, total: int) -> None:
        self.counts = (done, total)


@dataclass
class Runner:
    plan: Sequence[Step]
    watchers: Sequence[Watcher]
    slots: int  # stages at one time
    _running: dict[str, _Running] = field(default_factory=dict)
    _ended: "queue.Queue[tuple[Step, Published | BaseException]]" = field(
        default_factory=queue.Queue
    )

    def run(self) -> dict[str, Published]:
        """Every up-to-date stage's output, by name."""
        outputs = {step.stage.name: step.cached for step in self.plan if step.cached}
        waiting = [step for step in self.plan if step.action == RUN]
        while waiting or self._running:
            while step := self._next(waiting):
                waiting.remove(step)
                self._start(step, outputs)
            try:
                step, result = self._ended.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                self._report_progress()
                continue
            if isinstance(result, BaseException):
                raise StageError(step, result) from result
            del self._running[step.stage.name]
            outputs[step.stage.name] = result
            for watcher in self.watchers:
                watcher.finished(step, result)
        return outputs

    def _next(self, waiting: Sequence[Step]) -> Step | None:
        """A worker group runs alone: a stream of small tasks would keep it from ever starting."""
        running = [entry.step.stage for entry in self._running.values()]
        if len(running) >= self.slots or any(stage.need.workers > 1 for stage in running):
            return None
        unfinished = {stage.name for stage in (*running, *(step.stage for step in waiting))}
        for step in waiting:
            if step.stage.need.workers > 1:
                return None if running else step
            if not any(source.name in unfinished for source in step.stage.inputs.values()):
                return step
        return None

    def _start(self, step: Step, outputs: Mapping[str, Published]) -> None:
        self._running[step.stage.name] = entry = _Running(step)
        inputs = {role: outputs[source.name] for role, source in step.stage.inputs.items()}
        for watcher in self.watchers:
            watcher.started(step)

        def work() -> None:
            try:
                self._ended.put((step, _publish(step, Job(step.folder, inputs, entry.advance))))
            except BaseException as error:
                self._ended.put((step, error))

        # Off the main thread, which keeps Ctrl-C: Ray Train would take it over, and exit with 0.
        threading.Thread(target=work, name=step.stage.name, daemon=True).start()

    def _report_progress(self) -> None:
        for entry in self._running.values():
            training = Progress.read(entry.step.folder)
            for watcher in self.watchers:
                watcher.advanced(entry.step, *entry.counts, training)


def _publish(step: Step, job: Job) -> Published:
    stage = step.stage
    # Different pipelines can share a stage.
    with exclusive(step.folder.parent / ".lock"):
        if (step.folder / MANIFEST).exists():  # another driver finished it while this one waited
            return Published(step.folder, Manifest.read(step.folder))
        for source in job.inputs.values():
            _verify(source)
        began = time.monotonic()
        output = stage.run(job)
        manifest = Manifest(
            kind=stage.kind,
            name=stage.name,
            key=stage.key,
            generation=step.generation,
            settings=stage.settings,
            inputs={role: source.manifest.fingerprint for role, source in job.inputs.items()},
            fingerprint=stage.fingerprint(output),
            files=output.files,
            details=output.details,
            code=code_version(),
            finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
            seconds=round(time.monotonic() - began, 2),
        )
        manifest.write(step.folder)
    return Published(step.folder, manifest)


def _verify(source: Published) -> None:
    """Shards are left to their readers, which check each page."""
    for file in source.manifest.files:
        if file.rows is None:
            file.read(source.folder)
