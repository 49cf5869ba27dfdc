"""A config's trainings, with the stages that make their data."""

from dataclasses import replace

from tsloom.errors import InputError
from tsloom.models.blueprint import LONG_HORIZON, STREAMING
from tsloom.models.config import ModelConfig
from tsloom.training.config import Execution, Recipe
from tsloom_pipeline.config import Config, TrainConfig, part_of
from tsloom_pipeline.recorded_files import mixture_with_files
from tsloom_pipeline.table_source import TableSource
from tsloom_tasks.generate import DataSpec, Generate
from tsloom_tasks.pretrain import Pretrain, TrainingSpec

MAIN_TRAINING = "pretrain-main"


def main_training(config: Config) -> Pretrain:
    if config.table.file:
        return _on_table(config)
    data = config.data
    spec = DataSpec(
        mixture_with_files(config), data.series, config.series_length, config.seed, "train"
    )
    series = Generate("generate-train", spec, {}, data.shard_size, data.family_section)
    held_out = replace(spec, series=data.validation_series, split="validation")
    validation = Generate("generate-validation", held_out, {}, data.shard_size, data.family_section)
    return training(MAIN_TRAINING, config.model, config.train, "train", series, validation)


def _on_table(config: Config) -> Pretrain:
    model, train = config.model, config.train
    if model.blueprint.task not in (LONG_HORIZON, STREAMING):
        raise InputError(
            f"{model.architecture} does not train on table.file. Set that to null; the `file` "
            "family mixes your series into its pretraining."
        )
    if not train.epochs:
        raise InputError("A table is trained on in epochs. Set train.epochs, such as to 10.")
    if config.table.calendar and "calendar" not in model.blueprint.keys:
        raise InputError(f"{model.architecture} reads no calendar. Set table.calendar=false.")
    table = TableSource.of(config.table, config.data_dir)
    model = replace(model, calendar=table.spec.calendar_rows)
    stage = training(
        MAIN_TRAINING, model, train, "train", *table.parts(train.context, model.horizon)
    )
    return replace(stage, spec=replace(stage.spec, seed=config.seed))  # all seeds share the rows


def training(
    name: str,
    model: ModelConfig,
    train: TrainConfig,
    section: str,
    data: Generate,
    validation: Generate,
) -> Pretrain:
    series = data.spec
    model = model.fitted(
        section.replace("train", "model"), train.context, series.prior.max_variates
    )
    recipe = part_of(train, Recipe)
    recipe = recipe.within_epochs(recipe.epoch_steps(series.series, series.length, model.horizon))
    inputs = {"data": data, "validation": validation}
    spec = TrainingSpec(model, recipe, series.seed)
    return Pretrain(name, spec, inputs, part_of(train, Execution), section)
