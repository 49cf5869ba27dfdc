"""The Chronos models, with their real weights. They need the `chronos` extra, and a download."""

import numpy as np
import polars as pl
import pytest

import tsloom
from tsloom.forecasting.peers import PEERS, Chronos, installed_peers

pytestmark = [
    pytest.mark.install,
    pytest.mark.skipif(not installed_peers(), reason="chronos-forecasting is not installed"),
]

WAVE = np.sin(np.arange(252) * np.pi / 12)


@pytest.fixture(scope="module")
def peers():
    try:
        return [Chronos(name) for name in PEERS]
    except tsloom.InputError as error:
        pytest.skip(str(error))


def test_they_continue_each_series_target_in_its_own_units(peers):
    noise = np.random.default_rng(0).normal(size=240)
    values = np.array([[1e9 + WAVE[:240], noise], [-1e-9 * WAVE[:240], noise]])
    for peer in peers:
        large, small = peer.predict(values, 12).mean
        np.testing.assert_allclose([large - 1e9, -1e9 * small], [WAVE[240:]] * 2, atol=0.25)


def test_a_backtest_ranks_them_beside_ours(peers):
    noisy = WAVE + 0.1 * np.random.default_rng(0).normal(size=len(WAVE))
    best = tsloom.backtest(pl.DataFrame({"y": noisy}), 12, origins=3).ranking["model"][:3]
    assert set(best) == {"moirai", *PEERS}
