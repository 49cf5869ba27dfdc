"""The stages that a config asks for, each after its inputs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tsloom.checks import check_choice
from tsloom.errors import InputError
from tsloom.evaluation.claims import Claim
from tsloom.evaluation.names import BAYES, NETWORK
from tsloom_pipeline.arms import Arm, arms_of, studies_of
from tsloom_pipeline.config import Config
from tsloom_pipeline.experiments import MAIN_TRAINING, Experiments, experiments, main_training
from tsloom_pipeline.stage_names import share_and_name, with_inputs
from tsloom_pipeline.study_config import Study
from tsloom_tasks.compare import ArmLabel, Compare, CompareSpec
from tsloom_tasks.pretrain import Pretrain
from tsloom_tasks.report import Report, ReportSpec
from tsloom_tasks.stage import KINDS, Stage

__all__ = ["MAIN_TRAINING", "REPORT", "build_stages"]

REPORT = "report"
_CURVE_AXES = ("data.series", "data.length")  # the results table has columns for these


def build_stages(config: Config) -> list[Stage[Any]]:
    studies = studies_of(config)
    report = _report_of_studies(config, studies) if studies else _report(config)
    return sorted(with_inputs([report]), key=lambda stage: KINDS.index(stage.kind))


def _report(config: Config) -> Report:
    model = main_training(config)
    tests = experiments(config, model)
    spec = ReportSpec()
    _add_claims(spec, "", "claims", config.claims, [(NETWORK, tests)])
    inputs = {"data": model.inputs["data"], "model": model}
    return Report(REPORT, spec, inputs | {stage.name: stage for stage in tests.values()})


def _report_of_studies(config: Config, studies: Mapping[str, Study]) -> Report:
    arms = [arm for name, study in studies.items() for arm in arms_of(config, name, study)]
    tests = share_and_name(arms, [_experiments_of(arm) for arm in arms])
    spec, comparisons = ReportSpec(), list[Compare]()
    for name, study in studies.items():
        own = [(arm, found) for arm, found in zip(arms, tests, strict=True) if arm.study == name]
        comparisons += _comparisons(name, study, own)
        section = f"studies.{name}.claims" if config.studies else "claims"
        _add_claims(spec, name, section, study.claims, [(arm.model, found) for arm, found in own])
    trainings = [stage for stage in with_inputs(comparisons) if isinstance(stage, Pretrain)]
    inputs: list[Stage[Any]] = [*comparisons, *trainings]
    return Report(REPORT, spec, {stage.name: stage for stage in inputs})


def _experiments_of(arm: Arm) -> Experiments:
    try:
        return experiments(arm.config, main_training(arm.config))
    except InputError as error:
        raise InputError(f"Study {arm.study}: {error}") from None


def _comparisons(
    name: str, study: Study, arms: Sequence[tuple[Arm, Experiments]]
) -> Iterable[Compare]:
    by_experiment = defaultdict(list)
    for arm, tests in arms:
        for experiment, stage in tests.items():
            on_curve = experiment == "generalization" and not arm.config.generalization.sizes
            setting = arm.setting(without=_CURVE_AXES if on_curve else ())
            by_experiment[experiment].append((ArmLabel(arm.model, setting, arm.config.seed), stage))
    for experiment, entries in by_experiment.items():
        spec = CompareSpec(name, study.title, tuple(label for label, _ in entries))
        inputs = {str(place): stage for place, (_, stage) in enumerate(entries)}
        yield Compare(f"compare/{name}/{experiment}", spec, inputs)


def _add_claims(
    spec: ReportSpec,
    study: str,
    section: str,
    claims: Mapping[str, Claim],
    arms: Sequence[tuple[str, Experiments]],
) -> None:
    """Refuses now a claim whose figure the run would not produce."""
    networks = list(dict.fromkeys(model for model, _ in arms))
    for label, claim in claims.items():
        key, model = f"{section}.{label}", claim.model or networks[0]
        check_choice(f"{key}.model", model, networks)
        for name, tests in arms:
            if name in (model, *claim.versus):
                _check_scope(key, claim, tests, networks)
        stages = [tests[claim.experiment] for name, tests in arms if name == model]
        name = f"{study}/{label}"
        spec.claims[name] = replace(claim, model=model)
        spec.scales[name] = _scale([s for s in with_inputs(stages) if isinstance(s, Pretrain)])


def _check_scope(key: str, claim: Claim, tests: Experiments, networks: Sequence[str]) -> None:
    if claim.experiment not in tests:
        raise InputError(
            f"{key} needs the {claim.experiment} experiment, which this config does not run. "
            f"Add the experiment, or drop the claim with {key}=null."
        )
    scope = tests[claim.experiment].spec.scope
    for rival in claim.versus:
        check_choice(f"{key}.versus", rival, [*networks, *scope.baselines])
    if claim.metric == "skill" and BAYES not in scope.baselines:
        raise InputError(f"{key}: skill needs Bayes, which is not known for this family.")
    for d, q in claim.cells:
        if (d, q) not in scope.cells:
            raise InputError(
                f"{key}.cells has [{d}, {q}], which the {claim.experiment} experiment does not "
                f"score. Add that cell, or drop the claim with {key}=null."
            )


def _scale(trainings: Sequence[Pretrain]) -> str:
    def span(values: Iterable[int]) -> str:
        found = sorted(set(values))
        return " to ".join(f"{value:,}" for value in dict.fromkeys((found[0], found[-1])))

    seeds = len({training.spec.seed for training in trainings})
    return (
        f"{span(training.cost.parameters for training in trainings)} parameters, "
        f"{span(training.spec.train.steps for training in trainings)} steps of "
        f"{span(training.spec.train.batch_size for training in trainings)}, "
        f"{seeds} seed{'s' * (seeds > 1)}"
    )
