"""A network that forecasts every variate far ahead, as a Forecaster."""

import numpy as np
import torch

from tsloom.forecasting.interface import Forecast, gaussian_forecast
from tsloom.forecasting.stored import NetworkForecaster

_VALUES_PER_PASS = 2**17


class DirectForecaster(NetworkForecaster):
    """`predict` is told no dates, so the calendar is blank. A long horizon feeds the mean back."""

    @torch.inference_mode()
    def paths(self, windows: np.ndarray) -> np.ndarray:
        """[mean and deviation, series, column, horizon], from windows as it was trained on."""
        device = next(self.network.parameters()).device
        size = max(1, _VALUES_PER_PASS // windows[0].size)
        passes = (
            self.network(
                torch.tensor(windows[start : start + size], dtype=torch.float32).to(device)
            )
            for start in range(0, len(windows), size)
        )
        return torch.cat([torch.stack(one).cpu() for one in passes], dim=1).numpy()

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        # Counted from the target's last value, so that its context is never empty.
        age = np.isnan(values[:, 0, ::-1]).argmin(axis=1, keepdims=True)
        padded = np.pad(values, ((0, 0), (0, 0), (self.context, 0)), constant_values=np.nan)
        steps = values.shape[-1] - age + np.arange(self.context)
        recent = np.take_along_axis(padded, steps[:, None], axis=2)
        skipped = np.minimum(age, 4 * self.context)
        whole = gaussian_forecast(self._rolled, recent, int(skipped.max()) + horizon, True)
        wanted = np.arange(len(values))[:, None], skipped + np.arange(horizon)
        return Forecast(whole.mean[wanted], whole.quantiles[wanted])

    def _rolled(self, values: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        blank = ((0, 0), (0, self.config.calendar), (0, 0))
        for _ in range(0, horizon, self.config.horizon):
            mean, deviation = self.paths(np.pad(values[..., -self.context :], blank))
            if values.shape[-1] == self.context:
                first = deviation[:, 0]
            values = np.concatenate([values, mean], axis=-1)
        steps = np.arange(horizon)
        widening = np.sqrt(np.maximum((steps + 1) / self.config.horizon, 1))
        return values[:, 0, self.context + steps], first.take(steps, 1, mode="clip") * widening
