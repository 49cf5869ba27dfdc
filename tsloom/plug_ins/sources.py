"""A plug-in's source: finding it, hashing it, and holding every process to that one copy."""

import ast
import atexit
import hashlib
import importlib
import shutil
import socket
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType

from tsloom.errors import InputError

OURS = {"tsloom", "tsloom_tasks", "tsloom_pipeline"}

_NEVER = {*OURS, "__main__", *sys.stdlib_module_names}
_MOST_CARRIED = 2**22  # bytes of source that travel with every task
_imported: dict[str, str] = {}  # each top-level module's hash, when this process imported it
_homes: dict[str, str] = {}  # the folder of each top-level module that is not on sys.path


@dataclass(frozen=True)
class Source:
    hashes: dict[str, str]  # by top-level module or package
    # Of those that are not installed: each one's folder, and their files by relative name.
    homes: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def of(cls, modules: Collection[str], carried: bool = False) -> "Source":
        hashes = {name: _hash(name) for name in sorted(modules)}
        own = [name for name in hashes if carried and is_own(name)]
        files = {file: content for name in own for file, content in _files(name)}
        if sum(map(len, files.values())) > _MOST_CARRIED:
            return cls(hashes)
        return cls(hashes, {name: str(_places(name)[0].parent) for name in own}, files)

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.hashes).encode()).hexdigest()[:16]

    def drop_outdated_imports(self) -> None:
        """A notebook and its Ray workers outlive an edit, and must not run the code before it."""
        if any(_imported.get(name, now) != now for name, now in self.hashes.items()):
            _forget(self.hashes)
        _imported.update(self.hashes)

    def note_imported(self) -> None:
        _imported.update(self.hashes)

    def make_importable(self, plug_in: str) -> None:
        """From its own folder where that holds this very source, and else from the carried copy."""
        if self.hashes.items() <= _imported.items():
            return
        _move(self.homes)
        if self.files and Source.of(self.hashes).hashes != self.hashes:
            copy = tempfile.mkdtemp(prefix="tsloom-plug-in-")
            atexit.register(shutil.rmtree, copy, ignore_errors=True)
            self.write(Path(copy))
            _move(dict.fromkeys(self.homes, copy))
        for name, here in Source.of(self.hashes).hashes.items():
            if here != self.hashes[name]:
                problem = "differs from the driver's copy" if here else "is not installed"
                raise InputError(
                    f"Plug-in {plug_in}: {name} {problem} on {socket.gethostname()}. Install the "
                    "same code on every node, and do not edit it while a run is going."
                )
        self.drop_outdated_imports()

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


class _Uncached(SourceFileLoader):
    """A .pyc file takes two saves in one second, of the same size, for one."""

    def get_code(self, name: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _Finder:
    """With a plug-in's whole folder on sys.path, any file there could hide a library."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [_homes[name]]) if name in _homes else None
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Uncached(name, spec.origin)
        return spec


def _move(homes: Mapping[str, str]) -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    importlib.invalidate_caches()
    places = {name: [str(one.parent) for one in _places(name)] for name in homes}
    _forget([name for name, folder in homes.items() if folder not in places[name]])
    _homes.update(homes)


def _forget(modules: Collection[str]) -> None:
    for name in list(sys.modules):
        if name.partition(".")[0] in modules:
            del sys.modules[name]


def source_of_file(file: Path) -> Source:
    """Makes it importable by its stem, with the modules beside it that it imports."""
    if _is_taken(file.stem):
        raise InputError(f"The plug-in {file} has the name of an installed module. Rename it.")
    _move({file.stem: str(file.parent)})
    return Source.of(with_helpers({file.stem}, beside=file.parent), carried=True)


def with_helpers(
    modules: set[str], own: Collection[str] = (), beside: Path | None = None
) -> set[str]:
    """With all that they import, other than libraries that were installed apart from `own`.

    Read from the text, which also finds the imports inside functions.
    """
    found, waiting, seen = set(), list(modules - _NEVER), modules | _NEVER
    while waiting:
        found.add(module := waiting.pop())
        for _, content in _files(module):
            for name in _imports(content) - seen:
                seen.add(name)
                if beside and PathFinder.find_spec(name, [str(beside)]) and not _is_taken(name):
                    _move({name: str(beside)})
                if is_own(name) or (name in own and _places(name)):
                    waiting.append(name)
    return found


def is_own(module: str) -> bool:
    """Whether a top-level module has files, and is no installed library."""
    places = [] if module in _NEVER else _places(module)
    return bool(places) and not _is_library(places[0])


def is_findable(module: str) -> bool:
    """Whether another process could import it by that name."""
    top = module.partition(".")[0]
    return top in _homes or (top not in _NEVER and _is_installed_or_on_path(top))


def _is_installed_or_on_path(module: str) -> bool:
    # Not `find_spec`, which takes the word of a module that is already imported.
    return any(finder.find_spec(module, None) for finder in sys.meta_path)


def _is_taken(module: str) -> bool:
    return module in _NEVER or (bool(_places(module)) and not is_own(module))


@cache
def _imports(content: bytes) -> set[str]:
    names = []
    with suppress(SyntaxError, ValueError):  # importing it will say so
        for node in ast.walk(ast.parse(content)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return {name.partition(".")[0] for name in names}


def _is_library(place: Path) -> bool:
    if place.parent.name in ("site-packages", "dist-packages"):
        return True
    records = place.parent.glob("*.dist-info/RECORD")  # after `pip install --target`
    return any(place.name.partition(".")[0] in recorded(one.read_text()) for one in records)


def recorded(record: str) -> set[str]:
    """The top-level modules in a distribution's list of its files."""
    return {line.partition("/")[0].partition(".")[0] for line in record.splitlines()}


def _places(module: str) -> list[Path]:
    """A module's file, or a package's folders. Nothing is imported."""
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    return [
        Path(place) for place in spec.submodule_search_locations or [spec.origin or ""] if place
    ]


def _files(module: str) -> Iterator[tuple[str, bytes]]:
    """Python files alone: compiled ones differ between nodes that built the same source."""
    for place in _places(module):
        for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            name = file.relative_to(place.parent)
            is_hidden = any(part.startswith(".") for part in name.parts)  # an editor's copies
            if file.suffix == ".py" and not is_hidden and file.is_file():
                yield name.as_posix(), file.read_bytes()


def _hash(module: str) -> str:
    """Empty for a module that is not there."""
    if not _places(module):
        return ""
    files = [(name, hashlib.sha256(content).hexdigest()) for name, content in _files(module)]
    return hashlib.sha256(repr(files).encode()).hexdigest()
