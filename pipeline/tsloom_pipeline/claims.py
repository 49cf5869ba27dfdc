"""What a run keeps in the lake beside its stages: a lock, and a forced run's targets."""

import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from tsloom.errors import InputError
from tsloom.lake.manifest import digest
from tsloom.lake.storage import Location
from tsloom_tasks.stage import Stage

FORMAT_VERSION = 1


@contextmanager
def exclusive(lock: Location, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """The lock dies with its process. An object store has no locks."""
    if not lock.is_local:
        yield
        return
    Path(lock.path).parent.mkdir(parents=True, exist_ok=True)
    held = filelock.FileLock(lock.path)
    try:
        held.acquire(blocking=False)
    except filelock.Timeout:
        waiting()
        held.acquire()
    try:
        yield
    finally:
        held.release()


@dataclass(frozen=True)
class Claim:
    """One pipeline's place in a lake."""

    lake: Location
    pipeline: str

    @classmethod
    def of(cls, lake: Location, stages: Sequence[Stage[Any]]) -> "Claim":
        return cls(lake, digest([stage.key for stage in stages]))

    def check_writable(self) -> None:
        if self.lake.is_local:
            try:
                Path(self.lake.path).mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=self.lake.path).close()
            except OSError as error:
                raise InputError(
                    f"Cannot write to the lake {self.lake}: {error.strerror}. "
                    "Give another with --lake."
                ) from error

    @property
    def lock(self) -> Location:
        return self.lake / ".runs" / f"{self.pipeline}.lock"

    def lake_id(self) -> str:
        """Tells lakes apart in a shared MLflow, and stays with a lake that is moved."""
        file = self.lake / ".runs" / "lake.json"
        with exclusive(self.lake / ".runs" / "lake.lock"):
            if not file.exists():
                file.write_json({"format_version": FORMAT_VERSION, "id": uuid.uuid4().hex})
        return str(file.read_versioned(FORMAT_VERSION)["id"])

    def _targets(self, selected: set[str]) -> Location:
        return self.lake / ".runs" / f"{self.pipeline}-{digest(sorted(selected))}.json"

    def forced_targets(self, selected: set[str]) -> Mapping[str, int]:
        """The generations that an unfinished --force of these stages set out to make."""
        file = self._targets(selected)
        return file.read_versioned(FORMAT_VERSION)["generations"] if file.exists() else {}

    def begin_forced(self, selected: set[str], generations: Mapping[str, int]) -> None:
        record = {"format_version": FORMAT_VERSION, "generations": generations}
        self._targets(selected).write_json(record)

    def end_forced(self, selected: set[str]) -> None:
        self._targets(selected).remove()
