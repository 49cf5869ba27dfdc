"""What every family must do, alone and in a mixture."""

import json
import re
from collections import Counter
from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl
import pytest

import tsloom
from support import ROOT, make_dataset
from tsloom.lake.card import Card, tally
from tsloom.series.certified import CertifiedFamily
from tsloom.series.families import FAMILIES
from tsloom.series.families.lifelike.dice import remembered
from tsloom.series.gaps import at_last_observed
from tsloom.series.priors import Component, Mixture

LIFELIKE = ("lifelike", "blends", "driven", "weeks", "walks")  # with no conditional mean
SYNTHETIC = [name for name in FAMILIES if name not in ("file", "corpus")]
CERTIFIED = [name for name, family in FAMILIES.items() if issubclass(family, CertifiedFamily)]


def mixture(**weights):
    return Mixture({name: Component(FAMILIES[name](), name, w) for name, w in weights.items()})


def draw(name, count, length=24):
    return list(mixture(**{name: 1}).draw(np.random.default_rng(0), count, length))


@pytest.mark.parametrize("name", SYNTHETIC)
def test_a_shard_holds_the_parameters_and_a_certificate_or_the_reason(name, tmp_path):
    mixture(**{name: 1}).check_feasible("{}", 17)
    rows = pl.from_arrow(make_dataset(tmp_path, 50, prior=mixture(**{name: 1})).read(0, 50))
    assert set(rows["family"]) == {name}
    certificate = rows.select("alpha_log", "alpha_log_steps", "contraction", "bound")
    nulls = set(certificate.null_count().row(0)), rows["no_certificate"].null_count()
    assert nulls == (({0}, 50) if name in CERTIFIED else ({50}, 0))
    row = rows.row(0, named=True)
    typed = {key for key in ("coefficients", "noise_variance") if row[key] is not None}
    assert typed | set(json.loads(row["parameters"] or "{}")) == set(draw(name, 1)[0].parameters)


@pytest.mark.parametrize(
    "name",
    [name for name in SYNTHETIC if name not in ("bounded_field", "seasonal_field", *LIFELIKE)],
)
def test_nothing_in_the_past_predicts_what_the_conditional_mean_misses(name):
    groups = draw(name, 3000)
    target = np.concatenate([draws.values[:, 0] for draws in groups])
    last_variate = np.concatenate([draws.values[:, -1] for draws in groups])
    mean = np.concatenate([draws.conditional_mean for draws in groups])
    miss = (target - mean)[:, 2:]
    assert 0.05 < miss.var() < 0.95 * target.var()
    for known in (1, mean[:, 2:], target[:, 1:-1], target[:, :-2], abs(last_variate[:, 1:-1])):
        products = (miss * known).mean(axis=1)
        assert abs(products.mean()) < 4 * products.std() / np.sqrt(len(products))


@pytest.mark.parametrize("name", CERTIFIED)
def test_a_certificate_can_be_required(name):
    family = replace(FAMILIES[name](), require="contraction")
    if "d" in family.orders:
        family = replace(family, d=(2, 2), q=(1, 2))
    groups = list(family.draw(np.random.default_rng(0), 40, 16))
    assert max(draws.certificate.contraction.max() for draws in groups) < 1


@pytest.mark.parametrize("name", ["var", "arma", "gaussian_process", "bounded_field"])
def test_a_hopeless_family_names_a_setting_that_it_has(name):
    family = replace(FAMILIES[name](), require="alpha_log_steps", bound=90.0)
    if name == "bounded_field":
        family = replace(family, alpha_log_steps=(1.0, 2.0))
    with pytest.raises(
        tsloom.InputError, match=rf"keeps \d+ of .*lower here\.{min(family.looseners())}"
    ):
        family.check_feasible("here", 32)


def test_a_mixture_keeps_its_weights_and_its_card_counts_them(tmp_path):
    data = make_dataset(tmp_path / "a", 5000, 1500, prior=mixture(ar=3, counts=1, arma=1))
    reordered = make_dataset(tmp_path / "b", 5000, prior=mixture(arma=1, counts=1, ar=3))
    assert data.read(0, 5000).equals(reordered.read(0, 5000))

    rows, card = pl.from_arrow(data.read(0, 5000)), Card.of(data, tally(data))
    counts, figures, ar = Counter(rows["family"]), card.metrics(), rows.filter(family="ar")
    assert counts == pytest.approx({"ar": 3000, "counts": 1000, "arma": 1000}, rel=0.1)
    assert {name: figures[f"{name}/series"] for name in counts} == counts
    assert figures["ar/rejection_rate"] == pytest.approx(1 - 1 / ar["attempts"].mean())
    assert figures["ar/contraction/median"] == pytest.approx(ar["contraction"].median())
    assert figures["ar/contraction/share_holding"] == pytest.approx((ar["contraction"] < 1).mean())
    assert "counts/contraction/median" not in figures
    assert "counts has no certificate. Its values are counts" in card.markdown()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda n, t: tsloom.Draws(np.zeros((n, t))), "values must have shape"),
        (lambda n, t: tsloom.Draws(np.zeros((n, 2, t))), "max_variates=1"),
        (lambda n, t: tsloom.Draws(np.full((n, 1, t), np.inf)), "not all finite"),
        (lambda n, t: tsloom.Draws(np.full((n, 1, t), np.nan)), "is all NaN"),
        (lambda n, t: tsloom.Draws(np.zeros((n + 1, 1, t))), "drew 3 series when asked for 2"),
        (lambda n, t: tsloom.Draws(np.zeros((n, 1, t)), {"a": 1.0}), "parameter a must have"),
        (lambda n, t: tsloom.Draws(np.random.default_rng().random((n, 1, t))), "same seed"),
        (lambda n, t: tsloom.Draws([[[0.0] * t]] * n), "numpy arrays"),
        (lambda n, t: tsloom.Draws(np.zeros((n, 1, t)), np.zeros((n, t))), "second argument"),
        (lambda n, t: tsloom.Draws(np.zeros((n, 1, t)), {}, np.full((n, t), np.inf)), "means are"),
        (lambda n, t: tsloom.Draws(np.zeros((n, 1, t)), certificate=0.3), "tsloom.Certificate"),
        (lambda n, t: np.zeros((n, 1, t)), "must yield tsloom.Draws"),
    ],
)
def test_a_faulty_family_is_refused(make, message):
    @dataclass(frozen=True)
    class Faulty(tsloom.Family):
        def draw(self, rng, count, length):
            yield make(count, length)

    with pytest.raises(tsloom.InputError, match=message):
        Mixture({"mine": Component(Faulty(), "mine")}).check_feasible("{}", 9)


