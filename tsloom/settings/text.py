"""Reading settings that were written as text, by the types of their keys.

YAML's own guesses would turn a name such as `no` or `1.10` into something else, and refuse `1e6` as
a count.
"""

import re
import types
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from tsloom.checks import suggestion
from tsloom.errors import InputError
from tsloom.settings import validated

Value = TypeVar("Value")

NULLS = (None, "", "~", "null", "Null", "NULL", "None")


def from_text(kind: type[Value], tree: Any, key: str) -> Value:
    return validated(kind, as_meant(kind, tree, key), key)


def key_types(section: Any, keys: Mapping[str, Any] = {}) -> dict[str, Any]:
    """A section that is one of several classes, such as `model`, has `variants` for its keys."""
    variants = section.variants(keys) if hasattr(section, "variants") else [section]
    return {name: kind for variant in variants for name, kind in _own_types(variant).items()}


def _types(section: Any) -> dict[str, Any]:
    hints = get_type_hints(section)
    return {item.name: hints[item.name] for item in fields(section)}


_own_types: Callable[[Any], dict[str, Any]] = cache(_types)


def as_meant(kind: Any, value: Any, key: str) -> Any:
    """What pydantic would not read in the text. Anything else is left for it to take or refuse."""
    origin, inner = get_origin(kind), get_args(kind)
    if is_dataclass(kind) or origin is dict:
        if not isinstance(value, Mapping):
            raise InputError(f"{key} takes `key: value` lines.")
        kinds = dict.fromkeys(value, inner[1]) if inner else key_types(kind, value)
        dot = "." * bool(key)
        for name in (name for name in value if name not in kinds):
            raise InputError(f"{key}{dot}{name} is not a known key. {suggestion(name, kinds)}")
        return {name: as_meant(kinds[name], own, key + dot + name) for name, own in value.items()}
    if origin in (Union, types.UnionType):
        return None if value in NULLS else as_meant(inner[0], value, key)
    if origin is tuple:
        return _tuple(inner, value, key)
    if kind is Any or origin is list or isinstance(value, list | tuple | Mapping):
        return value
    if kind in (int, float):
        return value if type(value) is kind else _number(kind, str(value), key)
    if kind is bool:
        if str(value).lower() not in ("true", "false"):
            raise InputError(f"{key} must be true or false, not {value!r}.")
        return str(value).lower() == "true"
    if kind is not str and origin is not Literal:
        raise InputError(
            f"{key} is a {kind}. A setting is an int, float, bool, str or a tuple of them."
        )
    if re.search("[\0\ud800-\udc7f\udd00-\udfff]", str(value)):  # no path or database takes them
        raise InputError(f"{key} holds a character that is not text: {value!r}. Take it out.")
    return str(value)


def _tuple(kinds: tuple[Any, ...], value: Any, key: str) -> tuple[Any, ...]:
    """One value stands for a list of one, or for a range with equal ends."""
    is_list = isinstance(value, list | tuple)
    if kinds[-1] is Ellipsis:
        items = value if is_list else [] if value in NULLS else [value]
        if get_origin(kinds[0]) is tuple and not all(isinstance(i, list | tuple) for i in items):
            raise InputError(f"{key} takes a list of pairs, such as [[4, 3], [1, 5]].")
        return tuple(as_meant(kinds[0], item, key) for item in items)
    items = value if is_list else [value] * len(kinds)
    if len(items) != len(kinds):
        raise InputError(f"{key} takes two numbers, such as [1, 3], not {len(items)}.")
    return tuple(as_meant(kind, item, key) for kind, item in zip(kinds, items, strict=True))


def _number(kind: type, text: str, key: str) -> Any:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    if not number.is_finite():
        raise InputError(f"{key} must be a finite number, not {text}.")
    if number.adjusted() <= -300:
        return text
    limit, shown = (2**63, "2^63") if kind is int else (10**150, "1e150")  # it can be squared
    if number.copy_abs() >= limit:
        raise InputError(f"{key} is too large: it must be under {shown}, not {text[:100]}.")
    return kind(number) if kind is float or number == number.to_integral_value() else text
