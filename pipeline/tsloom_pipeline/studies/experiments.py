"""One config's evaluations: a stage for each suite that it asks for."""

from collections.abc import Sequence
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

from tsloom.errors import InputError
from tsloom.forecasting.read_options import ReadOptions
from tsloom.models.architecture import IN_CONTEXT
from tsloom.plug_ins.loading import blaming_plug_ins
from tsloom.series.config import DataSpec
from tsloom.series.priors import Mixture
from tsloom.series.table import TableSpec
from tsloom.suites.files.scored import ScoredFiles
from tsloom.suites.suite import Suite
from tsloom.suites.tasks.stored import StoredTask
from tsloom_pipeline.config.schema import Config
from tsloom_pipeline.studies.data_files import checksum, named_files, named_tasks
from tsloom_pipeline.studies.recorded_files import mixture_without_files, training_files
from tsloom_pipeline.studies.starts import Starts, folder_start
from tsloom_pipeline.studies.table_source import TableSource
from tsloom_pipeline.studies.trainings import main_training, training
from tsloom_tasks.evaluate import Evaluate
from tsloom_tasks.generate import Generate, Sample
from tsloom_tasks.given_model import GivenModel
from tsloom_tasks.pretrain import Pretrain
from tsloom_tasks.stage import Stage

Experiments = dict[str, Stage[Any]]  # by the suite's name


class Inputs:
    """The stages that one config offers its suites. See `tsloom.suites.run.Run`."""

    def __init__(
        self,
        config: Config,
        model: Pretrain | GivenModel | None = None,
        starts: Starts = folder_start,
    ) -> None:
        self.config, self._model, self._starts = config, model, starts
        self.training = partial(training, config)
        self.is_given, self.has_stages = isinstance(model, GivenModel), bool(config.stages)

    @cached_property
    def model(self) -> Pretrain | GivenModel:
        """Made late, since a suite's refusal says more than a training's."""
        return self._model or main_training(self.config, self._starts)

    def trained_on(self, role: str) -> Stage[Any]:
        return self.model.inputs[role]

    def series(self, name: str, spec: DataSpec, section: str) -> Generate:
        return Generate(name, spec, {}, self.config.data.shard_size, section)

    def evaluation(self, name: str, suite: Suite) -> Evaluate:
        inputs = suite.inputs(self)
        if any(isinstance(one, Sample) for one in inputs.values()):
            raise InputError(
                f"The experiment {_group(type(suite))} reads the training series. Set "
                "data.stored=true, or list only others in evaluate.experiments."
            )
        return Evaluate(name, suite, inputs)

    def table(self) -> tuple[TableSpec, Generate]:
        return self._table.spec, self._table.whole()

    @cached_property
    def _table(self) -> TableSource:
        return TableSource.of(self.config.table, self.config.data_dir)

    def fresh_families(self) -> Mixture:
        return mixture_without_files(self.config)

    def tasks(self, key: str, file: str | None) -> Sequence[StoredTask]:
        return named_tasks(key, file, self.config.data_dir)

    def files(
        self, key: str, names: Sequence[str], read: ReadOptions, **finding: Any
    ) -> ScoredFiles:
        paths = named_files(key, names, self.config.data_dir, **finding)
        checksums = {name: checksum(key, path) for name, path in paths.items()}
        return ScoredFiles(
            paths, checksums, read, [] if self.is_given else training_files(self.config)
        )


def experiments(run: Inputs) -> Experiments:
    named, stages = run.config.evaluate.experiments, dict[str, Stage[Any]]()
    for kind in _for_any_model(run.config) if run.is_given else _fitting(run.config):
        if named is None or _group(kind) in named:
            with blaming_plug_ins():
                suite = kind.plan(run)
            if suite:
                name = suite.name.replace("_", "-") if suite.group else suite.name
                stages[suite.name] = run.evaluation(f"evaluate-{name}", suite)
            elif named:
                raise InputError(
                    f"evaluate.experiments has {_group(kind)}, which needs {kind.needs}."
                )
    return stages


def _group(suite: type[Suite]) -> str:
    return suite.group or suite.name


def _for_any_model(config: Config) -> list[type[Suite]]:
    return [
        suite for suite in config.offered_suites if suite.task == IN_CONTEXT and not suite.trains
    ]


def _fitting(config: Config) -> list[type[Suite]]:
    """The suites that can score its model. It is a mistake to ask for any other."""
    model, named = config.model, config.evaluate.experiments or ()
    fitting = [suite for suite in config.offered_suites if suite.task == model.task]
    for suite in (suite for suite in config.offered_suites if suite not in fitting):
        if _group(suite) in named:
            choices = ", ".join(dict.fromkeys(map(_group, fitting)))
            raise InputError(
                f"evaluate.experiments has {_group(suite)}, which cannot score "
                f"{model.architecture}. Choose from: {choices}."
            )
        for key in (key for key in suite.asked_by if attrgetter(key)(config)):
            raise InputError(f"{key} cannot score {model.architecture}. Remove it.")
    return fitting
