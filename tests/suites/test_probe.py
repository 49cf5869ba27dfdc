"""The probe, on forecasters and layers whose workings are known."""

import numpy as np
import pytest

from support import random_network
from tsloom.forecasting.linear import GradientDescent, LeastSquares
from tsloom.lake.storage import Location
from tsloom.models.folders import StoredModel, save_model
from tsloom.series.priors import PRIORS
from tsloom.suites.probe import covariates, layers
from tsloom.suites.synthetic.cells import Cell

CELL = Cell(PRIORS["strong"], d=2, q=1, series=300, seed=0)


def test_wrong_covariates_harm_a_regression(monkeypatch):
    monkeypatch.setattr(covariates, "load_scored", lambda folder: LeastSquares(1))
    misses = covariates.with_wrong_covariates(CELL, None, 40)
    true, wrong = (misses.squared(name).mean() for name in ("moirai", "moirai_wrong_covariates"))
    assert wrong > 1.2 * true


def test_a_layer_that_holds_k_steps_of_descent_is_nearest_to_them(tmp_path, monkeypatch):
    def states(network, past):
        return np.stack([GradientDescent(1, steps=k).predict(past).mean * 0.1 for k in (8, 128)])

    save_model(folder := Location.of(tmp_path), StoredModel(random_network(), 12))
    monkeypatch.setattr(layers, "_states", states)
    first, second = (
        {one.metric: one.value for one in own} for own in layers.layer_scores(CELL, folder, 12)
    )
    assert first["nearest_steps"] == 8
    assert first["from_nearest_descent"] < 1e-9 < first["from_descent_1"]
    assert second["from_truth"] > 10 * second["from_ridge"]


@pytest.mark.parametrize("objective", ["causal", "masked"])
def test_the_last_state_is_the_one_that_the_network_forecasts_from(objective):
    network = random_network(objective=objective).eval()
    past, _ = layers._standardised(CELL, 10)
    states = layers._states(network, past)
    wanted = network(layers.torch.from_numpy(past)).mean[:, -1].detach().numpy()
    assert len(states) == network.config.layers
    np.testing.assert_allclose(
        states[-1] @ np.linalg.lstsq(states[-1], wanted)[0], wanted, atol=1e-3
    )
