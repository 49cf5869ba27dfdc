"""The version of a class that has no file to hash, such as a notebook's or a script's.

It covers the class's code and what that refers to, and so not the lines that run a pipeline.
"""

import dataclasses
import dis
import hashlib
import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tsloom.plug_ins.sources import Source, is_own, with_helpers

# Made by Python, dataclasses or pydantic, from what is hashed anyway.
_GENERATED = ("__pydantic", "__dataclass", "_abc", "__firstlineno__", "__slotnames__", "__doc__")


def fingerprint(kind: type) -> tuple[str, Source]:
    """With the source of the user's modules that it uses."""
    walk = _Walk(kind.__module__)
    text = repr(list(walk.parts(kind)))
    helpers = with_helpers(set(filter(is_own, walk.modules)))
    source = Source.of(helpers, carried=True)
    return hashlib.sha256((text + source.digest).encode()).hexdigest()[:16], source


class _Walk:
    def __init__(self, module: str) -> None:
        self.module, self.modules, self.seen = module, set[str](), set[int]()

    def parts(self, value: Any) -> Iterator[Any]:
        if value is None or isinstance(value, str | bytes | int | float | complex):
            yield value
        elif isinstance(value, ModuleType):
            yield self._named(value.__name__)
        elif isinstance(value, set | frozenset):
            yield sorted(repr(list(self.parts(one))) for one in value)
        elif isinstance(value, list | tuple | Mapping):
            items = value.items() if isinstance(value, Mapping) else value
            yield [list(self.parts(one)) for one in items]
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_names, list(self.parts(value.co_consts))
        elif isinstance(value, property):
            yield from self.parts(value.fget)
        elif isinstance(value, partial):
            yield from self.parts((value.func, value.args, value.keywords))
        elif isinstance(value, cached_property):
            yield from self.parts(value.func)
        elif not isinstance(value, type) and hasattr(value, "__wrapped__"):
            yield from self.parts(value.__wrapped__)
        elif isinstance(value, type | FunctionType):
            yield from self._definition(value)
        else:
            yield from self.parts(type(value))
            yield from self._state(value)

    def _named(self, module: str | None) -> str | None:
        if module != self.module:
            self.modules.add(str(module).partition(".")[0])
        return module

    def _definition(self, value: Any) -> Iterator[Any]:
        yield value.__name__
        if value.__module__ != self.module:
            yield self._named(value.__module__)
        elif id(value) not in self.seen:
            self.seen.add(id(value))
            yield from self.parts(_members(value) if isinstance(value, type) else self._used(value))

    def _used(self, function: FunctionType) -> list[Any]:
        names = sorted(set(_names(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")))
        self.modules |= {one.partition(".")[0] for one in _names(function.__code__, "IMPORT_NAME")}
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # an empty one
                cells.append(cell.cell_contents)
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        return [function.__code__, function.__defaults__, function.__kwdefaults__, used, cells]

    def _state(self, value: Any) -> Iterator[Any]:
        if hasattr(value, "tolist"):  # a tensor's pickle holds its address
            yield hashlib.sha256(pickle.dumps(value.tolist())).hexdigest()
        elif hasattr(value, "to_numpy"):
            yield from self.parts(value.to_numpy())
        elif type(value).__module__.startswith("pathlib"):
            yield str(value)
        elif id(value) not in self.seen:
            self.seen.add(id(value))
            if type(value).__module__.partition(".")[0] in (self.module, "torch", "tsloom"):
                yield from self.parts(getattr(value, "__dict__", None))
            else:
                with suppress(Exception):  # then no worker could be sent it either
                    yield hashlib.sha256(pickle.dumps(value)).hexdigest()


def _members(kind: type) -> list[Any]:
    own = {name: one for name, one in vars(kind).items() if not name.startswith(_GENERATED)}
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return [kind.__bases__, sorted(own.items()), [(one.name, one.default) for one in fields]]


def _names(code: CodeType, *operations: str) -> Iterator[str]:
    yield from (one.argval for one in dis.get_instructions(code) if one.opname in operations)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner, *operations)
