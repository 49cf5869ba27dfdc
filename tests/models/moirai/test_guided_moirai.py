"""guided_moirai's guides, against series whose truth is known, and what its network may see."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from support import make_dataset, random_network
from tsloom.lake.storage import Location
from tsloom.models.folders import StoredModel, load_model, save_model
from tsloom.models.forecaster import as_forecaster
from tsloom.models.moirai.guided.architecture import LEVELS
from tsloom.models.moirai.guided.cycles import find_periods, profiles_of
from tsloom.models.moirai.guided.long_cycle import long_cycle_of
from tsloom.models.moirai.guided.regression import effect_of
from tsloom.models.moirai.guided.series import without_spikes
from tsloom.models.moirai.guided.target import Target
from tsloom.training.config import Recipe
from tsloom.training.loop import train
from tsloom.training.objective import window_loss

TOY = {"architecture": "guided_moirai", "patch": 8, "history": 128, "horizon": 48, "coarse": 3}
TOY |= {"outer_width": 16, "outer_layers": 1}


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def model():
    return as_forecaster(StoredModel(random_network(**TOY).eval(), 384))


@pytest.mark.parametrize("day", [24, 96, 288])
def test_a_day_and_a_week_are_found(random, day):
    time = np.arange(21 * day)
    values = (2 + np.sin(2 * np.pi * time / day)) * np.where(time // day % 7 < 5, 1, 0.3)
    noisy = torch.tensor(values + 0.1 * random.normal(size=(4, len(time)))).float()
    assert find_periods(noisy).steps.tolist() == [[day, 7 * day]] * 4


def test_a_profile_continues_its_cycle_through_gaps():
    values = torch.arange(5.0).repeat(6)[None]
    values[0, [-2, -7]] = torch.nan
    profiles = profiles_of(values, torch.tensor([[5, 10]]), 12)
    np.testing.assert_allclose(profiles.paths, np.tile(np.arange(12) % 5, (1, 2, 4, 1)), atol=1e-5)


def effect(target, known):
    own = Target.of(torch.tensor(target), torch.tensor(known), 512)
    found = effect_of(own.values, own.zero, torch.tensor(known), find_periods(own.values))
    return found.factor.numpy(), (found.shift * own.scale).numpy()


def test_a_covariates_effect_is_found_beside_a_cycle_and_a_walk(random):
    driver, noise, steps, *useless = random.normal(size=(5, 20, 430))
    target = 3 * np.sin(np.arange(430) * np.pi / 6) + 0.2 * steps.cumsum(1) + 0.5 * noise
    known = np.stack([driver, *(one.cumsum(1) for one in useless)], axis=1)
    _, shift = effect((target + 2 * driver)[:, :400], known)
    assert np.std(shift[:, 400:] - 2 * driver[:, 400:], axis=1).mean() < 0.2
    _, shift = effect(target[:, :400], known)
    assert np.std(shift[:, 400:], axis=1).mean() < 0.05


def test_a_promotion_that_multiplies_is_taken_so(random):
    is_on = random.random((10, 330)) < 0.2
    usual = np.exp(np.sin(np.arange(330) * 2 * np.pi / 7) + 0.03 * random.normal(size=is_on.shape))
    target = (usual * np.where(is_on, 2, 1))[:, :300]
    factor, shift = effect(target, is_on[:, None] * 1.0)
    last = target[:, -1:]
    bare = (target - last - shift[:, :300]) / factor[:, :300] + last
    for is_high in (usual[:, :300] > 1.5, usual[:, :300] < 0.7):
        on, off = (
            np.median((bare / usual[:, :300])[is_high & (is_on[:, :300] == way)]) for way in (1, 0)
        )
        assert on / off == pytest.approx(1, abs=0.1)


def test_a_period_beside_a_calendars_is_told_from_it(random):
    values = np.sin(2 * np.pi * np.arange(6000) / 169) + 0.3 * random.normal(size=(4, 6000))
    assert find_periods(torch.tensor(values).float()).steps[:, 0].tolist() == [169] * 4


@pytest.mark.parametrize("weekend", [0, 1])
def test_the_weekdays_effect_is_found_only_where_there_is_one(random, weekend):
    time = np.arange(1680 + 168)
    week = weekend * (time // 24 % 7 >= 5)
    values = np.sin(time * np.pi / 12) - week + 0.2 * random.normal(size=(4, len(time)))
    past = torch.tensor(values[:, :1680]).float()
    found = long_cycle_of(past, find_periods(past), 512, 168).effect[:, 512:].numpy()
    assert np.std(found + week[1680:], axis=1).max() < (0.12 if weekend else 0.03)


def test_a_covariate_with_no_future_reaches_the_network_as_a_past_one(random):
    lead, noise = random.normal(size=(2, 3, 306))
    rows = torch.tensor(np.stack([lead[:, :-6] + 0.1 * noise[:, 6:], lead[:, 6:]], axis=1)).float()
    past, network = rows[..., :-6], random_network(**TOY)
    torch.nn.init.zeros_(network.head.weight)
    fan = network(past, torch.full((3, 2, 6), torch.nan))
    median = fan.target.last + fan.target.scale * fan.quantiles[:, len(LEVELS) // 2]
    assert (median - rows[:, 0, -6:]).abs().mean() < 0.3


def test_an_old_spike_is_drawn_in_and_a_fresh_shift_is_not():
    wave = torch.arange(100.0).sin().repeat(2, 1)
    wave[0, 50], wave[1, -1] = 1000, 1000
    calm = without_spikes(wave)
    assert (calm[0].max() < 5, calm[1, -1].item()) == (True, 1000)


def test_training_does_not_show_it_the_targets_future(random):
    network, seen = random_network(**TOY), []
    network.register_forward_pre_hook(lambda _, given: seen.extend(given))
    values = torch.tensor(random.normal(size=(2, 2, 100))).float()
    window_loss(network, values, 16, Recipe())
    assert torch.equal(seen[0], values[..., :84])
    assert (seen[1][:, 0].isnan().all(), torch.equal(seen[1][:, 1], values[:, 1, 84:])) == (
        True,
        True,
    )


def test_an_empty_or_constant_series_in_a_batch_leaves_the_gradients_finite(random):
    network, values = random_network(**TOY), torch.tensor(random.normal(size=(4, 3, 200))).float()
    values[0], values[1], values[2, 0, :-16], values[3, 1] = torch.nan, 7, torch.nan, torch.nan
    window_loss(network, values, 16, Recipe()).objective.backward()
    assert all(one.grad.isfinite().all() for one in network.parameters() if one.grad is not None)


def test_a_forecast_depends_on_neither_padding_nor_the_horizon_nor_the_units(model, random):
    values = np.sin(np.arange(300) / 3) + 0.2 * random.normal(size=(3, 1, 300))
    whole = model.predict(values, 48).quantiles
    padded = np.pad(values, ((0, 0), (0, 1), (70, 0)), constant_values=np.nan)
    np.testing.assert_allclose(model.predict(padded, 48).quantiles, whole, atol=1e-3)
    np.testing.assert_allclose(model.predict(1e9 * values, 48).quantiles / 1e9, whole, atol=1e-3)
    for horizon in (1, 16, 30):
        np.testing.assert_allclose(
            model.predict(values, horizon).quantiles, whole[:, :horizon], atol=1e-3
        )


def test_any_levels_come_in_order_also_past_its_horizon(model, random):
    levels = [0.01, 0.03, 0.1, 0.5, 0.77, 0.99]
    values, future = np.split(random.normal(size=(2, 2, 200)), [80], axis=2)
    future[:, 0] = np.nan
    quantiles = model.predict(values, 120, future, levels).quantiles
    assert (np.diff(quantiles) > 0).all()
    np.testing.assert_array_equal(
        quantiles[..., 3], model.predict(values, 120, future).quantiles[..., 4]
    )


def test_it_trains_around_a_patch_model_that_stays_as_it_is(tmp_path):
    config = random_network(**TOY).config
    inner = random_network(**vars(config.inner))
    save_model(start := Location.of(tmp_path / "inner"), StoredModel(inner, 128))
    data = make_dataset(tmp_path / "data", 16, length=200)
    recipe = Recipe(steps=4, batch_size=4, context=150, shorter=0.5, freeze=("inner",))
    for name, frozen in (("fixed", ("inner",)), ("free", ())):
        trained = train(
            tmp_path / name, data, data, config, replace(recipe, freeze=frozen), start=start
        )
        pairs = zip(
            load_model(trained.model).network.inner.parameters(), inner.parameters(), strict=True
        )
        assert all(torch.equal(*pair) for pair in pairs) == bool(frozen)
