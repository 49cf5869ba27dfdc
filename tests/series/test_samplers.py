"""Each sampler against a reference that shares no code with it."""

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.gaussian_process import kernels
from statsmodels.tsa.arima_process import arma_acovf
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression
from statsmodels.tsa.vector_ar.var_model import var_acf

import tsloom
from tsloom.series.families import FAMILIES
from tsloom.series.families.bounded_field import SeasonalField


def first_draws(family, count, length):
    return next(family.draw(np.random.default_rng(0), count, length))


def repeat(family, parameters, length, copies=30_000):
    """Many paths [series, variate, time] of the first process in `parameters`."""
    same = {name: np.repeat(np.asarray(v)[:1], copies, axis=0) for name, v in parameters.items()}
    return family.simulate(np.random.default_rng(1), same, length)[0].astype(float)


def assert_autocovariance(values, expected):
    """expected: [lag, later, earlier]."""
    got = np.einsum("sik,sj->kij", values, values[..., 0]) / len(values)
    np.testing.assert_allclose(got, expected, atol=0.035 * np.abs(expected).max())


def test_var_has_the_autocovariance_of_statsmodels():
    family = FAMILIES["var"](d=(3, 3), q=(2, 2), correlation=(0.8, 0.8), max_radius=0.9)
    drawn = first_draws(family, 1, 4).parameters
    assert np.abs(np.triu(drawn["noise_cov"][0], 1)).max() > 0.3
    expected = var_acf(drawn["lag_matrices"][0], drawn["noise_cov"][0], nlags=3)
    assert_autocovariance(repeat(family, drawn, 4), expected)


def test_ar_with_autocorrelated_covariates_is_the_var_that_its_certificate_describes():
    family = FAMILIES["ar"](d=(3, 3), q=(2, 2), covariate_memory=(0.5, 0.9), max_radius=0.9)
    draws = first_draws(family, 1, 4)
    memory = draws.parameters["covariate_memory"][0]
    as_var = np.stack([np.diag([0, *memory]), np.zeros((3, 3))])
    as_var[:, 0] = draws.coefficients[0]
    noise_cov = np.diag([1, *(1 - memory**2)])
    assert_autocovariance(repeat(family, draws.parameters, 4), var_acf(as_var, noise_cov, nlags=3))
    expected = tsloom.dobrushin(as_var, noise_cov)
    for name in ("alpha_log", "alpha_log_steps", "contraction"):
        assert getattr(draws.certificate, name)[0] == pytest.approx(getattr(expected, name))


def test_arma_has_the_autocovariance_of_statsmodels():
    parameters = {"ar": [[0.5, -0.3]], "ma": [[0.6, 0.2]], "noise_variance": [2.0]}
    expected = arma_acovf([1, -0.5, 0.3], [1, 0.6, 0.2], 5, sigma2=2.0)
    assert_autocovariance(repeat(FAMILIES["arma"](), parameters, 5), expected[:, None, None])


def test_seasonal_ar_has_a_sine_for_its_mean_in_every_variate():
    family = FAMILIES["seasonal_ar"](d=(2, 2), amplitude=(1.5, 1.5), max_radius=0.8)
    drawn = first_draws(family, 1, 40).parameters
    expected = 1.5 * np.sin(2 * np.pi * np.arange(40) / 30 + drawn["phase"][0])
    np.testing.assert_allclose(repeat(family, drawn, 40).mean(axis=0), [expected] * 2, atol=0.05)


def test_nonlinear_ar_is_a_torch_network_plus_noise_and_cannot_explode():
    family = FAMILIES["nonlinear_ar"](d=(2, 2), q=(3, 3), scale=9.0, noise=(0.5, 0.5))
    draws = first_draws(family, 300, 200)
    inner, outer = (torch.tensor(draws.parameters[name][0]) for name in ("inner", "outer"))
    kernel = inner.flip(1).transpose(1, 2)  # [unit, variate, oldest lag first]
    expected = outer @ torch.conv1d(torch.tensor(draws.values[0]), kernel).relu()
    np.testing.assert_allclose(draws.conditional_mean[0, 3:], expected[:-1], atol=1e-9)
    assert (draws.values[:, 0] - draws.conditional_mean).var() == pytest.approx(0.5, rel=0.02)
    assert np.abs(draws.values).max() < 1000


