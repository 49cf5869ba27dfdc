import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsloom
from tsloom.series import autoregressive


@pytest.mark.parametrize(
    ("coefficients", "bound", "alpha_log", "contraction"),
    [([0.2], 1, 0.4, 0.3846), ([0.2], 3, 3.6, 0.3846), ([0.5, -0.3], 1, 1.9, 1.4179)],
)
def test_worked_examples(coefficients, bound, alpha_log, contraction):
    certificate = tsloom.dobrushin(np.reshape(coefficients, (-1, 1, 1)), [[1.0]], bound)
    assert certificate.alpha_log == pytest.approx(alpha_log)
    assert certificate.alpha_log_steps == pytest.approx(alpha_log)
    assert certificate.contraction == pytest.approx(contraction, abs=1e-4)


def dense_certificate(coefficients, noise_cov, bound):
    """From the middle rows of the inverse of statsmodels' autocovariance matrix."""
    from statsmodels.tsa.vector_ar.var_model import var_acf

    lags, d, _ = coefficients.shape
    steps = 4 * lags + 1
    acf = var_acf(coefficients, noise_cov, nlags=steps)
    covariance = np.block(
        [[acf[i - j] if i >= j else acf[j - i].T for j in range(steps)] for i in range(steps)]
    )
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
    got = autoregressive.certify(weights[None], np.array([0.3]), 3.0)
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
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(tsloom.InputError, match=message):
        tsloom.dobrushin(*arguments)
