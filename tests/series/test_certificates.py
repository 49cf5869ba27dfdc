import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats
from statsmodels.tsa.arima_process import arma_acovf
from statsmodels.tsa.vector_ar.var_model import var_acf

import tsloom
from tsloom.series.arma_filter import truncated_precision
from tsloom.series.priors import ARPrior


@pytest.mark.parametrize(
    ("coefficients", "bound", "alpha_log", "contraction"),
    [([0.2], 1, 0.4, 0.3846), ([0.2], 3, 3.6, 0.3846), ([0.5, -0.3], 1, 1.9, 1.4179)],
)
def test_worked_examples(coefficients, bound, alpha_log, contraction):
    certificate = tsloom.dobrushin(np.reshape(coefficients, (-1, 1, 1)), [[1.0]], bound)
    assert certificate.alpha_log == pytest.approx(alpha_log)
    assert certificate.alpha_log_steps == pytest.approx(alpha_log)
    assert certificate.contraction == pytest.approx(contraction, abs=1e-4)


def window_covariance(coefficients, noise_cov, steps):
    """Over (time, variate) nodes, from statsmodels' autocovariances."""
    acf = var_acf(coefficients, noise_cov, nlags=steps)
    return np.block(
        [[acf[i - j] if i >= j else acf[j - i].T for j in range(steps)] for i in range(steps)]
    )


def log_coefficient(density, nodes, size, bound):
    """Definition 4.2 by brute force, from densities alone, with `size` numbers in each node."""
    rng = np.random.default_rng(0)
    points = np.array(list(itertools.product([-bound, 0.3 * bound, bound], repeat=size)))
    influence = np.zeros((nodes, nodes))
    for i, j in itertools.permutations(range(nodes), 2):
        for rest in rng.uniform(-bound, bound, (2, nodes, size)):
            x = np.tile(rest, (len(points), len(points), 1, 1))
            x[:, :, i], x[:, :, j] = points[:, None], points[None]
            log_p = density.logpdf(x.reshape(len(points), len(points), -1))  # [x_i, x_j]
            change = log_p[:, None] - log_p[None]  # [x_i, x_i', x_j]
            influence[i, j] = max(influence[i, j], np.ptp(change, axis=2).max() / 4)
    return influence.sum(axis=1).max()


@pytest.mark.parametrize(("d", "lags"), [(1, 1), (1, 3), (2, 1), (2, 2)])
def test_definition_4_2_by_brute_force(d, lags):
    coefficients = np.random.default_rng(d + lags).uniform(-0.9, 0.9, (lags, d, d)) / (d * lags)
    noise_cov, steps = 0.5 * np.eye(d) + 0.2, 4 * lags + 1
    density = stats.multivariate_normal(cov=window_covariance(coefficients, noise_cov, steps))
    got = tsloom.dobrushin(coefficients, noise_cov, 1.5)
    assert got.alpha_log == pytest.approx(log_coefficient(density, steps * d, 1, 1.5))
    over_steps = log_coefficient(density, steps, d, 1.5)
    assert (
        over_steps <= got.alpha_log_steps * (1 + 1e-9) <= (1.000001 if d == 1 else 2) * over_steps
    )


def dense_arma_row(ar, ma):
    """J from the diagonal rightwards, in the middle of a long window."""
    acovf = arma_acovf([1, *-np.array(ar)], [1, *ma], 801)
    return linalg.solve_toeplitz(acovf, np.eye(801)[400])[400:]


ARMAS = [([], [0.5]), ([0.7], [-0.4]), ([0.5, -0.3], [0.6, 0.2]), ([0.3], [-1.8, 0.81])]


@pytest.mark.parametrize(("ar", "ma"), ARMAS)
def test_arma_equals_a_dense_precision_matrix(ar, ma):
    row, got = np.abs(dense_arma_row(ar, ma)), tsloom.dobrushin(ar, 2.0, 3.0, ma=ma)
    assert got.alpha_log == got.alpha_log_steps == pytest.approx(9 * 2 * row[1:].sum() / 2.0)
    assert got.contraction == pytest.approx(2 * row[1:].sum() / row[0])
    assert got.truncation_error < 1e-8


@pytest.mark.parametrize(("ar", "ma"), ARMAS)
@pytest.mark.parametrize("terms", [4, 8, 40, 80])
def test_the_truncation_error_is_a_true_bound(ar, ma, terms):
    (row,), (bound,) = truncated_precision(np.array([ar]), np.array([ma]), terms)
    miss = np.abs(dense_arma_row(ar, ma) - np.pad(row, (0, 401 - terms)))
    assert 2 * miss.sum() - miss[0] <= bound + 1e-9


def dense_certificate(coefficients, noise_cov, bound):
    """From the middle rows of the inverse of a window's covariance."""
    lags, d, _ = coefficients.shape
    covariance = window_covariance(coefficients, noise_cov, 4 * lags + 1)
    middle = slice(2 * lags * d, (2 * lags + 1) * d)
    rows = np.abs(np.linalg.inv(covariance))[middle]
    diagonal = np.diag(rows[:, middle])
    influence = rows.sum(axis=1) - diagonal
    steps_apart = rows.sum() - rows[:, middle].sum()
    return bound**2 * influence.max(), bound**2 * steps_apart, (influence / diagonal).max()


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 3))
def test_var_equals_a_dense_precision_matrix(seed, d, lags):
    rng = np.random.default_rng(seed)
    coefficients = rng.uniform(-0.9, 0.9, (lags, d, d)) / (d * lags)
    root = rng.standard_normal((d, d))
    noise_cov = root @ root.T + np.eye(d)
    got = tsloom.dobrushin(coefficients, noise_cov, 2.0)
    assert (got.alpha_log, got.alpha_log_steps, got.contraction) == pytest.approx(
        dense_certificate(coefficients, noise_cov, 2.0), rel=1e-6
    )


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 3))
def test_ar_equals_a_dense_precision_matrix(seed, d, q):
    weights = np.random.default_rng(seed).uniform(-0.9, 0.9, (q, d)) / q
    as_var = np.zeros((q, d, d))
    as_var[:, 0] = weights
    got = ARPrior().certify({"coefficients": weights[None], "noise_variance": np.array([0.3])}, 9)
    assert (got.alpha_log[0], got.alpha_log_steps[0], got.contraction[0]) == pytest.approx(
        dense_certificate(as_var, np.diag([0.3] + [1.0] * (d - 1)), 3.0), rel=1e-6
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.1], 1.0, 3), "not stationary"),
        (([[0.1, 0.2]], 1.0, 3), "shape"),
        (([0.1], -1.0, 3), "positive definite"),
        (([0.1], np.eye(2), 3), r"shape \[1, 1\]"),
        (([np.nan], 1.0, 3), "finite"),
        (([0.1], 1.0, np.inf), "bound"),
        (([0.5, 0.5], 1.0, 3), "not stationary"),
        (([0.1], 1.0, 3, [-1.0]), "not invertible"),
        ((np.zeros((1, 2, 2)), 1.0, 3, [0.5]), "one variate"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(tsloom.InputError, match=message):
        tsloom.dobrushin(*arguments)
