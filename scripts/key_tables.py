"""Writes the manual's tables of config keys from the schema. `make docs` runs it."""

import re
from collections.abc import Iterator
from dataclasses import MISSING, Field, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml

from tsloom.forecasting.read_options import ReadOptions
from tsloom.models.architecture import ARCHITECTURES, Architecture
from tsloom.settings import as_tree
from tsloom.settings.text import key_types
from tsloom_pipeline.config.schema import Config, Search, StatedClaim, Study

DOCS = Path(__file__).parents[1] / "docs"
_TABLE = re.compile(r"(<!-- keys: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_UNPREFIXED = {
    "top": Config,
    "studies": Study,
    "search": Search,
    "claims": StatedClaim,
    "read": ReadOptions,
}


def _choices(kind: Any) -> Iterator[str]:
    for inner in get_args(kind):
        yield from [inner] if get_origin(kind) is Literal else _choices(inner)


def _default(item: Field[Any], kind: Any) -> str:
    value = item.default_factory() if item.default is MISSING else item.default
    if is_dataclass(value):  # what sets it apart from a plain one
        plain = {own.name: own.default for own in fields(value)}
        value = {name: own for name, own in vars(value).items() if own != plain[name]}
    elif isinstance(value, tuple) and value and value == tuple(_choices(kind)):
        return "all"
    text = yaml.safe_dump([as_tree(value)], default_flow_style=True, sort_keys=False)
    return f"`{text.strip()[1:-1]}`"


def _rows(section: type, prefix: str) -> Iterator[str]:
    for item in fields(section):
        kind, about = key_types(section)[item.name], item.metadata.get("description")
        if choices := ", ".join(f"`{choice}`" for choice in _choices(kind)):
            about = f"{about} Choices: {choices}."
        if about:
            yield f"| `{prefix}{item.name}` | {_default(item, kind)} | {about} |"


def _model_rows() -> Iterator[str]:
    """Each key under the architectures that read it."""
    readers: dict[str, list[str]] = {}
    for name, kind in ARCHITECTURES.items():
        for row in _rows(kind, "model."):
            readers.setdefault(row, []).append(f"`{name}`")
    groups: dict[tuple[str, ...], list[str]] = {}
    for row, names in readers.items():
        groups.setdefault(tuple(names), []).append(row)
    for names, rows in groups.items():
        if len(names) < len(ARCHITECTURES):
            yield f"| | | **Read by {', '.join(names)}** |"
        yield from rows


def table(name: str) -> str:
    section = _UNPREFIXED.get(name) or key_types(Config)[name]
    prefix = "" if name in _UNPREFIXED else f"{name}."
    rows = _model_rows() if section is Architecture else _rows(section, prefix)
    return "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows, ""])


def with_tables(page: str) -> str:
    return _TABLE.sub(lambda found: found[1] + table(found[2]) + found[3], page)


if __name__ == "__main__":
    for file in DOCS.glob("*.md"):
        file.write_text(with_tables(file.read_text()))
