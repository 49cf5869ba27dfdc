"""Random settings [series] and paths [time, series], for all the series of a block at once."""

from dataclasses import dataclass

import numpy as np

from tsloom.series.family import log_uniform


@dataclass(frozen=True)
class Dice:
    rng: np.random.Generator
    count: int
    length: int

    @property
    def time(self) -> np.ndarray:
        return np.arange(self.length, dtype=np.float32)[:, None]

    def chance(self, share: float | np.ndarray) -> np.ndarray:
        return self.rng.random(self.count) < share

    def uniform(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, self.count).astype(np.float32)

    def log_uniform(self, low: float, high: float) -> np.ndarray:
        return log_uniform(self.rng, (low, high), self.count).astype(np.float32)

    def normal(self, mean: float = 0, deviation: float = 1) -> np.ndarray:
        return self.rng.normal(mean, deviation, self.count).astype(np.float32)

    def noise(self) -> np.ndarray:
        return self.rng.standard_normal((self.length, self.count), dtype=np.float32)

    def events(self, rate: np.ndarray) -> np.ndarray:
        return self.rng.random((self.length, self.count), dtype=np.float32) < rate

    def drift(self, scale: np.ndarray, shocks: np.ndarray | None = None) -> np.ndarray:
        """A stationary AR(1) of variance 1, which forgets over `scale` steps."""
        shocks = self.noise() if shocks is None else shocks
        memory = np.exp(-1 / scale).astype(np.float32)
        path = shocks * np.sqrt(1 - memory**2)
        path[0] = self.normal()
        return remembered(path, memory)

    def smooth(self, scale: np.ndarray, shocks: np.ndarray | None = None) -> np.ndarray:
        """Like `drift`, with a slope that itself drifts."""
        path = self.drift(scale, shocks)
        memory = np.exp(-1 / scale).astype(np.float32)
        path[0] = (path[0] + self.normal()) / 2
        path[1:] *= 1 - memory
        return remembered(path, memory) * np.float32(2**0.5)

    def some(self, share: float) -> tuple[np.ndarray, "Dice"]:
        """The places of that share of the series, and dice for those alone."""
        places = np.flatnonzero(self.chance(share))
        return places, Dice(self.rng, len(places), self.length)


def remembered(path: np.ndarray, memory: np.ndarray) -> np.ndarray:
    """Adds to each step `memory` times the one before, in place. Both ways agree exactly."""
    from scipy.signal import lfilter

    steps, series = path.shape
    if steps > 16 * series:
        for own, weight in zip(path.T, memory, strict=True):
            own[:] = lfilter(np.ones(1, own.dtype), np.array([1, -weight], own.dtype), own)
    else:
        for step in range(1, steps):
            path[step] += memory * path[step - 1]
    return path


def standard(path: np.ndarray, axis: int = 0) -> np.ndarray:
    centred = path - path.mean(axis, keepdims=True)
    return centred / (centred.std(axis, keepdims=True) + np.float32(1e-12))


def held(path: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Each value repeats until the next of `changes`."""
    places = np.arange(path.size).reshape(path.shape)
    return path.take(np.maximum.accumulate(np.where(changes, places, places[:1]), axis=0))
