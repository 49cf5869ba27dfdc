"""The lake's mark that MLflow holds a run in full, so that a repeat need not import MLflow.

A mark is only as good as the proof that the store has not changed since. A SQLite file gives one,
and a server does not. Whatever a mark cannot vouch for goes through the Tracker.
"""

from contextlib import suppress

from pydantic.dataclasses import dataclass

from tsloom.errors import TsloomError
from tsloom.lake.layout import Lake
from tsloom.lake.manifest import digest
from tsloom.lake.records import Record
from tsloom.lake.storage import Location
from tsloom_pipeline.engine.records import RunRecord
from tsloom_pipeline.tracking.run_log import STAGE, RunLog
from tsloom_pipeline.tracking.store import Store

_HEADER_BYTES = 100  # SQLite counts its commits there, which a coarse clock cannot tell apart


@dataclass(frozen=True)
class _Mark(Record):
    stamp: str
    experiment_id: str
    run_id: str
    stages: list[str]
    model_uri: str | None


def logged_link(store: Store, record: RunRecord) -> dict[str, str | None] | None:
    """The link to the parent run, if a Tracker would have nothing to add."""
    with suppress(OSError, TsloomError):
        if stamp := _stamp(store):
            mark = _Mark.load(_file(store, record))
            reused = {stage.name for stage in record.stages if stage.reused}
            if mark.stamp == stamp and reused <= set(mark.stages):
                return store.run_link(mark.experiment_id, mark.run_id, mark.model_uri)
    return None


def leave_mark(log: RunLog, record: RunRecord, run_id: str, model_uri: str | None) -> None:
    """Asks MLflow what it holds, since someone may have changed that during the run."""
    with suppress(Exception):  # without a mark, a repeat only takes longer
        if stamp := _stamp(log.store):  # first, so that a change from here on voids the mark
            parent = log.client.get_run(run_id)
            children = log.children(parent)
            states = {(run.info.status, run.info.lifecycle_stage) for run in (parent, *children)}
            if states == {("FINISHED", "active")}:
                stages = [run.data.tags.get(STAGE, "") for run in children]
                _Mark(stamp, log.experiment_id, run_id, stages, model_uri).store(
                    _file(log.store, record)
                )


def _file(store: Store, record: RunRecord) -> Location:
    return Lake(store.lake).runs / "logged" / f"{record.identity}.json"


def _stamp(store: Store) -> str | None:
    """Changes when the store is written to, replaced or moved, or is another one."""
    file = store.database
    if not file or file.with_name(f"{file.name}-wal").exists():  # commits that the file lacks
        return None
    places = store.uri, store.experiment, str(store.lake)
    with file.open("rb") as opened:
        header, facts = opened.read(_HEADER_BYTES).hex(), file.stat()
    return digest([*places, header, facts.st_size, facts.st_mtime_ns])
