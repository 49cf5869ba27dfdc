"""Cycles of any shape, whose size and timing vary from one to the next."""

import numpy as np

from tsloom.series.families.lifelike.dice import Dice, standard

# Steps in a cycle and in a longer one, and a weight. A period of 0 is drawn at random.
_CALENDARS = np.array(
    [
        (288, 2016, 5),  # every 5 minutes
        (144, 1008, 7),
        (96, 672, 11),
        (48, 336, 9),
        (24, 168, 26),  # hourly
        (7, 365.25, 8),  # daily
        (7, 30.44, 2),
        (365.25, 7, 4),
        (5, 260.9, 3),  # business days
        (52.18, 4.35, 11),  # weekly
        (12, 0, 15),
        (4, 0, 9),
        (60, 0, 1),
        (0, 0, 7),
    ]
)
_POINTS = 256  # of a cycle's table; a power of 2


def draw_periods(dice: Dice) -> tuple[np.ndarray, np.ndarray]:
    weights = _CALENDARS[:, 2] / _CALENDARS[:, 2].sum()
    period, longer, _ = _CALENDARS[dice.rng.choice(len(weights), dice.count, p=weights)].T
    free = dice.log_uniform(2, 260)
    free = np.where(dice.chance(0.6), free.round(), free)
    longer = np.where(period > 0, longer, dice.log_uniform(3, 300) * dice.chance(0.5))
    return np.where(period > 0, period, free).astype(np.float32), longer.astype(np.float32)


def seasons(
    dice: Dice, period: np.ndarray, longer: np.ndarray, steady: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The seasonal part, and the bare shape of its main cycle. Both have a variance near 1."""
    unsteady = np.where(steady, dice.log_uniform(0.005, 0.2), 1).astype(np.float32)
    # Clocks keep time. Flu seasons and sunspots come early or late.
    slips = dice.chance(np.where((period % 1 > 0) & (period > 8), 0.5, 0.08))
    slip = slips * unsteady * dice.log_uniform(0.01, 0.12)
    cycles = dice.time / period + dice.uniform(0, 7)
    phase = cycles + slip * dice.smooth(period * dice.log_uniform(0.3, 3))
    shape, other = (_along(_shapes(dice, period), phase) for _ in range(2))

    morph = dice.chance(0.5) * unsteady * dice.log_uniform(0.05, 0.6)
    season = shape + morph * other * dice.drift(period * dice.log_uniform(0.3, 30))
    swell = dice.chance(0.75) * unsteady * dice.log_uniform(0.05, 0.7)
    size = np.exp(swell * dice.smooth(period * dice.log_uniform(0.1, 6)))
    # A weak cycle may keep its mean, its trough or its peak.
    trough = np.choose(
        dice.rng.choice(3, dice.count, p=(0.35, 0.45, 0.2)), (0, shape.min(0), shape.max(0))
    ).astype(np.float32)
    season = (season - trough) * size + trough

    has_days = longer == 7 * period
    week = has_days * dice.chance(0.5) * dice.log_uniform(0.25, 1.2)
    day = cycles.astype(int) % 7
    is_weekend = day < np.where(dice.chance(0.85), 2, 1)
    weekend = dice.uniform(0, 0.7) * other - dice.uniform(0, 0.9) * (season - shape.min(axis=0))
    by_day = dice.rng.standard_normal((7, dice.count), dtype=np.float32) * dice.uniform(0, 0.3)
    season += week * (is_weekend * weekend + np.take_along_axis(by_day, day, axis=0))

    second = (longer > 0) * dice.chance(np.where(has_days, 0.15, 0.45)) * dice.log_uniform(0.1, 2)
    longer = np.maximum(longer, 2)
    second *= np.where(longer < period, 0.25, 1)
    season += second * _along(_shapes(dice, longer), dice.time / longer + dice.uniform(0, 1))
    return season, shape


def _shapes(dice: Dice, period: np.ndarray) -> np.ndarray:
    """[point, series]: random harmonics, some bent into peaks, plateaus or a flat night."""
    harmonic = np.arange(1, _POINTS // 2 + 1, dtype=np.float32)[:, None]
    decay = np.where(period <= 12, dice.uniform(0, 1.8), dice.uniform(0.7, 2.8))
    size = harmonic**-decay * np.exp(-harmonic / (period * dice.log_uniform(0.1, 1) + 1))
    size[0] *= np.where(dice.chance(0.4), dice.uniform(1, 4), 1)
    real, imaginary = dice.rng.standard_normal((2, *size.shape), dtype=np.float32)
    spectrum = np.pad(size * (real + 1j * imaginary), ((1, 0), (0, 0)))
    shape = standard(np.fft.irfft(spectrum, axis=0))

    bend = dice.uniform(0, 1)
    shape = np.select(
        [bend < 0.18, bend < 0.3, bend < 0.42],
        [
            np.exp(shape * dice.uniform(0.3, 1.5)),
            np.maximum(shape, dice.uniform(-0.6, 0.6)),
            np.tanh(shape * dice.log_uniform(1, 8) + dice.normal(0, 0.7)),
        ],
        shape,
    )
    # A holiday, or a job that runs at a set time.
    steps_from_start = np.arange(_POINTS, dtype=np.float32)[:, None] * period / _POINTS
    pulse = steps_from_start < np.maximum(dice.uniform(1, 2.5), period * dice.uniform(0, 0.03))
    return standard(standard(shape) + dice.chance(0.15) * dice.normal(0, 2) * pulse)


def _along(table: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """[time, series]: the table's values at these numbers of cycles."""
    position = phase * _POINTS
    before = np.floor(position)
    places = (before.astype(np.intp) & (_POINTS - 1)) * table.shape[1] + np.arange(table.shape[1])
    slopes = np.roll(table, -1, axis=0) - table
    return table.take(places) + (position - before) * slopes.take(places)
