"""The record that completes a checkpoint. Free of torch, so that a lake is quick to verify."""

from contextlib import suppress
from typing import Any

from pydantic.dataclasses import dataclass

from tsloom.errors import DamagedFileError
from tsloom.lake.manifest import FileRecord, digest
from tsloom.lake.records import Record
from tsloom.lake.storage import Location
from tsloom.settings import released
from tsloom.training.progress import Progress

CHECKPOINTS, RECORD = "checkpoints", "checkpoint.json"


@dataclass(frozen=True)
class CheckpointRecord(Record):
    settings: dict[str, Any]
    files: list[FileRecord]
    progress: Progress

    def write(self, folder: Location) -> None:
        self.store(folder / RECORD)

    @classmethod
    def read(cls, folder: Location) -> "CheckpointRecord":
        return cls.load(folder / RECORD)

    def encoded(self) -> dict[str, Any]:
        content = super().encoded()
        return content | {"digest": digest(content)}

    @classmethod
    def _unseal(cls, file: Location, stored: dict[str, Any]) -> None:
        """A flipped digit is still valid JSON. The first release wrote no digest."""
        if "digest" in stored and stored.pop("digest") != digest(stored):
            raise file.damaged("is damaged.")


def last_checkpoint(training: Location) -> str:
    """The newest complete one's name, which grows with its step; empty if there is none."""
    folder = training / CHECKPOINTS
    return max(
        (name for name in folder.children() if (folder / name / RECORD).exists()), default=""
    )


def stored_lanes(checkpoints: Location) -> int | None:
    """Those of the newest checkpoint that can be read."""
    for name in reversed(checkpoints.children()):
        with suppress(DamagedFileError):
            if (checkpoints / name / RECORD).exists():
                settings = released.RECIPE | CheckpointRecord.read(checkpoints / name).settings
                return int(settings["lanes"])
    return None
