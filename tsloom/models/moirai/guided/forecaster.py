"""A guided model as a Forecaster: covariates that are known ahead, and any quantile."""

import numpy as np
import torch

from tsloom.forecasting.bounds import bounded
from tsloom.forecasting.covariates import trusted, without_codes
from tsloom.forecasting.interface import Forecast, Question, observed_moments
from tsloom.forecasting.intermittent import with_own_rate
from tsloom.models.moirai.guided.architecture import LEVELS
from tsloom.models.moirai.guided.cycles import find_periods
from tsloom.models.moirai.guided.regression import effect_of
from tsloom.models.moirai.guided.target import Target
from tsloom.models.moirai.patch_forecaster import PatchForecaster

MOST_KNOWN = 32  # covariates; the regression costs the cube of their number

_VALUES_PER_PASS = 2**17
_EXPLAINED = 0.03  # of the squared error, for covariates to count on a series that is often 0


class GuidedForecaster(PatchForecaster):
    levels = LEVELS

    @property
    def reads_future(self) -> bool:
        return True

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        return self._answer(Question(values, horizon))

    def _answer(self, question: Question) -> Forecast:
        values, targets, future = question.values, question.values[:, 0], question.future
        if future is None:
            future = np.full((*values.shape[:2], question.horizon), np.nan)
        is_known = ~np.isnan(future).all(axis=2)
        whole = _target_and_known(np.concatenate([values, future], axis=2), is_known)
        known, ahead = np.split(whole, [values.shape[-1]], axis=2)
        known[:, 1:] = without_codes(known[:, 1:])
        rest = np.where(is_known[..., None], np.nan, values)[:, ~is_known.all(axis=0)]
        past = np.stack([trusted(series)[1:] for series in rest])
        no_future = np.full((*past.shape[:2], question.horizon), np.nan)
        with np.errstate(over="ignore", invalid="ignore"):
            forecast = self._direct(np.hstack([known, past]), np.hstack([ahead, no_future]))
            if (targets == 0).any():
                # Where covariates count, its zeros may be planned, as a shop's closed days are.
                unplanned = np.where(self._follows(known), np.nan, targets)
                forecast = with_own_rate(forecast, unplanned, LEVELS)
        return question.at_levels(bounded(forecast, targets, LEVELS), LEVELS)

    @torch.inference_mode()
    def _follows(self, values: np.ndarray) -> np.ndarray:
        """[series, 1]: whether the target follows the other variates, if it is ever 0."""
        follows = np.zeros((len(values), 1), bool)
        for row in np.flatnonzero((values[:, 0] == 0).any(axis=1) & (values.shape[1] > 1)):
            recent = values[row : row + 1, :, -self.context :]
            rows = torch.from_numpy(recent / self._units(recent)[1])
            target = Target.of(rows[:, 0], rows[:, 1:], self.config.history)
            own = effect_of(target.values, target.zero, rows[:, 1:], find_periods(target.values))
            follows[row] = own.evidence[0, 0] < np.log1p(-_EXPLAINED)
        return follows

    def _filled(self, values: np.ndarray) -> np.ndarray:
        """A guess would not follow the covariates, and would dilute their effect."""
        is_alone = np.isnan(values[:, 1:]).all(axis=(1, 2))
        values[is_alone, :1] = super()._filled(values[is_alone, :1])
        return values

    def _units(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """It keeps 0 where it is, since growth and products depend on that."""
        size = np.abs(np.nan_to_num(values)).max(axis=-1, keepdims=True)
        return 0 * size, np.where(size > 0, size, 1.0)

    @torch.inference_mode()
    def _pass(self, values: np.ndarray, future: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        device = next(self.network.parameters()).device
        size, parts = max(1, _VALUES_PER_PASS // max(values[0].size, 4096)), []
        roles = np.tile(is_known[1:], (len(values), 1))
        for start in range(0, len(values), size):
            own = (torch.tensor(one[start : start + size]) for one in (values, future, roles))
            fan = self.network(*(one.to(device) for one in own))
            both = torch.cat([fan.quantiles, fan.mean[:, None]], dim=1).mT
            parts.append((fan.target.last[..., None] + fan.target.scale[..., None] * both).cpu())
        return torch.cat(parts).numpy()


def _target_and_known(rows: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """[series, 1 + most known, time], with NaN where a series has fewer."""
    kept = np.full(
        (len(rows), 1 + min(is_known.sum(axis=1).max(), MOST_KNOWN), rows.shape[2]), np.nan
    )
    for series, chosen, place in zip(rows, is_known, kept, strict=True):
        known = series[chosen]
        if len(known) > MOST_KNOWN:  # those whose changes best match the target's
            level, unit = observed_moments(both := np.concatenate([series[:1], known]))
            changes = np.nan_to_num(np.diff((both - level) / np.where(unit > 0, unit, 1.0)))
            match = np.abs(changes[1:] @ changes[0]) / (changes[1:].std(axis=1) + 1e-12)
            known = known[np.sort(np.argsort(-match)[:MOST_KNOWN])]
        place[0], place[1 : 1 + len(known)] = series[0], known
    return kept
