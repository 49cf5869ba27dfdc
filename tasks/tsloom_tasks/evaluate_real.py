"""Evaluation on real series. Files are read where the run starts, so workers need not see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tsloom.errors import InputError
from tsloom.evaluation.names import FITTED
from tsloom.lake.storage import Location
from tsloom_tasks.evaluate import Scope, publish_results
from tsloom_tasks.fan_out import fan_out
from tsloom_tasks.pretrain import model_folder
from tsloom_tasks.stage import Job, Output, Stage

if TYPE_CHECKING:
    from tsloom.evaluation.real_series import Columns

_COLUMNS_PER_TASK = 4


@dataclass(frozen=True)
class RealSpec:
    builtin: tuple[str, ...]
    files: dict[str, str]  # the sha256 of each, by data set name
    context: int
    lags: int
    max_origins: int
    seed: int

    @property
    def scope(self) -> Scope:
        return Scope(FITTED)


@dataclass(frozen=True, eq=False)
class EvaluateReal(Stage[RealSpec]):
    """Input: `model`."""

    paths: Mapping[str, Path] = field(default_factory=dict)

    kind = "evaluate"
    revision = 2

    @cached_property
    def _loaded(self) -> tuple[dict[str, "Columns"], list[str]]:
        """The series that can be scored, by data set, and notes on the rest."""
        from tsloom.evaluation.real_series import builtin_series, file_series, scorable

        datasets = {name: builtin_series(name) for name in self.spec.builtin}
        notes = []
        for name, path in self.paths.items():
            columns, warnings = file_series(path)
            datasets[name], skipped = scorable(columns, self.spec.context)
            if not datasets[name]:
                raise InputError(f"evaluate.files: nothing in {path} can be scored. {skipped[0]}")
            notes += [f"{path.name}: {note}" for note in (*warnings, *skipped)]
        return datasets, notes

    def preflight(self) -> list[str]:
        return self._loaded[1] if self.paths else []

    def run(self, job: Job) -> Output:
        import polars as pl

        from tsloom.evaluation.charts import relative_chart
        from tsloom.evaluation.losses import rolling_losses
        from tsloom.evaluation.rolling import dataset_table

        spec = self.spec
        datasets, notes = self._loaded
        series = [values for columns in datasets.values() for values in columns.values()]
        calls = [
            (model_folder(job.inputs["model"]), series[start : start + _COLUMNS_PER_TASK], spec)
            for start in range(0, len(series), _COLUMNS_PER_TASK)
        ]
        errors = (one for chunk in fan_out(_errors, calls, job.advance) for one in chunk)
        results, losses = [], []
        for name, columns in datasets.items():
            own = {column: next(errors) for column in columns}
            labels: dict[str, str | int] = {"experiment": "real", "dataset": name}
            labels["seed"] = spec.seed
            results.append(dataset_table(own, context=spec.context, horizon=1, **labels))
            losses.append(rolling_losses({spec.context: list(own.values())}, **labels))
        return publish_results(
            job.folder, pl.concat(results), relative_chart, pl.concat(losses), notes=notes
        )


def _errors(
    model: Location, series: Sequence[np.ndarray], spec: RealSpec
) -> list[dict[str, np.ndarray]]:
    from tsloom.evaluation.rolling import baselines, errors, rolling_origins
    from tsloom.evaluation.scores import NETWORK
    from tsloom.forecasting.neural import load

    models = {NETWORK: load(model), **baselines(spec.lags)}
    return [errors(models, rolling_origins(one, spec.context, spec.max_origins)) for one in series]
