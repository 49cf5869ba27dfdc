"""Filling MLflow in from the lake alone: no Ray, no config file and no work."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tsloom.errors import DamagedFileError, InputError, TsloomError
from tsloom.lake.layout import Published
from tsloom.lake.manifest import Manifest
from tsloom.lake.storage import Location
from tsloom_pipeline.config.presets import stored_section
from tsloom_pipeline.config.schema import MlflowConfig
from tsloom_pipeline.engine.ledger import Ledger, ledger_lock, ledger_names
from tsloom_pipeline.engine.locks import exclusive, is_held
from tsloom_pipeline.engine.records import RunRecord, run_records
from tsloom_pipeline.engine.run_locks import Pipeline
from tsloom_pipeline.tracking.registry import ModelRegistry
from tsloom_pipeline.tracking.store import Store
from tsloom_pipeline.tracking.tracker import Tracker


@dataclass(frozen=True)
class Synced:
    name: str
    status: str  # synced, running or failed
    detail: str  # a link, or why not


def sync_lake(lake: Location, overrides: Sequence[str]) -> Iterator[Synced]:
    """Each run goes to the store that it was logged to, unless `overrides` name another."""
    stores: dict[str, Store] = {}
    closed: dict[MlflowConfig, str] = {}  # a store that is down is tried once
    for record in run_records(lake):
        if record.is_running(lake):
            yield Synced(record.name, "running", "Its own driver logs it.")
            continue
        try:
            config = stored_section(record.config, "mlflow", overrides)
        except InputError as error:
            yield Synced(record.name, "failed", str(error))
            continue
        try:
            if config.mlflow in closed:
                raise InputError(closed[config.mlflow])
            stores[record.identity] = store = Store.locate(config.mlflow, lake)
            with exclusive(Pipeline(lake, record.pipeline).lock):
                if link := _replay(record, store):
                    yield Synced(record.name, "synced", link)
        except TsloomError as error:
            if isinstance(error, InputError):
                closed[config.mlflow] = str(error)
            stores.pop(record.identity, None)
            yield Synced(record.name, "failed", str(error))
    for name in ledger_names(lake):
        yield from _sync_registry(lake, name, stores)


def _replay(record: RunRecord, store: Store) -> str | None:
    """The run's link. None for a run that left nothing of its own."""
    made = []
    for stage in record.stages:
        with suppress(DamagedFileError):  # it never finished, or has been removed
            folder = stage.folder(store.lake)
            made.append((stage, Published(folder, Manifest.read(folder))))
    is_whole = len(made) == len(record.stages)
    if not is_whole and all(stage.reused for stage, _ in made):
        return None
    tracker = Tracker(store, record)
    for stage, output in made:
        tracker.finished(stage, output)
    tracker.close("FINISHED" if is_whole else None)
    if tracker.is_behind:
        raise TsloomError(f"MLflow at {store.shown} missed an update. Once it is back, sync again.")
    return tracker.link["url"]


def _sync_registry(lake: Location, name: str, stores: dict[str, Store]) -> Iterator[Synced]:
    if is_held(ledger_lock(lake, name)):
        yield Synced(f"models:/{name}", "running", "A night is running, and registers it.")
        return
    with exclusive(ledger_lock(lake, name)):
        ledger = Ledger.open(lake, name)
        runs = [night.run for night in ledger.nights if night.run in stores]
        if not runs:
            return
        try:
            registry = ModelRegistry(stores[runs[-1]], ledger)
            registry.follow_alias()
            registry.mirror(as_home=registry.is_home())
        except TsloomError as error:
            yield Synced(f"models:/{name}", "failed", str(error))
        else:
            yield Synced(f"models:/{name}", "synced", "Its versions and its champion.")
