"""A study's figures over its seeds: paired ones from the losses, and the rest as plain means."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import polars as pl

from tsloom.scoring.intervals import mean_of, mean_over_seeds
from tsloom.scoring.losses import Shape, check_finite, shapes_of, strata
from tsloom.scoring.names import BAYES, best_among, is_baseline
from tsloom.scoring.results import SCHEMA, Score, networks_of, table
from tsloom.scoring.skill import Strata, Yardstick, difference, mse_ratio, skill, where_all_finite

# Within one of these, models were scored on the same series, and can be paired.
TEST = ("experiment", "dataset", "test_set", "context", "n", "length")

_FIGURES = ("value", "low", "high", "count")
_LABELS = [name for name in SCHEMA if name not in (*_FIGURES, "seed")]
# Any other metric that no seed has below 0 is taken to have 0 as its least value.
_SIGNED = ("excess_mse", "gap_closed", "nll", "skill")
_SETTING = ["setting", "dataset", "context", "n", "length"]


def over_seeds(
    results: pl.DataFrame, losses: pl.DataFrame | None, averaged: pl.Expr, yardstick: Yardstick
) -> pl.DataFrame:
    """Each seed's `results`, and then rows with a null seed.

    The losses give intervals that cover both seeds and test series. Rows that `averaged` selects,
    and that the losses do not give, get an interval over the seeds alone.
    """
    horizons = results.select(*_SETTING, "horizon").unique(_SETTING, maintain_order=True)
    paired = table([]) if losses is None else compare(losses, yardstick)
    paired = paired.drop("horizon").join(
        horizons, _SETTING, "left", nulls_equal=True, maintain_order="left"
    )
    chosen = results.filter(averaged)
    rest = chosen.join(paired, _LABELS, "anti", nulls_equal=True, maintain_order="left")
    rows = [*map(_mean, rest.partition_by(_LABELS)), *_changes(chosen)]
    every = pl.concat([results, paired.select(SCHEMA.names()), pl.DataFrame(rows, schema=SCHEMA)])
    # A cell's group, such as unseen_d, is in each seed's own rows.
    cell = ["setting", "model", "d", "q"]
    return every.with_columns(pl.col("group").fill_null(strategy="forward").over(cell))


def compare(losses: pl.DataFrame, yardstick: Yardstick = Yardstick()) -> pl.DataFrame:  # noqa: B008
    """Rows with a null seed, for each cell and pooled over the cells.

    Each network gets an `mse_ratio` against every model before it in its setting, baselines
    included, and against itself in the first setting that has the same test series.
    """
    check_finite(losses)
    rows: list[dict[str, Any]] = []
    for test in losses.partition_by(TEST):
        shapes = shapes_of(test)
        first: dict[str, tuple[str, Strata]] = {}  # each network's first setting, and its losses
        for own in test.partition_by("setting"):
            labels = {key: own[key][0] for key in ("study", "setting", *TEST) if key in SCHEMA}
            models = {name: strata(own, name, shapes) for name in _models(own)}
            earlier = {name: first[name] for name in networks_of(own) if name in first}
            first = {name: (labels["setting"], models[name]) for name in networks_of(own)} | first
            for (d, q), places in _pools(shapes):
                for score, versus in _scores(models, earlier, places, yardstick):
                    rows.append(labels | {"d": d, "q": q, "versus": versus} | vars(score))
    return pl.DataFrame(rows, schema=SCHEMA)


def _models(rows: pl.DataFrame) -> list[str]:
    """Baselines last."""
    return sorted(rows["model"].unique(maintain_order=True), key=is_baseline)


def _pools(shapes: Sequence[Shape]) -> Iterator[tuple[tuple[int | None, int | None], list[int]]]:
    yield (None, None), list(range(len(shapes)))
    yield from ((shape, [place]) for place, shape in enumerate(shapes) if shape[0] is not None)


def _scores(
    models: Mapping[str, Strata],
    earlier: Mapping[str, tuple[str, Strata]],
    places: Sequence[int],
    yardstick: Yardstick,
) -> Iterator[tuple[Score, str | None]]:
    def pick(cells: Strata) -> Strata:
        return [cells[place] for place in places]

    models = {name: pick(cells) for name, cells in models.items()}
    bayes, (metric, worst, best) = best_among(models), yardstick
    best = bayes if best == BAYES else best
    for number, (name, own) in enumerate(models.items()):
        (finite,) = where_all_finite(own)
        if min(cell.shape[1] for cell in finite) == 0:
            continue  # its `diverged` rows say so
        yield Score(name, "mse", *mean_over_seeds(finite).at_least_0()), None
        if bayes in models:
            excess = where_all_finite(difference(own, models[bayes]))[0]
            yield Score(name, "excess_mse", *mean_over_seeds(excess)), None
        if best in models and (found := skill(own, models[worst], models[best])):
            yield Score(name, metric, *found), None
        if is_baseline(name):
            continue
        rivals = [
            (other, cells)
            for place, (other, cells) in enumerate(models.items())
            if place < number or is_baseline(other)
        ]
        if name in earlier:
            rivals.append((earlier[name][0], pick(earlier[name][1])))
        for versus, cells in rivals:
            if found := mse_ratio(own, cells):
                yield Score(name, "mse_ratio", *found), versus


def _mean(seeds: pl.DataFrame) -> dict[str, Any]:
    """Where the seeds agree, as for a baseline, their own interval over the test set stands."""
    row, values = seeds.row(0, named=True) | {"seed": None}, seeds["value"].to_numpy()
    if (values == values[0]).all():
        return row
    value, low, high, count = mean_of([values])
    if low is not None and (values >= 0).all() and row["metric"] not in _SIGNED:
        low = max(low, 0.0)
    return row | dict(zip(_FIGURES, (value, low, high, count), strict=True))


def _changes(results: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """Each network's MSE less that of each one before it, seed by seed."""
    own = results.filter(pl.col("model").is_in(networks_of(results)), metric="mse")
    for test in own.partition_by([name for name in _LABELS if name != "model"]):
        for first, second in combinations(
            test.sort("seed", maintain_order=True).partition_by("model"), 2
        ):
            if len(first) > 1 and first["seed"].equals(second["seed"]):
                change = mean_of([(second["value"] - first["value"]).to_numpy()])
                labels = {"seed": None, "metric": "mse_change", "versus": first["model"][0]}
                yield second.row(0, named=True) | labels | dict(zip(_FIGURES, change, strict=True))
