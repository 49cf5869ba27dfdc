"""Running a plan's stages on Ray, side by side where their inputs allow."""

import errno
import queue
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from tsloom.errors import DamagedFileError, TsloomError
from tsloom.lake.layout import Published
from tsloom.training.progress import Progress
from tsloom_pipeline.plan import RUN, Step
from tsloom_pipeline.publishing import publish
from tsloom_tasks.stage import Job

_POLL_SECONDS = 1.0


class StageError(TsloomError):
    """A stage failed. Its cause is the stage's own exception."""

    def __init__(self, step: Step, cause: BaseException) -> None:
        reason = str(cause) if isinstance(cause, TsloomError) else repr(cause)[:300]
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            reason = "The disk is full. Free some space, and run the same command to go on."
        elif isinstance(cause, DamagedFileError):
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
    warn: Callable[[str], None] = field(default=lambda message: None, kw_only=True)
    _running: dict[str, _Running] = field(default_factory=dict)
    _ended: "queue.Queue[tuple[Step, Published | BaseException]]" = field(
        default_factory=queue.Queue
    )

    def run(self) -> dict[str, Published]:
        """Every up-to-date stage's output, by name."""
        try:
            return self._run()
        finally:
            self._running.clear()

    def _run(self) -> dict[str, Published]:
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

        def warn(message: str) -> None:
            if step.stage.name in self._running:  # not of the workers that stopping a run ends
                self.warn(message)

        job = Job(step.folder, inputs, entry.advance, warn)

        def work() -> None:
            try:
                self._ended.put((step, publish(step, job)))
            except BaseException as error:
                self._ended.put((step, error))

        # Off the main thread, which keeps Ctrl-C: Ray Train would take it over, and exit with 0.
        threading.Thread(target=work, name=step.stage.name, daemon=True).start()

    def _report_progress(self) -> None:
        for entry in self._running.values():
            try:
                training = Progress.read(entry.step.folder)
            except (OSError, ValueError, TypeError):  # only a view: the training writes it anew
                training = Progress()
            for watcher in self.watchers:
                watcher.advanced(entry.step, *entry.counts, training)
