"""Fast readings with several long cycles at once: a day, a working week and a year."""

from collections.abc import Iterator

import numpy as np

from tsloom.series.families.lifelike.dice import Dice, held, standard
from tsloom.series.families.lifelike.recording import above_zero, record
from tsloom.series.families.lifelike.seasons import seasons
from tsloom.series.family import Draws, Family
from tsloom.settings import between, setting, settings

_YEAR = 365.25  # days


@settings
class Weeks(Family):
    days: tuple[int, ...] = setting((1, 24, 24, 24, 48, 96, 144, 288), between(1, 1440))  # in steps
    working: float = setting(0.65, between(0, 1))  # the share of series that follow the week

    no_certificate = "It is neither Gaussian nor stationary."

    def draw(self, rng: np.random.Generator, count: int, length: int) -> Iterator[Draws]:
        dice = Dice(rng, count, length)
        day = rng.choice(self.days or (24,), count).astype(np.float32)
        works, nothing = dice.chance(self.working), np.zeros(count, np.float32)
        days = (dice.time + rng.integers(7 * day.astype(int))) / day
        is_new_day, weekday = np.diff(days // 1, axis=0, prepend=-1) > 0, (days % 7).astype(int)
        (busy, shape), (idle, _) = (seasons(dice, np.maximum(day, 2), nothing, works) for _ in "ab")
        is_open = np.abs(days % 1 - 0.5) < dice.uniform(0.15, 0.35)
        busy = np.where(
            dice.chance(0.25) & works, is_open * (2 + 0.5 * busy), busy - shape.min(axis=0)
        )
        busy, idle, shape = (
            np.where(day > 1, one, flat) for one, flat in ((busy, 3), (idle, 0), (shape, 0))
        )

        holidays = _holidays(dice, days, is_new_day)
        is_off = works & ((weekday >= np.where(dice.chance(0.85), 5, 6)) | holidays)
        by_day = (
            rng.standard_normal((7, count), dtype=np.float32) * works * dice.log_uniform(0.01, 0.3)
        )
        mood = dice.log_uniform(0.01, 0.35) * held(
            dice.drift(day * dice.log_uniform(0.3, 10)), is_new_day
        )
        weekend = (
            np.maximum(dice.uniform(-0.2, 1), 0) * busy
            + dice.chance(0.6) * dice.uniform(0, 0.5) * idle
        )
        season = np.where(is_off, weekend, busy) * np.exp(
            np.take_along_axis(by_day, weekday, 0) + mood
        )
        _, routine = seasons(dice, 7 * day, nothing, works)  # such as a job that runs each week
        season = season + works * dice.chance(0.3) * dice.log_uniform(0.2, 4) * routine

        turn = 2 * np.pi * days / _YEAR + dice.uniform(0, 7)
        year = np.sin(turn) + dice.normal(0, 0.3) * np.sin(2 * turn + dice.uniform(0, 7))
        _, peaked = seasons(dice, _YEAR * day, nothing, works)
        year = np.where(dice.chance(0.5), year, 0.7 * peaked)
        spells = dice.smooth(day * dice.log_uniform(0.05, 2.5) + 0.3)
        jitter = dice.drift(day * dice.log_uniform(0.005, 0.3) + 0.1) * np.exp(
            dice.uniform(0, 0.5) * standard(season).clip(-2, 2)
        )
        slow = dice.drift(day * dice.log_uniform(2, 60))
        weights = [dice.log_uniform(0.05, 1.5) for _ in range(3)]
        rest = weights[0] * spells + 0.6 * weights[1] * jitter + weights[2] * slow
        rest = rest * np.where(works, dice.log_uniform(0.02, 1), dice.log_uniform(0.5, 4))
        rest = rest + dice.chance(0.7) * dice.log_uniform(0.1, 3) * year
        # Orders and visits vary in proportion, so hardly at all while a place is shut.
        in_proportion = season.clip(min=0) * np.exp(0.5 * (rest - rest.mean(axis=0)).clip(-4, 3))
        recorded = above_zero(dice, record(dice, season, rest, shape))
        values = np.where(works & dice.chance(0.25), in_proportion, recorded)
        yield Draws(values.T[:, None], {"period": day, "follows_the_week": works})


def _holidays(dice: Dice, days: np.ndarray, is_new_day: np.ndarray) -> np.ndarray:
    """[time, series]. Some fall on the same dates each year, and some on any day."""
    rate, fixed = dice.chance(0.7) * dice.log_uniform(0.005, 0.04), dice.uniform(0, 1)
    calendar = dice.rng.random((366, dice.count)) < rate * fixed
    dated = np.take_along_axis(calendar, (days // 1 % _YEAR).astype(int), axis=0)
    return dated | held(dice.events(rate * (1 - fixed)), is_new_day)
