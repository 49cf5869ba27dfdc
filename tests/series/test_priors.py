from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.arima_process import arma_acovf

from tsloom.errors import InputError
from tsloom.series.priors import PRIORS
from tsloom.series.recursion import has_radius_under


def draw(prior, d, q, count=4000, length=8):
    (draws,) = replace(prior, d=(d, d), q=(q, q)).draw(np.random.default_rng(0), count, length)
    return draws


@pytest.mark.parametrize("q", [1, 2, 5, 9])
def test_the_stability_test_agrees_with_polynomial_roots(q):
    weights = np.random.default_rng(q).standard_normal((500, q)) / np.sqrt(q)
    expected = [np.abs(np.roots([1, *-row])).max() < 0.98 for row in weights]
    assert 0 < sum(expected) < 500
    assert has_radius_under(weights, 0.98).tolist() == expected


def test_the_conditional_mean_follows_the_recorded_coefficients():
    draws = draw(PRIORS["paper"], d=3, q=2, length=40)
    for values, weights, mean in zip(
        draws.values[:20], draws.coefficients, draws.conditional_mean, strict=False
    ):
        expected = sum(lfilter([0, *weights[:, j]], 1, values[j]) for j in range(3))
        np.testing.assert_allclose(mean[2:], expected[2:], atol=1e-5)
    noise = (draws.values[:, 0] - draws.conditional_mean) / np.sqrt(draws.noise_variance)[:, None]
    assert noise.var() == pytest.approx(1, abs=0.02)
    assert draws.values[:, 1:].var() == pytest.approx(1, abs=0.02)


def test_burn_in_makes_the_first_steps_stationary():
    weights = np.tile([[[1.2], [-0.3]]], (40_000, 1, 1))
    parameters = {"coefficients": weights, "noise_variance": np.full(40_000, 0.5)}
    values, _ = PRIORS["strong"].simulate(np.random.default_rng(0), parameters, length=3)
    sample = (values[:, 0, :1] * values[:, 0]).mean(axis=0)
    np.testing.assert_allclose(sample, arma_acovf([1, -1.2, 0.3], [1], 3, sigma2=0.5), rtol=0.03)


@pytest.mark.parametrize(("name", "deviation"), [("paper", 1 / 12), ("strong", 12**-0.5)])
def test_coefficient_scales(name, deviation):
    covariate_weights = draw(PRIORS[name], d=4, q=3).coefficients[:, :, 1:]
    assert covariate_weights.std() == pytest.approx(deviation, rel=0.02)


def test_attempts_record_the_rejection_rate():
    def kept(name, size):
        return 1 / draw(PRIORS[name], size, size).attempts.mean()

    assert kept("strong", 1) == pytest.approx(0.673, abs=0.02)  # P(|N(0, 1)| < 0.98)
    assert kept("dobrushin", 2) / kept("strong", 2) == pytest.approx(0.06, abs=0.005)


@pytest.mark.parametrize(
    ("require", "limit"), [("contraction", 1), ("alpha_log", 0.5), ("alpha_log_steps", 0.5)]
)
def test_a_required_certificate_holds_for_every_series(require, limit):
    prior = replace(PRIORS["strong"], require=require, scale=0.5 if limit == 1 else 0.03)
    values = getattr(draw(prior, 2, 2, count=300).certificate, require)
    assert 0.9 * limit < values.max() < limit


def test_a_hopeless_prior_says_what_to_loosen():
    with pytest.raises(InputError, match=r"d=6, q=6.*lower data\.scale"):
        replace(PRIORS["dobrushin"], d=(6, 6), q=(6, 6)).check_feasible("data")
