"""AR_d(q): the target is linear in the last q values of all d variates, plus Gaussian noise.

The covariates are independent N(0, 1). Coefficients are [series, lag, variate], lag 1 first.
"""

import numpy as np

from tsloom.series.certificates import Certificate, certify_blocks, precision_blocks


def has_radius_under(own_lags: np.ndarray, radius: float) -> np.ndarray:
    """[series] from own_lags [series, lag], by the Schur-Cohn test: no eigenvalues needed."""
    weights = own_lags / radius ** np.arange(1, own_lags.shape[1] + 1)
    stable = np.ones(len(weights), dtype=bool)
    while weights.shape[1]:
        stable &= np.abs(weights[:, -1]) < 1
        reflection = np.where(stable, weights[:, -1], 0.0)[:, None]
        head = weights[:, :-1]
        weights = (head + reflection * head[:, ::-1]) / (1 - reflection**2)
    return stable


def certify(
    coefficients: np.ndarray, noise_variance: np.ndarray, bound: float
) -> Certificate[np.ndarray]:
    series, q, d = coefficients.shape
    whitener = np.zeros((series, q + 1, 1, d))
    whitener[:, 0, 0, 0] = 1
    whitener[:, 1:, 0] = -coefficients
    blocks = precision_blocks(whitener) / noise_variance[:, None, None, None]
    covariates = np.arange(1, d)
    blocks[:, 0, covariates, covariates] += 1  # each is its own unit innovation
    return certify_blocks(blocks, bound)


def simulate(
    rng: np.random.Generator,
    coefficients: np.ndarray,
    noise_variance: np.ndarray,
    length: int,
    burn_in: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Values [series, variate, time] and the target's conditional mean [series, time]."""
    series, q, d = coefficients.shape
    steps = burn_in + length
    # Series on the last axis, so that each step of the recursion is one contiguous operation.
    values = rng.standard_normal((d, q + steps, series))
    weights = np.ascontiguousarray(coefficients[:, ::-1].transpose(2, 1, 0))  # oldest lag first
    mean = np.zeros((steps, series))
    for variate in range(1, d):
        for lag in range(q):
            mean += weights[variate, lag] * values[variate, lag : lag + steps]
    target = values[0]
    target *= np.sqrt(noise_variance)
    for step in range(steps):
        mean[step] += (weights[0] * target[step : step + q]).sum(axis=0)
        target[step + q] += mean[step]
    return (
        np.ascontiguousarray(values[:, -length:].transpose(2, 0, 1), dtype=np.float32),
        np.ascontiguousarray(mean[-length:].T, dtype=np.float32),
    )
