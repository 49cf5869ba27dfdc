"""Matches a name that a user typed to the names in a file."""

import unicodedata
from collections.abc import Sequence

from tsloom.checks import suggestion
from tsloom.errors import InputError

LISTED = 10


def match_name(typed: str, names: Sequence[str], what: str) -> str:
    """The exact name, or else the only one that differs in letter case and spaces alone."""
    if typed in names:
        return typed
    near = [name for name in names if _fold(name) == _fold(typed)]
    if len(near) == 1:
        return near[0]
    if near:
        raise InputError(f"{typed!r} may be {' or '.join(map(repr, near))}. Type it exactly.")
    hint = suggestion(typed, names, f"It has: {listing(names)}.")
    raise InputError(f"The file has no {what} {typed!r}. {hint}")


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
    return ", ".join(map(repr, names[:LISTED])) + more


def _fold(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
