"""A Gaussian field restricted to [-B, B]: the law that the log coefficients describe.

The density of a whole series is proportional to exp(-x'Jx / 2) inside the box. Clipping an AR path
would not give this law; Gibbs sampling does.
"""

import math

import numpy as np

from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.series.certificates import Certificate, certify_blocks
from tsloom.series.certified import CertifiedFamily, Shape
from tsloom.series.families.ar import sine
from tsloom.series.family import Parameters
from tsloom.settings import setting, settings, span

_MAX_CONTRACTION = 0.95
_TOLERANCE = 1e-7  # of any value's distance from the exact law, as a share of the box


@settings
class BoundedField(CertifiedFamily):
    """J is the identity within a step, and `couplings` [series, lag, later, earlier] across."""

    d: tuple[int, int] = setting((1, 2), span(1, 32))
    q: tuple[int, int] = setting((1, 2), span(1, 16))
    # The dial; Theorem 4.4 needs under 0.5.
    alpha_log_steps: tuple[float, float] = setting((0.1, 0.49), span(0))

    def looseners(self) -> dict[str, str]:
        return {"alpha_log_steps": "lower"}

    def check(self, section: str) -> None:
        check_between(f"{section}.bound", self.bound, 0.01, 100)
        if self.alpha_log_steps[1] > (most := _MAX_CONTRACTION * self.bound**2) + 1e-9:
            raise InputError(
                f"{section}.alpha_log_steps must be at most {most:g} with bound {self.bound:g}, "
                f"or the sampler may not mix. Lower it, or raise {section}.bound."
            )

    def check_feasible(self, section: str, length: int = 2) -> None:
        if length <= 2 * self.q[1]:  # then no step has all its neighbours
            raise InputError(
                f"{section}.q={self.q[1]} needs series of over {2 * self.q[1]} steps, not "
                f"{length}. Lower it, or raise data.length."
            )
        super().check_feasible(section, length)

    @property
    def orders(self) -> dict[str, tuple[int, int]]:
        return {"d": self.d, "q": self.q}

    def propose(self, rng: np.random.Generator, count: int, shape: Shape) -> Parameters:
        couplings = rng.standard_normal((count, shape["q"], shape["d"], shape["d"]))
        unscaled = 2 * self.bound**2 * np.abs(couplings).sum(axis=(1, 2, 3))
        wanted = rng.uniform(*self.alpha_log_steps, count)
        return {"couplings": couplings * (wanted / unscaled)[:, None, None, None]}

    def certify(self, parameters: Parameters, length: int) -> Certificate[np.ndarray]:
        series, _, d, _ = parameters["couplings"].shape
        same_step = np.broadcast_to(np.eye(d), (series, 1, d, d))
        return certify_blocks(np.concatenate([same_step, parameters["couplings"]], 1), self.bound)

    def simulate(
        self, rng: np.random.Generator, parameters: Parameters, length: int
    ) -> tuple[np.ndarray, None]:
        """The mean given the past alone is an integral over the whole future, and is not known."""
        from scipy.special import ndtr, ndtri

        couplings = parameters["couplings"]
        series, q, d, _ = couplings.shape
        field = np.zeros((series, d, q + length + q))  # the zero margins pull on nothing
        for _ in range(self._sweeps(parameters, length)):
            # Steps more than q apart are independent given the rest, so they are drawn together.
            for first in range(q + 1):
                times = np.arange(q + first, q + length, q + 1)
                centre = np.zeros((series, d, len(times)))
                for lag, block in enumerate(couplings.swapaxes(0, 1), start=1):
                    centre -= block @ field[..., times - lag]
                    centre -= block.swapaxes(1, 2) @ field[..., times + lag]
                share = rng.uniform(ndtr(-self.bound - centre), ndtr(self.bound - centre))
                field[..., times] = centre + ndtri(share)
        inside = np.nextafter(np.float32(self.bound), np.float32(0))  # rounding must not leave it
        return field[..., q:-q].astype(np.float32).clip(-inside, inside), None

    def _sweeps(self, parameters: Parameters, length: int) -> int:
        """Each sweep shrinks the Wasserstein distance from the law by the contraction or more."""
        contraction = self.certify(parameters, length).contraction.max()
        if contraction >= 1:
            raise InputError(f"Gibbs sampling needs a contraction under 1, not {contraction:.3g}.")
        return math.ceil(math.log(_TOLERANCE) / math.log(max(contraction, _TOLERANCE)))


@settings
class SeasonalField(BoundedField):
    """The field about a sine and a line. A fixed offset adds no dependence, and can be learned.

    Theorem 4.4 does not ask for a stationary series (Remark 4.3), so these meet its hypothesis.
    """

    amplitude: tuple[float, float] = setting((0.0, 3.0), span(0, 1e6))
    period: tuple[float, float] = setting((4.0, 16.0), span(2))
    rise: tuple[float, float] = setting((-4.0, 4.0), span(-1e6, 1e6))  # over the whole series

    def propose(self, rng: np.random.Generator, count: int, shape: Shape) -> Parameters:
        ranges = {"amplitude": self.amplitude, "period": self.period, "rise": self.rise}
        ranges["phase"] = 0, 2 * np.pi
        field = super().propose(rng, count, shape)
        return {**field, **{name: rng.uniform(*ends, count) for name, ends in ranges.items()}}

    def simulate(
        self, rng: np.random.Generator, parameters: Parameters, length: int
    ) -> tuple[np.ndarray, None]:
        field, _ = super().simulate(rng, parameters, length)
        line = parameters["rise"][:, None] * np.linspace(-0.5, 0.5, length)
        return field + (sine(parameters, length) + line)[:, None], None
