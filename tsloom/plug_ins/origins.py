"""Where a plug-in's class comes from, in a form that another process can follow."""

import copyreg
import importlib
import sys
from abc import ABC, abstractmethod
from dataclasses import MISSING, dataclass
from functools import cached_property, reduce
from importlib.metadata import EntryPoint
from pkgutil import resolve_name
from typing import Any

from tsloom.plug_ins.fingerprints import fingerprint
from tsloom.plug_ins.sources import Source, is_findable, recorded, with_helpers


class Origin(ABC):
    name: str
    module: str
    file: str = ""  # for messages, where its code has lost that on the way

    @property
    @abstractmethod
    def source(self) -> Source:
        """Of the modules that it needs."""

    @property
    @abstractmethod
    def digest(self) -> str: ...

    @property
    @abstractmethod
    def where(self) -> str:
        """In words, and with no path, since a model's folder holds it."""

    @abstractmethod
    def load(self) -> Any: ...


@dataclass(frozen=True)
class InModule(Origin):
    name: str
    module: str
    attribute: str
    hashed: Source
    package: str | None = None  # whose entry point names it
    release: str | None = None

    @property
    def source(self) -> Source:
        return self.hashed

    @property
    def digest(self) -> str:
        return self.hashed.digest

    @property
    def where(self) -> str:
        return f"the package {self.package}" if self.package else f"{self.module}.py"

    def load(self) -> Any:
        self.hashed.make_importable(self.name)
        return reduce(getattr, self.attribute.split("."), importlib.import_module(self.module))


class Live(Origin):
    """A class that cannot be imported. It is looked at late, since a later cell may add to it."""

    def __init__(self, name: str, kind: type) -> None:
        self.name, self.module, self.kind = name, kind.__module__, kind
        self.file = getattr(sys.modules.get(self.module), "__file__", "A cell of the notebook")

    @property
    def source(self) -> Source:
        return fingerprint(self.kind)[1]

    @property
    def digest(self) -> str:
        return fingerprint(self.kind)[0]

    @property
    def where(self) -> str:
        return f"the class {self.kind.__name__} of a script or a notebook"

    def load(self) -> Any:
        return self.kind

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        if self.module != "__main__" and self.module in sys.modules:
            cloudpickle.register_pickle_by_value(sys.modules[self.module])
        # A copy of this marker would pass for a field's default.
        copyreg.pickle(type(MISSING), lambda _: (resolve_name, ("dataclasses:MISSING",)))
        code = cloudpickle.dumps(self.kind)
        return _Sent, (self.name, self.module, *fingerprint(self.kind), self.where, code, self.file)


@dataclass(frozen=True)
class _Sent(Origin):
    name: str
    module: str
    sent_digest: str
    helpers: Source
    sent_from: str
    code: bytes
    file: str = ""

    @property
    def source(self) -> Source:
        return self.helpers

    @property
    def digest(self) -> str:
        return self.sent_digest

    @property
    def where(self) -> str:
        return self.sent_from

    def load(self) -> Any:
        return self._kind

    @cached_property
    def _kind(self) -> Any:
        import cloudpickle

        self.helpers.make_importable(self.name)
        return cloudpickle.loads(self.code)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kind"}


def of_class(name: str, kind: type) -> Origin:
    """While its module is being imported."""
    if "<locals>" in kind.__qualname__ or not is_findable(kind.__module__):
        return Live(name, kind)
    source = Source.of(with_helpers({kind.__module__.partition(".")[0]}), carried=True)
    source.note_imported()
    return InModule(name, kind.__module__, kind.__qualname__, source)


def of_entry_point(point: EntryPoint, base: type) -> InModule:
    """The source is that of its top-level package, and of those that define its ancestors."""
    own = recorded(point.dist.read_text("RECORD") or "") if point.dist else set()
    modules = with_helpers({point.module.partition(".")[0]}, own)
    Source.of(modules).drop_outdated_imports()
    ancestors = [one for one in getattr(point.load(), "__mro__", ()) if issubclass(one, base)]
    parents = {one.__module__.partition(".")[0] for one in ancestors}
    source = Source.of(modules | with_helpers(parents - modules, own))
    source.drop_outdated_imports()
    about = (point.dist.name, point.dist.version) if point.dist else ()
    return InModule(point.name, point.module, point.attr, source, *about)
