"""Means and ratios with 95% intervals, over strata of independent observations.

Each stratum counts equally, whatever its size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    value: float
    low: float | None
    high: float | None
    size: int


def mean_of(strata: Sequence[np.ndarray]) -> Estimate:
    value = float(np.mean([stratum.mean() for stratum in strata]))
    size = sum(len(stratum) for stratum in strata)
    if min(len(stratum) for stratum in strata) < 2:
        return Estimate(value, None, None, size)
    error = np.sqrt(sum(stratum.var(ddof=1) / len(stratum) for stratum in strata)) / len(strata)
    margin = float(stdtrit(size - len(strata), 0.975) * error)
    return Estimate(value, value - margin, value + margin, size)


def ratio_of(above: Sequence[np.ndarray], below: Sequence[np.ndarray]) -> Estimate:
    """The ratio of two paired means, by the delta method."""
    denominator = mean_of(below).value
    ratio = mean_of(above).value / denominator
    pairs = zip(above, below, strict=True)
    return mean_of([ratio + (top - ratio * bottom) / denominator for top, bottom in pairs])
