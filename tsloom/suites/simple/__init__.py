"""The short way to a suite of one's own: it measures any forecaster, and the rest is done here."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from tsloom.checks import defined_at
from tsloom.errors import InputError, MissingCellError
from tsloom.forecasting.interface import Forecaster
from tsloom.lake.storage import Location
from tsloom.scoring.names import MEAN, NETWORK, PERSISTENCE
from tsloom.seeds import generator
from tsloom.suites.suite import Answers, Calls, Folders, Scored, Suite

Measured = dict[str, np.ndarray]  # [unit] by metric


@dataclass(frozen=True, kw_only=True)
class SimpleSuite(Suite):
    """The mean and persistence are measured beside the model, with the same random numbers."""

    test_seed: int

    cases: ClassVar[Sequence[str]] = ("all",)  # each is a Ray task, and a `dataset` of the results

    @abstractmethod
    def measure(
        self, model: Forecaster, case: str, rng: np.random.Generator
    ) -> Mapping[str, np.ndarray]:
        """By metric, a figure for each independent unit, such as a test series.

        The first metric is the headline. One named `mse` also gives paired comparisons and claims.
        """

    @property
    def baselines(self) -> tuple[str, ...]:
        return MEAN, PERSISTENCE

    def preflight(self) -> list[str]:
        from tsloom.forecasting.naive import Mean

        first, again = (self._measured(Mean(), self.cases[0]) for _ in "12")
        if not all(np.array_equal(first[one], again[one], equal_nan=True) for one in first):
            raise self._mistake("gave other figures a second time. Draw all randomness from `rng`")
        return []

    def calls(self, folders: Folders) -> Calls:
        return {case: partial(self._of_all, folders["model"], case) for case in self.cases}

    def _of_all(self, folder: Location, case: str) -> dict[str, Measured]:
        from tsloom.forecasting.naive import Mean, Persistence
        from tsloom.models.forecaster import load_scored

        models = {NETWORK: load_scored(folder), MEAN: Mean(), PERSISTENCE: Persistence()}
        return {name: self._measured(model, case) for name, model in models.items()}

    def _measured(self, model: Forecaster, case: str) -> Measured:
        found = self.measure(model, case, generator(self.test_seed, f"suites/{self.name}/{case}"))
        if not (isinstance(found, Mapping) and found):
            raise self._mistake('must give a dict such as {"mse": errors}')
        figures = {str(name): np.atleast_1d(np.asarray(one, float)) for name, one in found.items()}
        for name, one in figures.items():
            if one.ndim > 1 or not one.size:
                raise self._mistake(f"must give {name} the shape [unit], not {list(one.shape)}")
        return figures

    def _mistake(self, problem: str) -> InputError:
        return InputError(f"{defined_at(self.measure)}: measure {problem}.")

    def score(self, answers: Answers, folders: Folders) -> Scored:
        import polars as pl

        from tsloom.scoring.intervals import mean_of
        from tsloom.scoring.losses import losses_table
        from tsloom.scoring.results import Score, table

        results, losses = [], []
        for case, models in answers.items():
            scores = []
            for model, figures in models.items():
                for metric, each in figures.items():
                    if np.isfinite(each).all():
                        found = mean_of([each])
                        found = found.at_least_0() if (each >= 0).all() else found
                        scores.append(Score(model, metric, *found))
                    elif model == NETWORK:
                        raise MissingCellError(f"{self.name}: {metric} is not finite on {case}.")
            results.append(table(scores, **self.labels(case)))
            if "mse" in models[NETWORK]:
                rows = [{"model": name, "loss": own["mse"]} for name, own in models.items()]
                losses.append(losses_table(rows, self.labels(case)))
        return Scored(pl.concat(results), pl.concat(losses) if losses else None)
