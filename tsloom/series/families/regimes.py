"""An AR(1) whose parameters follow a hidden Markov chain."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsloom.checks import check_between, check_range
from tsloom.series.family import MAX_BURN_IN, Draws, Family, by_shape


@dataclass(frozen=True)
class Regimes(Family):
    """In a regime, x = intercept + memory * last x + noise. Each is [series, regime].

    The conditional mean is given past values and not the regime, by Hamilton's filter.
    """

    regimes: tuple[int, int] = (2, 3)
    stay: tuple[float, float] = (0.9, 0.99)  # a step's chance to keep its regime
    level: float = 3.0  # the deviation of the levels that the regimes settle at
    memory: tuple[float, float] = (-0.3, 0.9)
    noise: tuple[float, float] = (0.1, 1.5)
    burn_in: int = 100

    no_certificate = "Its hidden regime makes it a mixture of Gaussians, with no precision matrix."

    def check(self, section: str) -> None:
        check_range(f"{section}.regimes", self.regimes, 2, 32)
        check_range(f"{section}.stay", self.stay, 0.0001, 0.9999)
        check_between(f"{section}.level", self.level, 0, 1e6)
        check_range(f"{section}.memory", self.memory, -0.999, 0.999)
        check_range(f"{section}.noise", self.noise, 1e-12, 1e12)
        check_between(f"{section}.burn_in", self.burn_in, 0, MAX_BURN_IN)

    def draw(self, rng: np.random.Generator, count: int, length: int) -> Iterator[Draws]:
        for shape, series in by_shape(rng, count, {"regimes": self.regimes}):
            yield self._draw(rng, series, shape["regimes"], length)

    def _draw(self, rng: np.random.Generator, series: int, regimes: int, length: int) -> Draws:
        stay = rng.uniform(*self.stay, (series, 1))
        memory = rng.uniform(*self.memory, (series, regimes))
        intercept = rng.normal(0, self.level, (series, regimes)) * (1 - memory)
        variance = rng.uniform(*self.noise, (series, regimes))

        steps = self.burn_in + length
        jumps = (rng.random((series, steps)) > stay) * rng.integers(1, regimes, (series, steps))
        regime = (rng.integers(regimes, size=(series, 1)) + jumps.cumsum(axis=1)) % regimes
        noise = (
            rng.standard_normal((series, steps)) * np.take_along_axis(variance, regime, 1) ** 0.5
        )
        path, mean = np.zeros((series, 1 + steps)), np.zeros((series, steps))
        belief, rows = np.full((series, regimes), 1 / regimes), np.arange(series)
        for step in range(steps):
            centres = intercept + memory * path[:, step, None]
            mean[:, step] = (belief * centres).sum(axis=1)
            path[:, step + 1] = centres[rows, regime[:, step]] + noise[:, step]
            belief *= np.exp(-((path[:, step + 1, None] - centres) ** 2) / (2 * variance))
            belief /= np.sqrt(variance)
            belief /= belief.sum(axis=1, keepdims=True)
            belief = stay * belief + (1 - stay) * (1 - belief) / (regimes - 1)
        parameters = {
            "stay": stay[:, 0],
            "intercepts": intercept,
            "memories": memory,
            "noise_variances": variance,
            "regime": regime[:, -length:],
        }
        return Draws(path[:, None, -length:], parameters, mean[:, -length:], q=1)
