"""`run`, `plan` and `evaluate`, for a script, a notebook and the commands of those names."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsloom.errors import InputError
from tsloom.lake import DEFAULT_LAKE
from tsloom.lake.storage import Location
from tsloom.models.architecture import Architecture
from tsloom.plug_ins.registry import resolved
from tsloom.settings import as_tree
from tsloom.suites import SUITES
from tsloom.suites.real import RealKeys
from tsloom.suites.scaling import Scaling
from tsloom_pipeline.config.presets import config_from_yaml, load_config, override
from tsloom_pipeline.config.schema import Config
from tsloom_pipeline.driver import evaluate_models, plan_pipeline, run_pipeline
from tsloom_pipeline.engine.outcome import Outcome
from tsloom_pipeline.engine.plan import Selection, Step

if TYPE_CHECKING:
    import polars as pl

    from tsloom.forecasting.interface import Forecaster

Place = str | os.PathLike[str]
Override = str | Mapping[str, Any]  # as typed, or values by key
Stages = str | Sequence[str]


@dataclass(frozen=True, repr=False)
class Result:
    summary: Mapping[str, Any]  # what `run --json` prints, with the paths

    @cached_property
    def model(self) -> "Forecaster | None":
        """With studies, the first arm's, or a search's best. None where nothing was trained."""
        from tsloom.models.forecaster import load

        return load(self.summary["model"]) if self.summary["model"] else None

    @cached_property
    def results(self) -> "pl.DataFrame":
        """Empty where the report was not among the chosen stages."""
        from tsloom.scoring.results import read_results, table

        path = self.summary["results"]
        return read_results(Location.of(path)) if path else table([])

    @property
    def headlines(self) -> "pl.DataFrame":
        return _frame(self.summary["headlines"])

    @property
    def claims(self) -> "pl.DataFrame":
        return _frame(self.summary["claims"])

    @property
    def trials(self) -> "pl.DataFrame":
        return _frame(self.summary["trials"])

    @property
    def stages(self) -> "pl.DataFrame":
        return _frame(self.summary["stages"])

    @property
    def report(self) -> str | None:
        return self.summary["report"]

    def __repr__(self) -> str:
        return f"Result(model={self.summary['model']!r}, report={self.report!r})"


def run(
    source: Place,
    *overrides: Override,
    lake: Place | None = None,
    address: str | None = None,
    only: Stages = (),
    start: Stages = (),
    force: bool = False,
) -> Result:
    """Generate, pretrain, evaluate and report. `source` is a preset or a YAML file."""
    request = Request.of_run(source, overrides, lake, only, start, force)
    return Result(request.run(address).as_json())


def plan(
    source: Place,
    *overrides: Override,
    lake: Place | None = None,
    only: Stages = (),
    start: Stages = (),
    force: bool = False,
) -> "pl.DataFrame":
    """A row for each stage: what `run` would do, why, and at what cost."""
    steps = Request.of_run(source, overrides, lake, only, start, force).plan()
    return _frame([step.as_json() for step in steps])


def evaluate(
    *arguments: "Place | Override",
    tasks: Place | None = None,
    preset: Place | None = None,
    lake: Place | None = None,
    address: str | None = None,
    only: Stages = (),
    start: Stages = (),
    force: bool = False,
) -> Result:
    """Score models side by side, without training. The arguments are models, and overrides."""
    request = Request.of_evaluation(arguments, tasks, preset, lake, only, start, force)
    return Result(request.run(address).as_json())


@dataclass(frozen=True)
class Request:
    config: Config
    name: str
    lake: Location
    selection: Selection
    models: Sequence[str] = ()  # to evaluate, in place of a training

    @classmethod
    def of_run(
        cls,
        source: Place,
        overrides: Sequence[Override],
        lake: Place | None,
        only: Stages,
        start: Stages,
        force: bool,
    ) -> "Request":
        config = load_config(os.fspath(source), list(_typed(overrides)))
        return cls(config, Path(source).stem, _lake(lake), _selection(only, start, force))

    @classmethod
    def of_evaluation(
        cls,
        arguments: Sequence[Any],
        tasks: Place | None,
        preset: Place | None,
        lake: Place | None,
        only: Stages,
        start: Stages,
        force: bool,
    ) -> "Request":
        overrides = list(_typed([one for one in arguments if _is_override(one)]))
        named = [one for one in arguments if not _is_override(one)]
        if not named or not all(isinstance(one, str | os.PathLike) for one in named):
            raise InputError("Name a model, as in `tsloom evaluate bundled`.")
        if tasks is not None:
            overrides.append(override("evaluate.tasks", os.fspath(tasks)))
        config = _evaluation_config(preset, overrides, tasks is not None)
        models = list(map(os.fspath, named))
        return cls(config, "evaluate", _lake(lake), _selection(only, start, force), models)

    def plan(self) -> list[Step]:
        return plan_pipeline(self.config, self.lake, self.selection, needs_data=False)

    def advice(self, steps: Sequence[Step], budget: float | None) -> dict[str, Any] | None:
        """With no budget, only a config that fits a scaling law gets any."""
        from tsloom.suites.scaling.advice import advice
        from tsloom.suites.scaling.law import LAW

        fits = [step for step in steps if isinstance(step.stage.spec, Scaling)]
        own = [step.folder for step in fits if step.cached and (step.folder / LAW).exists()]
        if budget is None and not (own or (fits and self.config.model.architecture == "moirai")):
            return None
        return advice(self.config, budget, next(iter(own), None))

    def run(self, address: str | None) -> Outcome:
        if self.models:
            return evaluate_models(self.models, self.config, self.lake, self.selection, address)
        return run_pipeline(self.config, self.lake, self.name, self.selection, address)


def _evaluation_config(preset: Place | None, overrides: list[str], has_tasks: bool) -> Config:
    """With no preset, it is the tasks, and whatever else the overrides ask for."""
    if preset is not None:
        config = load_config(os.fspath(preset), overrides)
        if has_tasks and (named := config.evaluate.experiments):
            more = override("evaluate.experiments", [*named, "tasks"])
            return load_config(os.fspath(preset), [*overrides, more])
        return config
    only_asked = "evaluate: {tasks: builtin, builtin: []}"
    if (config := config_from_yaml(only_asked, overrides)).evaluate.experiments:
        return config
    real = config.keys(RealKeys)
    asked = {"tasks": True, "real": real.files or real.builtin, "benchmarks": real.benchmarks}
    added = [
        one.name for one in config.offered_suites if one.name in SUITES.added and not one.trains
    ]
    names = [*(name for name in asked if asked[name]), *added]
    return config_from_yaml(only_asked, [*overrides, override("evaluate.experiments", names)])


def _is_override(argument: Any) -> bool:
    if isinstance(argument, str):
        return bool(re.match(r"[\w.]+=", argument)) and not os.path.isdir(argument)  # noqa: PTH112
    return isinstance(argument, Mapping)


def _typed(overrides: Sequence[Override]) -> Iterator[str]:
    for one in overrides:
        if isinstance(one, str):
            yield one
        elif isinstance(one, Mapping):
            yield from (override(key, _plain(value)) for key, value in one.items())
        else:
            raise InputError(f'An override is "key=value" or a dict, and not {one!r}.')


def _plain(value: Any) -> Any:
    """A registered class stands for its name, and an instance for its name and settings."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if not (is_dataclass(value) or isinstance(value, type)) or not hasattr(value, "listed_in"):
        return value
    table, kind = resolved(value.listed_in), value if isinstance(value, type) else type(value)
    if not (name := next((name for name in table if table[name] is kind), None)):
        raise InputError(f'Put @tsloom.register("name") above the class {kind.__name__}.')
    if value is kind:
        return name
    return as_tree(value) if isinstance(value, Architecture) else {name: as_tree(value)}


def _lake(lake: Place | None) -> Location:
    return Location.of(lake or os.environ.get("TSLOOM_LAKE") or DEFAULT_LAKE)


def _selection(only: Stages, start: Stages, force: bool) -> Selection:
    only, start = ([one] if isinstance(one, str) else one for one in (only, start))
    return Selection(only, start, force)


def _frame(rows: Sequence[Mapping[str, Any]]) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame(rows, infer_schema_length=None)
