"""Finding the files that a config names, and identifying them by content."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from tsloom.checks import suggestion
from tsloom.errors import InputError
from tsloom.lake.benchmark_files import BENCHMARK_FILES, DEFAULT_DATA_DIR, how_to_get
from tsloom.lake.storage import expand_home
from tsloom.suites.tasks.stored import BUILTIN, StoredTask, stored_tasks

SHIPPED_FILES = "TSLOOM_SHIPPED_FILES"  # set in a job: where its copy of each named file is


def shipped_name(name: str, data_dir: str | None) -> str:
    return json.dumps([name, data_dir])


def shipped_place(model: str) -> str | None:
    """In a job, where its copy of a model's folder is, or where its submitter has a corpus."""
    places: dict[str, str] = json.loads(os.environ.get(SHIPPED_FILES) or "{}")
    return places.get(shipped_name(model, None))


def local_file(name: str, data_dir: str | None) -> Path | None:
    folder = expand_home(data_dir or DEFAULT_DATA_DIR)
    return next((path for path in _candidates(name, folder) if path.is_file()), None)


def _candidates(name: str, folder: Path) -> list[Path]:
    file = expand_home(name)
    return [file.absolute(), (folder / file).absolute()]


def named_files(
    key: str,
    files: Sequence[str],
    data_dir: str | None,
    taken: Sequence[str] = (),
    may_await_download: bool = False,
) -> dict[str, Path]:
    """Each file under its stem, numbered where two share one.

    With `may_await_download` and no data_dir, a public file that is not here yet gets the path that
    it will have. Its checksum is known, so a run can be planned without it.
    """
    folder = expand_home(data_dir or DEFAULT_DATA_DIR)
    shipped = json.loads(os.environ.get(SHIPPED_FILES, "{}"))
    is_shipped = bool(os.environ.get(SHIPPED_FILES)) and all(
        shipped_name(file, data_dir) in shipped for file in files
    )
    if data_dir is not None and not is_shipped and not folder.is_dir():
        mends = (how_to_get(file, data_dir, files) for file in files)
        mend = next(filter(None, mends), "Check the path.")
        raise InputError(f"data_dir: there is no folder {data_dir}. {mend}")
    awaits = may_await_download and data_dir is None
    paths: dict[str, Path] = {}
    for path in dict.fromkeys(
        _locate(key, file, folder, how_to_get(file, data_dir, files), awaits)
        for file in (shipped.get(shipped_name(file, data_dir), file) for file in files)
    ):
        name, number = path.stem, 1
        while name in paths or name in taken:
            number += 1
            name = f"{path.stem}-{number}"
        paths[name] = path
    return paths


def named_tasks(key: str, file: str | None, data_dir: str | None) -> tuple[StoredTask, ...]:
    if file is None:
        return ()
    if file == BUILTIN:
        return stored_tasks(None)
    if "://" in file:
        raise InputError(f"{key} takes a YAML file on this machine. Its data may be on S3.")
    return stored_tasks(*named_files(key, [file], data_dir).values())


def _locate(key: str, name: str, folder: Path, fetch: str | None, awaits: bool) -> Path:
    """`fetch` says how to get the file, if it is a public one."""
    file, candidates = expand_home(name), _candidates(name, folder)
    for path in candidates:
        if path.is_dir():
            raise InputError(f"{key}: {file} is a folder. List the files in it.")
        if path.exists():
            return path
    if fetch and awaits:
        return candidates[-1]
    near = [other.name for path in candidates for other in path.parent.glob(f"*{file.suffix}")]
    mend = fetch or suggestion(file.name, near, otherwise="Check the path.")
    raise InputError(f"{key}: there is no file {file}. {mend}")


def checksum(key: str, path: Path) -> str:
    if not path.exists() and path.stem in BENCHMARK_FILES:
        return BENCHMARK_FILES[path.stem].sha256
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{key}: cannot read {path}: {error.strerror}.") from error
