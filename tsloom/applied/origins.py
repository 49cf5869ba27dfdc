"""Forecasts from rolling origins, and their errors in units of each series' seasonal change."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tsloom.applied.inputs import LONGEST_HISTORY, Target, Warn, predict_all
from tsloom.evaluation.intervals import Estimate, mean_of, ratio_of
from tsloom.forecasting.interface import Forecaster
from tsloom.forecasting.naive import Persistence
from tsloom.quantiles import QUANTILE_LEVELS

FEWEST_VALUES = 4  # before an origin
FEWEST_FOR_INTERVAL = 5
_MOST_WEIGHT = 10  # times the median stretch's


@dataclass(frozen=True)
class Errors:
    """Each is [window]."""

    mase: np.ndarray  # of the median
    quantile_loss: np.ndarray  # twice the mean pinball loss, in the same units
    covered: np.ndarray  # the share of steps inside the 80% band


@dataclass(frozen=True)
class Windows:
    histories: list[np.ndarray]  # [variate, time]
    truth: np.ndarray  # [window, horizon]; NaN is not scored
    scale: np.ndarray  # [window]: the mean absolute change over a season, in its history
    series: np.ndarray  # [window]
    origin: np.ndarray  # [window]: 0 for a series' last
    # [window]: the step at which its truth starts
    ends: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    targets: Sequence[Target] = ()  # what `series` counts

    @classmethod
    def of(
        cls,
        targets: Sequence[Target],
        ends: Sequence[Sequence[int]],
        horizon: int,
        season: int,
        context: int = LONGEST_HISTORY,
    ) -> "Windows":
        """`ends` has each target's origins. One with no truth, or a flat history, is left out."""
        found = []
        for number, (target, own) in enumerate(zip(targets, ends, strict=True)):
            for origin, end in enumerate(own):
                truth, history = (
                    target.series.values[end : end + horizon],
                    target.history(end, context),
                )
                enough = np.count_nonzero(~np.isnan(history[0])) >= FEWEST_VALUES
                if enough and not np.isnan(truth).all() and (scale := _scale(history[0], season)):
                    found.append((history, truth, scale, number, origin, end))
        histories, *columns = zip(*found, strict=True) if found else [()] * 6
        truths, scales, numbers, origins, steps = map(np.array, columns)
        return cls(list(histories), truths, scales, numbers, origins, steps, targets)

    def __len__(self) -> int:
        return len(self.histories)

    def tempered(self, warn: Warn) -> "Windows":
        """A jump after a nearly flat history has a huge MASE, and would decide any ranking."""
        naive = self.errors(Persistence(), with_covariates=False).mase
        most = _MOST_WEIGHT * max(np.median(naive), 1)
        if count := np.count_nonzero(naive > most):
            warn(
                f"{count:,} of {len(self):,} stretches jump far from their history. "
                "Their errors are scaled down."
            )
        return replace(self, scale=self.scale * np.maximum(naive / most, 1))

    def errors(self, model: Forecaster, with_covariates: bool = True) -> Errors:
        histories = self.histories if with_covariates else [one[:1] for one in self.histories]
        return self.scored(predict_all(model, histories, self.truth.shape[1]).quantiles)

    def scored(self, quantiles: np.ndarray) -> Errors:
        """quantiles: [window, horizon, level]"""
        scale, levels = self.scale[:, None, None], np.array(QUANTILE_LEVELS)
        misses = self.truth[..., None] / scale - quantiles / scale
        pinball = 2 * (misses * (levels - (misses < 0))).mean(axis=-1)
        inside = (misses[..., 0] >= -1e-9) & (misses[..., -1] <= 1e-9)
        scored = ~np.isnan(self.truth)
        parts = (np.abs(misses[..., len(levels) // 2]), pinball, inside)
        return Errors(*(np.mean(part, axis=1, where=scored) for part in parts))

    def mean(self, losses: np.ndarray) -> Estimate:
        return mean_of([self._pooled(losses)])

    def ratio(self, losses: np.ndarray, others: np.ndarray) -> Estimate:
        if not others.any():
            return Estimate(np.inf if losses.any() else 1.0, None, None, len(losses))
        return ratio_of([self._pooled(losses)], [self._pooled(others)])

    def _pooled(self, losses: np.ndarray) -> np.ndarray:
        """Observations that are near independent, and whose mean is that of the losses.

        A file's series move together, so these are its origins, unless it has very few.
        """
        origins, series = (len(np.unique(part)) for part in (self.origin, self.series))
        keys = self.series if origins < min(FEWEST_FOR_INTERVAL, series) else self.origin
        sums = np.bincount(np.unique(keys, return_inverse=True)[1], losses)
        sizes = np.unique(keys, return_counts=True)[1]
        return losses.mean() + (sums - sizes * losses.mean()) / sizes.mean()


def _scale(history: np.ndarray, season: int) -> float:
    """Over one step where the history is too short for a season, or repeats it exactly."""
    seen = history[~np.isnan(history)]
    size = np.abs(seen).max() or 1.0
    seasonal = np.abs(history[season:] / size - history[:-season] / size)
    for changes in (seasonal[~np.isnan(seasonal)], np.abs(np.diff(seen / size))):
        if len(changes) >= FEWEST_VALUES - 1 and changes.mean() > 1e-12:
            return float(size * changes.mean())
    return 0.0


def default_horizon(season: int, length: int) -> int:
    """A cycle, or half of a long one, and short enough to leave several origins."""
    wanted = 12 if season == 1 else season if season <= 48 else min(season // 2, 48)
    return max(1, min(wanted, length // 8))
