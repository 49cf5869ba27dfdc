"""Files and folders on any file system that pyarrow knows."""

import io
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from pyarrow import fs

from tsloom.credentials import without_credentials
from tsloom.errors import DamagedFileError
from tsloom.lake.disk import write_file
from tsloom.lake.outages import health
from tsloom.lake.remote import mount, read_object, write_object

Result = TypeVar("Result")

_DISK = fs.LocalFileSystem()


class FileFacts(NamedTuple):
    size: int
    modified: datetime


class LakeFileError(DamagedFileError):
    """Damage to a file whose place is known, so that the stage that made it can mend it."""

    place: "Location"


def expand_home(path: str) -> Path:
    """Unlike Path.expanduser, leaves an unknown ~name alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _mount(root: str) -> tuple[fs.FileSystem, str]:
    return mount(root) if "://" in root else (_DISK, root)


def _received(root: str, parts: tuple[str, ...], has_answered: bool) -> "Location":
    if has_answered:
        health(root).has_answered = True
    return Location(root, parts)


@dataclass(frozen=True)
class Location:
    """A file or folder. Plain data, so it can be sent to a worker."""

    root: str  # an absolute path or a URI
    parts: tuple[str, ...] = ()

    @classmethod
    def of(cls, where: "str | os.PathLike[str] | Location") -> "Location":
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        if text.startswith("file://"):
            text = unquote(urlsplit(text).path)
        # Absolute, because a worker's working directory is not the caller's.
        return cls(text if "://" in text else str(expand_home(text).resolve()))

    def __truediv__(self, name: str) -> "Location":
        return Location(self.root, (*self.parts, name))

    def __str__(self) -> str:
        """Without the credentials or options that a URI may hold."""
        return self.path if self.is_local else f"{urlsplit(self.root).scheme}://{self.path}"

    def __repr__(self) -> str:
        return f"Location(root={without_credentials(self.root)!r}, parts={self.parts!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker that starts during an outage must not take the store for a wrong address."""
        has_answered = not self.is_local and health(self.root).has_answered
        return _received, (self.root, self.parts, has_answered)

    @property
    def is_local(self) -> bool:
        return "://" not in self.root

    @property
    def filesystem(self) -> fs.FileSystem:
        return _mount(self.root)[0]

    @property
    def path(self) -> str:
        return "/".join([_mount(self.root)[1].rstrip("/"), *self.parts])

    @property
    def parent(self) -> "Location":
        """Of a location below its root."""
        return Location(self.root, self.parts[:-1])

    def name_in(self, folder: "Location") -> str | None:
        """Its relative name, if it is below that folder."""
        path = PurePosixPath(self.path)
        return str(path.relative_to(folder.path)) if path.is_relative_to(folder.path) else None

    def damaged(self, problem: str) -> LakeFileError:
        error = LakeFileError(f"{self} {problem}")
        error.place = self
        return error

    def retrying(self, call: Callable[[], Result]) -> Result:
        """Every use of `filesystem` goes through this, which rides out a store's passing errors."""
        return call() if self.is_local else health(self.root).retrying(call)

    def facts(self) -> fs.FileInfo:
        return self.retrying(lambda: self.filesystem.get_file_info(self.path))

    def exists(self) -> bool:
        return bool(self.facts().type != fs.FileType.NotFound)

    def is_file(self) -> bool:
        return bool(self.facts().is_file)

    def children(self) -> list[str]:
        return sorted(entry.base_name for entry in self._list(recursive=False))

    def folders(self) -> list[str]:
        return sorted(entry.base_name for entry in self._list(False) if not entry.is_file)

    def file_sizes(self) -> dict[str, int]:
        """Every file below this folder, by its relative name."""
        start = len(self.path) + 1
        return {entry.path[start:]: entry.size for entry in self._list(True) if entry.is_file}

    def files(self, recursive: bool = True) -> dict[str, FileFacts]:
        """Like `file_sizes`, with the time of each one's last write."""
        start = len(self.path) + 1
        return {
            entry.path[start:]: FileFacts(entry.size, entry.mtime)
            for entry in self._list(recursive)
            if entry.is_file
        }

    def _list(self, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return list(self.retrying(lambda: self.filesystem.get_file_info(selector)))

    def read_bytes(self) -> bytes:
        """One version, whole, even of a file that is being replaced."""
        files, path = self.filesystem, self.path
        if not self.is_local:
            return self.retrying(lambda: read_object(files, path))
        with files.open_input_file(path) as opened:
            return bytes(opened.read())

    def write_bytes(self, content: bytes) -> None:
        """All or nothing: a reader never sees part of a file."""
        files, path = self.filesystem, self.path
        if self.is_local:
            write_file(Path(path), content)
        else:
            self.retrying(lambda: write_object(files, path, content))

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_json(self, content: Any) -> None:
        # Piece by piece: `dumps` would hold all the pieces, at six times the size of their text.
        encoded = io.BytesIO()
        for piece in json.JSONEncoder(indent=1, allow_nan=False).iterencode(content):
            encoded.write(piece.encode())
        encoded.write(b"\n")
        self.write_bytes(encoded.getvalue())

    def remove(self) -> None:
        files, path = self.filesystem, self.path

        def delete() -> None:
            kind = files.get_file_info(path).type
            if kind == fs.FileType.Directory:
                files.delete_dir(path)
            elif kind == fs.FileType.File:
                files.delete_file(path)

        self.retrying(delete)
