"""A network that uses its covariates does worse with another series'."""

from dataclasses import dataclass

import numpy as np

from tsloom.forecasting.interface import Forecast, Forecaster
from tsloom.lake.storage import Location
from tsloom.models.forecaster import load_scored
from tsloom.scoring.expected import Misses
from tsloom.scoring.names import NETWORK, WRONG_COVARIATES
from tsloom.suites.synthetic.cells import Cell


@dataclass(frozen=True)
class _WrongCovariates(Forecaster):
    model: Forecaster

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        swapped = np.concatenate([values[:, :1], np.roll(values[:, 1:], 1, axis=0)], axis=1)
        return self.model.predict(swapped, horizon)


def with_wrong_covariates(cell: Cell, folder: Location, context: int) -> Misses:
    model = load_scored(folder)
    both = {NETWORK: model, NETWORK + WRONG_COVARIATES: _WrongCovariates(model)}
    return cell.misses(both, [context])
