"""Every stage folder that a lake holds, finished or not."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from tsloom.errors import DamagedFileError
from tsloom.lake.manifest import MANIFEST, Manifest
from tsloom.lake.storage import FileFacts, Location

CURRENT, SUPERSEDED, UNFINISHED, UNREADABLE = "current", "superseded", "unfinished", "unreadable"

_STAGE_FILE = re.compile(r"([0-9a-f]{16})/(\d{4,})/(.+)")  # anything else is not tsloom's


@dataclass(frozen=True, eq=False)
class Entry:
    kind: str
    key: str
    generation: int
    folder: Location
    state: str
    manifest: Manifest | None
    files: Mapping[str, FileFacts]

    @property
    def name(self) -> str | None:
        return self.manifest.name if self.manifest else None

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())

    @property
    def written(self) -> datetime:
        if self.manifest and self.manifest.finished:
            return datetime.fromisoformat(self.manifest.finished)
        return max(file.modified for file in self.files.values())


def inventory(lake: Location, kinds: Iterable[str]) -> list[Entry]:
    """By kind, and then oldest first. One listing for each kind."""
    return [
        entry
        for kind in kinds
        for entry in sorted(_entries(lake, kind), key=lambda entry: entry.written)
    ]


def _entries(lake: Location, kind: str) -> Iterator[Entry]:
    folders: dict[tuple[str, str], dict[str, FileFacts]] = defaultdict(dict)
    for path, facts in (lake / kind).files().items():
        if found := _STAGE_FILE.fullmatch(path):
            folders[found[1], found[2]][found[3]] = facts
    in_use = set()
    for key, generation in sorted(folders, key=lambda place: -int(place[1])):
        folder, files = lake / kind / key / generation, folders[key, generation]
        manifest, state = None, UNFINISHED
        if MANIFEST in files:
            try:
                manifest, state = Manifest.read(folder), CURRENT
            except DamagedFileError:
                state = UNREADABLE
            if key in in_use:
                state = SUPERSEDED
            elif manifest:
                in_use.add(key)
        yield Entry(kind, key, int(generation), folder, state, manifest, files)
