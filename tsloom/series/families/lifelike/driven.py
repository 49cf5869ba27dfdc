"""Lifelike series with a true zero, and covariates known ahead: plans, holidays and weather."""

from collections.abc import Callable, Iterator

import numpy as np

from tsloom.series.families.lifelike import Lifelike
from tsloom.series.families.lifelike.dice import Dice, held, standard
from tsloom.series.families.lifelike.recording import above_zero, record
from tsloom.series.families.lifelike.seasons import seasons
from tsloom.series.family import MAX_VARIATES, Draws, by_shape
from tsloom.settings import between, setting, settings, span


@settings
class Driven(Lifelike):
    d: tuple[int, int] = setting((2, 5), span(1, MAX_VARIATES))
    useless: float = setting(0.3, between(0, 1))  # the share of covariates that do nothing
    leading: float = setting(0.2, between(0, 1))  # the share that show some steps before they act

    @property
    def max_variates(self) -> int:
        return self.d[1]

    def draw(self, rng: np.random.Generator, count: int, length: int) -> Iterator[Draws]:
        for shape, size in by_shape(rng, count, {"d": self.d}, lambda one: 40 * one["d"] * length):
            yield self._group(Dice(rng, size, length), shape["d"] - 1)

    def _group(self, dice: Dice, covariates: int) -> Draws:
        season, rest, shape, period, _ = self.signal(dice)
        noise = np.abs(np.diff(rest, axis=0, prepend=rest[:1])).mean(axis=0) + 0.3 * np.minimum(
            rest.std(axis=0), 2
        )
        any_helps, is_open, columns = dice.chance(0.85), np.ones_like(rest), []
        useful, earlier = np.zeros(dice.count, int), np.zeros_like(rest)
        trend = standard(dice.drift(dice.log_uniform(30, 3000), standard(rest).astype(np.float32)))
        for _ in range(covariates):
            kind = dice.rng.choice(len(_KINDS), dice.count, p=[share for share, _ in _KINDS])
            driver = np.empty_like(rest)
            for number, (_, draw) in enumerate(_KINDS):
                if len(places := np.flatnonzero(kind == number)):
                    driver[:, places] = draw(
                        Dice(dice.rng, len(places), dice.length), period[places]
                    )
            helps = any_helps & ~dice.chance(self.useless)
            useful += helps
            is_event = kind >= _FIRST_EVENT
            size = helps * dice.log_uniform(0.2, 5) * noise * np.where(is_event, 2, 1)
            along = dice.chance(0.25) * dice.uniform(-0.3, 0.7) * earlier.clip(-2, 2)
            effect = _effect(dice, driver, shape, period, is_event)
            rest, earlier = rest + size * effect * np.exp(along), standard(effect)
            on_holiday = (helps & (kind == _HOLIDAY)) * driver
            season = season - on_holiday * dice.uniform(0, 1) * (season - season.min(axis=0))
            is_open = is_open * (1 - on_holiday * dice.chance(0.25))
            column = _as_observed(dice, driver, season + rest, period, is_event, helps)
            column = column + ~is_event * dice.chance(0.12) * dice.normal() * trend  # not a cause
            lead = dice.chance(self.leading) * dice.log_uniform(1, 64)
            later = (dice.time + lead).astype(int).clip(max=dice.length - 1)
            columns.append(np.take_along_axis(column, later, axis=0))
        values = above_zero(dice, record(dice, season, rest, shape))
        grows = np.exp(dice.log_uniform(0.1, 1) * standard(season + rest).clip(-5, 5))
        counted = dice.rng.poisson(dice.log_uniform(0.5, 300) * grows)
        values = np.where(dice.chance(0.3), np.where(dice.chance(0.4), counted, grows), values)
        values = np.where(values.min(axis=0) >= 0, values * is_open, values)
        rows = np.stack([values, *columns]).astype(np.float32).transpose(2, 0, 1)
        return Draws(rows, {"period": period.round(2), "useful": useful})


