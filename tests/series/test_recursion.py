import numpy as np
import pytest

from tsloom.series.recursion import autoregress


@pytest.mark.parametrize("lags", [1, 3, 9])
@pytest.mark.parametrize("series", [1, 4, 50], ids=["one", "few and long", "many and short"])
def test_the_recursion_is_that_of_a_plain_loop(lags, series):
    rng = np.random.default_rng(0)
    weights, drive = rng.normal(0, 0.3 / lags, (series, lags)), rng.standard_normal((60, series))
    path = np.zeros((lags + 60, series))
    for step, push in enumerate(drive):
        path[step + lags] = push + (weights.T[::-1] * path[step : step + lags]).sum(0)
    np.testing.assert_allclose(autoregress(weights, drive), path[lags:], atol=1e-13)
