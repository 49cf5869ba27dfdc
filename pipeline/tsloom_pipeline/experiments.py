"""The stages that a config asks for, each after its inputs."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tsloom.checks import suggestion
from tsloom.errors import InputError
from tsloom.lake.storage import expand_home
from tsloom.models.config import ModelConfig
from tsloom.series.priors import ARPrior, Mixture
from tsloom.training.config import Execution, Recipe
from tsloom_pipeline.config import Config, DataConfig, TrainConfig, part_of
from tsloom_tasks.evaluate_families import EvaluateFamilies, FamiliesSpec
from tsloom_tasks.evaluate_generalization import CurveSpec, EvaluateGeneralization
from tsloom_tasks.evaluate_real import EvaluateReal, RealSpec
from tsloom_tasks.evaluate_synthetic import EvaluateSynthetic, SuiteSpec
from tsloom_tasks.evaluate_theory import theory_stages
from tsloom_tasks.generate import DataSpec, Generate
from tsloom_tasks.pretrain import Pretrain, TrainingSpec
from tsloom_tasks.report import Report, ReportSpec
from tsloom_tasks.stage import KINDS, Stage

MAIN_TRAINING, REPORT = "pretrain-main", "report"


def build_stages(config: Config) -> list[Stage[Any]]:
    data = config.data
    spec = DataSpec(data.mixture(), data.series, config.series_length, config.seed, "train")
    series = Generate("generate-train", spec, {}, data.shard_size, data.family_section)
    held_out = replace(spec, series=data.validation_series, split="validation")
    validation = Generate("generate-validation", held_out, {}, data.shard_size, data.family_section)
    model = _training(MAIN_TRAINING, config.model, config.train, "train", series, validation)
    evaluations = [
        *_synthetic(config, model),
        *_families(config, model),
        *_real(config, model),
        *_generalization(config),
        *_theory(config, model),
    ]
    inputs: dict[str, Stage[Any]] = {"data": series, "model": model}
    inputs |= {stage.name: stage for stage in evaluations}
    stages = _with_inputs(Report(REPORT, ReportSpec(), inputs))
    return sorted(stages.values(), key=lambda stage: KINDS.index(stage.kind))


def _with_inputs(stage: Stage[Any]) -> dict[str, Stage[Any]]:
    found: dict[str, Stage[Any]] = {}
    for source in stage.inputs.values():
        found |= _with_inputs(source)
    return found | {stage.name: stage}


def _training(
    name: str,
    model: ModelConfig,
    train: TrainConfig,
    section: str,
    data: Generate,
    validation: Generate,
) -> Pretrain:
    spec = TrainingSpec(model, part_of(train, Recipe), data.spec.seed)
    inputs = {"data": data, "validation": validation}
    return Pretrain(name, spec, inputs, part_of(train, Execution), section)


def _ar_prior(data: DataConfig) -> tuple[str, ARPrior, bool]:
    """The name and prior to score against Bayes, and whether the model is trained on it."""
    base = data.resolve()
    for label, component in sorted(
        data.mixture().families.items(), key=lambda e: (e[0] != "ar", e[0])
    ):
        if type(component.settings) is ARPrior:
            prior = replace(
                component.settings, test_noise=component.settings.test_noise or base.test_noise
            )
            return data.prior if prior == base else label, prior, True
    return data.prior, base, False


def _synthetic(config: Config, model: Pretrain) -> list[Stage[Any]]:
    settings, longest = config.evaluate, config.train.context
    dataset, prior, trained_on = _ar_prior(config.data)
    halved = [longest >> shift for shift in range(17) if shift == 0 or longest >> shift >= 8]
    contexts = tuple(sorted(set(settings.contexts or halved)))
    (fewest, d), (_, q) = prior.d, prior.q
    # In a mixture, another family may well have had these shapes.
    unseen = () if config.data.families else ((d + 1, q), (fewest, q + 2), (d + 1, q + 2))
    suites = {
        "context": prior.shapes() if trained_on else (),
        "unseen": unseen if settings.unseen is None else dict.fromkeys(settings.unseen),
    }
    return [
        EvaluateSynthetic(
            f"evaluate-{name}",
            SuiteSpec(name, dataset, prior, tuple(cells), contexts, settings.series, config.seed),
            {"model": model},
        )
        for name, cells in suites.items()
        if cells
    ]


def _families(config: Config, model: Pretrain) -> list[Stage[Any]]:
    if not config.data.families:
        return []
    settings = config.evaluate
    spec = FamiliesSpec(
        config.data.mixture(), settings.series, config.train.context, settings.lags, config.seed
    )
    return [EvaluateFamilies("evaluate-families", spec, {"model": model})]


def _real(config: Config, model: Pretrain) -> list[Stage[Any]]:
    settings = config.evaluate
    builtin = tuple(dict.fromkeys(settings.builtin))
    paths = _named_files(settings.files, config.data_dir, taken=builtin)
    if not (builtin or paths):
        return []
    checksums = {name: _checksum(path) for name, path in paths.items()}
    spec = RealSpec(
        builtin, checksums, config.train.context, settings.lags, settings.max_origins, config.seed
    )
    return [EvaluateReal("evaluate-real", spec, {"model": model}, paths)]


def _theory(config: Config, model: Pretrain) -> list[Stage[Any]]:
    if not config.theory.enabled:
        return []
    data, inputs = config.data, {"model": model, **model.inputs}
    trained_on = "+".join(sorted(data.mixture().families))
    return theory_stages(config.theory, data.resolve(), data.prior, config.seed, inputs, trained_on)


def _generalization(config: Config) -> list[Stage[Any]]:
    study = config.generalization
    if not study.sizes:
        return []
    # A gap between train and test loss means something only if both have the same noise.
    prior = replace(study.data.resolve(), test_noise=None)
    sizes, train = tuple(sorted(set(study.sizes))), study.train

    def series(name: str, count: int, split: str) -> Generate:
        spec = DataSpec(Mixture.of(prior), count, train.context + 1, config.seed, split)
        return Generate(name, spec, {}, config.data.shard_size, "generalization.data")

    validation = series("generate-n-validation", study.validation_series, "validation")
    inputs: dict[str, Stage[Any]] = {}
    for n in sizes:
        inputs[f"data-{n}"] = data = series(f"generate-n{n}", n, "train")
        inputs[f"model-{n}"] = _training(
            f"pretrain-n{n}", study.model, train, "generalization.train", data, validation
        )
    curve = CurveSpec(
        study.data.prior,
        prior,
        sizes,
        train.min_context,
        train.context,
        study.test_series,
        config.seed,
    )
    return [EvaluateGeneralization("evaluate-generalization", curve, inputs)]


def _named_files(
    files: Sequence[str], data_dir: str | None, taken: Sequence[str]
) -> dict[str, Path]:
    """Each file under its stem, numbered where two share one."""
    folders = [Path()]
    if data_dir is not None:
        folders.append(expand_home(data_dir))
        if not folders[-1].is_dir():
            raise InputError(f"data_dir: there is no folder {data_dir}. Check the path.")
    paths: dict[str, Path] = {}
    for path in dict.fromkeys(_locate(expand_home(file), folders) for file in files):
        name, number = path.stem, 1
        while name in paths or name in taken:
            number += 1
            name = f"{path.stem}-{number}"
        paths[name] = path
    return paths


def _locate(file: Path, folders: Sequence[Path]) -> Path:
    candidates = [(folder / file).absolute() for folder in folders]
    for path in candidates:
        if path.is_dir():
            raise InputError(f"evaluate.files: {file} is a folder. List the files in it.")
        if path.exists():
            return path
    near = [other.name for path in candidates for other in path.parent.glob(f"*{file.suffix}")]
    mend = suggestion(file.name, near, otherwise="Check the path.")
    raise InputError(f"evaluate.files: there is no file {file}. {mend}")


def _checksum(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"evaluate.files: cannot read {path}: {error.strerror}.") from error