def test_one_certificate_can_serve_all_of_a_familys_series(tmp_path):
    @dataclass(frozen=True)
    class White(tsloom.Family):
        def draw(self, rng, count, length):
            values = rng.standard_normal((count, 1, length))
            yield tsloom.Draws(values, certificate=tsloom.dobrushin([0.0]))

    data = make_dataset(tmp_path, 3, prior=Mixture({"white": Component(White(), "white")}))
    assert data.read(0, 3)["contraction"].to_pylist() == [0, 0, 0]


def test_a_family_can_leave_values_out_and_its_card_says_how_many(tmp_path):
    @dataclass(frozen=True)
    class Patchy(tsloom.Family):
        def draw(self, rng, count, length):
            values = rng.standard_normal((count, 1, length))
            yield tsloom.Draws(np.where(rng.random(values.shape) < 0.25, np.nan, values))

    prior = Mixture({"patchy": Component(Patchy(), "patchy")} | mixture(ar=1).families)
    prior.check_feasible("{}", 17)
    data = make_dataset(tmp_path, 1000, prior=prior)
    card = Card.of(data, tally(data))
    assert card.metrics()["patchy/missing"] == pytest.approx(0.25, abs=0.02)
    assert "ar/missing" not in card.metrics()
    assert "patchy lacks 2" in card.markdown()


def test_a_series_with_gaps_is_scored_at_its_last_observed_value():
    nan = np.nan
    targets = np.array([[1, 2, 3, 4], [1, nan, 3, nan], [nan, nan, 3, nan], [nan] * 4])
    values = np.stack([targets, np.tile([5.0, 6, 7, 8], (4, 1))], axis=1)
    past, truth, mean = at_last_observed(values, targets + 0.5)
    np.testing.assert_equal(past, [[[1, 2, 3], [5, 6, 7]], [[nan, 1, nan], [nan, 5, 6]]])
    assert (truth.tolist(), mean.tolist()) == ([4, 3], [4.5, 3.5])


def test_large_series_are_drawn_a_few_at_a_time():
    family = FAMILIES["ar"](d=(128, 128), q=(63, 63), scale=0.1)
    first = next(family.draw(np.random.default_rng(0), 1000, 8))
    assert first.values.shape == (15, 128, 8)


@pytest.mark.parametrize("name", [name for name in SYNTHETIC if name != "ar"])
def test_the_manual_lists_every_setting(name):
    entries = re.split(r"\n\n|\n- ", (ROOT / "docs" / "data.md").read_text())
    (line,) = [entry for entry in entries if entry.lstrip("- ").startswith(f"`{name}` ")]
    shared = {"require", "bound", "burn_in"}
    if name == "seasonal_ar":
        shared |= {item.name for item in fields(FAMILIES["ar"])}
    if name == "seasonal_field":
        shared |= {item.name for item in fields(FAMILIES["bounded_field"])}
    own = {item.name for item in fields(FAMILIES[name])} - shared
    assert {setting for setting in own if f"`{setting}`" not in line} == set()


def test_a_driven_series_follows_its_useful_covariates_and_no_others():
    (draws,) = FAMILIES["driven"](d=(2, 2), leading=0).draw(np.random.default_rng(0), 300, 400)
    changes = np.diff(draws.values.astype(float))
    size = np.linalg.norm(changes, axis=2).prod(axis=1) + 1e-12
    tie, helps = (
        np.abs((changes[:, 0] * changes[:, 1]).sum(axis=1)) / size,
        draws.parameters["useful"] > 0,
    )
    assert helps.mean() == pytest.approx(0.6, abs=0.1)
    assert np.median(tie[~helps]) < 0.06 < 0.15 < np.median(tie[helps])


def test_a_working_week_repeats_better_than_its_days():
    (draws,) = FAMILIES["weeks"](days=(24,), working=1).draw(np.random.default_rng(0), 50, 1000)
    day, week = (
        np.abs(draws.values[..., lag:] - draws.values[..., :-lag]).mean(-1) for lag in (72, 168)
    )
    assert np.mean(week < day) > 0.8


def test_long_series_are_filtered_as_short_ones_are():
    shocks, memory = np.random.default_rng(0).random((2, 200, 20), np.float32)
    few, many = (remembered(shocks[:, :count].copy(), memory[0, :count]) for count in (2, 20))
    np.testing.assert_array_equal(few, many[:, :2])
