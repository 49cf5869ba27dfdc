"""What moves a series apart from its seasons: noise on several time scales, and a trend."""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise

import numpy as np

from tsloom.series.families.lifelike.dice import Dice, held

# A path that is worked out only for the series that have it, given their places.
Costly = Callable[[np.ndarray], np.ndarray]


def background(dice: Dice, period: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """[time, series]. It changes by about 1 over a cycle."""
    span = np.clip(period, 4, 150)
    volatility = np.exp(
        dice.chance(0.5) * dice.uniform(0.1, 0.6) * dice.drift(dice.log_uniform(5, 300))
        + dice.chance(0.45) * dice.normal(0.2, 0.35) * shape.clip(-2, 2)
    )
    tails = dice.chance(0.55) * dice.uniform(0.1, 0.75)
    volatility *= np.exp(tails * dice.noise() - tails**2)
    skew = dice.chance(0.2) * dice.normal(0.15, 0.25)

    def shocks() -> np.ndarray:
        noise = dice.noise()
        return volatility * (noise + skew * (noise**2 - 1))

    # Loads, weather and illness come back to their usual level. Prices and output do not.
    returns = dice.chance(np.where(shape.any(axis=0) & (period > 12), 0.65, 0.15))
    slow = np.where(returns, dice.log_uniform(0.3, 4), dice.log_uniform(2, 300)) * span
    lasting = np.where(returns, 0.6, 1).astype(np.float32)
    # A fast sensor mostly has little noise of its own.
    white = np.where(dice.chance(np.where(period > 40, 0.6, 0.2)), 0.15, 1).astype(np.float32)
    parts = [
        white * shocks(),
        dice.drift(dice.log_uniform(0.03, 0.8) * lasting * span + 0.5, shocks()),
        dice.drift(slow, shocks()) * np.sqrt(slow / span / 2 + 0.3) * lasting,
        dice.smooth(dice.log_uniform(0.03, 1.2) * lasting**2 * span + 0.7, shocks()),
    ]
    rare = _ringing(dice, shocks()), _echoes(dice, period, shocks())
    shares = (0.75, 0.7, 0.75, 0.35, 0.08, 0.25)
    weights = np.array([dice.chance(share) * np.exp(dice.normal(0, 0.9)) for share in shares])
    weights[2] += ~weights[:5].any(axis=0)  # with nothing else, a random walk
    weights /= np.sqrt((weights**2).sum(axis=0))
    total = reduce(np.add, (weight * part for weight, part in zip(weights, parts, strict=False)))
    for weight, part, where in zip(weights[len(parts) :], rare, (True, shape != 0), strict=True):
        if len(places := np.flatnonzero(weight)):
            is_felt = np.broadcast_to(where, total.shape)[:, places]
            total[:, places] += weight[places] * (part(places) * is_felt)

    places, some = dice.some(0.12)  # shifts of level, for good or until the next
    changes, jumps = some.events(some.log_uniform(0.001, 0.03)), some.noise()
    shifts = np.where(some.chance(0.5), (changes * jumps).cumsum(axis=0), held(jumps, changes))
    total[:, places] += some.log_uniform(0.7, 6) * shifts
    places, some = dice.some(0.1)  # bursts that fade
    bursts = some.events(some.log_uniform(0.003, 0.06)) * np.exp(0.7 * some.noise())
    fading = some.log_uniform(0.5, 20)
    size = np.where(some.chance(0.75), 1, -1) * some.log_uniform(1, 8) * np.sqrt(fading / 2)
    total[:, places] += size * some.drift(fading, bursts)
    return total


def trend(dice: Dice, period: np.ndarray, has_season: np.ndarray) -> np.ndarray:
    """Monthly, quarterly and yearly figures mostly grow. Faster ones seldom do."""
    is_slow = np.isin(period, (4, 12)) | (~has_season & dice.chance(0.4))
    span = np.where(is_slow, np.minimum(period, 12), np.maximum(period, 24))
    size = dice.chance(np.where(is_slow, 0.75, 0.18)) * np.exp(dice.normal(-0.2, 1.0)) / span
    size *= np.where(is_slow, 1.5, 0.4).astype(np.float32)
    bends = held(dice.noise(), dice.events(dice.log_uniform(0.003, 0.05)))
    change = np.where(dice.chance(0.3), bends, dice.drift(dice.log_uniform(3, 200)))
    slope = dice.normal(0.6, 0.8) + dice.chance(0.8) * dice.uniform(0.2, 1.2) * change
    return size * slope.cumsum(axis=0)


def _ringing(dice: Dice, shocks: np.ndarray) -> Costly:
    """An AR(2) cycle with no clock behind it."""
    period = dice.log_uniform(5, 120)
    radius = np.exp(-1 / (period * dice.log_uniform(0.3, 4)))
    turns, first = radius * np.exp(2j * np.pi / period), dice.normal() + 1j * dice.normal()

    def of(places: np.ndarray) -> np.ndarray:
        path = (shocks[:, places] * np.sqrt(2 * (1 - radius**2))[places]).astype(np.complex64, "C")
        path[0], turn = first[places], turns[places]
        for before, now in pairwise(path):
            now += turn * before
        return path.real

    return of


def _echoes(dice: Dice, period: np.ndarray, shocks: np.ndarray) -> Costly:
    """Noise that comes back, fainter, a cycle later."""
    lags, memory = period.round().astype(int), dice.uniform(0.3, 0.97)
    path = dice.drift(period * dice.log_uniform(0.02, 0.3), shocks)

    def of(places: np.ndarray) -> np.ndarray:
        for cycle in np.unique(lags[places][lags[places] < dice.length]):
            chosen = places[lags[places] == cycle]
            own, kept = path[:, chosen], memory[chosen]
            own[cycle:] *= np.sqrt(1 - kept**2)
            for start in range(cycle, dice.length, cycle):
                later = own[start : start + cycle]
                later += kept * own[start - cycle :][: len(later)]
            path[:, chosen] = own
        return path[:, places]

    return of
