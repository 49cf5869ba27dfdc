"""Simulated series in memory, with the truth about them."""

from dataclasses import dataclass

import numpy as np

from tsloom.series.certificates import Certificate


@dataclass(frozen=True)
class Draws:
    """Series of one shape. Variate 0 is the target."""

    values: np.ndarray  # [series, variate, time]
    conditional_mean: np.ndarray  # [series, time], of the target given all earlier values
    coefficients: np.ndarray  # [series, lag, variate], lag 1 first
    noise_variance: np.ndarray  # [series]
    certificate: Certificate[np.ndarray]
    attempts: np.ndarray  # [series], parameter draws it took to pass the prior's tests
