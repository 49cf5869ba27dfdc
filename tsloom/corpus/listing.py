"""A corpus's files, known by their names, sizes and times. None is opened."""

from dataclasses import dataclass, field

from tsloom.errors import InputError
from tsloom.lake.manifest import digest
from tsloom.lake.patterns import matching_files
from tsloom.lake.storage import Location

SUFFIXES = (".parquet", ".pq", ".arrow", ".feather", ".ipc")


@dataclass(frozen=True)
class Listing:
    count: int
    size: int  # bytes
    state: str  # changes with any file's name, size or time
    files: tuple[Location, ...] = field(compare=False)

    @classmethod
    def of(cls, *places: str) -> "Listing":
        """Of the first place that has any."""
        for place in places:
            if found := matching_files(place, SUFFIXES):
                about = [
                    ("/".join(file.parts), size, time.isoformat())
                    for file, (size, time) in found.items()
                ]
                return cls(
                    len(found), sum(size for _, size, _ in about), digest(about), tuple(found)
                )
        raise InputError(
            f"there is no Parquet or Arrow file at {places[0].partition('?')[0]}. Check the path."
        )
