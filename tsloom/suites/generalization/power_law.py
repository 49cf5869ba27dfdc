"""Fitting excess risk = floor + amplitude * size^slope, where size is n or T."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.special import stdtrit
from scipy.stats import linregress

from tsloom.scoring.intervals import Estimate
from tsloom.scoring.skill import Strata
from tsloom.seeds import generator
from tsloom.suites.generalization import MIN_SIZES

_RESAMPLES = 100
_STEEPEST = 8.0


@dataclass(frozen=True)
class PowerLaw:
    slope: Estimate
    plain_slope: Estimate  # of a straight line through the logs, with no floor
    floor: Estimate
    amplitude: float
    largest_miss: float  # the factor by which the curve is off at its worst point


def fit_power_law(sizes: Sequence[int], excess: Sequence[Strata]) -> PowerLaw | None:
    """By least squares on the log of the mean over seeds. None where that has no log.

    An interval adds two variances: one from the points' scatter about the curve, which holds the
    seeds' noise and any misfit, and one from resampling the test series, which all points share.
    """
    # [size, series] for each cell
    cells = [np.stack([one.mean(axis=0) for one in cell]) for cell in zip(*excess, strict=True)]
    means = np.mean([cell.mean(axis=1) for cell in cells], axis=0)
    if len(sizes) < MIN_SIZES or means.min() <= 0:
        return None
    log_sizes = np.log(np.divide(sizes, min(sizes)))
    fits = (
        _fit(log_sizes, means, np.array([np.log(means.max()), slope, share * means.min()]))
        for slope in (-0.25, -1.0)
        for share in (0.1, 0.9)
    )
    best, residuals, jacobian = min(fits, key=lambda fit: fit[1] @ fit[1])
    freedom = len(sizes) - 3
    # A tiny ridge, so that a flat curve gets a huge interval and not a singular matrix.
    information = jacobian.T @ jacobian + 1e-12 * np.eye(3)
    scatter = np.diag(np.linalg.inv(information)) * (residuals @ residuals) / freedom

    rng, again, lines = generator(0, "power_law"), [], []
    for _ in range(_RESAMPLES):
        picks = [cell[:, rng.integers(cell.shape[1], size=cell.shape[1])] for cell in cells]
        resampled = np.mean([pick.mean(axis=1) for pick in picks], axis=0)
        resampled = np.maximum(resampled, 1e-3 * means)
        again.append(_fit(log_sizes, resampled, best)[0])
        lines.append(linregress(log_sizes, np.log(resampled)).slope)
    line = linregress(log_sizes, np.log(means))
    line_margin = float(np.hypot(stdtrit(freedom + 1, 0.975) * line.stderr, 1.96 * np.std(lines)))
    margins = np.hypot(stdtrit(freedom, 0.975) * np.sqrt(scatter), 1.96 * np.std(again, axis=0))

    (log_amplitude, slope, floor), (_, slope_margin, floor_margin) = best.tolist(), margins.tolist()
    floor = round(floor, 9)  # the fit only nears its limit of 0
    return PowerLaw(
        Estimate(slope, slope - slope_margin, slope + slope_margin, len(sizes)),
        Estimate(float(line.slope), line.slope - line_margin, line.slope + line_margin, len(sizes)),
        Estimate(floor, max(floor - floor_margin, 0.0), floor + floor_margin, len(sizes)),
        float(np.exp(log_amplitude - slope * np.log(min(sizes)))),
        float(np.exp(np.abs(residuals).max())),
    )


def _fit(
    log_sizes: np.ndarray, means: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(log amplitude, slope, floor), the residuals, and their Jacobian."""

    def residuals(parameters: np.ndarray) -> np.ndarray:
        log_amplitude, slope, floor = parameters
        return np.log(floor + np.exp(log_amplitude + slope * log_sizes)) - np.log(means)

    limits = ([-50, -_STEEPEST, 0], [50, _STEEPEST, np.inf])
    found = least_squares(residuals, start, bounds=limits, x_scale=[1, 1, means.min()])
    return found.x, found.fun, found.jac
