"""The scaling law, on trainings whose losses follow a known one."""

import json

import numpy as np
import pytest

from tsloom.lake.storage import Location
from tsloom.suites.scaling.advice import advice
from tsloom.suites.scaling.law import LAW
from tsloom.suites.scaling.scores import fit_law
from tsloom.training.cost import Cost
from tsloom_pipeline.config.presets import load_config
from tsloom_pipeline.studies.graph import build_stages


def truth(size, tokens):
    return 0.05 + 20 / size**0.5 + 40 / tokens**0.4


@pytest.fixture(scope="module")
def law():
    grid = [
        (size, flops / 6 / size)
        for size in (2e3, 8e3, 3e4, 1e5)
        for flops in 1e10 * 4.0 ** np.arange(4)
    ]
    costs = [Cost(0, int(size), int(tokens), int(6 * size * tokens)) for size, tokens in grid]
    noise = np.exp(0.003 * np.random.default_rng(0).standard_normal(len(grid)))
    return fit_law(costs, np.array([truth(*one) for one in grid]) * noise, "strong")


def test_it_finds_the_exponents_and_predicts_a_larger_run(law):
    found = law.exponents()
    for name, value in {"alpha": 0.5, "beta": 0.4, "size_exponent": 0.4 / 0.9}.items():
        assert found[name].low < value < found[name].high < found[name].low + 0.1
    assert law.excess(4e5, 1e7).value == pytest.approx(truth(4e5, 1e7), rel=0.03)


def test_its_best_size_is_the_best_of_a_fine_grid(law):
    sizes = np.geomspace(1e3, 1e8, 5000)
    losses = truth(sizes, 1e13 / 6 / sizes)
    assert law.best_size(1e13).value == pytest.approx(sizes[losses.argmin()], rel=0.1)
    assert law.frontier(1e13).value == pytest.approx(losses.min(), rel=0.03)


def test_advice_spends_the_budget_and_says_how_far_out_it_is(law, tmp_path):
    law.store(Location.of(tmp_path) / LAW)
    found = advice(load_config("scaling"), 6.4e13, Location.of(tmp_path))
    assert found["times_outside"] == pytest.approx(100)
    overrides = [f"{key}={value}" for key, value in found["overrides"].items()]
    stages = build_stages(load_config("scaling", overrides))
    cost = next(one.cost for one in stages if one.name == "pretrain-main")
    assert cost.flops == pytest.approx(6.4e13, rel=0.01)
    assert cost.parameters == pytest.approx(found["parameters"]["value"], rel=0.1)


def test_plan_suggests_a_size_from_the_bundled_law(cli, tmp_path):
    said = cli(tmp_path, "plan", "quickstart", "--budget", "1e17").stdout
    assert "times above that range" in said
    assert "model.width=" in said
    assert "suggestion" not in json.loads(cli(tmp_path, "plan", "quickstart", "--json").stdout)
    assert cli(tmp_path, "plan", "foundation", "--budget", "1e15").code == 2


def test_every_small_training_spends_its_budget_and_is_smaller_than_the_held_out_one():
    costs = {
        one.name: one.cost for one in build_stages(load_config("scaling")) if one.kind == "pretrain"
    }
    main = costs.pop("pretrain-main")
    for name, cost in costs.items():
        assert cost.flops / main.flops == pytest.approx(float(name.rpartition("-b")[2]), rel=0.02)
        assert cost.parameters < main.parameters
