"""Adding plug-ins to the tables: by a decorator, from a file, and on a worker."""

import importlib
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, dataclass_transform

from tsloom.errors import InputError, TsloomError
from tsloom.plug_ins.origins import InModule, Origin, of_class
from tsloom.plug_ins.registry import ADDED, Registry, resolved
from tsloom.plug_ins.sources import source_of_file

Kind = TypeVar("Kind", bound=type)
Result = TypeVar("Result")

_files: dict[str, Path] = {}  # those that a config has listed, by module


@dataclass_transform(frozen_default=True, kw_only_default=True)
def register(name: str) -> Callable[[Kind], Kind]:
    """Adds a Family, an Architecture, a Loss or a Suite under that name.

    Its annotated attributes become its settings.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name)):
        raise InputError(
            f'tsloom.register takes a name such as "my_model", of letters, digits, _ or -, not '
            f"{name!r}."
        )

    def add(kind: Any) -> Any:
        if not hasattr(kind, "listed_in"):
            raise InputError(
                f"{kind.__name__} must be a subclass of tsloom.Family, Architecture, Loss or Suite."
            )
        table: Registry[Any] = resolved(kind.listed_in)
        if name in table.built_in:
            raise InputError(
                f"tsloom has its own {table.base.__name__} {name}. Choose another name."
            )
        kind = kind.as_plug_in(name)
        earlier = table.added.get(name)
        # A worker has been told where it is from, and imports it only now.
        if not (isinstance(earlier, InModule) and _is_current(earlier, kind)):
            table.added[name] = of_class(name, kind)
        return kind

    return add


def _is_current(origin: InModule, kind: type) -> bool:
    if origin.module != kind.__module__:
        return False
    return bool(origin.package) or origin.digest == of_class(origin.name, kind).digest


def load_files(files: Iterable[str | os.PathLike[str]]) -> None:
    """Each is imported again if it, or a module that it imports, has changed."""
    owners: dict[tuple[str, str], str] = {}
    stems: dict[str, Path] = {}
    for file in dict.fromkeys(Path(one).absolute() for one in files):
        if stems.setdefault(file.stem, file) != file:
            raise InputError(
                f"The plug-ins {stems[file.stem]} and {file} share a name. Rename one."
            )
        for group, name in _load(file):
            module = ADDED[group][name].module
            if (first := owners.setdefault((group, name), module)) != module:
                raise InputError(f"{first}.py and {module}.py both add {name}. Rename one.")


def _load(file: Path) -> list[tuple[str, str]]:
    """The group and the name of each class that it, or one of its helpers, adds."""
    if file.suffix != ".py" or "." in file.stem or not file.is_file():
        problem = "must be a .py file, with no other dot" if file.exists() else "is not there"
        raise InputError(f"The plug-in {file} {problem}. Check the path.")
    source = source_of_file(file)
    source.drop_outdated_imports()
    _files.update(dict.fromkeys(source.hashes, file))

    def own() -> list[tuple[str, str]]:
        return [
            (group, name)
            for group, added in ADDED.items()
            for name, origin in added.items()
            if origin.module.partition(".")[0] in source.hashes
        ]

    if not own():  # another file may have taken its names since
        sys.modules.pop(file.stem, None)
    for group, name in own():
        if ADDED[group][name].module not in sys.modules:
            del ADDED[group][name]
    try:
        importlib.import_module(file.stem)
    except (Exception, SystemExit) as error:
        mistake = _located(error, dict.fromkeys(source.hashes, "")) or InputError(
            f"{file}: {error!r}"
        )
        raise mistake from None
    if not own():
        raise InputError(
            f'The plug-in {file} adds nothing. Put @tsloom.register("name") on a class.'
        )
    return own()


def file_of(origin: Origin) -> Path | None:
    """The file in a config's `plugins` that added it."""
    return _files.get(origin.module.partition(".")[0])


def carrying(function: Callable[..., Result]) -> Callable[..., Result]:
    """For another process, where it first adds the plug-ins that this one has."""
    added = {group: dict(own) for group, own in ADDED.items()}

    def with_plug_ins(*arguments: Any) -> Result:
        return _run(added, function, arguments)

    with_plug_ins.__name__ = with_plug_ins.__qualname__ = getattr(function, "__name__", "work")
    return with_plug_ins if any(added.values()) else function


def _run(
    added: dict[str, dict[str, Origin]], function: Callable[..., Result], arguments: tuple[Any, ...]
) -> Result:
    for group, own in added.items():
        ADDED.setdefault(group, {}).clear()
        ADDED[group].update(own)
    with blaming_plug_ins():
        return function(*arguments)


@contextmanager
def blaming_plug_ins() -> Iterator[None]:
    """An error that came through a plug-in's code is told by its file and line."""
    try:
        yield
    except TsloomError:
        raise
    except Exception as error:
        origins = [origin for own in ADDED.values() for origin in own.values()]
        modules = {name: one.file for one in origins for name in (*one.source.hashes, one.module)}
        if mistake := _located(error, modules):
            raise mistake from None
        raise


def _located(error: BaseException, modules: dict[str, str]) -> InputError | None:
    """`modules` has the file of each whose code does not know it."""
    if isinstance(error, SyntaxError) and error.filename:
        return InputError(f"{error.filename}, line {error.lineno}: {error.msg}.")
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        name, code = str(frame.f_globals.get("__name__")), frame.f_code
        if {name, name.partition(".")[0]} & modules.keys() and code.co_filename != "<string>":
            kind = "" if isinstance(error, TsloomError) else f"{type(error).__name__}: "
            within = "" if code.co_name == "<module>" else f", in {code.co_name}"
            file = modules.get(name) if code.co_filename == "<dynamic-code>" else code.co_filename
            return InputError(f"{file}, line {line}{within}: {kind}{error}")
    return None
