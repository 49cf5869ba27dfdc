"""Whether a fit can be trusted: is it stationary, and are its residuals white?"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2

from tsloom.certify.fits import Fit
from tsloom.series.certificates import var_roots

_LEVEL = 0.01
# Least squares puts a unit root inside the circle, but 99 times in 100 within this many / rows:
# Dickey and Fuller's critical values for a root at 1 and at -1, and a seasonal pair's.
_NEAR_ONE, _NEAR_MINUS_ONE, _NEAR_CIRCLE = 20.7, 13.8, 7.0


@dataclass(frozen=True)
class Stationarity:
    stationary: bool  # False also where the rows are too few to rule a unit root out
    spectral_radius: float


@dataclass(frozen=True)
class Whiteness:
    white: bool
    p_value: float
    lags: int


def stationarity(fit: Fit, rows: int) -> Stationarity:
    (roots,) = var_roots(fit.ar[None])
    if not roots.size:
        return Stationarity(True, 0.0)
    radius = float(np.abs(roots).max())
    clear = (
        rows * np.abs(roots - 1).min() > _NEAR_ONE
        and rows * np.abs(roots + 1).min() > _NEAR_MINUS_ONE
        and rows * (1 - radius) > _NEAR_CIRCLE
    )
    return Stationarity(bool(clear), radius)


def whiteness(fit: Fit, values: np.ndarray) -> Whiteness:
    """Hosking's portmanteau test, which is Ljung and Box's for any number of columns."""
    white = fit.residuals(values) @ np.linalg.inv(np.linalg.cholesky(fit.noise_cov)).T
    rows, d = white.shape
    lags = len(fit.ar) + len(fit.ma) + min(rows // 10, 60)
    statistic = sum(
        np.square(white[lag:].T @ white[:-lag]).sum() / (rows - lag) for lag in range(1, lags + 1)
    )
    p_value = float(chi2.sf(statistic, d * d * lags - fit.weights))
    return Whiteness(p_value >= _LEVEL, p_value, lags)
