"""AR_d(q): the target is linear in the last q values of all d variates, plus Gaussian noise."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from tsloom.series.certificates import Certificate, certify_blocks, precision_blocks
from tsloom.series.certified import CertifiedFamily, Shape
from tsloom.series.family import MAX_BURN_IN, MAX_LAGS, MAX_VARIATES, Parameters
from tsloom.series.recursion import autoregress, has_radius_under, lagged_sum, last_steps
from tsloom.settings import POSITIVE, between, setting, settings, span


@settings
class LinearFamily(CertifiedFamily):
    """The settings that AR, VAR and ARMA share."""

    # The variance is uniform over this range.
    noise: tuple[float, float] = setting((1.0, 1.0), span(1e-12, 1e12))
    scale: float = setting(1.0, POSITIVE)
    max_radius: float = setting(0.98, between(0.01, 0.9999))
    burn_in: int = setting(100, between(0, MAX_BURN_IN))

    def looseners(self) -> dict[str, str]:
        radius = {"max_radius": "raise"} if self.max_radius < LinearFamily.max_radius else {}
        return {"scale": "lower", **radius, **super().looseners()}


@settings
class ARPrior(LinearFamily):
    """Coefficients [series, lag, variate], lag 1 first, are N(0, 1) * scale / (qd)^decay."""

    has_bayes: ClassVar[bool] = True  # whether its best possible forecast is known

    d: tuple[int, int] = setting((1, 3), span(1, MAX_VARIATES))
    q: tuple[int, int] = setting((1, 3), span(1, MAX_LAGS))
    decay: float = setting(0.5, between(0, 2))
    # None: as in training.
    test_noise: tuple[float, float] | None = setting(None, span(1e-12, 1e12))
    # Each covariate is an AR(1) of unit variance, with its coefficient uniform over this range.
    covariate_memory: tuple[float, float] = setting((0.0, 0.0), span(-0.999, 0.999))

    @property
    def orders(self) -> dict[str, tuple[int, int]]:
        return {"d": self.d, "q": self.q}

    def looseners(self) -> dict[str, str]:
        matters = self.require != "none" and any(self.covariate_memory)
        return ({"covariate_memory": "shrink"} if matters else {}) | super().looseners()

    def shapes(self, most: int = 5) -> list[tuple[int, int]]:
        """Every (d, q), with each range thinned evenly to `most` values."""
        ds, qs = (sorted({round(x) for x in np.linspace(*ends, most)}) for ends in (self.d, self.q))
        return [(d, q) for d in ds for q in qs]

    def for_testing(self, d: int, q: int) -> "ARPrior":
        return replace(self, d=(d, d), q=(q, q), noise=self.test_noise or self.noise)

    def coefficient_deviation(self, d: int, q: int) -> float:
        return self.scale / (q * d) ** self.decay

    def propose(self, rng: np.random.Generator, count: int, shape: Shape) -> Parameters:
        d, q = shape["d"], shape["q"]
        parameters = {
            "coefficients": rng.standard_normal((count, q, d)) * self.coefficient_deviation(d, q),
            "noise_variance": rng.uniform(*self.noise, size=count),
        }
        if any(self.covariate_memory):
            parameters["covariate_memory"] = rng.uniform(*self.covariate_memory, (count, d - 1))
        return parameters

    def is_stable(self, parameters: Parameters) -> np.ndarray:
        return has_radius_under(parameters["coefficients"][:, :, 0], self.max_radius)

    def certify(self, parameters: Parameters, length: int) -> Certificate[np.ndarray]:
        series, q, d = parameters["coefficients"].shape
        whitener = np.zeros((series, q + 1, 1, d))
        whitener[:, 0, 0, 0] = 1
        whitener[:, 1:, 0] = -parameters["coefficients"]
        blocks = precision_blocks(whitener) / parameters["noise_variance"][:, None, None, None]
        covariates, memory = np.arange(1, d), parameters.get("covariate_memory", 0.0)
        blocks[:, 0, covariates, covariates] += (1 + memory**2) / (1 - memory**2)
        blocks[:, 1, covariates, covariates] -= memory / (1 - memory**2)
        return certify_blocks(blocks, self.bound)

    def simulate(
        self, rng: np.random.Generator, parameters: Parameters, length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        coefficients = parameters["coefficients"]
        series, q, d = coefficients.shape
        values = rng.standard_normal((d, q + self.burn_in + length, series))
        drive = values[0]
        drive *= np.sqrt(parameters["noise_variance"])
        noise = drive[-length:].copy()
        for variate in range(1, d):
            if "covariate_memory" in parameters:
                memory = parameters["covariate_memory"][:, variate - 1]
                values[variate, 1:] *= np.sqrt(1 - memory**2)  # the first is already stationary
                values[variate] = autoregress(memory[:, None], values[variate])
            drive += lagged_sum(coefficients[:, :, variate], values[variate])
        values[0] = autoregress(coefficients[:, :, 0], drive)
        return last_steps(values, length), last_steps(values[0, -length:] - noise, length)


@settings
class SeasonalAR(ARPrior):
    """Appendix F.3: one sine is added to every variate of a finished AR series.

    A fixed offset leaves the precision matrix as it was, and so the certificate.
    """

    has_bayes = False

    amplitude: tuple[float, float] = setting((0.0, 1.5), span(0, 1e6))
    period: tuple[float, float] = setting((30.0, 30.0), span(2))

    def propose(self, rng: np.random.Generator, count: int, shape: Shape) -> Parameters:
        return {
            **super().propose(rng, count, shape),
            "amplitude": rng.uniform(*self.amplitude, count),
            "period": rng.uniform(*self.period, count),
            "phase": rng.uniform(0, 2 * np.pi, count),
        }

    def simulate(
        self, rng: np.random.Generator, parameters: Parameters, length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        values, mean = super().simulate(rng, parameters, length)
        season = sine(parameters, length)
        return values + season[:, None], mean + season


def sine(parameters: Parameters, length: int) -> np.ndarray:
    """[series, time]."""
    amplitude, period, phase = (parameters[k][:, None] for k in ("amplitude", "period", "phase"))
    return amplitude * np.sin(2 * np.pi * np.arange(length) / period + phase)
