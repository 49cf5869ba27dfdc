"""A config's entries for the lines of a table: families, losses and suites."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from tsloom.checks import check_choice
from tsloom.settings.text import from_text, key_types

Value = TypeVar("Value")

Entries = dict[str, Mapping[str, Any]]  # by label: its settings, as text


def as_dataclass(kind: type[Value]) -> type[Value]:
    if "__dataclass_fields__" in vars(kind):
        return kind
    return dataclass(frozen=True, kw_only=True)(kind)


def configured(
    kind: type[Value],
    entry: Mapping[str, Any],
    key: str,
    given: Mapping[str, Any] = {},
    others: tuple[str, ...] = (),
) -> Value:
    """`given` are values that the entry may replace, and `others` its keys that are no settings."""
    for name in entry:
        check_choice(f"A key of {key}", name, [*key_types(kind), *others])
    own = {name: value for name, value in entry.items() if name not in others}
    made: Any = from_text(kind, {**given, **own}, key)
    for item in fields(made):  # a plug-in's plain dataclass has not checked itself
        if (limit := item.metadata.get("limit")) and getattr(made, item.name) is not None:
            limit(f"{key}.{item.name}", getattr(made, item.name))
    if hasattr(made, "check"):
        made.check(key)
    return made
