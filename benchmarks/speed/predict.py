"""Series a second through `predict`, from an array to quantiles."""

import numpy as np
from timing import Contender, timed

import tsloom
from tsloom.forecasting.peers import Chronos

CONTEXT, HORIZON, SERIES = 512, 24, 32


def contenders() -> dict[str, Contender]:
    rng = np.random.default_rng(0)
    seasons = np.sin(np.arange(CONTEXT) * rng.uniform(0.05, 1, (SERIES, 1, 1)))
    values = seasons + 0.1 * rng.standard_normal(seasons.shape).cumsum(-1)
    ours, theirs = tsloom.load(), Chronos("chronos_2", CONTEXT)
    return {
        "tsloom": timed(lambda: ours.predict(values, HORIZON), SERIES),
        "Chronos-2": timed(lambda: theirs.predict(values, HORIZON), SERIES),
    }
