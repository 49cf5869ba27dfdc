"""A search's decisions, from made-up losses."""

import math
from collections import Counter

import pytest

from support import make_dataset, random_network
from tsloom.errors import DivergedError, InputError
from tsloom.training.config import Recipe
from tsloom.training.loop import train
from tsloom_pipeline.config.presets import load_config
from tsloom_pipeline.studies.graph import build_stages

GRID = """{search.prune: 3, sweep: {
    train.learning_rate: [1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 1], model.width: [16, 32, 48, 64]}}"""
RANGES = """{search: {
    trials: 24, log: {train.learning_rate: [1e-5, 0.5]}, linear: {model.layers: [1, 4]}}}"""


def config(study, *overrides):
    return load_config(None, ["train.steps=90", f"studies.s={study}", *overrides])


def loss(trial):
    rate = trial.spec.train.learning_rate
    own = math.log(rate / 3e-3) ** 2 + 16 / trial.spec.model.width + 1 / trial.spec.until
    return math.nan if rate == 1 else own


def played(config, loss=loss):
    """(the last stages, the number of rounds before them)"""
    known = {}
    for rounds in range(99):
        stages = build_stages(config, losses=lambda trial: known.get(trial.key))
        if stages[-1].kind == "report":
            return stages, rounds
        known.update({one.key: loss(one) for one in stages if one.kind == "pretrain"})


def test_a_pruned_grid_finds_the_best_for_a_third_of_the_work_and_tests_only_what_finished():
    stages, rounds = played(config(GRID))
    trials = stages[-1].spec.trials
    counts = Counter(one.status for one in trials)
    assert (rounds, len({one.setting for one in trials}), counts["diverged"]) == (3, 24, 4)
    assert {one.steps for one in trials if one.status == "pruned"} == {10, 30}
    assert sum(one.steps for one in trials) < 24 * 90 / 3
    best = next(one for one in stages if one.kind == "pretrain" and one.spec.until == 90)
    assert (best.spec.train.learning_rate, best.spec.model.width) == (3e-3, 64)
    assert sum(one.name.startswith("evaluate-context") for one in stages) == counts["finished"]
    assert {one.stage for one in trials} <= {one.name for one in stages}
    assert sum(one.flops for one in trials) == sum(
        one.cost.flops for one in stages if one.kind == "pretrain"
    )


@pytest.mark.parametrize(("sampler", "waves"), [("random", 1), ("tpe", 3)])
def test_ranges_are_drawn_the_same_way_each_time(sampler, waves):
    own = config(RANGES, f"studies.s.search.sampler={sampler}")
    (stages, rounds), (again, _) = played(own), played(own)
    assert (rounds, stages[-1].key) == (waves, again[-1].key)
    drawn = [one.spec for one in stages if one.kind == "pretrain"]
    assert {one.model.layers for one in drawn} == {1, 2, 3, 4}
    rates = sorted(one.train.learning_rate for one in drawn)
    assert 1e-5 <= rates[0] < 1e-3 < 1e-2 < rates[-1] <= 0.5


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("{search.log: {train.learning_rate: [1e-4, 1]}}", "how many arms"),
        ("{search: {trials: 4, log: {train.learning_rate: [0, 1]}}}", "above 0"),
        ("{search: {trials: 4, log: {train.learning_rat: [0.1, 1]}}}", "Did you mean"),
        ("{search.prune: 3, sweep.seed: [0, 1]}", "seed"),
        ("{search.prune: 3, sweep.train.context: [16, 32]}", "same validation series"),
        ("{search: {prune: 10, looks: 3}, sweep.model.width: [16, 32]}", "1000 steps"),
    ],
)
def test_a_search_that_cannot_work_is_refused_before_any_work(study, message):
    with pytest.raises(InputError, match=message):
        build_stages(config(study))


def test_a_search_in_which_all_diverge_says_so():
    with pytest.raises(DivergedError, match="No trial"):
        played(config(GRID), lambda trial: math.nan)


def test_stopping_for_a_look_leaves_the_weights_as_they_would_be(tmp_path):
    data = make_dataset(tmp_path / "data", 16)
    given = (
        data,
        data,
        random_network().config,
        Recipe(steps=9, batch_size=4, context=16, keep="validation", patience=1),
    )
    assert (
        train(tmp_path / "looked", *given, until=3).progress.curve("look/validation_loss")[0][0]
        == 3
    )
    looked, whole = (train(tmp_path / name, *given) for name in ("looked", "whole"))
    assert looked.resumed_from_step == 3
    assert len({(one.model / "model.safetensors").read_bytes() for one in (looked, whole)}) == 1
