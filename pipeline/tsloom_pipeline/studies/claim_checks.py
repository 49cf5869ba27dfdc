"""Refusing, before any work, a claim whose figure the run would not produce."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tsloom.checks import check_choice
from tsloom.errors import InputError
from tsloom.scoring.claims import Claim
from tsloom.scoring.names import BAYES
from tsloom.suites.suite import Suite
from tsloom_pipeline.studies.comparisons import Entry
from tsloom_pipeline.studies.stage_names import with_inputs
from tsloom_tasks.pretrain import Pretrain


def checked_claim(
    key: str, claim: Claim, networks: Sequence[str], experiments: Mapping[str, Sequence[Entry]]
) -> tuple[Claim, str]:
    """The claim with its model named, and the scale of that model's trainings in words."""
    try:
        model = claim.model or networks[0]
        check_choice(f"{key}.model", model, networks)
        if claim.experiment not in experiments:
            raise InputError(
                f"{key} needs the {claim.experiment} experiment, which this config does not run."
            )
        entries = experiments[claim.experiment]
        own = [stage for label, stage in entries if label.model == model]
        _check_sides(key, claim, model, networks, entries)
        for stage in own:
            _check_scope(key, claim, stage.spec, networks)
    except InputError as error:
        raise InputError(f"{error} Mend the claim, or drop it with {key}=null.") from None
    scored = (
        one
        for stage in with_inputs(own)
        if not isinstance(stage, Pretrain)
        for one in stage.inputs.values()
    )
    trainings = [one for one in scored if isinstance(one, Pretrain)]
    return replace(claim, model=model), _scale(trainings)


def _check_sides(
    key: str, claim: Claim, model: str, networks: Sequence[str], entries: Sequence[Entry]
) -> None:
    if model in claim.versus:
        raise InputError(f"{key} sets {model} against itself.")
    settings = {
        name: {label.setting for label, _ in entries if label.model == name} for name in networks
    }
    for name in (model, *(rival for rival in claim.versus if rival in networks)):
        if not settings[name]:
            raise InputError(
                f"{key}: {name} has no {claim.experiment} scores of its own, since it does not "
                "run that experiment or differs from an earlier model in nothing that it reads."
            )
        if not settings[model] <= settings[name]:
            raise InputError(
                f"{key}: {model} and {name} differ in their test series or baselines, so they "
                "cannot be paired. Give them the same prior, evaluate.contexts and evaluate.lags."
            )


def _check_scope(key: str, claim: Claim, suite: Suite, networks: Sequence[str]) -> None:
    variants = [network + one for network in networks for one in suite.also_scored]
    for rival in claim.versus:
        check_choice(f"{key}.versus", rival, [*networks, *suite.baselines, *variants])
    if claim.metric == "skill" and BAYES not in suite.baselines:
        raise InputError(f"{key}: skill needs Bayes, which is not known for this family.")
    for d, q in claim.cells:
        if (d, q) not in suite.shapes:
            raise InputError(
                f"{key}.cells has [{d}, {q}], which the {claim.experiment} experiment does not "
                "score."
            )


def _scale(trainings: Sequence[Pretrain]) -> str:
    def span(values: Iterable[int]) -> str:
        found = sorted(set(values))
        return " to ".join(f"{value:,}" for value in dict.fromkeys((found[0], found[-1])))

    steps = (sum(one.spec.train.steps for one in training.chain) for training in trainings)
    batches = (one.spec.train.batch_size for training in trainings for one in training.chain)
    seeds = len({training.chain[0].spec.seed for training in trainings})
    return (
        f"{span(training.cost.parameters for training in trainings)} parameters, "
        f"{span(steps)} steps of {span(batches)}, "
        f"{seeds} seed{'s' * (seeds > 1)}"
    )
