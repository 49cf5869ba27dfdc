"""A challenger against a champion, paired, on the stored series of a held-out suite."""

from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from tsloom.evaluation.intervals import Estimate, mean_of, ratio_of
from tsloom.evaluation.names import NETWORK
from tsloom.forecasting.interface import Forecaster
from tsloom.lake.dataset import Dataset

CHAMPION = "champion"


def scaled_losses(model: Forecaster, suite: Dataset, start: int, stop: int) -> np.ndarray:
    """[series]: the squared error on each one's last step, over that series' variance.

    The scaling keeps a family with large units from deciding alone. Where the true conditional
    mean is known, the model's miss and the noise are squared apart. That has the same expectation,
    and takes the noise out of a paired difference.
    """
    table = suite.read(start, stop, ["d", "values", "conditional_mean"])
    variates = table["d"].to_numpy()
    last_mean = pc.list_element(table["conditional_mean"], suite.length - 1).to_numpy()
    losses = np.empty(len(table))
    for d in np.unique(variates):
        rows = variates == d
        flat = pc.list_flatten(table["values"].filter(rows), recursive=True).to_numpy()
        values = flat.reshape(-1, d, suite.length).astype(np.float64)  # [series, variate, time]
        observed, forecast = values[:, 0, -1], model.predict(values[..., :-1]).mean[:, 0]
        truth = np.where(np.isnan(last_mean[rows]), observed, last_mean[rows])
        variance = np.nanvar(values[:, 0], axis=1)
        squared = (forecast - truth) ** 2 + (observed - truth) ** 2
        losses[rows] = squared / np.where(variance > 0, variance, 1.0)
    return losses


def promotion_scores(losses: Mapping[str, np.ndarray]) -> dict[str, Estimate]:
    """From the losses of NETWORK and, if there is one, of CHAMPION."""
    own = [losses[NETWORK]]
    scores = {"loss": mean_of(own)}
    if CHAMPION in losses:
        rival = [losses[CHAMPION]]
        scores |= {"champion_loss": mean_of(rival), "ratio": ratio_of(own, rival)}
    return scores
