"""Finding a task's files, and identifying them by content."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tsloom.errors import InputError
from tsloom.lake.manifest import FileRecord
from tsloom.lake.patterns import matching_files
from tsloom.lake.storage import Location, expand_home
from tsloom.settings.yaml_text import read_file
from tsloom.suites.files.reading import READER_REVISION
from tsloom.suites.tasks.definition import Task, read_tasks

BUILTIN = "builtin"  # in place of a file: the tasks on statsmodels' data
_ROW_IS_A_STEP = (".parquet", ".pq", ".arrow")


@dataclass(frozen=True)
class StoredTask:
    task: Task
    sha256: tuple[str, ...]
    reader: int | None  # its revision, for a file that goes through the reader
    files: tuple[Location, ...] = field(compare=False)

    @property
    def name(self) -> str:
        return self.task.task_name

    def check_unchanged(self) -> None:
        if tuple(map(_checksum, self.files)) != self.sha256:
            raise InputError("its data changed during the run. Run the same command again.")


def stored_tasks(file: Path | None) -> tuple[StoredTask, ...]:
    """Of a file, or the builtin ones."""
    if file is None:
        spec = find_spec("statsmodels")
        assert spec is not None
        file = Path(__file__).with_name("builtin.yaml")
        folders = [Path(spec.origin or "").with_name("datasets")]
    else:
        folders = [file.parent, Path.cwd()]  # the second is where fev looks
    found = []
    for task in read_tasks(file):
        try:
            found.append(_stored(task, folders))
        except (InputError, OSError) as error:
            raise InputError(f"{file}, task {task.task_name}: {error}") from None
    return tuple(found)


def relocated(file: Path, place: Callable[[Path], str]) -> dict[str, Any]:
    """The file's content, for a machine that has each local data file at another place."""
    tasks, entries = read_tasks(file), list(map(dict, read_file(file)["tasks"]))
    for task, entry in zip(tasks, entries, strict=True):
        entry["task_name"] = task.task_name
        if not (task.dataset_config or any("://" in path for path in task.dataset_path)):
            with suppress(InputError):  # it may be on that machine
                files = _stored(task, [file.parent, Path.cwd()]).files
                entry["dataset_path"] = [place(Path(one.path)) for one in files]
    return {"tasks": entries}


def _stored(task: Task, folders: list[Path]) -> StoredTask:
    paths = task.dataset_path
    if task.dataset_config:
        if not (mirror := os.environ.get("FEV_DATASETS_PREFIX")):
            raise InputError(
                "dataset_config names data on Hugging Face, which tsloom does not download. Give "
                "dataset_path a file, or set FEV_DATASETS_PREFIX to a folder of copies."
            )
        paths = (f"{mirror.rstrip('/')}/{task.dataset_config}/*.parquet",)
    files = tuple(dict.fromkeys(file for path in paths for file in _files(path, folders)))
    is_read = not all(file.path.lower().endswith(_ROW_IS_A_STEP) for file in files)
    if is_read and len(files) > 1:
        raise InputError("only Parquet and Arrow data can be in several files. Name one.")
    if not is_read and task.read != Task(paths).read:
        raise InputError("`read` is not for Parquet or Arrow data, where a row is a step.")
    return StoredTask(
        task, tuple(map(_checksum, files)), READER_REVISION if is_read else None, files
    )


def _files(path: str, folders: list[Path]) -> list[Location]:
    places = [path] if "://" in path else [str(one / expand_home(path)) for one in folders]
    for place in places:
        if found := matching_files(place, [".parquet"]):
            return list(found)
    raise InputError(f"there is no file {places[0].partition('?')[0]}. Check dataset_path.")


def _checksum(file: Location) -> str:
    facts = file.facts()
    return _scanned(file, facts.size, facts.mtime_ns)


@lru_cache(maxsize=4096)  # every model and arm asks
def _scanned(file: Location, size: int, modified: int) -> str:
    return FileRecord.scan(file).sha256
