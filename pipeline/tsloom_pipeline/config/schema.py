"""Every config key. Those of an architecture, a family or a suite are declared with it."""

import re
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, TypeVar

from tsloom.checks import check_choice
from tsloom.errors import InputError
from tsloom.models.config import ModelConfig, ModelSection
from tsloom.plug_ins.loading import file_of
from tsloom.scoring.claims import Claim
from tsloom.series.config import DataConfig
from tsloom.settings import as_tree, between, changed, leaves, setting, settings
from tsloom.suites import SUITES
from tsloom.suites.run import RunConfig, SharedKeys
from tsloom.suites.suite import Suite
from tsloom.suites.tasks.stored import BUILTIN
from tsloom.training.config import TrainConfig
from tsloom_tasks.cluster.capacity import ClusterConfig

# In these two, a name is a whole dotted key, and its value is still text.
Overrides = dict[str, Any]
Sweep = dict[str, list[Any]]

LAST_STAGE = "main"  # the config's own `data`, `model` and `train`


@settings
class StageConfig:
    """An earlier stage of the training. It holds every key, so that no later stage decides it."""

    data: DataConfig = DataConfig()
    model: ModelSection = setting(ModelConfig())
    train: TrainConfig = TrainConfig()

    def check(self, section: str) -> None:
        if self.train.start:
            raise InputError(
                "A stage starts from the one before it. Set train.start, with nothing before it, "
                "for where the first one starts."
            )
        RunConfig(data=self.data, model=self.model, train=self.train)  # it checks them together


@settings
class StatedClaim(Claim):
    experiment: str = setting("context", about="The suite that measures it.")

    def check(self, section: str) -> None:
        SUITES.get(self.experiment)  # an installed one is listed from now on
        known = dict.fromkeys(name for suite in SUITES.values() for name in suite.measures)
        check_choice(f"{section}.metric", self.metric, known)
        able = [name for name, suite in SUITES.items() if self.metric in suite.measures]
        check_choice(f"{section}.experiment, with metric {self.metric},", self.experiment, able)
        super().check(section)


@settings
class Search:
    """With `prune` or a range, a study's arms are trials, which Optuna draws and stops."""

    prune: int = setting(
        0, between(0, 10), "At each look, one trial in this many goes on. With 0, all do."
    )
    looks: int = setting(2, between(1, 6), "Each comes after `prune` times the steps of the last.")
    log: Sweep = setting({}, about="The two ends of each key that is drawn on a log scale.")
    linear: Sweep = setting({}, about="Likewise, on a linear one.")
    trials: int | None = setting(
        None, between(2, 1000), "How many to draw. Null is every point of the sweep, with no range."
    )
    sampler: Literal["random", "tpe"] = setting(
        "random", about="`tpe` draws each wave near the best trials of those before."
    )
    wave: int = setting(8, between(1, 1000), "Trials that `tpe` draws at once.")

    @property
    def is_on(self) -> bool:
        return bool(self.prune or self.trials)

    def check(self, section: str) -> None:
        if self.prune == 1:
            raise InputError(f"{section}.prune cannot be 1. Give 2 or more, or 0 to stop none.")
        if (self.log or self.linear) and not self.trials:
            raise InputError(
                f"{section} has a range. Say how many arms to draw in {section}.trials."
            )


@settings
class Study:
    """Each model at each point of the sweep is an arm: a whole config of its own."""

    title: str = setting("", about="Its heading in the report.")
    set: Overrides = setting({}, about="Settings for every arm.")
    models: dict[str, Overrides] = setting({}, about="Each model's own settings, by its name.")
    sweep: Sweep = setting({}, about="The values of each key that it varies.")
    search: Search = Search()
    equal_compute: bool = setting(False, about="Every arm trains for the first one's FLOPs.")
    claims: dict[str, StatedClaim] = setting({}, about="Its claims, by name.")
    full_only: bool = setting(False, about="It runs only with `full=true`.")


def _named(key: str, name: str) -> None:
    if not name.strip():
        raise InputError(f"{key} is empty. Give it a name.")


def _plain_name(key: str, name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name):
        raise InputError(
            f"{key} cannot be {name!r}. Start with a letter or digit, and use only those and . _ -"
        )


@settings
class MlflowConfig:
    tracking_uri: str | None = setting(
        None,
        about="A server, a database such as `postgresql://...`, or `databricks`. Null is "
        "`$MLFLOW_TRACKING_URI`, or SQLite in the lake.",
    )
    experiment: str = setting("tsloom", _named, "The MLflow experiment that holds the runs.")


@settings
class NightlyConfig:
    model: str = setting("tsloom", _plain_name, "Its name in MLflow's registry and in the lake.")
    start: Literal["champion", "scratch"] = setting("champion", about="A night's first weights.")
    keep: int = setting(14, between(1), "Nights whose files are kept.")
    suite: str = setting("first", _plain_name, "The held-out series. A new name draws new ones.")
    suite_series: int = setting(4000, between(10, 10**6), "How many a new name draws.")
    horizon: int | None = setting(
        None, between(1, 100_000), "Steps that the gate scores, but for tasks. Null is the model's."
    )
    margin: float = setting(
        0.01, between(0, 10), "A promoted model may be this much worse on real data."
    )
    harm: float = setting(
        0.05, between(0, 10), "Its interval must rule out that it is this much worse there."
    )

    def check(self, section: str) -> None:
        if self.harm < self.margin:
            raise InputError(f"{section}.harm must be at least {section}.margin. Raise it.")


