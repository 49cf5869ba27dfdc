"""Checks on settings. Each raises an InputError that names the key and the mend."""

import difflib
import math
from collections.abc import Callable, Collection, Sequence

from tsloom.errors import InputError


def suggestion(word: str, choices: Collection[str], otherwise: str | None = None) -> str:
    """The nearest right spelling as a question, or by default all the choices when none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]}?"
    return otherwise or f"Choose from: {', '.join(choices)}."


def check_choice(key: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{key} cannot be {value!r}. {suggestion(value, choices)}")


def check_between(key: str, value: float, low: float, high: float = math.inf) -> None:
    if not low <= value <= high or abs(value) == math.inf:
        allowed = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise InputError(f"{key} must be {allowed}, not {value}.")


def check_positive(key: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise InputError(f"{key} must be a finite number above 0, not {value}.")


def check_range(key: str, ends: Sequence[float], low: float, high: float = math.inf) -> None:
    if len(ends) != 2 or ends[0] > ends[1]:
        raise InputError(f"{key} must be [lowest, highest], such as [1, 3], not {list(ends)}.")
    for end in ends:
        check_between(key, end, low, high)


def check_format(what: str, found: object, newest: int) -> None:
    """Refuse a stored file whose format version this release cannot read."""
    if not isinstance(found, int):
        raise InputError(f"{what} has no format version, so tsloom did not write it.")
    if found > newest:
        raise InputError(
            f"{what} has format version {found}, and this tsloom reads up to {newest}. "
            "Upgrade tsloom."
        )


def defined_at(function: Callable[..., object]) -> str:
    return f"{function.__code__.co_filename}, line {function.__code__.co_firstlineno}"
