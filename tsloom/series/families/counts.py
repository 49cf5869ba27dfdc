"""Counts whose rate feeds on the last count and the last rate: INGARCH(1, 1)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsloom.checks import check_between, check_range
from tsloom.series.family import MAX_BURN_IN, Draws, Family, log_uniform
from tsloom.series.recursion import last_steps


@dataclass(frozen=True)
class Counts(Family):
    """rate = base + reaction * last count + inertia * last rate.

    Given its rate, a count is negative binomial with variance rate + dispersion * rate^2.
    """

    level: tuple[float, float] = (0.2, 8.0)  # the long-run mean; log-uniform
    memory: tuple[float, float] = (0.0, 0.9)  # reaction + inertia
    dispersion: tuple[float, float] = (0.0, 0.2)  # 0 is Poisson
    burn_in: int = 100

    no_certificate = "Its values are counts, and the certificates are for Gaussian densities."

    def check(self, section: str) -> None:
        check_range(f"{section}.level", self.level, 1e-3, 1e5)
        check_range(f"{section}.memory", self.memory, 0, 0.999)
        check_range(f"{section}.dispersion", self.dispersion, 0, 10)
        check_between(f"{section}.burn_in", self.burn_in, 0, MAX_BURN_IN)

    def draw(self, rng: np.random.Generator, count: int, length: int) -> Iterator[Draws]:
        level, memory = log_uniform(rng, self.level, count), rng.uniform(*self.memory, count)
        reaction = memory * rng.random(count)
        base, inertia = level * (1 - memory), memory - reaction
        dispersion = rng.uniform(*self.dispersion, count)

        steps, shape = self.burn_in + length, 1 / np.maximum(dispersion, 1e-12)
        mixing = rng.gamma(shape, 1 / shape, (steps, count))
        rates, counts = np.tile(level, (steps + 1, 1)), np.empty((steps, count))
        for step in range(steps):
            counts[step] = rng.poisson(rates[step] * mixing[step])
            rates[step + 1] = base + reaction * counts[step] + inertia * rates[step]
        parameters = {
            "base": base,
            "reaction": reaction,
            "inertia": inertia,
            "dispersion": dispersion,
        }
        yield Draws(last_steps(counts[None], length), parameters, last_steps(rates[:-1], length))
