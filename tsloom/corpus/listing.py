"""A corpus's files, known by their names, sizes and times. None is opened."""

import re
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
                _refuse_test_parts(list(found))
                about = [
                    ("/".join(file.parts) or file.path.rpartition("/")[2], size, time.isoformat())
                    for file, (size, time) in found.items()
                ]
                return cls(
                    len(found), sum(size for _, size, _ in about), digest(about), tuple(found)
                )
        raise InputError(
            f"there is no Parquet or Arrow file at {places[0].partition('?')[0]}. Check the path."
        )


def _refuse_test_parts(files: list[Location]) -> None:
    """GluonTS keeps longer copies of the same series under `test`."""
    paths = [file.path for file in files]
    trained = {
        found[1] for path in paths if (found := re.match(r"(.*/)train\b[^/]*(/[^/]*)?$", path))
    }
    for path in paths:
        if (found := re.match(r"(.*/)test\b[^/]*(/[^/]*)?$", path)) and found[1] in trained:
            raise InputError(
                f"{path} is a data set's test part. Name only the training parts, as in "
                "FOLDER/**/train*."
            )
