"""What a family of processes is. docs/extending.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from tsloom.series.certificates import Certificate
from tsloom.settings.entries import as_dataclass

Parameters = Mapping[str, np.ndarray]  # each [series, ...]

MAX_VARIATES = 256
MAX_LAGS = 128
MAX_BURN_IN = 10_000
_NUMBERS_PER_GROUP = 2**24


@dataclass(frozen=True)
class Draws:
    """Series of one shape, with the truth about them. Variate 0 is the target."""

    values: np.ndarray  # [series, variate, time]; NaN where missing
    parameters: Parameters = field(default_factory=dict)
    conditional_mean: np.ndarray | None = None  # [series, time], of the target given the past
    certificate: Certificate[Any] | None = None  # of arrays [series], or floats for all
    q: int | None = None  # lags, where the family has an order
    attempts: np.ndarray | None = None  # [series], draws it took to pass the tests; None: one
    family: str | None = None  # set by a mixture, as is the next
    no_certificate: str | None = None

    @property
    def coefficients(self) -> np.ndarray:
        return self.parameters["coefficients"]

    @property
    def noise_variance(self) -> np.ndarray:
        return self.parameters["noise_variance"]


@dataclass(frozen=True)
class Family(ABC):
    """A distribution over processes. Its dataclass fields are its settings in YAML."""

    # Why its series have no certificate, where they have none.
    no_certificate: ClassVar[str] = "The family does not compute one."
    # Raise it when the same settings would give other series, so that stored ones are redone.
    # An edit to a plug-in's Python source does that by itself.
    revision: ClassVar[int] = 1
    is_one_series: ClassVar[bool] = False  # whether every draw is the same
    listed_in: ClassVar[str] = "tsloom.series.families:FAMILIES"

    @classmethod
    def as_plug_in(cls, name: str) -> type[Self]:
        return as_dataclass(cls)

    @property
    def max_variates(self) -> int:
        return 1

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int, length: int) -> Iterator[Draws]:
        """`count` series in all, in a group for each shape, with `rng` as the only randomness."""

    def check(self, section: str) -> None:  # noqa: B027 (optional)
        """Raise an InputError for a setting out of range. `section` is the config's key."""

    def check_feasible(self, section: str, length: int = 2) -> None:  # noqa: B027
        """Raise an InputError if drawing would fail, or take too long."""


def by_shape(
    rng: np.random.Generator,
    count: int,
    ranges: Mapping[str, tuple[int, int]],
    cost: Callable[[Mapping[str, int]], int] = lambda shape: 1,
) -> Iterator[tuple[dict[str, int], int]]:
    """Draw whole numbers uniformly from the ranges: each combination, and a number of series.

    A combination comes in several groups where its series, at `cost` numbers each, are too large.
    """
    ends = np.array(list(ranges.values()))
    drawn = rng.integers(ends[:, 0], ends[:, 1], size=(count, len(ends)), endpoint=True)
    # As one number each, in the same order: sorting whole rows is far slower.
    codes, sizes = np.unique(np.ravel_multi_index(drawn.T, ends[:, 1] + 1), return_counts=True)
    combinations = np.transpose(np.unravel_index(codes, ends[:, 1] + 1))
    for numbers, size in zip(combinations, sizes, strict=True):
        shape = dict(zip(ranges, numbers.tolist(), strict=True))
        most = max(1, _NUMBERS_PER_GROUP // cost(shape))
        for start in range(0, size, most):
            yield shape, int(min(most, size - start))


def log_uniform(
    rng: np.random.Generator, ends: tuple[float, float], size: int | tuple[int, ...]
) -> np.ndarray:
    return np.exp(rng.uniform(np.log(ends[0]), np.log(ends[1]), size))
