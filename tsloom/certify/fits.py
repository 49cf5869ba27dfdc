"""AR, ARMA and VAR fits to standardised values [time, d].

All maximise one likelihood, the Gaussian one given the first rows, so their BICs compare.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import leastsq
from scipy.signal import lfilter
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.arima.estimators.hannan_rissanen import hannan_rissanen
from statsmodels.tsa.vector_ar.var_model import VAR

MAX_ARMA_ORDER = 3
MAX_MA_RADIUS = 0.99  # the certificate grows without limit as this nears 1


@dataclass(frozen=True)
class Fit:
    ar: np.ndarray  # [lag, to, from], lag 1 first
    ma: np.ndarray  # [lag]; empty unless d = 1
    noise_cov: np.ndarray  # [d, d]

    @property
    def weights(self) -> int:
        return self.ar.size + self.ma.size

    @property
    def name(self) -> str:
        if self.ma.size:
            return f"ARMA({len(self.ar)}, {len(self.ma)})"
        return f"{'AR' if len(self.noise_cov) == 1 else 'VAR'}({len(self.ar)})"

    @property
    def ma_radius(self) -> float:
        return _radius(self.ma)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """[time - p, d]."""
        return _residuals(values, self.ar, self.ma)


def select(values: np.ndarray, model: str, max_order: int) -> Fit:
    """The candidate of least BIC, fitted again to every row."""
    orders = [] if model == "arma" else [(p, 0) for p in range(max_order + 1)]
    if model in ("auto", "arma") and values.shape[1] == 1:
        most = min(max_order, MAX_ARMA_ORDER)
        orders += product(range(most + 1), range(1, most + 1))
    skip = max(p for p, _ in orders)
    rows = len(values) - skip

    def bic(order: tuple[int, int]) -> float:
        found = fit(values[skip - order[0] :], *order)  # each predicts the same rows
        return rows * np.linalg.slogdet(found.noise_cov)[1] + found.weights * np.log(rows)

    return fit(values, *min(orders, key=bic))


def fit(values: np.ndarray, p: int, q: int = 0) -> Fit:
    d = values.shape[1]
    if q:
        start, _ = hannan_rissanen(values[:, 0], p, q, demean=False, unbiased=False)
        return _arma(values, start.ar_params, start.ma_params)
    if p == 0:
        ar = np.zeros((0, d, d))
    elif d == 1:
        ar = AutoReg(values[:, 0], p, trend="n").fit().params.reshape(p, 1, 1)
    else:
        ar = VAR(values).fit(p, trend="n").coefs
    return _with_noise(values, ar, np.zeros(0))


def refit(values: np.ndarray, like: Fit) -> Fit:
    """What `fit` gives at like's order, in a fraction of the time."""
    if like.ma.size:
        return _arma(values, like.ar.ravel(), like.ma)
    p, d, _ = like.ar.shape
    rows = np.ascontiguousarray(_windows(values, p))
    gram = rows.T @ rows
    weights = np.linalg.solve(gram[:-d, :-d], gram[:-d, -d:])  # [(oldest lag first, from), to]
    noise_cov = (gram[-d:, -d:] - gram[-d:, :-d] @ weights) / len(rows)
    return Fit(weights.reshape(p, d, d)[::-1].swapaxes(1, 2), like.ma, noise_cov)


def _arma(values: np.ndarray, ar: np.ndarray, ma: np.ndarray) -> Fit:
    """Conditional least squares from a start. ARIMA's Kalman filter is too slow to bootstrap."""

    def split(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return weights[: len(ar)].reshape(-1, 1, 1), _invertible(weights[len(ar) :])

    def errors(weights: np.ndarray) -> np.ndarray:
        return _residuals(values, *split(weights)).ravel()

    start = np.r_[ar, _invertible(ma, MAX_MA_RADIUS - 0.01)]
    best = leastsq(errors, start, ftol=1e-3 / len(values), maxfev=400, full_output=True)[0]
    return _with_noise(values, *split(best))


def _radius(ma: np.ndarray) -> float:
    return float(np.abs(np.roots(np.r_[1, ma])).max(initial=0))


def _invertible(ma: np.ndarray, limit: float = MAX_MA_RADIUS) -> np.ndarray:
    return ma * (limit / max(_radius(ma), limit)) ** np.arange(1, len(ma) + 1)


def _windows(values: np.ndarray, p: int) -> np.ndarray:
    """[time - p, (p + 1) d]: each row after its p predecessors, oldest first."""
    d = values.shape[1]
    return sliding_window_view(values.ravel(), (p + 1) * d)[::d]


def _residuals(values: np.ndarray, ar: np.ndarray, ma: np.ndarray) -> np.ndarray:
    p = len(ar)
    if values.shape[1] == 1:
        filtered = np.convolve(values[:, 0], np.r_[1, -ar.ravel()], "valid")
        return lfilter([1], np.r_[1, ma], filtered)[:, None]
    return values[p:] - sum(values[p - lag : -lag] @ a.T for lag, a in enumerate(ar, 1))


def _with_noise(values: np.ndarray, ar: np.ndarray, ma: np.ndarray) -> Fit:
    residuals = _residuals(values, ar, ma)
    return Fit(ar, ma, residuals.T @ residuals / len(residuals))
