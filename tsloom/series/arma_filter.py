"""The filter that whitens an ARMA process: an infinite sum, cut off with a proven error bound.

x_t = sum of ar[i] x_(t-1-i) + e_t + sum of ma[j] e_(t-1-j), so e = pi(L) x, where
pi = (1 - ar(L)) / (1 + ma(L)).
"""

import numpy as np


def _divide(numerator: np.ndarray, ma: np.ndarray, terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Long division by 1 + ma(L): the quotient [series, terms], and the remainder's L1 norm."""
    order = ma.shape[1]
    work = np.zeros((terms + order, len(ma)))
    work[: numerator.shape[1]] = numerator.T
    for term in range(terms if order else 0):
        work[term + 1 : term + 1 + order] -= work[term] * ma.T
    return work[:terms].T, np.abs(work[terms:]).sum(axis=0)


def truncated_precision(
    ar: np.ndarray, ma: np.ndarray, terms: int
) -> tuple[np.ndarray, np.ndarray]:
    """J's row [series, k] at unit noise from pi's first terms, and a bound [series] on its error.

    The bound is on the sum of |error| over the whole two-sided row. It is infinite until `terms`
    is large enough to prove anything.
    """
    one = np.ones((len(ar), 1))
    head, remainder = _divide(np.concatenate([one, -ar], axis=1), ma, terms)
    inverse, inverse_remainder = _divide(one, ma, terms)
    # pi's tail is remainder / (1 + ma), and the norm of 1 / (1 + ma) is bounded by its own head.
    proven = inverse_remainder < 1
    tail = remainder * np.abs(inverse).sum(axis=1) / np.where(proven, 1 - inverse_remainder, 1)
    error = np.where(proven, tail * (2 * np.abs(head).sum(axis=1) + tail), np.inf)
    spectrum = np.abs(np.fft.rfft(head, 2 * terms)) ** 2
    return np.fft.irfft(spectrum)[:, :terms], error
