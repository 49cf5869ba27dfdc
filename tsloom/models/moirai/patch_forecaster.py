"""A patch model as a Forecaster: any length, any gaps, any horizon."""

import numpy as np
import torch

from tsloom.forecasting.bounds import bounded
from tsloom.forecasting.covariates import for_attention, trusted
from tsloom.forecasting.gaps import with_gaps_filled
from tsloom.forecasting.interface import Forecast, observed_moments
from tsloom.forecasting.intermittent import with_own_rate
from tsloom.forecasting.leads import with_leads
from tsloom.models.forecaster import NetworkForecaster
from tsloom.models.moirai.architectures import PatchedMoirai
from tsloom.quantiles import QUANTILE_LEVELS

_VALUES_PER_PASS = 2**14
_DRIFT = 1.25  # a path that is fed back also carries its own error further


class PatchForecaster(NetworkForecaster):
    """Reads the `context` steps up to the target's last observed value."""

    config: PatchedMoirai
    levels: tuple[float, ...] = QUANTILE_LEVELS  # of the network's own quantiles

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        values, targets = np.stack([trusted(series) for series in values]), values[:, 0]
        regresses = self.config.covariates == "regression"
        seen = values[:, :1] if regresses else for_attention(values)
        forecast = self._direct(seen, np.full((*seen.shape[:2], horizon), np.nan))
        forecast = with_own_rate(forecast, targets)
        if regresses and values.shape[1] > 1:
            forecast = with_leads(forecast, values)
        return bounded(forecast, targets)

    def _direct(self, values: np.ndarray, future: np.ndarray) -> Forecast:
        """Missing steps at the target's end are forecast too, and then dropped."""
        mean = np.empty((len(values), future.shape[-1]))
        quantiles = np.empty((*mean.shape, len(self.levels)))
        ages = np.isnan(values[:, 0, ::-1]).argmin(axis=1)
        is_known = ~np.isnan(future).all(axis=2)
        for age in np.unique(ages):
            rows, end = ages == age, values.shape[-1] - age
            recent = values[rows, :, max(0, end - self.context) : end]
            level, unit = self._units(recent)
            divisor = np.where(unit > 0, unit, 1.0)
            standard = self._filled((recent - level) / divisor)
            # Far enough past the last value, one more missing step changes nothing that matters.
            skipped = min(age, 4 * self.context)
            ahead = np.concatenate([values[rows, :, end + age - skipped :], future[rows]], axis=2)
            centre, offsets = self._rolled(
                standard,
                (ahead - level) / divisor if self.reads_future else np.full_like(ahead, np.nan),
                is_known[rows],
            )
            mean[rows] = level[:, 0] + unit[:, 0] * (centre + offsets[..., -1])[:, skipped:]
            bands = (centre[..., None] + offsets[..., :-1])[:, skipped:]
            quantiles[rows] = level[:, :1] + unit[:, :1] * bands
        return Forecast(mean, quantiles)

    def _rolled(
        self, values: np.ndarray, future: np.ndarray, is_known: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The median [series, horizon], and the offsets from it of each quantile and the mean.

        Past the trained horizon, the median continues from itself. A path of medians looks less
        noisy than the series is, so the band goes on widening as it did, by a power of the horizon.
        """
        horizon, trained, median = future.shape[-1], self.config.horizon, self.levels.index(0.5)
        first = self._once(values, future[..., :trained], is_known)
        medians = [first[..., median]]
        offsets = first - medians[0][..., None]
        for start in range(trained, horizon, trained):
            passed = future[..., start - trained : start].copy()
            passed[:, 0] = medians[-1]
            values = np.concatenate([values, passed], axis=-1)[..., -self.context :]
            ahead = future[..., start : start + trained]
            medians.append(self._once(values, ahead, is_known)[..., median])
        if horizon > trained:
            offsets = np.concatenate([offsets, _widened(offsets, horizon)], axis=1)
        return np.concatenate(medians, axis=1)[:, :horizon], offsets[:, :horizon]

    def _filled(self, values: np.ndarray) -> np.ndarray:
        return with_gaps_filled(values)

    def _units(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return observed_moments(values)

    def _once(self, values: np.ndarray, future: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        """[series, step, each quantile and then the mean], for up to the trained horizon."""
        answers = np.empty((len(values), future.shape[-1], len(self.levels) + 1))
        # Empty patches at the start and empty covariates are padding, and must change nothing.
        observed, patch = ~np.isnan(values), self.config.patch
        starts = observed[:, :1] if self.reads_future else observed
        lengths = values.shape[-1] - starts.any(axis=1).argmax(axis=1, keepdims=True)
        roles = observed.any(axis=2) * (1 + is_known)
        shapes = np.concatenate([-(-lengths // patch) * patch, roles], axis=1)
        for shape in np.unique(shapes, axis=0):
            rows, kept = np.flatnonzero((shapes == shape).all(axis=1)), shape[1:] > 0
            past, ahead = values[rows][:, kept, -shape[0] :], future[rows][:, kept]
            answers[rows] = self._pass(past, ahead, shape[1:][kept] > 1)
        return answers

    @torch.inference_mode()
    def _pass(self, values: np.ndarray, future: np.ndarray, is_known: np.ndarray) -> np.ndarray:
        """Like `_once`, for series with no padding, which share `is_known` [variate]."""
        device, parts = next(self.network.parameters()).device, []
        for chunk in torch.from_numpy(values).split(max(1, _VALUES_PER_PASS // values[0].size)):
            head, last, scale, *_ = self.network(chunk.to(device))
            head = head.at_last_origin()
            both = torch.cat([head.quantiles(), head.mean[..., None, :]], dim=-2)[:, 0]
            parts.append((last[:, -1:] + scale[:, -1:] * both).mT.cpu())
        return torch.cat(parts).numpy()[:, : future.shape[-1]]


def _widened(offsets: np.ndarray, horizon: int) -> np.ndarray:
    """The offsets for the steps after those given, up to `horizon`."""
    trained = offsets.shape[1]
    steps, half = np.arange(1, trained + 1), trained // 2
    late, early = slice(half, None), slice(half // 2, max(half, 1))
    width = offsets[..., -2] - offsets[..., 0] + 1e-12
    growth = np.log(width[:, late].mean(axis=1) / width[:, early].mean(axis=1))
    span = np.log(steps[late].mean() / steps[early].mean())
    power = np.clip(_DRIFT * growth / span, 0.1, 0.7) if span else np.full(len(offsets), 0.5)
    factor = (np.arange(trained + 1, horizon + 1) / steps[late].mean()) ** power[:, None]
    is_quantile = np.arange(offsets.shape[-1]) < offsets.shape[-1] - 1  # doubt moves no mean
    factors = np.where(is_quantile, factor[..., None], 1.0)
    return offsets[:, late].mean(axis=1, keepdims=True) * factors