def _suites_sections() -> type:
    """Each section that suites name, with the keys of all of them."""
    parts: dict[str, dict[type, None]] = {"evaluate": {SharedKeys: None}}
    for suite in map(SUITES.__getitem__, SUITES.built_in):
        for name, kind in suite.keys.items():
            parts.setdefault(name, {})[kind] = None
    kinds = {name: _joined(name, *own) for name, own in parts.items()}
    defaults = {name: kind() for name, kind in kinds.items()}
    return dataclass(frozen=True)(type("Sections", (), {"__annotations__": kinds, **defaults}))


def _joined(name: str, *parts: Any) -> type:
    def check(self: Any, section: str) -> None:
        for part in parts:
            if hasattr(part, "check"):
                part.check(self, section)

    if len(parts) == 1:
        return parts[0]
    title = f"{name.title()}Config"
    globals()[title] = settings(type(title, parts[::-1], {"check": check, "__module__": __name__}))
    return globals()[title]  # where pickle looks for it


_SuitesSections: Any = _suites_sections()


@settings
class Config(_SuitesSections, RunConfig):
    plugins: tuple[str, ...] = setting(
        (), about="Python files that add families, architectures, losses or suites."
    )
    size: int = setting(1, between(1, 32), "Grows the model, and the rest of the recipe to match.")
    stages: dict[str, StageConfig] = setting({}, about="Earlier stages of the training, by name.")
    sweep: Sweep = setting({}, about="The values of each key that the run varies.")
    claims: dict[str, StatedClaim] = setting({}, about="What the report should judge.")
    studies: dict[str, Study] = setting({}, about="Comparisons of models, by name.")
    full: bool = setting(False, about="Also runs the studies that are marked `full_only`.")
    mlflow: MlflowConfig = MlflowConfig()
    cluster: ClusterConfig = ClusterConfig()
    nightly: NightlyConfig = NightlyConfig()

    def check(self, section: str) -> None:
        super().check(section)
        ours = dict.fromkeys(SUITES[name].group or name for name in SUITES.built_in)
        for name in (name for name in self.evaluate.experiments or () if name not in ours):
            check_choice("evaluate.experiments", name, [*ours, *SUITES.added, *SUITES.installed()])
        for name in self.suites:
            if name in SUITES.built_in:
                raise InputError(f"suites.{name}: that suite's keys are under `evaluate`.")
            SUITES.find(name, "A name under suites").configured(self)
        if self.stages and self.table.file:
            raise InputError(
                "Stages train on `data`, and not on table.file. Set stages=null, and give the "
                "model to go on from as train.start."
            )

    def by_stage(self) -> dict[str, RunConfig]:
        """What each stage trains with, in order, up to the config itself."""
        earlier = {
            name: RunConfig(self.seed, self.data_dir, one.data, one.model, one.train)
            for name, one in self.stages.items()
        }
        return {**earlier, LAST_STAGE: self}

    @property
    def offered_suites(self) -> list[type[Suite]]:
        """Ours, those that it names or whose file it lists, and the caller's own."""
        named = [
            name for name in (*self.suites, *(self.evaluate.experiments or ())) if name in SUITES
        ]
        listed = [
            name
            for name, origin in SUITES.added.items()
            if not getattr(origin, "package", None)
            and file_of(origin) in (None, *map(Path, self.plugins))
        ]
        return [SUITES[name] for name in dict.fromkeys([*SUITES.built_in, *listed, *named])]

    @property
    def scored_files(self) -> list[str]:
        keys = (key for suite in self.offered_suites for key in suite.file_keys)
        return [name for key in keys for name in attrgetter(key)(self)]

    @property
    def task_files(self) -> list[str]:
        """Under any key `tasks`: of the evaluation, or of a training."""
        named = (
            one
            for key, one in leaves(as_tree(self))
            if key.endswith(("evaluate.tasks", "train.tasks"))
        )
        return [name for name in dict.fromkeys(named) if isinstance(name, str) and name != BUILTIN]

    def sized(self) -> "Config":
        """With `size` worked into the other keys. Training data grows in step with parameters."""
        if self.size == 1:
            return self
        stages = {name: _grown(one, self.size) for name, one in self.stages.items()}
        return replace(_grown(self, self.size), size=1, stages=stages)


_Training = TypeVar("_Training", Config, StageConfig)


def _grown(own: _Training, size: int) -> _Training:
    train = changed(
        own.train,
        "train",
        steps=own.train.steps * size,
        batch_size=round(own.train.batch_size * size**1.5),
        learning_rate=own.train.learning_rate / size**0.5,
    )
    data = changed(own.data, "data", series=round(own.data.series * size**2.5))
    return replace(own, model=own.model.grown(size), train=train, data=data)
