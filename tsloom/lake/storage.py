"""Files and folders on any file system that pyarrow knows."""

import errno
import io
import json
import os
import uuid
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from tsloom.checks import check_format
from tsloom.credentials import without_credentials
from tsloom.errors import DiskFullError, InputError

PARTIAL = ".partial"  # ends the name of a file that is being written


class FileFacts(NamedTuple):
    size: int
    modified: datetime


def expand_home(path: str) -> Path:
    """Unlike Path.expanduser, leaves an unknown ~name alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@lru_cache
def _mount(root: str) -> tuple[fs.FileSystem, str]:
    if "://" not in root:
        return fs.LocalFileSystem(), root
    try:
        return fs.FileSystem.from_uri(root)
    except (pa.ArrowException, OSError):
        # From None: pyarrow's message repeats the URI, with any password in it.
        raise InputError(
            f"Cannot open {without_credentials(root)}. Check its spelling. For s3://, also check "
            "that the bucket exists, and set AWS_ENDPOINT_URL if the store is not Amazon's."
        ) from None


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

    def exists(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound)

    def children(self) -> list[str]:
        return sorted(entry.base_name for entry in self._list(recursive=False))

    def folders(self) -> list[str]:
        return sorted(entry.base_name for entry in self._list(False) if not entry.is_file)

    def file_sizes(self) -> dict[str, int]:
        """Every file below this folder, by its relative name."""
        start = len(self.path) + 1
        return {entry.path[start:]: entry.size for entry in self._list(True) if entry.is_file}

    def files(self) -> dict[str, FileFacts]:
        """Like `file_sizes`, with the time of each one's last write."""
        start = len(self.path) + 1
        return {
            entry.path[start:]: FileFacts(entry.size, entry.mtime)
            for entry in self._list(True)
            if entry.is_file
        }

    def _list(self, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return list(self.filesystem.get_file_info(selector))

    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def write_bytes(self, content: bytes) -> None:
        """All or nothing: a reader never sees part of a file."""
        if not self.is_local:  # an object store shows an object only once it is whole
            with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                stream.write(content)
            return
        final = Path(self.path)
        partial = final.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
        try:
            final.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave the name without the content
            partial.replace(final)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            full = DiskFullError(
                f"The disk is full, so {final} was not written. Free some space (`tsloom lake gc` "
                "lists what can go), and run the same command to go on."
            )
            raise full from None
        finally:
            partial.unlink(missing_ok=True)

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def read_versioned(self, newest: int) -> dict[str, Any]:
        """A JSON object less its format version, which must be one that this release reads."""
        stored: dict[str, Any] = self.read_json()
        check_format(str(self), stored.pop("format_version", None), newest)
        return stored

    def write_json(self, content: Any) -> None:
        # Piece by piece: `dumps` would hold all the pieces, at six times the size of their text.
        encoded = io.BytesIO()
        for piece in json.JSONEncoder(indent=1, allow_nan=False).iterencode(content):
            encoded.write(piece.encode())
        encoded.write(b"\n")
        self.write_bytes(encoded.getvalue())

    def remove(self) -> None:
        kind = self.filesystem.get_file_info(self.path).type
        if kind == fs.FileType.Directory:
            self.filesystem.delete_dir(self.path)
        elif kind == fs.FileType.File:
            self.filesystem.delete_file(self.path)
