"""What the reader decides from a table as a whole, such as its calendar and its columns' roles.

Data that is too large for one read is read in parts. The first part makes the decisions, and the
others take them over.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Decisions:
    made: dict[tuple[Hashable, ...], Any] = field(default_factory=dict)
    scope: tuple[Hashable, ...] = ()

    def once(self, question: Hashable, decide: Callable[[], Choice]) -> Choice:
        if (key := (*self.scope, question)) not in self.made:
            self.made[key] = decide()
        return self.made[key]

    def earlier(self, question: Hashable) -> Any:
        """None if it is still open."""
        return self.made.get((*self.scope, question))

    def of(self, part: Hashable) -> "Decisions":
        """For questions that are asked of several parts of one table."""
        return Decisions(self.made, (*self.scope, part))

    def copy(self) -> "Decisions":
        return Decisions(dict(self.made), self.scope)
