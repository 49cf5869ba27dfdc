"""Scalar autoregressions, many at a time. Weights are [series, lag], lag 1 first."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_FEW_LAGS = 4  # up to here, adding rows one by one is quicker than `sum`, and rounds the same
_UNROLLED_SUM = 8
_STEPS_PER_CALL = 6  # steps of all series at once that cost as much as a filter's start on one


def has_radius_under(weights: np.ndarray, radius: float) -> np.ndarray:
    """[series], by the Schur-Cohn test: no eigenvalues needed."""
    weights = weights / radius ** np.arange(1, weights.shape[1] + 1)
    stable = np.ones(len(weights), dtype=bool)
    while weights.shape[1]:
        stable &= np.abs(weights[:, -1]) < 1
        reflection = np.where(stable, weights[:, -1], 0.0)[:, None]
        head = weights[:, :-1]
        weights = (head + reflection * head[:, ::-1]) / (1 - reflection**2)
    return stable


# Time comes first below, so that each step of a recursion is one contiguous operation.


def lagged_sum(weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """y[t] = sum of weights[i] inputs[t - 1 - i], for inputs [time, series] that are 0 before."""
    total = np.zeros_like(inputs)
    for lag, weight in enumerate(np.ascontiguousarray(weights.T), start=1):
        total[lag:] += weight * inputs[:-lag]
    return total


def autoregress(weights: np.ndarray, drive: np.ndarray) -> np.ndarray:
    """x[t] = drive[t] + sum of weights[i] x[t - 1 - i], for drive [time, series], from rest."""
    series, lags = weights.shape
    # Numpy sums many lags of one series in another order, which stored series depend on.
    is_in_order = series > 1 or lags < _UNROLLED_SUM
    if (
        lags
        and is_in_order
        and 0 < series <= len(drive) // _STEPS_PER_CALL
        and drive.dtype == np.float64
    ):
        return _one_by_one(weights, drive)
    oldest_first = np.ascontiguousarray(weights.T[::-1])
    path = np.concatenate([np.zeros((lags, drive.shape[1])), drive])
    # A step's cost is mostly that of calling numpy, so its views and buffers are made once.
    pasts = sliding_window_view(path, lags, axis=0).swapaxes(1, 2)
    terms = np.empty(oldest_first.shape)
    rows = list(terms)
    for past, now in zip(pasts, path[lags:], strict=False):
        np.multiply(oldest_first, past, terms)
        if 0 < lags <= _FEW_LAGS:
            total = rows[0]
            for row in rows[1:]:
                total += row
            now += total
        else:
            now += terms.sum(axis=0)
    return path[lags:]


def _one_by_one(weights: np.ndarray, drive: np.ndarray) -> np.ndarray:
    """For a few long series. The filter adds the oldest term first too, so it rounds the same."""
    from scipy.signal import lfilter  # slow to import

    feedback, one = np.insert(-weights, 0, 1, axis=1), np.ones(1)
    return np.stack([lfilter(one, *pair) for pair in zip(feedback, drive.T, strict=True)], axis=1)


def last_steps(path: np.ndarray, length: int) -> np.ndarray:
    """The end of [..., time, series] as float32 [series, ..., time], without the burn-in."""
    return np.ascontiguousarray(np.moveaxis(path[..., -length:, :], -1, 0), dtype=np.float32)
