"""What a suite is. Planning imports every one, so they import polars and torch only to run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

from tsloom.errors import InputError
from tsloom.lake.storage import Location
from tsloom.models.architecture import IN_CONTEXT
from tsloom.settings.entries import as_dataclass, configured
from tsloom.settings.text import key_types
from tsloom.suites.run import Input, Run, RunConfig

if TYPE_CHECKING:
    import polars as pl

Folders = Mapping[str, Location]  # of the inputs, by role. A training's is its model's
Call = Callable[[], Any]  # may run on another machine
# By key. As pairs they are made only as workers come free, which bounds the data that they hold.
Calls = Mapping[Any, Call] | Iterator[tuple[Any, Call]]
Answers = Mapping[Any, Any]  # under the keys of the calls, in their order


@dataclass(frozen=True)
class Scored:
    results: "pl.DataFrame"
    losses: "pl.DataFrame | None" = None  # what a study's comparisons and claims are taken from
    chart: bytes | None = None  # None: its view draws one from the results
    details: dict[str, Any] = field(
        default_factory=dict
    )  # such as `notes`, and `warnings` to print
    files: Mapping[str, bytes] = field(default_factory=dict)  # `details` captions any `charts`


@dataclass(frozen=True, kw_only=True)
class Suite(ABC):
    """One evaluation of one model. Its fields make its key, but for those with `compare=False`."""

    seed: int  # labels its results

    name: ClassVar[str]  # the `experiment` of its results
    group: ClassVar[str] = ""  # what evaluate.experiments calls it, if not its name
    listed_in: ClassVar[str] = "tsloom.suites:SUITES"
    view: ClassVar[str | type] = "tsloom.suites.simple.view:SimpleView"  # its part of the report
    revision: ClassVar[int] = 1  # raise it when the same fields would give other results
    task: ClassVar[str] = IN_CONTEXT  # of the architectures that it can score
    trains: ClassVar[bool] = False  # it makes its own networks, so cannot score a given one
    keys: ClassVar[Mapping[str, type]] = {}  # its settings, by the config section that they join
    asked_by: ClassVar[tuple[str, ...]] = ()  # keys that are a mistake where it cannot run
    file_keys: ClassVar[tuple[str, ...]] = ()  # keys that list files, which a job has to ship
    needs: ClassVar[str] = ""  # what a config must have for `plan` to give one, in words
    measures: ClassVar[tuple[str, ...]] = ("mse_ratio",)  # that a claim can take from it
    also_scored: ClassVar[tuple[str, ...]] = ()  # the network's scoring.names.VARIANTS
    of_the_network: ClassVar[tuple[str, ...]] = ("seed",)  # fields that no baseline depends on

    @classmethod
    def as_plug_in(cls, name: str) -> type[Self]:
        cls.name = name
        return as_dataclass(cls)

    @classmethod
    def plan(cls, run: Run) -> Self | None:
        """None where the config does not ask for it. By default, its fields are its config keys."""
        return cls.configured(run.config)

    @classmethod
    def configured(cls, config: RunConfig) -> Self:
        key, entry = f"suites.{cls.name}", config.suites.get(cls.name, {})
        seeds = {"seed": config.seed, "test_seed": config.test_seed}
        if taken := seeds.keys() & entry.keys():
            raise InputError(f"{key}.{min(taken)} is the run's. Set seed or evaluate.seed.")
        return configured(cls, entry, key, {k: v for k, v in seeds.items() if k in key_types(cls)})

    def inputs(self, run: Run) -> Mapping[str, Input]:
        return {"model": run.model}

    def preflight(self) -> list[str]:
        """Raise an InputError now for what would fail later. Returns warnings."""
        return []

    @abstractmethod
    def calls(self, folders: Folders) -> Calls: ...

    def score(self, answers: Answers, folders: Folders) -> Scored:
        """By default, its one call has done that."""
        (scored,) = answers.values()
        return scored

    @property
    def baselines(self) -> tuple[str, ...]:
        """What a claim can set the network against."""
        return ()

    @property
    def shapes(self) -> tuple[tuple[int, int], ...]:
        """The (d, q) that a claim can name."""
        return ()

    @property
    def axes(self) -> tuple[str, ...]:
        """Config keys that its results have columns for, so a sweep over them is one setting."""
        return ()

    @classmethod
    def study_warnings(cls, arms: Iterable[tuple[Hashable, Self]]) -> Iterable[str]:
        """Before any work, from each arm's suite, after the model and setting that it is of."""
        return ()

    def labels(self, dataset: str, **more: str | int) -> dict[str, str | int]:
        return {"experiment": self.name, "dataset": dataset, "seed": self.seed, **more}
