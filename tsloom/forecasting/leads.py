"""Covariates by regression in context, as a correction to a forecast of the target alone.

Two sparse linear models are fitted to each series: the target on its own past, and on the
covariates' past too. The second replaces as much of the forecast as it removes of the first one's
error. A covariate enters only on strong evidence, so without any the forecast stays as it was.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsloom.forecasting.covariates import best_matches, longest_lead
from tsloom.forecasting.interface import Forecast, observed_moments

LONGEST_CONTEXT = 2048
_FEWEST_STEPS = 20
_MOST_TERMS = 40
_MOST_COVARIATES = 16
_ORIGINS = 256
_LEAST_GAIN = 0.1  # a smaller one is mostly a season or a trend that the network sees anyway
_USUAL, _WILD = 1.1, 1.4  # times the largest correction that past origins have borne out


@dataclass(frozen=True)
class _Equation:
    """A variate's next value: a constant, plus weights on some variates at some lags."""

    constant: float
    variates: np.ndarray
    lags: np.ndarray
    weights: np.ndarray

    def at(self, paths: np.ndarray, time: int) -> np.ndarray:
        """[origin], from paths [origin, variate, time]."""
        return self.constant + paths[:, self.variates, time - self.lags] @ self.weights


def with_leads(alone: Forecast, values: np.ndarray) -> Forecast:
    """`alone` is the forecast from variate 0 of values [series, variate, time]."""
    shift, left = leads_of(values, alone.mean.shape[1])
    mean = shift + left * alone.mean
    offsets = left[..., None] ** 0.5 * (alone.quantiles - alone.mean[..., None])
    is_same = ((shift == 0) & (left == 1))[..., None]
    return Forecast(mean, np.where(is_same, alone.quantiles, mean[..., None] + offsets))


