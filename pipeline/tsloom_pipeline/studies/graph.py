"""The stages that a config asks for, each after its inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

from tsloom.errors import InputError
from tsloom_pipeline.config.arms import Arm, arms_of, studies_of
from tsloom_pipeline.config.schema import Config, Study
from tsloom_pipeline.studies.claim_checks import checked_claim
from tsloom_pipeline.studies.comparisons import comparisons, entries_of
from tsloom_pipeline.studies.experiments import Experiments, Inputs, experiments
from tsloom_pipeline.studies.searches import Candidate, Losses, Replay
from tsloom_pipeline.studies.stage_names import share_and_name, with_inputs
from tsloom_pipeline.studies.starts import Starts, folder_start
from tsloom_tasks.compare import ArmLabel
from tsloom_tasks.pretrain import Pretrain
from tsloom_tasks.report import Report, ReportSpec
from tsloom_tasks.searches import FINISHED
from tsloom_tasks.stage import KINDS, Stage

REPORT = "report"


def build_stages(
    config: Config, starts: Starts = folder_start, losses: Losses = lambda trial: None
) -> list[Stage[Any]]:
    """While a search is undecided, these are only its next trials, and there is no report."""
    if not (studies := studies_of(config)):
        return in_order(report_on(config, starts=starts))
    searches = {
        name: Replay(config, name, study, starts, losses).candidates()
        for name, study in studies.items()
        if study.search.is_on
    }
    tried = [one for own in searches.values() for one in own]
    if all(one.status for one in tried):
        return in_order(_report_of_studies(config, studies, starts, tried))
    for one in tried:  # a mistake in its tests should not wait for the search to end
        _experiments_of(one.arm, starts)
    named = share_and_name([one.arm for one in tried], [{"": one.stage} for one in tried])
    return in_order(*(own[""] for own in named))


def in_order(*last: Stage[Any]) -> list[Stage[Any]]:
    """With all that they need."""
    return sorted(with_inputs(last), key=lambda stage: KINDS.index(stage.kind))


def report_on(
    config: Config, model: Pretrain | None = None, starts: Starts = folder_start
) -> Report:
    """`model` takes the place of the config's own main training."""
    run, name = Inputs(config, model, starts), config.model.name
    tests = experiments(run)
    spec, arm = ReportSpec(), ArmLabel(name, None, config.seed)
    entries = {experiment: [(arm, stage)] for experiment, stage in tests.items()}
    for label, claim in config.claims.items():
        found = checked_claim(f"claims.{label}", claim, [name], entries)
        spec.claims[f"/{label}"], spec.scales[f"/{label}"] = found
    inputs = {"data": run.trained_on("data"), "model": run.model}
    assert isinstance(run.model, Pretrain)
    for earlier in run.model.chain[:-1]:
        inputs |= {one.name: one for one in (earlier.inputs["data"], earlier)}
    return Report(REPORT, spec, inputs | {stage.name: stage for stage in tests.values()})


def _report_of_studies(
    config: Config, studies: Mapping[str, Study], starts: Starts, tried: Sequence[Candidate]
) -> Report:
    plain = [name for name, study in studies.items() if not study.search.is_on]
    arms = [arm for name in plain for arm in arms_of(config, name, studies[name])]
    tests = [_experiments_of(arm, starts) for arm in arms]
    # The best comes first, so that it is the run's model, and what the others are set against.
    ranked = sorted(tried, key=lambda one: (0, one.loss) if one.status == FINISHED else (1, 0))
    for one in ranked:
        is_tested = one.status == FINISHED
        arms.append(one.arm)
        tests.append(_experiments_of(one.arm, starts, one.stage) if is_tested else {"": one.stage})
    tests = share_and_name(arms, tests)
    spec = ReportSpec(trials=tuple(one.record() for one in tried))
    inputs, stopped = list[Stage[Any]](), [own.pop("") for own in tests if "" in own]
    for name, study in studies.items():
        own = [
            (arm, found)
            for arm, found in zip(arms, tests, strict=True)
            if arm.study == name and found
        ]
        compared = comparisons(name, study.title, own)
        inputs += compared.values()
        entries = {experiment: entries_of(stage) for experiment, stage in compared.items()}
        for label, claim in study.claims.items():
            is_own = name in config.studies and label in config.studies[name].claims
            key = f"studies.{name}.claims.{label}" if is_own else f"claims.{label}"
            networks = list(dict.fromkeys(arm.model for arm, _ in own))
            found = checked_claim(key, claim, networks, entries)
            spec.claims[f"{name}/{label}"], spec.scales[f"{name}/{label}"] = found
    inputs += [stage for stage in with_inputs([*inputs, *stopped]) if stage.kind == "pretrain"]
    return Report(REPORT, spec, {stage.name: stage for stage in inputs})


def _experiments_of(arm: Arm, starts: Starts, model: Pretrain | None = None) -> Experiments:
    try:
        found = experiments(run := Inputs(arm.config, model, starts))
        run.trained_on("data")  # its training is checked even where nothing scores it
        return found
    except InputError as error:
        raise InputError(f"Study {arm.study}: {error}") from None
