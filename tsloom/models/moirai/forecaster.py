"""A model with a token for each step, as a Forecaster."""

import numpy as np
import torch

from tsloom.forecasting.covariates import for_attention
from tsloom.forecasting.interface import Forecast, gaussian_forecast, observed_moments
from tsloom.models.forecaster import NetworkForecaster
from tsloom.seeds import generator

_TOKENS_PER_PASS = 8192
_PATHS = 32


class StepForecaster(NetworkForecaster):
    """Reads the last `context` steps, which is as many as it was trained on."""

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        recent = for_attention(self._recent(values))
        return gaussian_forecast(self._unpadded, recent, horizon, standardise=True)

    def _unpadded(self, values: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        mean, deviation = (np.empty((len(values), horizon)) for _ in range(2))
        # Leading gaps and empty covariates are padding: a padded series must equal its short form.
        observed = ~np.isnan(values)
        first = observed.any(axis=1).argmax(axis=1, keepdims=True)
        shapes = np.concatenate([first, observed.any(axis=2)], axis=1)
        for shape in np.unique(shapes, axis=0):
            rows = (shapes == shape).all(axis=1)
            trimmed = values[rows][:, shape[1:] > 0, shape[0] :]
            mean[rows], deviation[rows] = self._forecast(trimmed, horizon)
        return mean, deviation

    def _forecast(self, values: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """Mean and deviation [series, horizon], from sampled paths after the first step."""
        mean, deviation = self._next_step(values)
        means, deviations = [mean], [deviation]
        if horizon > 1:
            paths, mean, deviation = (part.repeat(_PATHS, 0) for part in (values, mean, deviation))
        for step in range(1, horizon):
            # One shock for all covariates, so that their order cannot matter.
            half = generator(0, "paths", step).standard_normal((_PATHS // 2, 2))
            shocks = np.tile(
                np.concatenate([half, -half]) / np.sqrt((half**2).mean(0)), (len(values), 1)
            )
            level, spread = observed_moments(paths)
            drawn = level + spread * shocks[:, 1:, None]  # covariates are white noise to the prior
            drawn[:, 0, 0] = mean + deviation * shocks[:, 0]
            paths = np.concatenate([paths, drawn], axis=2)[..., -self.context :]
            mean, deviation = self._next_step(paths)
            means.append(mean.reshape(-1, _PATHS).mean(axis=1))
            within = (deviation**2).reshape(-1, _PATHS).mean(axis=1)
            deviations.append(np.sqrt(within + mean.reshape(-1, _PATHS).var(axis=1)))
        return np.stack(means, axis=1), np.stack(deviations, axis=1)

    @torch.inference_mode()
    def _next_step(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        device = next(self.network.parameters()).device
        series_per_pass = max(1, _TOKENS_PER_PASS // values[0].size)
        passes = [
            torch.stack(self.network(chunk.to(device)))[..., -1].cpu()
            for chunk in torch.from_numpy(values).split(series_per_pass)
        ]
        mean, deviation = torch.cat(passes, dim=1).numpy()
        return mean, deviation
