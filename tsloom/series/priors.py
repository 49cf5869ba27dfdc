"""Priors over AR_d(q) processes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tsloom.checks import check_between, check_choice, check_positive, check_range
from tsloom.errors import InputError
from tsloom.series import autoregressive
from tsloom.series.certificates import DEFAULT_BOUND, THRESHOLDS
from tsloom.series.draws import Draws

MAX_VARIATES = 256
MAX_LAGS = 128
LEAST_ACCEPTANCE = 1e-3
_PATIENCE = 20_000  # draws before an acceptance rate is believed


@dataclass(frozen=True)
class ARPrior:
    """d and q are uniform over their ranges; coefficients are N(0, 1) * scale / (qd)^decay."""

    d: tuple[int, int] = (1, 3)
    q: tuple[int, int] = (1, 3)
    noise: tuple[float, float] = (1.0, 1.0)  # the variance is uniform over this range
    test_noise: tuple[float, float] | None = None  # None: as in training
    scale: float = 1.0
    decay: float = 0.5
    max_radius: float = 0.98
    require: str = "none"  # or the certificate that every series must hold
    bound: float = DEFAULT_BOUND
    burn_in: int = 100

    def check(self, section: str) -> None:
        check_range(f"{section}.d", self.d, 1, MAX_VARIATES)
        check_range(f"{section}.q", self.q, 1, MAX_LAGS)
        check_range(f"{section}.noise", self.noise, 1e-12, 1e12)
        check_range(f"{section}.test_noise", self.test_noise or self.noise, 1e-12, 1e12)
        check_positive(f"{section}.scale", self.scale)
        check_between(f"{section}.decay", self.decay, 0, 2)
        check_between(f"{section}.max_radius", self.max_radius, 0.01, 0.9999)
        check_choice(f"{section}.require", self.require, ["none", *THRESHOLDS])
        check_positive(f"{section}.bound", self.bound)
        check_between(f"{section}.burn_in", self.burn_in, 0, 100_000)

    def check_feasible(self, section: str) -> None:
        """Try the corners of the (d, q) ranges, so that a hopeless prior fails before any work."""
        for d in set(self.d):
            for q in set(self.q):
                self._parameters(np.random.default_rng(0), d, q, count=40, section=section)

    def shapes(self, most: int = 5) -> list[tuple[int, int]]:
        """Every (d, q), with each range thinned evenly to `most` values."""
        ds, qs = (sorted({round(x) for x in np.linspace(*ends, most)}) for ends in (self.d, self.q))
        return [(d, q) for d in ds for q in qs]

    def for_testing(self, d: int, q: int) -> "ARPrior":
        return replace(self, d=(d, d), q=(q, q), noise=self.test_noise or self.noise)

    def coefficient_deviation(self, d: int, q: int) -> float:
        return self.scale / (q * d) ** self.decay

    def accepts(self, coefficients: np.ndarray, noise_variance: np.ndarray) -> np.ndarray:
        """[series]: whether each process passes the prior's tests."""
        passed = autoregressive.has_radius_under(coefficients[:, :, 0], self.max_radius)
        if self.require != "none" and passed.any():
            certificate = autoregressive.certify(
                coefficients[passed], noise_variance[passed], self.bound
            )
            passed[passed] = getattr(certificate, self.require) < THRESHOLDS[self.require]
        return passed

    def draw(self, rng: np.random.Generator, count: int, length: int) -> Iterator[Draws]:
        """`count` series, in one group for each (d, q) that comes up."""
        ends = np.array([self.d, self.q])
        shapes = rng.integers(ends[:, 0], ends[:, 1], size=(count, 2), endpoint=True)
        for (d, q), size in zip(*np.unique(shapes, axis=0, return_counts=True), strict=True):
            coefficients, noise, attempts = self._parameters(rng, int(d), int(q), int(size))
            values, mean = autoregressive.simulate(rng, coefficients, noise, length, self.burn_in)
            certificate = autoregressive.certify(coefficients, noise, self.bound)
            yield Draws(values, mean, coefficients, noise, certificate, attempts)

    def _parameters(
        self, rng: np.random.Generator, d: int, q: int, count: int, section: str = "data"
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first `count` draws that pass: coefficients, noise variances and attempts."""
        kept = []
        tried = found = 0
        while found < count:
            if tried >= _PATIENCE and found < LEAST_ACCEPTANCE * tried:
                raise InputError(self._advice(d, q, found, tried, section))
            expected = (count - found) * (tried + 1) // (found + 1)
            size = min(expected + 16, max(16, 2**21 // ((q + 1) * d * d)))
            coefficients = rng.standard_normal((size, q, d)) * self.coefficient_deviation(d, q)
            noise = rng.uniform(*self.noise, size=size)
            passed = np.flatnonzero(self.accepts(coefficients, noise))
            kept.append((coefficients[passed], noise[passed], tried + passed))
            tried += size
            found += len(passed)
        coefficients, noise, positions = (
            np.concatenate(part)[:count] for part in zip(*kept, strict=True)
        )
        return coefficients, noise, np.diff(positions, prepend=-1)

    def _advice(self, d: int, q: int, found: int, tried: int, section: str) -> str:
        mends = [f"lower {section}.scale (now {self.scale:g})"]
        if self.require.startswith("alpha_log"):
            mends.append(f"lower {section}.bound (now {self.bound:g})")
        mends.append(
            f"raise {section}.max_radius"
            if self.require == "none"
            else f"set {section}.require=none"
        )
        return (
            f"The prior keeps {found} of {tried:,} draws at d={d}, q={q}, under one in "
            f"{1 / LEAST_ACCEPTANCE:,.0f}. To loosen it, {', or '.join(mends)}."
        )


PRIORS = {
    "paper": ARPrior(d=(1, 5), q=(1, 5), noise=(0.1, 1.0), test_noise=(1.0, 1.0), decay=1.0),
    "strong": ARPrior(),
    "dobrushin": ARPrior(d=(1, 2), q=(1, 2), require="contraction"),
}
