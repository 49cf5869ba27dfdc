"""The table of an extension point: our own lines, and those that plug-ins add."""

import copyreg
from collections.abc import Iterator, Mapping
from dataclasses import fields
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import Any, NoReturn, TypeVar

from tsloom.checks import check_choice
from tsloom.errors import InputError
from tsloom.plug_ins.origins import InModule, Origin, of_entry_point
from tsloom.plug_ins.sources import OURS

Entry = TypeVar("Entry")

ADDED: dict[str, dict[str, Origin]] = {}  # in this process, by entry point group and then name


def resolved(place: Any) -> Any:
    """A class, which may be named as "module:class" so that it is imported late."""
    return resolve_name(place) if isinstance(place, str) else place


class Registry(Mapping[str, Entry]):
    """Each line is "module:name", imported on first use, so a table can list any layer's code.

    An installed plug-in is imported only once its name is looked up, and is listed from then on.
    """

    def __init__(
        self, group: str, base: str, reserved: tuple[str, ...] = (), /, **places: str
    ) -> None:
        """`reserved` are names that no setting of a plug-in may have."""
        self.group, self.built_in, self._base, self._reserved = group, places, base, reserved
        self.added = ADDED.setdefault(group, {})

    @property
    def base(self) -> type:
        return resolve_name(self._base)

    def __getitem__(self, name: str) -> Entry:
        if name in self.built_in:
            return resolve_name(self.built_in[name])
        if name not in self.added:
            self._import(self.installed()[name])
        origin = self.added[name]
        return self._checked(origin, origin.load())

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self.added or name in self.installed()

    def __iter__(self) -> Iterator[str]:
        return iter([*self.built_in, *self.added])

    def __len__(self) -> int:
        return len(self.built_in) + len(self.added)

    def installed(self) -> dict[str, EntryPoint]:
        return {point.name: point for point in entry_points(group=self.group)}

    def find(self, name: str, key: str) -> Entry:
        """For a name in a config. An installed plug-in's source is looked at afresh."""
        if name not in self.built_in:
            origin, points = self.added.get(name), self.installed()
            if isinstance(origin, InModule) and origin.package:
                del self.added[name]
            check_choice(key, name, [*self, *points])
        return self[name]

    def version(self, name: str) -> str:
        """Of its code, for a stage's key. A plug-in's covers its source."""
        revision = getattr(self[name], "revision", 1)
        if not (origin := self.added.get(name)):
            return str(revision)
        return f"{getattr(origin, 'release', None)}/{revision}/{origin.digest}"

    def versions(self, *names: str) -> dict[str, str]:
        """Of those that are plug-ins."""
        return {name: self.version(name) for name in names if name not in self.built_in}

    def _import(self, point: EntryPoint) -> None:
        try:
            self.added[point.name] = of_entry_point(point, self.base)
        except Exception as error:
            what = f"{self.base.__name__} {point.name}"
            raise InputError(f"{what} cannot be loaded from {point.value}: {error!r}") from error

    def _checked(self, origin: Origin, kind: Any) -> Any:
        if fault := self._fault(kind):
            del self.added[origin.name]
            raise InputError(f"{self.base.__name__} {origin.name}: {fault}.")
        if kind.__module__.partition(".")[0] not in OURS:
            kind.as_plug_in(origin.name)  # an entry point's class need not have been registered
            copyreg.pickle(kind, partial(_reduce, origin))
        return kind

    def _fault(self, kind: Any) -> str | None:
        place = f"{getattr(kind, '__module__', '')}:{getattr(kind, '__qualname__', kind)}"
        if not (isinstance(kind, type) and issubclass(kind, self.base)):
            return f"{place} must be a subclass of tsloom.{self.base.__name__}"
        own: Any = kind
        if "__dataclass_fields__" not in vars(kind) and vars(kind).get("__annotations__"):
            return f"put @dataclass(frozen=True) above {place}"
        if missing := sorted(getattr(kind, "__abstractmethods__", ())):
            return f"{place} must define {', '.join(missing)}"
        if taken := set(self._reserved) & {item.name for item in fields(own)}:
            return f"rename its setting {min(taken)}, which a mixture uses"
        return None


def _reduce(origin: Origin, instance: object) -> Any:
    """An instance is unpickled only beside the same source."""
    return _arrive, (origin,), *instance.__reduce_ex__(2)[2:]


def _arrive(origin: Origin) -> object:
    """An empty instance, for pickle to fill."""
    try:
        kind = origin.load()
    except InputError as error:
        return _Refused(str(error))
    copyreg.pickle(kind, partial(_reduce, origin))
    return object.__new__(kind)


class _Refused:
    """Raises at its first use. Ray would report an error in unpickling as a fault of its own."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __setstate__(self, state: object) -> None:
        pass

    def __getattr__(self, name: str) -> NoReturn:
        raise InputError(self.reason)