def field_precision(couplings, length):
    upper = sum(np.kron(np.eye(length, k=-k), block) for k, block in enumerate(couplings, start=1))
    return np.eye(len(upper)) + upper + upper.T


def test_the_bounded_field_equals_rejection_sampling_and_not_clipping():
    family, length = FAMILIES["bounded_field"](bound=1.5), 4
    couplings = np.array([[[-0.2, 0.25], [0.0, 0.1]], [[0.0, 0.0], [-0.1, 0.05]]])
    covariance = np.linalg.inv(field_precision(couplings, length))
    free = np.random.default_rng(2).multivariate_normal(np.zeros(8), covariance, 200_000)
    exact = free[(np.abs(free) <= 1.5).all(axis=1)]
    ours = repeat(family, {"couplings": [couplings]}, length).swapaxes(1, 2).reshape(-1, 8)
    assert np.abs(ours).max() <= 1.5
    np.testing.assert_allclose(np.cov(ours.T), np.cov(exact.T), atol=0.015)
    assert stats.ks_2samp(ours[:, 2] * ours[:, 1], exact[:, 2] * exact[:, 1]).pvalue > 0.001
    assert np.abs(np.cov(free.clip(-1.5, 1.5).T) - np.cov(exact.T)).max() > 0.1


@pytest.mark.parametrize("dial", [0.0, 0.45, 8.0])
def test_the_fields_dial_sets_its_certificate(dial):
    family = FAMILIES["bounded_field"](d=(2, 2), q=(2, 2), alpha_log_steps=(dial, dial))
    draws = first_draws(family, 3, 9)
    np.testing.assert_allclose(draws.certificate.alpha_log_steps, dial)
    size = np.abs(field_precision(draws.parameters["couplings"][0], 9) - np.eye(18))
    assert 9 * size.sum(axis=1).reshape(9, 2).sum(axis=1).max() == pytest.approx(dial)
    assert 9 * size.sum(axis=1).max() == pytest.approx(draws.certificate.alpha_log[0])


def test_a_gaussian_process_has_the_covariance_and_precision_of_scikit_learns_kernel():
    family, time = FAMILIES["gaussian_process"](), np.arange(12.0)[:, None]
    parameters = {
        "kernels": np.array(
            [[["rbf", "periodic"], ["matern", "linear"], ["rational", "constant"]]]
        ),
        "time_scales": np.array([[[9.0, 4.0], [5.0, 1.0], [2.0, 1.0]]]),
        "weights": np.array([[1.0, 2.0, 0.5]]),
        "noise_variance": np.array([0.1]),
    }
    expected = (
        (kernels.RBF(9) * kernels.ExpSineSquared(1, 4) + kernels.WhiteKernel(0.1))(time)
        + 2 * kernels.Matern(5, nu=1.5)(time) * kernels.DotProduct(0)(time / 5.5 - 1)
        + 0.5 * kernels.RationalQuadratic(2, alpha=1)(time)
    )
    np.testing.assert_allclose(np.cov(repeat(family, parameters, 12)[:, 0].T), expected, atol=0.1)
    size = np.abs(np.linalg.inv(expected))
    influence, got = size.sum(axis=1) - size.diagonal(), family.certify(parameters, 12)
    assert got.alpha_log[0] == pytest.approx(9 * influence.max())
    assert got.contraction[0] == pytest.approx((influence / size.diagonal()).max())


def test_trend_seasons_has_the_recorded_spectrum_over_ar1_noise():
    family = FAMILIES["trend_seasons"](seasons=(2, 2), periods=(7, 12), harmonics=2)
    drawn = first_draws(family, 1, 84).parameters
    values = repeat(family, drawn, 84)
    mean = values.mean(axis=0)
    expected = np.zeros(43)
    for period, amplitudes in zip(drawn["periods"][0], drawn["amplitudes"][0], strict=True):
        expected[[round(84 / period), round(2 * 84 / period)]] = amplitudes
    spectrum = np.abs(np.fft.rfft(mean[0] - drawn["slope"][0] * np.arange(84))) / 42
    np.testing.assert_allclose(spectrum, expected, atol=0.02)
    acovf = arma_acovf([1, -drawn["memory"][0]], [1], 3, sigma2=drawn["noise_variance"][0])
    assert_autocovariance((values - mean)[..., :3], acovf[:, None, None])


