"""Where stages keep their output: LAKE/kind/key/generation/."""

from collections.abc import Iterator
from dataclasses import dataclass

from tsloom.errors import DamagedFileError
from tsloom.lake.manifest import MANIFEST, Manifest
from tsloom.lake.storage import Location


@dataclass(frozen=True)
class Published:
    folder: Location
    manifest: Manifest


@dataclass(frozen=True)
class Lake:
    root: Location

    def folder(self, kind: str, key: str, generation: int) -> Location:
        return self.root / kind / key / f"{generation:04d}"

    def _generations(self, kind: str, key: str) -> list[int]:
        """The published ones, newest first."""
        found = [int(name) for name in (self.root / kind / key).folders() if name.isdecimal()]
        return sorted(
            (number for number in found if (self.folder(kind, key, number) / MANIFEST).exists()),
            reverse=True,
        )

    def next_generation(self, kind: str, key: str) -> int:
        """The same until it is published, so that a new attempt finds an earlier one's work."""
        return max(self._generations(kind, key), default=0) + 1

    def latest(self, kind: str, key: str, with_files: bool = True) -> Published | None:
        """The newest generation whose manifest can be read."""
        for generation in self._generations(kind, key):
            folder = self.folder(kind, key, generation)
            try:
                return Published(folder, Manifest.read(folder, with_files))
            except DamagedFileError:
                continue
        return None

    def published(self, kind: str, with_files: bool = True) -> Iterator[Published]:
        for key in (self.root / kind).folders():
            if latest := self.latest(kind, key, with_files):
                yield latest
