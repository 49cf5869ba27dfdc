"""What the model card promises of `tsloom.load()`."""

import re
import runpy

import numpy as np
import pytest
from scipy.signal import lfilter

import tsloom
from support import ROOT, SHARED_DATA
from tsloom.forecasting.naive import SeasonalNaive
from tsloom.models.config import BUNDLED
from tsloom_pipeline.config.presets import load_config


@pytest.fixture(scope="module")
def model():
    return tsloom.load()


@pytest.fixture
def random():
    return np.random.default_rng(0)


def error(model, values, horizon):
    forecast = model.predict(values[..., :-horizon], horizon)
    return np.abs(forecast.quantiles[..., 4] - values[:, 0, -horizon:]).mean()


def test_it_is_the_foundation_preset_and_under_10_mb(model):
    assert model.network.config == load_config("foundation").model
    assert sum(file.stat().st_size for file in BUNDLED.iterdir()) < 10e6


@pytest.mark.parametrize(("period", "length"), [(4, 40), (7, 200), (12, 96), (24, 512), (96, 512)])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_it_beats_seasonal_naive_on_a_noisy_cycle(model, random, period, length, missing):
    phase = 2 * np.pi * np.arange(length + period) / period + random.uniform(0, 7, (30, 1, 1))
    values = np.sin(phase) + 0.5 * np.sin(2 * phase + 1) + 0.3 * random.normal(size=phase.shape)
    values[..., :length][random.random((30, 1, length)) < missing] = np.nan
    assert error(model, values, period) < error(SeasonalNaive(period), values, period)


@pytest.mark.parametrize("horizon", [1, 30, 200])
@pytest.mark.parametrize("memory", [0, 0.8, 1])
def test_its_80_percent_band_covers_about_that(model, random, memory, horizon, request):
    if (memory, horizon) == (1, 200):
        reason = "A limit in the model card: it expects a short walk to come back."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    values = lfilter([1], [1, -memory], random.normal(size=(250, 1, 200 + horizon)))
    low, *_, high = model.predict(values[..., :200], horizon).quantiles[:, -1].T
    assert 0.68 < np.mean((low < values[:, 0, -1]) & (values[:, 0, -1] < high)) < 0.92


def test_a_leading_covariate_helps_and_others_do_no_harm(model, random):
    lead, noise, *others = random.normal(size=(5, 40, 306))
    target = np.sin(np.arange(300) / 2) + lead[:, :-6] + 0.3 * noise[:, 6:]
    values = np.stack([target, *(one[:, 6:].cumsum(1) for one in others), lead[:, 6:]], axis=1)
    alone = error(model, values[:, :1], 6)
    assert error(model, values, 6) < 0.5 * alone
    assert error(model, values[:, :-1], 6) < 1.01 * alone
    low, *_, high = model.predict(values[..., :-6], 6).quantiles.T
    assert 0.68 < np.mean((target[:, -6:] > low.T) & (target[:, -6:] < high.T)) < 0.92


@pytest.mark.parametrize("fault", ["late", "outlier", "crowd"])
def test_a_faulty_covariate_does_no_harm_and_one_among_many_is_found(model, random, fault):
    values = random.normal(size=(20, 40 if fault == "crowd" else 2, 212))
    values[:, 0, 12:] = values[:, -1, :-12] + 0.3 * values[:, 0, 12:]
    if fault != "crowd":
        values[:, 1, slice(188, 200) if fault == "late" else 195] = (
            np.nan if fault == "late" else -9999
        )
    ratio = error(model, values, 12) / error(model, values[:, :1], 12)
    assert ratio == pytest.approx(1, abs=0.02) if fault == "late" else ratio < 0.5


@pytest.mark.parametrize("horizon", [1, 300])
@pytest.mark.parametrize(
    "series",
    [
        [3.0],
        [1, 2],
        [0] * 50,
        [7.5] * 600,
        [0] * 99 + [1],
        [1e300, -1e300] * 9,
        [1e-300, 3e-300] * 9,
    ],
)
def test_odd_series_give_finite_ordered_quantiles(model, series, horizon):
    forecast = model.predict(np.array(series)[None, None], horizon)
    assert np.isfinite([forecast.mean, *forecast.quantiles.transpose(2, 0, 1)]).all()
    assert (np.diff(forecast.quantiles) >= 0).all()
    if len(series) > 1 and len(set(series)) == 1:
        assert (forecast.quantiles == series[0]).all()