def leads_of(values: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """A shift, and the share of squared error that is left, both [series, horizon].

    The corrected forecast is the shift, plus that share of a forecast of the target alone.
    """
    shift, share = np.zeros((len(values), horizon)), np.ones((len(values), horizon))
    for number, series in enumerate(values[..., -LONGEST_CONTEXT:]):
        series = series[:, np.isnan(series[0]).argmin() :]
        level, unit = observed_moments(series)
        if np.count_nonzero(~np.isnan(series[0])) < _FEWEST_STEPS or not unit[0]:
            continue
        standard = ((series - level) / np.where(unit > 0, unit, 1.0))[unit[:, 0] > 0]
        if found := _correction(standard, horizon):
            plain, informed, left = found
            shift[number, : len(left)] = (1 - left) * level[0] + unit[0] * (informed - left * plain)
            share[number, : len(left)] = left
    return shift, share


def _correction(series: np.ndarray, horizon: int) -> tuple[np.ndarray, ...] | None:
    """For each step: the plain forecast, the informed one, and the share of squared error left."""
    reach = longest_lead(series.shape[1])
    filled = _filled(series)
    own = _select(series, filled, 0, reach)
    both = _select(series, filled, 0, reach, _shortlist(series, filled, own, reach), start=own)
    used = np.unique(both.variates[both.variates > 0])
    if not len(used):
        return None
    informed = {0: both} | {one: _select(series, filled, one, reach) for one in used}
    steps, length = min(horizon, reach), series.shape[1]
    origins = np.arange(max(reach, length - _ORIGINS), length + 1)
    plain, rich = (
        _run(model, series, filled, origins, reach, steps) for model in ({0: own}, informed)
    )

    truth = sliding_window_view(np.pad(series[0], (0, steps), constant_values=np.nan), steps)
    errors = truth[origins] - plain
    known = ~np.isnan(errors)
    errors, change = np.where(known, errors, 0), np.where(known, rich - plain, 0)
    trust = _trust(errors, change)
    gain = 1 - np.abs(errors - trust * change).sum(0) / (np.abs(errors).sum(0) + 1e-300)
    trust *= np.clip(gain / _LEAST_GAIN - 1, 0, 1)
    trust *= _familiarity((rich - plain)[-1], errors, change)
    left = ((errors - trust * change) ** 2).sum(0) / ((errors**2).sum(0) + 1e-300)
    # Each weight fits a little noise too.
    left *= 1 + 2 * trust * np.count_nonzero(both.variates) / (length - reach)
    left = np.where(trust > 0, left.clip(max=1), 1)
    return plain[-1], plain[-1] + trust * (rich - plain)[-1], left


def _trust(errors: np.ndarray, change: np.ndarray) -> np.ndarray:
    """[step]: the share of the change that past origins bear out, less what chance could give."""
    slope = ((errors * change).sum(0) / ((change**2).sum(0) + 1e-300)).clip(0, 1)
    gains, trust = errors * change, np.zeros(errors.shape[1])
    needed = 4 + 4 * len(errors) / _ORIGINS  # a long series can be asked for more
    for step, gain in enumerate(gains.T):
        # Forecasts of `step + 1` steps overlap, so only sums over that many are independent.
        sums = np.add.reduceat(gain, np.arange(0, len(gain), step + 1))
        evidence = max(sums.sum(), 0) ** 2 / (((sums - sums.mean()) ** 2).sum() + 1e-300)
        if len(sums) >= 4 and evidence > 0:
            trust[step] = slope[step] * np.clip(evidence / needed - 1, 0, 1)
    return trust


def _familiarity(latest: np.ndarray, errors: np.ndarray, change: np.ndarray) -> np.ndarray:
    """[step]: 0 from the first step whose correction is far larger than any that has helped.

    Values can each be in range and still be new to the fit, as when a rising column drops back.
    """
    helped = np.abs(change * (np.abs(errors - change) < np.abs(errors))).max(axis=0)
    size = np.abs(latest) / (helped * (1 + 12 / len(errors)) + 1e-9)  # few origins show less range
    return np.minimum.accumulate(np.interp(size, (_USUAL, _WILD), (1, 0)))


def _shortlist(series: np.ndarray, filled: np.ndarray, own: _Equation, reach: int) -> np.ndarray:
    """The covariates whose changes best match, at some lag, what the target's own past misses."""
    if len(series) <= 1 + _MOST_COVARIATES:
        return np.arange(1, len(series))
    times = np.arange(reach, series.shape[1])
    fitted = own.constant + filled[0, times[:, None] - own.lags] @ own.weights
    missed = np.nan_to_num(series[0, times] - fitted)
    return 1 + best_matches(missed, filled[1:], reach, _MOST_COVARIATES)


def _filled(series: np.ndarray) -> np.ndarray:
    """In a gap, the last value fades to the mean, as in an AR(1)."""
    time, zeroed = np.arange(series.shape[1]), np.nan_to_num(series)
    latest = np.maximum.accumulate(np.where(np.isnan(series), 0, time), axis=1)
    pairs = series[:, 1:] * series[:, :-1]
    memory = np.nansum(pairs, 1) / np.maximum(np.count_nonzero(~np.isnan(pairs), 1), 1)
    return np.take_along_axis(zeroed, latest, 1) * memory.clip(0, 1)[:, None] ** (time - latest)


def _select(
    series: np.ndarray,
    filled: np.ndarray,
    target: int,
    reach: int,
    others: np.ndarray | None = None,
    start: _Equation | None = None,
) -> _Equation:
    """Forward selection by BIC. A variate's first lag also pays for having been picked from many.

    That is the extended BIC of Chen and Chen, "Extended Bayesian Information Criteria for Model
    Selection with Large Model Spaces".
    """
    pool = np.array([target, *(() if others is None else others)])
    rows = np.flatnonzero(~np.isnan(series[target, reach:]))
    variates, lags = pool.repeat(reach), np.tile(np.arange(reach, 0, -1), len(pool))
    if len(rows) < 8:
        return _Equation(0.0, variates[:0], lags[:0], np.zeros(0))
    design = sliding_window_view(filled[pool], reach, axis=1)[:, rows].swapaxes(1, 2)
    design, labels = design.reshape(-1, len(rows)), series[target, reach + rows]  # [term, row]
    centres = design.mean(axis=1)
    design, residual = design - centres[:, None], labels - labels.mean()
    unexplained = (design**2).sum(axis=1)  # of each term, by those chosen so far

    base = np.log(len(rows)) / 2 + 2 * np.log(lags)
    penalty = base + np.where(variates == target, 0, 2 * np.log(len(series)) + 7)
    forced = [] if start is None else list(reach - start.lags)
    chosen, basis = list[int](), np.zeros((0, len(rows)))
    while len(chosen) < min(_MOST_TERMS, len(rows) // 3) and residual @ residual > 1e-12:
        share = (design @ residual) ** 2 / np.maximum(unexplained, 1e-6) / (residual @ residual)
        worth = -(len(rows) - len(chosen)) * np.log1p(-share.clip(max=1 - 1e-12)) - penalty
        best = forced.pop(0) if forced else int(worth.argmax())
        if worth[best] <= 0 and (start is None or len(chosen) >= len(start.lags)):
            break
        chosen.append(best)
        penalty = np.where(variates == variates[best], base, penalty)
        direction = design[best] - (basis @ design[best]) @ basis
        direction /= np.linalg.norm(direction) + 1e-300
        basis = np.vstack([basis, direction])
        residual = residual - (residual @ direction) * direction
        unexplained = unexplained - (design @ direction) ** 2
    weights = np.linalg.lstsq(design[chosen].T, labels - labels.mean(), rcond=1e-9)[0]
    return _Equation(
        labels.mean() - centres[chosen] @ weights, variates[chosen], lags[chosen], weights
    )


def _run(
    model: dict[int, _Equation],
    series: np.ndarray,
    filled: np.ndarray,
    origins: np.ndarray,
    reach: int,
    steps: int,
) -> np.ndarray:
    """[origin, step]: the target's path on from each origin.

    Each origin lacks the recent values that the last one lacks, so that all are equally hard.
    """
    variates = list(model)
    is_missing = np.isnan(series[variates, -reach:])
    padded = np.pad(filled[variates], ((0, 0), (reach, 0)))
    pasts = sliding_window_view(padded, 2 * reach, axis=1)[:, origins - reach].swapaxes(0, 1)
    paths = np.pad(pasts, ((0, 0), (0, 0), (0, steps)))  # [origin, variate of the model, time]
    equations = [
        replace(one, variates=np.searchsorted(variates, one.variates)) for one in model.values()
    ]
    unknown = np.pad(is_missing, ((0, 0), (0, steps)), constant_values=True)
    for time, place in np.argwhere(unknown.T):
        paths[:, place, reach + time] = equations[place].at(paths, reach + time).clip(-100, 100)
    return paths[:, 0, 2 * reach :]
