"""Bayes with unknown units, against its defining properties and against plain quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import toeplitz
from statsmodels.tsa.arima_process import arma_acovf

from tsloom.forecasting.bayes import Bayes
from tsloom.forecasting.blind_bayes import BlindBayes, Memoriser, Processes
from tsloom.series.priors import PRIORS

PRIOR = PRIORS["dobrushin"]


def drawn(count, steps, **shape):
    groups = list(replace(PRIOR, **shape).draw(np.random.default_rng(1), count, steps + 1))
    past = np.concatenate([one.values[..., :-1] for one in groups]).astype(float)
    return past, np.concatenate([one.conditional_mean[:, -1] for one in groups])


def test_it_follows_any_change_of_units():
    past, _ = drawn(20, 12, d=(2, 2))
    unit, level = np.array([[1e3], [0.01]]), np.array([[-7.0], [40.0]])
    forecast = BlindBayes(PRIOR).forecast
    np.testing.assert_allclose(forecast(past * unit + level), forecast(past) * 1e3 - 7, rtol=1e-6)


@pytest.mark.parametrize("steps", [5, 20])
def test_it_is_pitmans_forecast_for_two_known_processes(steps):
    weights, noise = np.array([[0.7, -0.3], [-0.5, 0.0]]), np.array([1.0, 2.0])
    past = np.random.default_rng(0).standard_normal(steps).cumsum()
    past = (past - past.mean()) / past.std()
    scales, levels = np.meshgrid(np.linspace(0.01, 8, 400), np.linspace(-14, 14, 500))
    true = scales[..., None] * past + levels[..., None]
    above = below = 0.0
    for own, variance in zip(weights, noise, strict=True):
        covariance = toeplitz(arma_acovf(np.r_[1, -own], [1], steps, variance))
        form = ((true @ np.linalg.inv(covariance)) * true).sum(axis=-1)
        density = np.exp(-form / 2) / np.linalg.det(covariance) ** 0.5 * scales ** (steps - 2)
        above += (density * scales * (true[..., :-3:-1] @ own - levels)).sum()
        below += (density * scales**2).sum()
    found = Memoriser(Processes(weights[..., None], noise)).forecast(past[None, None])
    assert found.item() == pytest.approx(above / below, abs=0.01)


def test_nothing_that_is_blind_to_units_can_mend_its_misses():
    """They are uncorrelated with every such correction, and told Bayes is still better."""
    past, truth = drawn(3000, 8, d=(2, 2), q=(1, 2))
    misses = BlindBayes(PRIOR).forecast(past) - truth
    centred = past - past.mean(axis=2, keepdims=True)
    target, other = centred[:, 0], centred[:, 1] / centred[:, 1].std(axis=1, keepdims=True)
    corrections = [truth + misses - past[:, 0].mean(axis=1), *target.T[[0, -2, -1]]]
    corrections += [other[:, -k] * (target[:, k:] * other[:, :-k]).mean(axis=1) for k in (1, 2)]
    products = misses * np.array(corrections)
    assert (np.abs(products.mean(axis=1)) < 3.5 * products.std(axis=1) / len(past) ** 0.5).all()
    told = Bayes(2, PRIOR).predict(past).mean[:, 0] - truth
    assert (told**2).mean() < (misses**2).mean() < ((past[:, 0].mean(axis=1) - truth) ** 2).mean()