def test_regimes_follow_their_chain_and_the_filter_of_statsmodels():
    draws = first_draws(FAMILIES["regimes"](regimes=(2, 2), stay=(0.9, 0.9)), 200, 300)
    assert (np.diff(draws.parameters["regime"]) == 0).mean() == pytest.approx(0.9, abs=0.005)
    x, drawn = draws.values[0, 0], {name: v[0] for name, v in draws.parameters.items()}
    model = MarkovRegression(x[1:], 2, exog=x[:-1], switching_variance=True)
    known = np.r_[0.9, 0.1, drawn["intercepts"], drawn["memories"], drawn["noise_variances"]]
    expected = model.filter(known).predict(probabilities="predicted")
    np.testing.assert_allclose(draws.conditional_mean[0, 101:], expected[100:], atol=1e-6)
    centres = (
        drawn["intercepts"][drawn["regime"][1:]] + drawn["memories"][drawn["regime"][1:]] * x[:-1]
    )
    shocks = (x[1:] - centres) / np.sqrt(drawn["noise_variances"][drawn["regime"][1:]])
    assert stats.kstest(shocks, "norm").pvalue > 0.001


def test_heavy_tails_has_student_shocks_of_unit_variance():
    x = first_draws(FAMILIES["heavy_tails"](memory=(0.7, 0.7), degrees=(4, 4)), 500, 40).values[
        :, 0
    ]
    shocks = (x[:, 1:] - 0.7 * x[:, :-1]).ravel()
    assert stats.kstest(shocks, stats.t(4, scale=1 / stats.t(4).std()).cdf).pvalue > 0.001


def test_spikes_have_the_moments_of_their_mixture():
    family = FAMILIES["spikes"](memory=(0.5, 0.5), rate=(0.1, 0.1), height=(4, 4), noise=(0.2, 0.2))
    draws = first_draws(family, 4000, 100)
    upward = draws.values[:, 0] * np.sign(draws.parameters["height"])[:, None]
    jump = stats.expon(scale=4)
    variance = 0.2 + 0.1 * jump.moment(2) - (0.1 * jump.mean()) ** 2
    assert upward.mean() == pytest.approx(0.1 * jump.mean() / 0.5, rel=0.03)
    assert upward.var() == pytest.approx(variance / 0.75, rel=0.04)


@pytest.mark.parametrize("dispersion", [0.0, 0.2])
def test_counts_have_the_closed_form_moments_of_ingarch(dispersion):
    family = FAMILIES["counts"](level=(3, 3), memory=(0.6, 0.6), dispersion=(dispersion,) * 2)
    draws = first_draws(family, 4000, 100)
    a = draws.parameters["reaction"]
    rate_variance = a**2 * (3 + dispersion * 9) / (1 - 0.6**2 - dispersion * a**2)
    variance = 3 + dispersion * 9 + (1 + dispersion) * rate_variance
    assert np.array_equal(draws.values, draws.values.round().clip(min=0))
    assert draws.values.mean() == pytest.approx(3, rel=0.01)
    assert draws.values.var() == pytest.approx(variance.mean(), rel=0.02)


def test_a_seasonal_field_is_a_certified_field_about_its_season_and_line():
    for draws in SeasonalField(d=(2, 2)).draw(np.random.default_rng(0), 50, 40):
        a, period, phase, rise = (
            draws.parameters[k][:, None] for k in ("amplitude", "period", "phase", "rise")
        )
        offset = a * np.sin(2 * np.pi * np.arange(40) / period + phase) + rise * (
            np.arange(40) / 39 - 0.5
        )
        field = draws.values - offset[:, None]
        assert np.abs(field).max() < 3
        assert field.std() == pytest.approx(1, abs=0.06)
        assert draws.values.std() > 1.3
        assert draws.certificate.alpha_log_steps.max() < 0.5