def test_missing_steps_at_the_end_are_forecast_over(model):
    series = np.sin(np.arange(100.0))[None, None]
    gappy = np.pad(series, ((0, 0), (0, 0), (0, 5)), constant_values=np.nan)
    np.testing.assert_allclose(model.predict(gappy, 3).mean, model.predict(series, 8).mean[:, 5:])


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="no public data sets")
def test_the_panel_figure_in_the_model_card_holds(model):
    panel = runpy.run_path(str(ROOT / "benchmarks" / "panel.py"))
    relative, coverage = panel["scores"](model, panel["panel"](SHARED_DATA)).T
    stated = re.search(r"geometric mean\) \| ([\d.]+)", (BUNDLED / "README.md").read_text())[1]
    assert np.exp(np.log(relative).mean()) == pytest.approx(float(stated), abs=1e-3)
    assert 0.72 <= coverage.mean() <= 0.88


def test_a_known_covariate_helps_and_noise_costs_under_1_percent(model, random):
    driver, noise, *useless = random.normal(size=(5, 60, 324))
    target = 10 + np.sin(np.arange(324) / 2) + 0.3 * noise

    def miss(target, *known):
        values, future = np.split(np.stack([target, *known], axis=1), [300], axis=2)
        forecast = model.predict(
            values, 24, np.concatenate([np.nan * future[:, :1], future[:, 1:]], 1)
        )
        return np.abs(forecast.quantiles[..., 4] - target[:, 300:]).mean()

    assert miss(target + driver, driver, *useless) < 0.4 * miss(target + driver)
    assert miss(target, useless[0], useless[1].cumsum(1), useless[2] > 1) < 1.01 * miss(target)


def test_it_uses_a_week_of_2016_steps(model, random):
    time = np.arange(3 * 2016 + 720)
    week = (2 + np.sin(2 * np.pi * time / 288)) * np.where((time + 1400) // 288 % 7 < 5, 1, 0.3)
    values = week + 0.1 * random.normal(size=(4, 1, len(time)))
    assert error(model, values, 720) < error(SeasonalNaive(2016), values, 720)


@pytest.mark.parametrize("degrees", [3, 30])
def test_its_95_percent_band_covers_that_on_walks(model, random, degrees):
    walks = random.standard_t(degrees, (400, 1, 324)).cumsum(axis=2)
    low, high = model.predict(walks[..., :300], 24, levels=[0.025, 0.975]).quantiles.T
    assert np.mean((walks[:, 0, 300:] > low.T) & (walks[:, 0, 300:] < high.T)) == pytest.approx(
        0.95, abs=0.025
    )


def test_one_huge_spike_raises_its_error_by_under_half(model, random):
    values = np.sin(np.arange(424) * np.pi / 12) + 0.2 * random.normal(size=(40, 1, 424))
    spiked = values.copy()
    spiked[range(40), 0, random.integers(0, 395, 40)] += 1000
    assert error(model, spiked, 24) < 1.5 * error(model, values, 24)


def planned(model, target, plan, horizon, *past):
    """Medians, with the last steps of the plan known."""
    values, future = np.split(np.stack([target, plan, *past])[None], [-horizon], axis=2)
    future = np.where(np.arange(len(future[0]))[:, None] == 1, future, np.nan)
    return model.predict(values, horizon, future).quantiles[0, :, 4]


@pytest.mark.parametrize(
    ("days", "change", "missing"),
    [
        ([358, 723, 1088], -100, 0),  # rare enough to pass for spikes
        ([*range(19, 1085, 28), 1088], 40, 0),  # regular until now
        ([*np.random.default_rng(1).integers(1080, size=150), 1088], 30, 0.35),
    ],
)
def test_it_follows_a_plan_that_is_rare_or_moves_or_has_gaps(model, random, days, change, missing):
    plan = np.isin(np.arange(1095), days) * 1.0
    target = (100 + change * plan) * (1 + 0.02 * random.normal(size=1095))
    target[:1080][random.random(1080) < missing] = np.nan
    np.testing.assert_allclose(planned(model, target, plan, 10), 100 + change * plan[-10:], atol=4)


def test_a_past_covariate_or_a_code_does_not_cost_it_the_plan(model, random):
    lead, noise, weather = random.normal(size=(3, 612))
    promo = np.r_[random.random(600) < 0.2, 1, 1, 0, 0, 1, 0] * 1.0
    target = 100 + 10 * lead[:-6] + 40 * promo + noise[6:]
    assert np.abs(planned(model, target, promo, 6, lead[6:]) - target[-6:]).max() < 5
    target, weather[300] = 2 * weather + 0.1 * noise, -9999
    assert np.abs(planned(model, target, weather, 6) - target[-6:]).max() < 0.5


def test_a_sparse_series_tails_are_its_own_sales(model, random):
    sales = 10.0 * (random.random((1, 1, 500)) < 0.08)
    low, high = model.predict(sales, 3, levels=[0.01, 0.99]).quantiles[0].T
    assert (low.tolist(), high.tolist()) == ([0] * 3, pytest.approx([10] * 3, rel=0.05))
