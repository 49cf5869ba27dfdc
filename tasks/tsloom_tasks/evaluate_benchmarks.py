"""Evaluation on multivariate benchmark files against context length: one Ray task a column."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from tsloom.errors import InputError, MissingDataError
from tsloom.evaluation.names import MEAN, PERSISTENCE, VARIMA, autoregression
from tsloom.lake.benchmark_files import how_to_get
from tsloom.lake.storage import Location
from tsloom_tasks.evaluate import Scope, publish_results
from tsloom_tasks.fan_out import fan_out
from tsloom_tasks.pretrain import model_folder
from tsloom_tasks.stage import Job, Output, Stage

_MAX_COLUMNS = 32  # every column is a covariate of every other


@dataclass(frozen=True)
class BenchmarkSpec:
    files: dict[str, str]  # the sha256 of each, by data set name
    contexts: tuple[int, ...]
    ar_lags: tuple[int, ...]
    covariates: bool
    max_origins: int
    seed: int

    @property
    def scope(self) -> Scope:
        return Scope((MEAN, PERSISTENCE, *map(autoregression, self.ar_lags), VARIMA))


@dataclass(frozen=True, eq=False)
class EvaluateBenchmarks(Stage[BenchmarkSpec]):
    """Input: `model`."""

    paths: Mapping[str, Path] = field(default_factory=dict)

    kind = "evaluate"
    revision = 1

    @cached_property
    def _loaded(self) -> tuple[dict[str, dict[str, np.ndarray]], list[str]]:
        from tsloom.evaluation.real_series import file_series, scorable

        if missing := [path for path in self.paths.values() if not path.exists()]:
            mend = how_to_get(missing[0].name, None, [path.name for path in missing[1:]])
            raise MissingDataError(f"evaluate.benchmarks: there is no {missing[0].name}. {mend}")
        datasets, notes = {}, []
        for name, path in self.paths.items():
            columns, warnings = file_series(path)
            datasets[name], skipped = scorable(columns, min(self.spec.contexts))
            notes += [f"{path.name}: {note}" for note in (*warnings, *skipped)]
            lengths = {len(values) for values in datasets[name].values()}
            if len(lengths) != 1 or len(datasets[name]) > _MAX_COLUMNS:
                raise InputError(
                    f"evaluate.benchmarks: {path} must have 1 to {_MAX_COLUMNS} series that can be "
                    "scored, all of one length. evaluate.files takes any file."
                )
        return datasets, notes

    def preflight(self) -> list[str]:
        return self._loaded[1]

    def run(self, job: Job) -> Output:
        import polars as pl

        from tsloom.evaluation.lookback_charts import lookback_chart
        from tsloom.evaluation.losses import rolling_losses
        from tsloom.evaluation.rolling import dataset_table

        spec, model = self.spec, model_folder(job.inputs["model"])
        datasets, notes = self._loaded
        calls = [
            (model, values, target, spec)
            for values in (np.stack(list(columns.values())) for columns in datasets.values())
            for target in range(len(values))
        ]
        done = iter(fan_out(_errors, calls, job.advance))
        results, losses = [], []
        for name, columns in datasets.items():
            errors = {column: next(done) for column in columns}
            labels: dict[str, str | int] = {"experiment": "benchmarks", "dataset": name}
            labels["seed"] = spec.seed
            at = {c: {column: own[c] for column, own in errors.items()} for c in spec.contexts}
            results += [dataset_table(at[c], context=c, horizon=1, **labels) for c in at]
            losses.append(rolling_losses({c: list(at[c].values()) for c in at}, **labels))
        return publish_results(
            job.folder,
            pl.concat(results),
            lambda rows: lookback_chart(rows.partition_by("dataset")),
            pl.concat(losses),
            notes=notes,
        )


def _errors(
    model: Location, columns: np.ndarray, target: int, spec: BenchmarkSpec
) -> dict[int, Mapping[str, np.ndarray]]:
    from tsloom.evaluation.benchmarks import benchmark_errors
    from tsloom.forecasting.neural import load

    settings = spec.contexts, spec.ar_lags, spec.covariates, spec.max_origins
    return benchmark_errors(load(model), columns, target, *settings)
