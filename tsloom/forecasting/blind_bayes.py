"""The best one-step forecast of an AR series whose q, noise and units are all unknown.

Each variate has its own unknown location and scale. Among forecasts that follow a change of those,
as a network's do, the best is Pitman's: a posterior mean under the prior dm ds / s. Here it is an
average over candidate processes, each weighed by its likelihood. A candidate takes the covariates'
units at random from their exact law, and the target's are integrated out.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsloom.forecasting.interface import observed_moments
from tsloom.seeds import generator
from tsloom.series.priors import ARPrior

_PER_ROUND = 2048  # candidates
_ENOUGH = 200  # of them, in effect, for a series
_SERIES_PER_CHUNK = 16  # so that the arrays stay in the cache
_DOUBLINGS = 16  # 2^16 steps forget a start, at any radius that a prior allows
_PAIRS = (0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)


class Processes(NamedTuple):
    coefficients: np.ndarray  # [process, lag, variate], lag 1 first
    noise_variance: np.ndarray  # [process]

    @classmethod
    def of(cls, coefficients: Sequence[np.ndarray], noise: Sequence[float]) -> "Processes":
        """A process with fewer lags than another gets zeros."""
        whole = np.zeros((len(noise), max(map(len, coefficients)), coefficients[0].shape[1]))
        for row, own in zip(whole, coefficients, strict=True):
            row[: len(own)] = own
        return cls(whole, np.asarray(noise))


class Posterior(ABC):
    most_rounds: int

    @abstractmethod
    def candidates(self, d: int, number: int) -> Processes:
        """Those of one round."""

    def forecast(self, values: np.ndarray) -> np.ndarray:
        """[series] from values [series, variate, time], which have no gap."""
        level, unit = observed_moments(values.astype(float))
        standard = (values - level) / np.where(unit > 0, unit, 1.0)
        series, d, steps = standard.shape
        # For each series, sums over the candidates, all divided by exp(peak).
        peak, sums = np.full(series, -np.inf), np.zeros((series, 3))
        pending = np.arange(series)
        for number in range(self.most_rounds):
            rng = generator(0, "units", steps, number)
            likelihood = _Likelihood(self.candidates(d, number), steps, rng)
            for rows in np.array_split(pending, -(-len(pending) // _SERIES_PER_CHUNK)):
                logs, forecasts = likelihood.weigh(standard[rows])
                higher = np.maximum(peak[rows], logs.max(axis=1))
                weights = np.exp(logs - higher[:, None])
                sums[rows] *= np.exp(peak[rows] - higher)[:, None] ** (1, 1, 2)
                sums[rows] += np.transpose(
                    [(weights * one).sum(1) for one in (1, forecasts, weights)]
                )
                peak[rows] = higher
            if not len(pending := np.flatnonzero(sums[:, 0] ** 2 < _ENOUGH * sums[:, 2])):
                break
        return level[:, 0, 0] + unit[:, 0, 0] * sums[:, 1] / sums[:, 0]


@dataclass(frozen=True)
class BlindBayes(Posterior):
    """Its candidates are fresh draws from the prior."""

    prior: ARPrior
    most_rounds = 32

    def candidates(self, d: int, number: int) -> Processes:
        return _drawn(replace(self.prior, d=(d, d), burn_in=0), number)


@lru_cache(maxsize=256)
def _drawn(prior: ARPrior, number: int) -> Processes:
    groups = list(prior.draw(generator(0, "candidates", number), _PER_ROUND, 2))
    noise = [one for draws in groups for one in draws.noise_variance]
    return Processes.of([one for draws in groups for one in draws.coefficients], noise)


@dataclass(frozen=True)
class Memoriser(Posterior):
    """Its candidates are the processes that it was shown, and no others."""

    shown: Processes  # those with the series' d
    most_rounds = 1

    def candidates(self, d: int, number: int) -> Processes:
        own = self.shown
        rows = np.tile(np.arange(count := len(own.noise_variance)), -(-_PER_ROUND // count))
        return Processes(own.coefficients[rows], own.noise_variance[rows])


class _Likelihood:
    """In true units, the target is s times its standardised values, plus m.

    A candidate's residuals are then linear in (s, m, 1), so the sum of their squares is a quadratic
    form in those, with entries that are linear in a series' second moments.
    """

    def __init__(self, processes: Processes, steps: int, rng: np.random.Generator) -> None:
        coefficients, noise = processes
        count, self.lags, d = coefficients.shape
        self.steps, self.first = steps, min(self.lags, steps)
        self.scale = np.sqrt(rng.chisquare(max(steps - 1, 1), (count, 1, 1, d)) / steps)
        self.shift = rng.standard_normal((count, 1, 1, d)) / np.sqrt(steps)

        # The residual of a window's last step, from its values [candidate, 1, step, variate].
        later = np.pad(-coefficients[:, None, ::-1], ((0, 0), (0, 0), (0, 1), (0, 0)))
        later[..., -1, 0] = 1
        # The first steps lack their lags, so their residuals also hold the unseen past's effect.
        early: np.ndarray = np.zeros((count, self.first, self.first, d))
        for step in range(self.first):
            early[:, step, : step + 1] = later[:, 0, -1 - step :]
        root = np.linalg.cholesky(_early_covariance(processes)[:, : self.first, : self.first])
        early = np.linalg.solve(root, early.reshape(count, self.first, -1)).reshape(early.shape)

        whitened = later / np.sqrt(noise)[:, None, None, None], early
        self.forms = np.concatenate([_forms(self._parts(one)) for one in whitened], axis=1)
        self.next_mean = self._parts(-later[:, :, :-1])[:, :, 0].swapaxes(1, 2)
        self.log_deviations = np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        self.log_deviations += (steps - self.first) * np.log(noise) / 2

    def _parts(self, weights: np.ndarray) -> np.ndarray:
        """[3, candidate, row, feature]: the parts in s, m and 1, from weights on true values."""
        count, rows, steps, d = weights.shape
        parts = np.zeros((3, count, rows, steps * d + 1))
        on_target = weights * (np.arange(d) == 0)
        parts[0, ..., :-1] = on_target.reshape(count, rows, -1)
        parts[1, ..., -1] = on_target.sum(axis=(2, 3))
        parts[2, ..., :-1] = ((weights - on_target) * self.scale).reshape(count, rows, -1)
        parts[2, ..., -1] = ((weights - on_target) * self.shift).sum(axis=(2, 3))
        return parts

    def weigh(self, standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's log weight and forecast, both [series, candidate]."""
        padded = np.pad(standard, ((0, 0), (0, 0), (self.lags, 0)))
        windows = sliding_window_view(padded, self.lags + 1, axis=2).transpose(0, 2, 3, 1)
        start = standard[..., : self.first].swapaxes(1, 2)[:, None]
        rows = _features(windows)[:, self.first :], _features(start)
        moments = np.concatenate([(one.mT @ one).reshape(len(one), -1) for one in rows], axis=1)
        ss, sm, s1, mm, m1, ones = moments @ self.forms  # each [series, candidate]

        # With m at its best, the exponent is -(a s^2 - 2 b s + c) / 2. Laplace's method does s.
        a, b, c = np.maximum(ss - sm * sm / mm, 1e-9), sm * m1 / mm - s1, ones - m1 * m1 / mm
        mode = (b + np.sqrt(b * b + 4 * a * self.steps)) / (2 * a)
        s = (b + np.sqrt(b * b + 4 * a * (self.steps - 0.5))) / (2 * a)  # its mean
        logs = self.steps * np.log(mode) + (b * mode - c) / 2 - self.log_deviations
        logs += np.log(s * s / (mm * (a * mode * mode + self.steps))) / 2
        in_s, in_m, rest = _features(windows[:, -1:, 1:])[:, 0] @ self.next_mean
        return logs, in_s + ((sm * s + m1) / mm * (1 - in_m) + rest) / s


def _features(windows: np.ndarray) -> np.ndarray:
    """[series, row, step, variate] as [series, row, feature], with a 1 at the end."""
    flat = windows.reshape(*windows.shape[:2], -1)
    return np.pad(flat, ((0, 0), (0, 0), (0, 1)), constant_values=1.0)


def _forms(parts: np.ndarray) -> np.ndarray:
    """[pair of parts, pair of features, candidate]."""
    products = [(parts[one].mT @ parts[other]).reshape(parts.shape[1], -1) for one, other in _PAIRS]
    return np.stack(products).mT


def _early_covariance(processes: Processes) -> np.ndarray:
    """[process, lag, lag]: of the first residuals, in a stationary series.

    The state is what the past has already added to each of the next q steps.
    """
    coefficients, noise = processes
    count, lags, d = coefficients.shape
    step = np.tile(np.eye(lags, k=1), (count, 1, 1))
    step[:, :, 0] = coefficients[:, :, 0]
    state = coefficients * np.where(np.arange(d), 1.0, noise[:, None, None]) @ coefficients.mT
    for _ in range(_DOUBLINGS):
        state, step = state + step @ state @ step.mT, step @ step
    return state + noise[:, None, None] * np.eye(lags)
