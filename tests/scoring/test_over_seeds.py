"""Paired comparisons, fits and verdicts, on made-up losses whose truth is known."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

from tsloom.errors import MissingCellError
from tsloom.scoring.expected import Misses
from tsloom.scoring.findings import find
from tsloom.scoring.intervals import mean_over_seeds, ratio_over_seeds
from tsloom.scoring.one_step import stretch_losses
from tsloom.scoring.over_seeds import compare
from tsloom.scoring.results import Score, table
from tsloom.suites.generalization.curves import fit_table
from tsloom.suites.generalization.power_law import fit_power_law
from tsloom.suites.generalization.scores import curve_losses
from tsloom.suites.generalization.view import GeneralizationView
from tsloom.suites.synthetic.cells import context_losses
from tsloom.suites.synthetic.charts import heat_map
from tsloom_pipeline.config.schema import StatedClaim

SIZES = [16, 64, 256, 1024, 4096, 16384]


def losses(shares, seed=0, cells=((1, 1), (2, 1)), series=400, **labels):
    """Each model misses the given share of a signal that the mean misses whole."""
    rng, errors = np.random.default_rng(0), {}
    for cell in cells:
        signal = rng.standard_normal((series, 1)) * rng.exponential(size=(series, 1))
        misses = {
            name: share * signal for name, share in ({"mean": 1, "bayes": 0} | shares).items()
        }
        errors[cell] = Misses(misses, np.ones(series))
    labels = {"experiment": "context", "dataset": "toy", "study": "s", "seed": seed} | labels
    return context_losses(errors, [8], **labels)


def verdict(rows, **claim):
    stated = StatedClaim(text="t", **claim)
    (finding,) = find("c", stated, rows, "", GeneralizationView.measures[stated.metric])
    return finding


def test_with_no_test_noise_the_interval_is_students_over_the_seeds():
    by_seed = np.array([1.0, 1.3, 0.8])
    estimate = mean_over_seeds([np.repeat(by_seed[:, None], 5, axis=1)])
    expected = stats.ttest_1samp(by_seed, 0).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx(expected)


def test_the_interval_of_a_ratio_covers_the_truth_over_seeds_and_series():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        shared = rng.exponential(size=200)
        above = 1.2 * shared + rng.normal(0, 0.3, 200) + rng.normal(0, 0.03, (3, 1))
        below = shared + rng.normal(0, 0.03, (3, 1))
        _, low, high, _ = ratio_over_seeds([above], [below])
        covered += low < 1.2 < high
    assert 0.91 < covered / 400 < 0.98


def test_pairing_finds_a_difference_that_separate_intervals_hide():
    results = compare(losses({"moirai": 0.50, "other": 0.52})).filter(pl.col("d").is_null())
    first, second = (results.filter(model=m, metric="mse") for m in ("moirai", "other"))
    assert second["low"].item() < first["high"].item()
    ratio = results.filter(model="other", versus="moirai").row(0, named=True)
    assert ratio["value"] == pytest.approx(second["value"].item() / first["value"].item())
    assert ratio["low"] > 1
    assert results.filter(model="moirai", metric="skill")["value"].item() == pytest.approx(0.75)


def test_settings_are_compared_only_on_the_same_test_series():
    rows = [
        losses({"moirai": 0.5}, setting="a"),
        losses({"moirai": 0.4}, setting="b"),
        losses({"moirai": 0.4}, setting="c", series=300),
    ]
    results = compare(pl.concat(rows)).filter(pl.col("versus").is_in(["a", "b", "c"]))
    assert set(results.select("setting", "versus").rows()) == {("b", "a")}


def test_series_on_which_a_baseline_diverged_leave_both_sides():
    rows = losses({"moirai": 0.5, "least_squares": 0.5})
    broken = [
        [np.nan if name == "least_squares" and value > 2 else value for value in loss]
        for name, loss in rows.select("model", "loss").rows()
    ]
    results = compare(rows.with_columns(loss=pl.Series(broken)))
    assert set(results.filter(versus="least_squares")["value"].round(12)) == {1.0}


def test_a_stretch_in_which_a_baseline_diverged_leaves_both_sides():
    errors = np.random.default_rng(0).standard_t(2, 400)
    rival = np.where(abs(errors) > 8, np.nan, errors)
    column = {"moirai": errors, "mean": 2 * errors, "ar_1": rival}
    rows = stretch_losses({8: [column]}, experiment="real", dataset="toy", seed=0)
    finding = verdict(rows, experiment="real", versus=("ar_1",), at_most=1.01)
    assert (finding.value, finding.verdict) == (pytest.approx(1), "supported")
    assert "diverged" in finding.note


def test_a_missing_or_non_finite_cell_is_an_error():
    both = pl.concat(losses({"moirai": 0.5}, seed=seed) for seed in (0, 1))
    gap = both.filter(~((pl.col("model") == "moirai") & (pl.col("seed") == 1) & (pl.col("d") == 2)))
    with pytest.raises(MissingCellError, match="moirai with seed 1 has no score on toy at d 2"):
        compare(gap)
    with pytest.raises(MissingCellError, match="not finite"):
        compare(losses({"moirai": np.nan}))
    with pytest.raises(MissingCellError, match="not finite"):
        verdict(losses({"moirai": np.nan}), metric="skill", at_least=0)
    with pytest.raises(MissingCellError, match="d 9, q 9"):
        verdict(both, metric="skill", cells=((9, 9),), at_least=0)
    cells = [table([Score("moirai", "mse", 1.0)], d=d, q=q) for d, q in [(1, 1), (1, 2), (2, 1)]]
    with pytest.raises(MissingCellError, match=r"\(2, 2\)"):
        heat_map(pl.concat(cells))


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ((0.3, 0.31, 0.3), "supported"),
        ((0.7, 0.71, 0.7), "not supported"),
        ((0.1, 0.4, 0.6), "undecided"),
    ],
)
def test_a_verdict_follows_the_interval_over_seeds(shares, expected):
    rows = pl.concat(losses({"moirai": share}, seed=seed) for seed, share in enumerate(shares))
    finding = verdict(rows, metric="skill", at_least=0.75)
    assert finding.verdict == expected
    assert finding.value == pytest.approx(1 - np.mean(np.square(shares)))


def test_the_hardest_rival_decides_and_a_test_that_the_mean_passes_says_so():
    rows = losses({"moirai": 0.5, "ar_1": 0.9, "ar_2": 0.3, "ar_5": 2.0})
    hardest = verdict(rows, versus=("ar_1", "ar_2", "ar_5"), at_most=1)
    assert (hardest.versus, hardest.verdict) == ("ar_2", "not supported")
    assert verdict(rows, versus=("ar_1",), at_most=1).note == ""
    assert verdict(rows, versus=("ar_5",), at_most=1).note == "The mean passes this too."


def test_skill_is_undecided_where_bayes_is_no_better_than_the_mean():
    finding = verdict(losses({"moirai": 1.0, "bayes": 1.0}), metric="skill", at_least=0.9)
    assert (finding.value, finding.verdict) == (None, "undecided")


def test_the_fit_equals_scipys_and_its_intervals_cover_the_truth(monkeypatch):
    monkeypatch.setattr(
        "tsloom.suites.generalization.power_law._RESAMPLES", 1
    )  # no test noise here
    rng, sizes, covered = np.random.default_rng(0), np.array(SIZES), []
    for _ in range(100):
        points = (0.05 + 4 * sizes**-0.5) * np.exp(rng.normal(0, 0.05, len(sizes)))
        law = fit_power_law(SIZES, [[np.full((1, 2), point)] for point in points])
        covered += [law.slope.low < -0.5 < law.slope.high, law.floor.low < 0.05 < law.floor.high]
    assert np.mean(covered) >= 0.9
    best, covariance = optimize.curve_fit(
        lambda n, a, slope, floor: np.log(floor + a * n**slope),
        sizes,
        np.log(points),
        [4, -0.5, 0.05],
    )
    assert (law.amplitude, law.slope.value, law.floor.value) == pytest.approx(best, rel=1e-3)
    margin = stats.t.ppf(0.975, 3) * np.sqrt(covariance[1, 1])
    assert law.slope.high - law.slope.value == pytest.approx(margin, rel=1e-2)


def test_too_few_or_negative_points_give_no_fit():
    assert fit_power_law(SIZES[:3], [[np.ones((1, 2))]] * 3) is None
    assert fit_power_law(SIZES[:4], [[np.ones((1, 2)) * x] for x in (3, 2, 1, -1)]) is None


def test_a_curve_against_n_is_fitted_from_the_losses():
    signal = np.random.default_rng(0).standard_normal((500, 1))
    signal /= np.sqrt((signal**2).mean())
    misses = {f"moirai@{n}": signal * np.sqrt(0.1 + 8 / n) for n in SIZES}
    errors = Misses(misses | {"mean": signal, "bayes": 0 * signal}, np.ones(500))
    rows = curve_losses(
        {(1, 1): errors},
        SIZES,
        experiment="generalization",
        dataset="toy",
        context=8,
        length=9,
        seed=0,
    )
    fit = dict(fit_table(rows).select("metric", "value").rows())
    ratio = (0.1 + 8 / SIZES[-1]) / (0.1 + 8 / SIZES[0])
    expected = {"slope": -1, "floor": 0.1, "amplitude": 8, "excess_ratio": ratio, "largest_miss": 1}
    logs = np.log(SIZES), np.log(0.1 + 8 / np.array(SIZES))
    stretches = np.diff(logs[1]) / np.diff(logs[0])
    expected |= {"steepest_slope": stretches[0], "flattest_slope": stretches[-1]}
    assert fit == pytest.approx(expected | {"plain_slope": np.polyfit(*logs, 1)[0]}, rel=1e-4)
    steep = {"experiment": "generalization", "metric": "slope", "at_most": -0.5}
    assert verdict(rows, **steep).verdict == "supported"
    assert verdict(rows.filter(n=16), **steep).verdict == "undecided"
