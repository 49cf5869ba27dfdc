"""Telling the Tracker what a running pipeline does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tsloom.lake.layout import Published
from tsloom.training.progress import Progress
from tsloom_pipeline.engine.plan import Step
from tsloom_pipeline.engine.records import RunRecord, StageRecord
from tsloom_pipeline.engine.runner import StageError, Watcher
from tsloom_pipeline.tracking.store import Store
from tsloom_pipeline.tracking.tracker import Tracker


class Mirror(Watcher):
    def __init__(self, store: Store, record: RunRecord, plan: Sequence[Step]) -> None:
        self._tracker = Tracker(store, record)
        self.link = self._tracker.link
        for step in plan:
            if step.cached:
                self.finished(step, step.cached)

    def started(self, step: Step) -> None:
        self._tracker.started(StageRecord.of(step), step.stage.settings)

    def advanced(self, step: Step, done: int, total: int, training: Progress) -> None:
        if training.history:
            self._tracker.advanced(StageRecord.of(step), step.stage.settings, training)

    def finished(self, step: Step, output: Published) -> None:
        self._tracker.finished(StageRecord.of(step), output)

    def failed(self, step: Step, error: StageError) -> None:
        self._tracker.failed(StageRecord.of(error.step), error.step.stage.settings)

    @contextmanager
    def closing(self) -> Iterator[None]:
        """Ends the open runs with a status that says how the work ended."""
        status = "KILLED"
        try:
            yield
            status = "FINISHED"
        except StageError as error:
            self.failed(error.step, error)
            status = "FAILED"
            raise
        finally:
            self._tracker.close(status)
