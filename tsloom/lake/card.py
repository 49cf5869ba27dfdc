"""A data set's card: what it holds, in figures."""

import numpy as np

from tsloom.lake.dataset import Dataset
from tsloom.series.certificates import THRESHOLDS

SAMPLE = 100_000  # the first series are a fair sample, since any prefix is a valid data set


def describe(data: Dataset) -> dict[str, float]:
    rows = data.read(0, SAMPLE, ["attempts", *THRESHOLDS])
    card = {"series": len(data), "rejection_rate": 1 - len(rows) / float(np.sum(rows["attempts"]))}
    for name, threshold in THRESHOLDS.items():
        values = rows[name].to_numpy()
        card[f"{name}/median"] = float(np.median(values))
        card[f"{name}/share_holding"] = float(np.mean(values < threshold))
    return card
