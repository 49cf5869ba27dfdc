"""Deciding what a lake can do without, and removing it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tsloom.lake.inventory import CURRENT, SUPERSEDED, Entry, inventory
from tsloom.lake.manifest import MANIFEST
from tsloom.lake.storage import PARTIAL, Location
from tsloom_pipeline.claims import garbage_lock
from tsloom_pipeline.locks import exclusive, is_held
from tsloom_pipeline.nightly.ledger import Ledger, ledger_names
from tsloom_pipeline.records import run_records
from tsloom_tasks.stage import KINDS

ABANDONED = timedelta(days=7)  # until then, an unfinished stage is waiting to be resumed

StageId = tuple[str, str]  # (kind, key)


@dataclass(frozen=True)
class Garbage:
    place: Location
    size: int
    reason: str


@dataclass(frozen=True)
class Usage:
    needed: dict[StageId, str]  # by whom
    last_used: dict[StageId, datetime]

    @classmethod
    def of(cls, lake: Location) -> "Usage":
        needed: dict[StageId, str] = {}
        last_used: dict[StageId, datetime] = {}
        for name in ledger_names(lake):
            ledger = Ledger.open(lake, name)
            for night in sorted(ledger.kept(), key=lambda night: night is ledger.champion):
                user = "champion" if night is ledger.champion else f"night {night.name}"
                for kind, key in night.stages:
                    needed[kind, key] = f"{user} of {name}"
        for record in run_records(lake):
            stages = [(stage.kind, stage.key) for stage in record.stages]
            last_used |= dict.fromkeys(stages, datetime.fromisoformat(record.started))
            if record.is_running(lake):
                needed |= dict.fromkeys(stages, f"running {record.name}")
        return cls(needed, last_used)


def collect(lake: Location, older_than: timedelta | None, delete: bool) -> list[Garbage]:
    """Superseded and abandoned stages; with `older_than`, also those unused for that long."""
    if not delete:
        return list(_garbage(lake, older_than))
    with exclusive(garbage_lock(lake)):
        found = list(_garbage(lake, older_than))
        _remove(garbage.place for garbage in found)
    return found


def remove_stages(lake: Location, stages: Collection[StageId]) -> None:
    """All generations of each, unless a night that is kept or a running job needs it."""
    with exclusive(garbage_lock(lake)):
        for kind, key in set(stages) - Usage.of(lake).needed.keys():
            folder = lake / kind / key
            _remove(folder / name for name in folder.folders() if name.isdecimal())


def _garbage(lake: Location, older_than: timedelta | None) -> Iterator[Garbage]:
    entries, usage, now = inventory(lake, KINDS), Usage.of(lake), datetime.now(UTC)
    reasons, idle = {}, []
    for entry in entries:
        stage = (entry.kind, entry.key)
        if stage in usage.needed or (entry.state != CURRENT and _is_being_made(entry)):
            continue
        idle.append(entry)
        unused = now - max(entry.written, usage.last_used.get(stage, entry.written))
        if entry.state == SUPERSEDED:
            reasons[entry] = "superseded by a later generation"
        elif (older_than is not None and unused >= older_than) or (
            entry.state != CURRENT and unused >= ABANDONED
        ):
            reasons[entry] = f"{entry.state}, last used {unused.days} days ago"
    for entry in _inputs_of([entry for entry in entries if entry not in reasons], entries):
        reasons.pop(entry, None)
    for entry in idle:
        if entry in reasons:
            yield Garbage(entry.folder, entry.size, reasons[entry])
            continue
        for name, facts in entry.files.items():
            if name.endswith(PARTIAL) and not _is_being_made(entry):
                yield Garbage(entry.folder / name, facts.size, "an interrupted write")


def _is_being_made(entry: Entry) -> bool:
    return is_held(entry.folder.parent / ".lock")


def _inputs_of(kept: Sequence[Entry], entries: Sequence[Entry]) -> set[Entry]:
    """All that the kept stages were made from, however old. Of equal ones, the current will do."""
    holders = defaultdict(list)
    for entry in entries:
        if entry.manifest:
            holders[entry.manifest.fingerprint].append(entry)
    found: set[Entry] = set()
    waiting = list(kept)
    while waiting:
        manifest = waiting.pop().manifest
        for fingerprint in manifest.inputs.values() if manifest else ():
            equal = holders[fingerprint]
            inputs = {entry for entry in equal if entry.state == CURRENT} or set(equal)
            waiting += inputs - found
            found |= inputs
    return found


def _remove(places: Iterable[Location]) -> None:
    for place in places:
        if place.parts[-1].endswith(PARTIAL):
            place.remove()
            continue
        (place / MANIFEST).remove()  # first, so that an interruption leaves no broken stage
        place.remove()
        if set(place.parent.children()) <= {".lock"}:
            place.parent.remove()
