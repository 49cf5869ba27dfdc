"""Errors on fresh series of one family. No Bayes is known here, so the oracle is the floor."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from tsloom.evaluation import rolling
from tsloom.evaluation.scores import ORACLE
from tsloom.forecasting.interface import Forecaster
from tsloom.seeds import generator
from tsloom.series.priors import Component

_SERIES_PER_CHUNK = 1024


def family_errors(
    models: Mapping[str, Forecaster],
    label: str,
    component: Component,
    series: int,
    context: int,
    seed: int,
) -> dict[str, np.ndarray]:
    """[series] by model, against the observed next value."""
    parts = defaultdict(list)
    for start in range(0, series, _SERIES_PER_CHUNK):
        rng = generator(seed, f"series/test/{label}", start)
        for draws in component.draw(
            label, rng, min(_SERIES_PER_CHUNK, series - start), context + 1
        ):
            origins = rolling.Origins(draws.values[..., :-1], draws.values[:, 0, -1].astype(float))
            for name, errors in rolling.errors(models, origins).items():
                parts[name].append(errors)
            if draws.conditional_mean is not None:
                parts[ORACLE].append(draws.conditional_mean[:, -1] - origins.truth)
    # Series come grouped by shape. Shuffled, the scores' stretches are independent samples.
    order = generator(seed, "series/test/order").permutation(series)
    joined = {name: np.concatenate(errors) for name, errors in parts.items()}
    return {name: errors[order] for name, errors in joined.items() if len(errors) == series}
