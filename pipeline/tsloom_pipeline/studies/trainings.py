"""A config's trainings, with the stages that make their data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tsloom.errors import InputError
from tsloom.models.architecture import ARCHITECTURES, IN_CONTEXT, Architecture
from tsloom.seeds import generator
from tsloom.series.config import DataSpec
from tsloom.settings import as_tree, part_of
from tsloom.suites.real import RealKeys
from tsloom.suites.run import RunConfig
from tsloom.suites.tasks import TasksKeys
from tsloom.suites.tasks.validation import TaskValidation
from tsloom.training.config import Execution, Recipe, TrainConfig
from tsloom.training.losses import LOSSES
from tsloom_pipeline.config.schema import LAST_STAGE, Config
from tsloom_pipeline.studies.corpora import with_corpora
from tsloom_pipeline.studies.data_files import checksum, named_files, named_tasks
from tsloom_pipeline.studies.recorded_files import mixture_with_files
from tsloom_pipeline.studies.starts import Starts, folder_start, named_start, started
from tsloom_pipeline.studies.table_source import TableSource
from tsloom_tasks.generate import Generate, Sample
from tsloom_tasks.pretrain import CORPUS, Pretrain, TrainingSpec
from tsloom_tasks.stage import Stage

MAIN_TRAINING = f"pretrain-{LAST_STAGE}"


def main_training(config: Config, starts: Starts = folder_start) -> Pretrain:
    """The last stage, which has the earlier ones as its `start`."""
    start = named_start(config.train.start, starts) if config.train.start else None
    if config.table.file:
        return started(_on_table(config), start)
    chain: list[Pretrain] = []
    for name, own in config.by_stage().items():
        try:
            stage = _on_series(config, name, own, chain)
        except InputError as error:
            if name == LAST_STAGE:
                raise
            raise type(error)(f"stages.{name}: {error}") from None
        chain.append(started(stage, chain[-1] if chain else start))
    return chain[-1]


def _on_series(config: Config, name: str, own: RunConfig, earlier: Sequence[Pretrain]) -> Pretrain:
    if "data" not in own.model.trains_on:
        raise InputError(f"{own.model.architecture} trains on a table. Set table.file.")
    data, length = own.data, own.series_length
    suffix, prefix = ("", "") if name == LAST_STAGE else (f"-{name}", f"stages.{name}.")
    section = prefix + data.family_section
    prior, corpora = with_corpora(mixture_with_files(own), config, section, suffix)
    # With the same seed, a stage that draws as an earlier one did would repeat its batches.
    drawn = [one.inputs["data"].spec for one in earlier]
    repeats = sum((as_tree(one.prior), one.length) == (as_tree(prior), length) for one in drawn)
    seed = int(generator(own.seed, "stage", repeats).integers(2**48)) if repeats else own.seed
    spec = DataSpec(prior, data.series, length, seed, "train")
    held_out = replace(spec, series=data.validation_series, split="validation")
    packed = {one.key: one for stage in earlier for one in stage.inputs["data"].inputs.values()}
    inputs = {label: packed.get(one.key, one) for label, one in corpora.items()}
    series, validation = (
        kind(f"generate-{one.split}{suffix}", one, inputs, data.shard_size, section)
        for kind, one in ((Generate if data.stored else Sample, spec), (Generate, held_out))
    )
    stage = training(config, f"pretrain-{name}", own.model, own.train, "train", series, validation)
    return replace(stage, section=f"{prefix}train")


def _on_table(config: Config) -> Pretrain:
    model, train = config.model, config.train
    if "table" not in model.trains_on:
        raise InputError(
            f"{model.architecture} does not train on table.file. Set that to null; the `file` "
            "family mixes your series into its pretraining."
        )
    if not train.epochs:
        raise InputError("A table is trained on in epochs. Set train.epochs, such as to 10.")
    table = TableSource.of(config.table, config.data_dir)
    model = model.with_calendar(table.spec.calendar_rows)
    stage = training(
        config, MAIN_TRAINING, model, train, "train", *table.parts(train.context, model.horizon)
    )
    return replace(stage, spec=replace(stage.spec, seed=config.seed))  # all seeds share the rows


def _check_together(model: Architecture, train: TrainConfig, section: str) -> None:
    """What the loop would refuse, before any series is made."""
    if train.start and section != "train":
        raise InputError(f"{section}.start: only the main training takes a start. Set it to null.")
    if train.recompute:
        model.check_recompute(section)
    if train.epochs and not model.causal:
        raise InputError(f"{section}.epochs needs the causal objective. Set it to 0.")


def training(
    config: Config,
    name: str,
    model: Architecture,
    train: TrainConfig,
    section: str,
    data: Generate,
    validation: Generate,
) -> Pretrain:
    series = data.spec
    model = model.fitted(
        section.replace("train", "model"), train.context, series.prior.max_variates
    )
    _check_together(model, train, section)
    recipe = part_of(train, Recipe).settled()
    recipe = recipe.within_epochs(recipe.epoch_steps(series.series, series.length, model.horizon))
    inputs: dict[str, Stage[Any]] = {"data": data, "validation": validation}
    if isinstance(data, Sample):
        inputs |= {CORPUS + label: corpus for label, corpus in data.inputs.items()}
    tasks = _task_validation(config, model, train, section)
    is_chosen = (recipe.kept_by or tasks) and not recipe.epochs
    every = train.validate_every if is_chosen else None
    added = {
        "model": ARCHITECTURES.versions(model.architecture),
        "loss": LOSSES.versions(*recipe.loss),
    }
    plug_ins = {part: versions for part, versions in added.items() if versions}
    spec = TrainingSpec(model, recipe, series.seed, None, every, tasks, plug_ins)
    return Pretrain(name, spec, inputs, part_of(train, Execution), section)


def _task_validation(
    config: Config, model: Architecture, train: TrainConfig, section: str
) -> TaskValidation | None:
    if not train.tasks:
        return None
    if model.task != IN_CONTEXT:
        raise InputError(f"{section}.tasks cannot score {model.architecture}. Remove it.")
    tasks = named_tasks(f"{section}.tasks", train.tasks, config.data_dir)
    tested = named_tasks("evaluate.tasks", config.keys(TasksKeys).tasks, config.data_dir)
    real = config.keys(RealKeys)
    files = named_files("evaluate.files", real.files + real.benchmarks, config.data_dir, (), True)
    scored = (checksum("evaluate.files", path) for path in files.values())
    return TaskValidation.of(tasks, tested, train.task_forecasts, scored)
