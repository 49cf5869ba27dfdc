"""The short way to a network of one's own. Units, gaps and long horizons are seen to here."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from tsloom.checks import defined_at
from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecast, gaussian_forecast
from tsloom.models.forecaster import NetworkForecaster
from tsloom.models.network import BaseNetwork
from tsloom.models.outputs import Paths
from tsloom.models.scaling import running_moments, standardise

_VALUES_PER_PASS = 2**16


class Network(BaseNetwork, ABC):
    @abstractmethod
    def forecast(self, past: Tensor) -> tuple[Tensor, Tensor]:
        """The target's mean and deviation, both [series, horizon], in its standard units.

        past: [series, variate, context]. Each variate is in standard units, and 0 where missing.
        """

    def forward(self, values: Tensor) -> Paths:
        level, unit = (one[..., -1:] for one in running_moments(values))
        mean, deviation = self.forecast(standardise(values, level, unit).float())
        if {mean.shape, deviation.shape} != {shape := (len(values), self.config.horizon)}:
            raise InputError(
                f"{defined_at(self.forecast)}: forecast must give a mean and a "
                f"deviation of shape [series, horizon], here {list(shape)}, not {list(mean.shape)} "
                f"and {list(deviation.shape)}."
            )
        level, unit = level[:, :1].to(values), unit[:, :1].to(values)
        return Paths(level + unit * mean[:, None], unit * deviation[:, None])


class SimpleForecaster(NetworkForecaster):
    """For a network that gives `Paths`. It always gets as many steps as it was trained on.

    Past its horizon, the mean is fed back, and the band widens as a random walk's would.
    """

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        return gaussian_forecast(self._unpadded, self._recent(values), horizon, standardise=True)

    def _unpadded(self, values: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """An empty covariate is padding."""
        missing = ((0, 0), (0, 0), (self.context - values.shape[-1], 0))
        values, both = (
            np.pad(values, missing, constant_values=np.nan),
            np.empty((2, len(values), horizon)),
        )
        present = ~np.isnan(values).all(axis=2)
        for kept in np.unique(present, axis=0):
            rows = (present == kept).all(axis=1)
            both[:, rows] = self._rolled(values[rows][:, kept], horizon)
        return both[0], both[1]

    def _rolled(self, values: np.ndarray, horizon: int) -> np.ndarray:
        first = self._once(values)
        parts = [first]
        while len(parts) * first.shape[-1] < horizon:
            passed = np.full((*values.shape[:2], first.shape[-1]), np.nan)
            passed[:, 0] = parts[-1][0]
            values = np.concatenate([values, passed], axis=2)[..., -self.context :]
            deviation = np.hypot(parts[-1][1, :, -1:], first[1])
            parts.append(np.stack([self._once(values)[0], deviation]))
        return np.concatenate(parts, axis=-1)[..., :horizon]

    @torch.inference_mode()
    def _once(self, values: np.ndarray) -> np.ndarray:
        """[mean and deviation, series, step]."""
        device, parts = next(self.network.parameters()).device, []
        for chunk in torch.tensor(values).float().split(max(1, _VALUES_PER_PASS // values[0].size)):
            paths = self.network(chunk.to(device))
            if not isinstance(paths, Paths) or paths.deviation is None:
                raise InputError(
                    f"{self.config.architecture} needs a `forecaster` of its own, since its "
                    "network gives no Paths with a deviation."
                )
            parts.append(torch.stack([paths.mean[:, 0], paths.deviation[:, 0].abs()]).cpu())
        return torch.cat(parts, dim=1).double().numpy()
