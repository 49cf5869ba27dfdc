"""VAR(q): every variate is linear in the last q values of all, with correlated noise."""

from dataclasses import dataclass

import numpy as np

from tsloom.checks import check_range
from tsloom.series.certificates import Certificate, certify_var, spectral_radius
from tsloom.series.certified import Shape
from tsloom.series.families.ar import LinearFamily
from tsloom.series.family import Parameters


@dataclass(frozen=True, kw_only=True)
class VAR(LinearFamily):
    """`lag_matrices` [series, lag, to, from] are N(0, 1) * scale / sqrt(qd)."""

    d: tuple[int, int] = (2, 3)
    q: tuple[int, int] = (1, 3)
    scale: float = 0.7
    # The weight of a random correlation matrix in the noise, against the identity.
    correlation: tuple[float, float] = (0.0, 0.9)

    def check(self, section: str) -> None:
        super().check(section)
        check_range(f"{section}.d", self.d, 1, 32)
        check_range(f"{section}.q", self.q, 1, 16)
        check_range(f"{section}.correlation", self.correlation, 0, 0.999)

    @property
    def orders(self) -> dict[str, tuple[int, int]]:
        return {"d": self.d, "q": self.q}

    def looseners(self) -> dict[str, str]:
        return super().looseners() | ({} if self.require == "none" else {"correlation": "lower"})

    def cost(self, shape: Shape) -> int:
        return 4 * (shape["d"] * shape["q"]) ** 2

    def propose(self, rng: np.random.Generator, count: int, shape: Shape) -> Parameters:
        d, q = shape["d"], shape["q"]
        loadings = rng.standard_normal((count, d, 2))
        loadings /= np.linalg.norm(loadings, axis=2, keepdims=True)
        weight = rng.uniform(*self.correlation, (count, 1, 1))
        correlation = weight * (loadings @ loadings.swapaxes(1, 2)) + (1 - weight) * np.eye(d)
        return {
            "lag_matrices": rng.standard_normal((count, q, d, d)) * self.scale / np.sqrt(q * d),
            "noise_cov": rng.uniform(*self.noise, (count, 1, 1)) * correlation,
        }

    def is_stable(self, parameters: Parameters) -> np.ndarray:
        return spectral_radius(parameters["lag_matrices"]) < self.max_radius

    def certify(self, parameters: Parameters, length: int) -> Certificate[np.ndarray]:
        return certify_var(parameters["lag_matrices"], parameters["noise_cov"], self.bound)

    def simulate(
        self, rng: np.random.Generator, parameters: Parameters, length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        series, q, d, _ = parameters["lag_matrices"].shape
        weights = parameters["lag_matrices"][:, ::-1].swapaxes(1, 2).reshape(series, d, q * d)
        root = np.linalg.cholesky(parameters["noise_cov"])
        noise = rng.standard_normal((series, q + self.burn_in + length, d)) @ root.swapaxes(1, 2)
        path = noise.copy()  # [series, time, variate]
        for step in range(q, path.shape[1]):
            path[:, step] += (weights @ path[:, step - q : step].reshape(series, -1, 1))[..., 0]
        return path[:, -length:].swapaxes(1, 2), (path - noise)[:, -length:, 0]
