"""A study's generalization curves: over seeds, and fitted against n or T."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tsloom.scoring.claims import Claim
from tsloom.scoring.findings import Measured
from tsloom.scoring.intervals import Estimate, mean_over_seeds
from tsloom.scoring.losses import shapes_of, strata
from tsloom.scoring.names import best_among, variant_of
from tsloom.scoring.over_seeds import TEST
from tsloom.scoring.results import Score, networks_of, table
from tsloom.scoring.skill import Strata, difference, mse_ratio
from tsloom.scoring.words import label
from tsloom.suites.generalization import MIN_SIZES, too_few_sizes
from tsloom.suites.generalization.power_law import PowerLaw, fit_power_law

_POOR_FIT = 1.25


@dataclass(frozen=True)
class Curve:
    """One network's excess risk against n or length, with all else fixed."""

    model: str
    axis: str
    labels: dict[str, str | int]
    sizes: list[int]
    excess: list[Strata]

    def fit(self) -> PowerLaw | None:
        return fit_power_law(self.sizes, self.excess)

    def why_no_fit(self) -> str | None:
        axis = "n" if self.axis == "n" else "T"
        if len(self.sizes) < MIN_SIZES:
            return too_few_sizes(axis, len(self.sizes))
        for size, excess in zip(self.sizes, self.excess, strict=True):
            if np.mean([cell.mean() for cell in excess]) <= 0:
                return (
                    f"The curve of {self.model} against {axis} gets no slope or floor: its excess "
                    f"MSE at {axis} = {size:,} is not above 0. Raise generalization.test_series."
                )
        return None

    @property
    def stretches(self) -> np.ndarray:
        """The slope between each two neighbouring sizes. Empty unless every excess is above 0."""
        means = np.array([np.mean([cell.mean() for cell in one]) for one in self.excess])
        return (
            np.diff(np.log(means)) / np.diff(np.log(self.sizes)) if means.min() > 0 else means[:0]
        )

    def last_over_first(self) -> Estimate | None:
        first = self.excess[0]
        return mse_ratio(self.excess[-1], first) if (mean_over_seeds(first).low or 0) > 0 else None


def curves(losses: pl.DataFrame) -> Iterator[Curve]:
    for axis in ("n", "length"):
        fixed = [key for key in ("study", "setting", *TEST) if key != axis]
        for rows in losses.partition_by(fixed):
            labels = {key: rows[key][0] for key in fixed if key != "test_set"}
            shapes = shapes_of(rows)
            for model in networks_of(rows):
                sizes = sorted(set(rows.filter(model=model)[axis]))
                if len(sizes) < 2 or variant_of(model):
                    continue
                points = [rows.filter(pl.col(axis) == size) for size in sizes]
                excess = [
                    difference(
                        strata(one, model, shapes), strata(one, best_among(one["model"]), shapes)
                    )
                    for one in points
                ]
                yield Curve(model, axis, labels, sizes, excess)


def fit_table(losses: pl.DataFrame) -> pl.DataFrame:
    """A row's n or length is null where the fit runs along it."""
    tables = [table([])]
    for curve in curves(losses):
        scores = []
        if ratio := curve.last_over_first():
            scores.append(Score(curve.model, "excess_ratio", *ratio))
        if len(stretches := curve.stretches):
            scores.append(Score(curve.model, "steepest_slope", float(stretches.min())))
            scores.append(Score(curve.model, "flattest_slope", float(stretches.max())))
        if law := curve.fit():
            scores.append(Score(curve.model, "slope", *law.slope))
            scores.append(Score(curve.model, "plain_slope", *law.plain_slope))
            scores.append(Score(curve.model, "floor", *law.floor))
            scores.append(Score(curve.model, "amplitude", law.amplitude))
            scores.append(Score(curve.model, "largest_miss", law.largest_miss))
        tables.append(table(scores, **curve.labels))
    return pl.concat(tables)


def gaps_over_seeds(results: pl.DataFrame, losses: pl.DataFrame) -> pl.DataFrame:
    """Every seed's gap shares the test series' noise, so it is pooled as the test loss is."""
    keys = ("study", "setting", "experiment", "dataset", "context", "n", "length")
    tables, gaps = [table([])], results.filter(metric="generalization_gap")
    for rows in gaps.sort("seed", maintain_order=True).partition_by(*keys, "model"):
        if len(rows) == 1:
            tables.append(rows.with_columns(seed=pl.lit(None, pl.Int64)))
            continue
        labels, model = {key: rows[key][0] for key in keys}, rows["model"][0]
        same = losses.filter(pl.col(key).eq_missing(value) for key, value in labels.items())
        test = strata(same.filter(model=model), model, shapes_of(same))
        shift = rows["value"].to_numpy() - np.mean([cell.mean(axis=1) for cell in test], axis=0)
        gap = mean_over_seeds([cell + shift[:, None] for cell in test])._replace(size=len(rows))
        tables.append(table([Score(model, "generalization_gap", *gap)], **labels))
    return pl.concat(tables)


def along_curves(claim: Claim, rows: pl.DataFrame, model: str) -> Iterator[Measured]:
    if claim.cells:
        rows = rows.filter(
            pl.any_horizontal((pl.col("d") == d) & (pl.col("q") == q) for d, q in claim.cells)
        )
    own = [curve for curve in curves(rows) if curve.model == model]
    if not own:
        yield Measured(label(claim.metric), None, "It needs several values of n or T.")
    for curve in own:
        axis, other = ("n", "length") if curve.axis == "n" else ("T", "n")
        span = f"{curve.sizes[0]:,}", f"{curve.sizes[-1]:,}"
        fixed = f"{'T' if axis == 'n' else 'n'} = {curve.labels[other]:,}"
        if claim.metric != "excess_ratio":
            law, has_floor = curve.fit(), claim.metric == "slope"
            words = f"Slope of excess MSE{' above its floor' * has_floor}, {axis} from "
            words += f"{' to '.join(span)}, {fixed}"
            why = f"A fit needs {MIN_SIZES} values of {axis}, each with an excess above 0."
            poor = ""
            if law and has_floor and law.largest_miss > _POOR_FIT:
                poor = f"A power law fits badly: it is off by up to {law.largest_miss:.1f} times."
            slope = getattr(law, claim.metric, None)
            yield Measured(words, slope, why, caution=poor, across_trainings=True)
        else:
            words = f"Excess MSE at {axis} = {span[1]} over that at {span[0]}, {fixed}"
            why = "The first is not clearly above 0."
            yield Measured(words, curve.last_over_first(), why, across_trainings=True)
