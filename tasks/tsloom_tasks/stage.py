"""What a stage is: a hashed spec, its inputs, and a way to run.

Planning imports every stage, so they import Ray, torch and matplotlib only when they run.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from tsloom.errors import TsloomError
from tsloom.lake.layout import Published
from tsloom.lake.manifest import FileRecord, digest
from tsloom.lake.storage import Location
from tsloom.settings import as_tree, leaves
from tsloom.settings.released import as_hashed
from tsloom.training.cost import Cost

CARD = "card.md"  # of a data set
KINDS = ("generate", "model", "pretrain", "evaluate", "report")

Spec = TypeVar("Spec")


@dataclass(frozen=True)
class Need:
    """The workers that a stage must have at one time, and the size of each."""

    workers: int = 1
    cpus: int = 1
    gpus: int = 0
    section: str = ""  # of the config, where these are set


@dataclass(frozen=True)
class Attempt:
    folder: Location  # private until the manifest is written
    inputs: Mapping[str, Published]
    advance: Callable[[int, int], None]  # (done, total)
    warn: Callable[[str], None] = lambda message: None


@dataclass(frozen=True)
class Output:
    files: list[FileRecord]
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    stage: str
    reason: str


class UnfitInputError(TsloomError):
    """A stage cannot use what another one published, and it is that one which has failed."""

    def __init__(self, message: str, stage: str) -> None:
        super().__init__(message)
        self.stage = stage


@dataclass(frozen=True, eq=False)
class Stage(ABC, Generic[Spec]):
    """All of `spec` is hashed. Paths and worker counts go in fields of a subclass, and are not."""

    name: str
    spec: Spec
    inputs: Mapping[str, "Stage[Any]"]  # by role

    kind: ClassVar[str]
    revision: ClassVar[int]  # raise it when the same spec would give another output
    # True where the key should fix the content, so that later stages need not wait to see a rerun.
    exact: ClassVar[bool] = False

    @cached_property
    def settings(self) -> dict[str, Any]:
        return dict(leaves(as_tree(self.spec))) | {"code_revision": self.revision}

    @cached_property
    def key(self) -> str:
        inputs = {role: stage.key for role, stage in self.inputs.items()}
        return digest([self.kind, as_hashed(self.settings), inputs])

    @property
    def need(self) -> Need:
        return Need()

    @property
    def cost(self) -> Cost | None:
        """An estimate from the spec; None for a stage that stores and trains next to nothing."""
        return None

    def preflight(self) -> list[str]:
        """Raise an InputError now for what would fail later. Returns warnings."""
        return []

    def fingerprint(self, output: Output) -> str:
        return self.key if self.exact else digest([file.sha256 for file in output.files])

    def can_mend(self, damaged: Collection[FileRecord]) -> bool:
        """Whether `mend` rebuilds these published files alone. If not, the stage runs again."""
        return False

    def mend(self, attempt: Attempt, damaged: Collection[FileRecord]) -> list[FileRecord]:
        """Returns those that would now differ from their records, and leaves them as they are."""
        raise NotImplementedError

    def without(
        self, lost: Mapping[str, Failure], left: Mapping[str, "Stage[Any]"]
    ) -> "Stage[Any] | None":
        """A stand-in for when some inputs cannot be made, if there can be one. Both are by name."""
        return None

    @abstractmethod
    def run(self, attempt: Attempt) -> Output: ...
