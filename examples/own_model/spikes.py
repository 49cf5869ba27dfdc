"""A suite that asks how far one spike in the past throws a forecast off."""

import numpy as np
from scipy.signal import lfilter

import tsloom


@tsloom.register("spikes")
class Spikes(tsloom.SimpleSuite):
    """Each setting is a config key, such as suites.spikes.size."""

    series: int = 400
    context: int = 32
    size: float = 10.0

    cases = ("no spike", "old spike", "recent spike")

    def measure(self, model: tsloom.Forecaster, case: str, rng: np.random.Generator) -> dict:
        """A figure for each series, by metric. tsloom adds intervals, baselines and the chart."""
        values = lfilter([1], [1, -0.8], rng.standard_normal((self.series, 1, self.context + 1)))
        past, truth = values[..., :-1], values[:, 0, -1]
        if case != "no spike":
            past[..., 2 if case == "old spike" else -3] += self.size
        forecast = model.predict(past, horizon=1, levels=[0.1, 0.9])
        low, high = forecast.quantiles[:, 0].T
        return {
            "mse": (forecast.mean[:, 0] - truth) ** 2,
            "coverage": (low <= truth) & (truth <= high),
        }