def _day(period: np.ndarray) -> np.ndarray:
    return np.where((period >= 24) & (period % 24 == 0), period, 1).astype(int)


def _daily(dice: Dice, path: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Each day's first value lasts all day."""
    return held(path, (dice.time + dice.rng.integers(_day(period))) % _day(period) == 0)


def _weather(dice: Dice, period: np.ndarray) -> np.ndarray:
    day = _day(period)
    cycle = seasons(dice, period, np.zeros_like(period), dice.chance(0.3))[0]
    year = np.sin(
        2 * np.pi * dice.time / np.where(period == 7, 365.25, 365.25 * day) + dice.uniform(0, 7)
    )
    spells = dice.smooth(day * dice.log_uniform(0.1, 3) + 0.5) + dice.uniform(0, 0.3) * dice.noise()
    total = (
        spells
        + dice.uniform(0, 2) * year
        + dice.chance(0.7) * (period != 7) * dice.uniform(0, 1.5) * cycle
    )
    return standard(np.where(dice.chance(0.15), np.maximum(total, 1), total))


def _indicator(dice: Dice, period: np.ndarray) -> np.ndarray:
    return standard(dice.drift(dice.log_uniform(0.2, 500)))


def _price(dice: Dice, period: np.ndarray) -> np.ndarray:
    return standard(held(dice.noise(), dice.events(dice.log_uniform(0.02, 0.7) / _day(period))))


def _promotion(dice: Dice, period: np.ndarray) -> np.ndarray:
    is_on = dice.drift(_day(period) * dice.log_uniform(0.2, 20)) > dice.uniform(0, 1.6)
    return _daily(dice, is_on.astype(np.float32), period)


def _holiday(dice: Dice, period: np.ndarray) -> np.ndarray:
    return _daily(dice, dice.events(dice.log_uniform(0.015, 0.12)).astype(np.float32), period)


_KINDS: list[tuple[float, Callable[[Dice, np.ndarray], np.ndarray]]] = [
    (0.36, _weather),
    (0.2, _indicator),
    (0.1, _price),
    (0.17, _promotion),
    (0.17, _holiday),
]
_FIRST_EVENT, _HOLIDAY = 3, 4


def _effect(
    dice: Dice, driver: np.ndarray, shape: np.ndarray, period: np.ndarray, is_event: np.ndarray
) -> np.ndarray:
    """Straight or bent, at once or late, by the time of day, and of a size that drifts."""
    bend, knee = np.where(is_event, 1, dice.uniform(0, 1)), dice.normal(0, 0.6)
    effect = np.select(
        [bend < 0.15, bend < 0.3, bend < 0.4],
        [np.maximum(driver - knee, 0), np.abs(driver - knee), np.tanh(driver - knee)],
        driver,
    )
    late = dice.drift(_day(period) * dice.log_uniform(0.05, 2) + 0.5, effect.astype(np.float32))
    effect = effect + dice.chance(0.3) * dice.normal(0.2, 0.5) * standard(late) * effect.std(axis=0)
    effect = effect * (1 + dice.chance(0.4) * dice.normal(0.2, 0.3) * shape.clip(-2, 2))
    size = np.exp(dice.log_uniform(0.05, 0.7) * dice.drift(_day(period) * dice.log_uniform(1, 300)))
    return np.where(dice.chance(0.6), 1, -1) * size * effect


def _as_observed(
    dice: Dice,
    driver: np.ndarray,
    target: np.ndarray,
    period: np.ndarray,
    is_event: np.ndarray,
    helps: np.ndarray,
) -> np.ndarray:
    """A measure of the driver, or someone's forecast of the target, with an error that lasts."""
    error = dice.drift(_day(period) * dice.log_uniform(0.05, 5) + 0.2)
    is_forecast = helps & ~is_event & dice.chance(0.15)
    size = ~is_event * np.where(is_forecast, 1, dice.chance(0.5)) * dice.log_uniform(0.05, 0.7)
    return np.where(is_forecast, standard(target), driver) + size * error
