"""Augmentations of lifelike series: two made into one, and then filtered, summed or thinned."""

from collections.abc import Iterator

import numpy as np

from tsloom.series.families.lifelike import Lifelike
from tsloom.series.families.lifelike.dice import Dice, held, standard
from tsloom.series.families.lifelike.recording import record
from tsloom.series.family import Draws
from tsloom.settings import between, setting, settings


@settings
class Blends(Lifelike):
    filtered: float = setting(0.6, between(0, 1))  # the share of series that pass through a filter

    def draw(self, rng: np.random.Generator, count: int, length: int) -> Iterator[Draws]:
        dice = Dice(rng, count, length)
        season, rest, shape, period, _ = self.signal(dice)
        first = standard(record(dice, season, rest, shape))
        # A partner from the same block, mostly with the same period.
        order, partner = np.argsort(period, kind="stable"), np.empty(count, int)
        partner[order] = np.roll(order, 1)
        second = first[:, np.where(dice.chance(0.7), partner, rng.permutation(count))]

        size = dice.log_uniform(0.2, 2)
        is_second = dice.events(dice.log_uniform(0.001, 0.02)).cumsum(axis=0) % 2
        other_regime = np.where(dice.chance(0.5), first, second) * size + dice.normal(0, 1.5)
        joins = [
            first,
            first + size * second,
            (first - first.min(axis=0)) * np.exp(0.3 * size * second.clip(-3, 3)),
            np.where(is_second, other_regime, first),
        ]
        values = np.choose(rng.choice(len(joins), count, p=(0.3, 0.3, 0.15, 0.25)), joins)
        places, some = dice.some(self.filtered)
        values[:, places] = _filtered(some, values[:, places], period[places])
        yield Draws(values.T[:, None], {"period": period.round(2)})


def _filtered(dice: Dice, values: np.ndarray, period: np.ndarray) -> np.ndarray:
    """A moving mean, inertia, changes, a total that restarts each cycle, or slower readings."""
    time, sums = dice.time.astype(int), values.cumsum(axis=0)
    span = np.maximum(2, dice.log_uniform(0.04, 1.2) * np.minimum(period, 48)).astype(int)
    before = np.take_along_axis(sums, (time - span).clip(min=0), axis=0) * (time >= span)
    above = values - np.quantile(values, 0.2, axis=0)
    totals = np.maximum(above, 0).cumsum(axis=0)
    restarts = (time + dice.rng.integers(1000, size=dice.count)) % np.maximum(
        period.round(), 4
    ) == 0
    filters = [
        (sums - before) / np.minimum(time + 1, span),
        dice.drift(0.5 * span, values),
        np.diff(values, axis=0, prepend=values[:1]),
        totals - held(totals, restarts),
        held(values, time % np.minimum(span, 6) == 0),
    ]
    kind = dice.rng.choice(len(filters), dice.count, p=(0.4, 0.35, 0.12, 0.08, 0.05))
    return np.choose(kind, filters) + dice.chance(0.5) * dice.log_uniform(0.01, 0.2) * dice.noise()
