"""Generalization against n: the loss on the training series beside the loss on fresh ones."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from tsloom.forecasting.blind_bayes import BlindBayes, Memoriser, Posterior, Processes
from tsloom.forecasting.interface import Forecaster
from tsloom.lake.dataset import Dataset
from tsloom.lake.storage import Location
from tsloom.scoring.expected import Misses, score
from tsloom.scoring.intervals import Estimate, mean_of
from tsloom.scoring.losses import Shape, losses_table
from tsloom.scoring.names import BLIND_BAYES, LAST_WEIGHTS, MEMORISER, NETWORK
from tsloom.scoring.results import Score, table
from tsloom.series.certificates import THRESHOLDS
from tsloom.suites.generalization import MOST_MEMORISED
from tsloom.suites.synthetic.cells import Cell, misses_of
from tsloom.training.config import LAST_FOLDER
from tsloom.training.progress import Progress

_ORIGINS = 8


def scored_contexts(shortest: int, longest: int) -> list[int]:
    """An even sample of the steps that carry a loss in training."""
    return sorted({round(context) for context in np.linspace(shortest, longest, _ORIGINS)})


def cell_misses(
    cell: Cell,
    trained: Mapping[int, tuple[Location, Location]],
    contexts: Sequence[int],
    with_references: bool,
) -> Misses:
    """`trained` has the model and the data of each n. What depends on n is named NAME@n."""
    folders, references = {}, {}
    for n, (model, data) in trained.items():
        folders[f"{NETWORK}@{n}"] = model
        if (last := model.parent / LAST_FOLDER).exists():
            folders[f"{NETWORK}{LAST_WEIGHTS}@{n}"] = last
        if with_references and n <= MOST_MEMORISED and (shown := _processes(data, cell.d)):
            references[f"{MEMORISER}@{n}"] = _misses(Memoriser(shown), cell, contexts)
    if with_references:
        references[BLIND_BAYES] = _blind_misses(cell, tuple(contexts))
    found = cell.stored_misses(folders, contexts)
    return replace(found, misses=found.misses | references)


def _processes(data: Location, d: int) -> Processes | None:
    columns = ["d", "coefficients", "noise_variance"]
    rows = pl.DataFrame(Dataset.open(data).read(0, MOST_MEMORISED, columns)).filter(d=d)
    coefficients = list(map(np.array, rows["coefficients"].to_list()))
    return Processes.of(coefficients, rows["noise_variance"].to_list()) if len(rows) else None


def _misses(posterior: Posterior, cell: Cell, contexts: Sequence[int]) -> np.ndarray:
    return np.concatenate(
        [misses_of(posterior.forecast, draws, contexts) for draws in cell.draws(max(contexts))]
    )


@lru_cache(maxsize=32)  # every arm of a study has the same
def _blind_misses(cell: Cell, contexts: tuple[int, ...]) -> np.ndarray:
    return _misses(BlindBayes(cell.prior), cell, contexts)


def training_mse(model: Forecaster, data: Dataset, contexts: Sequence[int], most: int) -> Estimate:
    """Against the observed values, noise included: those are what a model can memorise.

    Long series give several windows each, evenly spaced, up to `most` windows in all.
    """
    size = max(contexts) + 1
    each = max(1, min(data.length // size, most // len(data)))
    starts = np.linspace(0, data.length - size, each).round().astype(int)
    losses = []
    for group in data.groups(0, most):
        windows = np.concatenate([group[..., start : start + size] for start in starts])
        forecasts = [model.predict(windows[..., :context]).mean for context in contexts]
        misses = np.concatenate(forecasts, axis=1) - windows[:, 0, contexts]
        losses.append((misses**2).mean(axis=1).reshape(each, -1).mean(axis=0))
    return mean_of([np.concatenate(losses)])


def stored_training_mse(
    model: Location, data: Location, contexts: Sequence[int], most: int
) -> Estimate:
    from tsloom.models.forecaster import load

    return training_mse(load(model), Dataset.open(data, verify=True), contexts, most)


def dependence(data: Dataset, most: int) -> list[Score]:
    """The training series' median coefficient, and the share that is certified for Theorem 4.4."""
    name = "alpha_log_steps"
    values = data.read(0, most, [name])[name].to_numpy()
    return [
        Score(NETWORK, name, float(np.median(values)), count=len(values)),
        Score(
            NETWORK, "theorem_share", float(np.mean(values < THRESHOLDS[name])), count=len(values)
        ),
    ]


def effort(model: Location, kept_by: str | None, validation_series: int) -> list[Score]:
    progress = Progress.read(model.parent)
    figures = {"steps": progress.step}
    if kept_by:
        figures |= {
            "kept_step": progress.kept_step(kept_by),
            "validation_series": validation_series,
        }
    return [Score(NETWORK, name, value) for name, value in figures.items()]


def curve_table(
    test: Sequence[Misses], training: Mapping[int, Estimate], **labels: str | int
) -> pl.DataFrame:
    """What does not depend on n gets a null n."""
    names = _in_all(test)
    scores = list(score([replace(one, misses={k: one.misses[k] for k in names}) for one in test]))
    tables = [table((row for row in scores if "@" not in row.model), **labels)]
    for n, train in training.items():
        own = [row for row in scores if row.model.endswith(f"@{n}")]
        own = [replace(row, model=row.model.removesuffix(f"@{n}")) for row in own]
        test_mse = next(row for row in own if (row.model, row.metric) == (NETWORK, "mse"))
        rows = [*own, Score(NETWORK, "train_mse", *train), _gap(test_mse, train)]
        tables.append(table(rows, n=n, **labels))
    return pl.concat(tables)


def _in_all(cells: Collection[Misses]) -> list[str]:
    """A memoriser has no forecast for a d that it was never shown."""
    names = next(iter(cells)).misses
    return [name for name in names if all(name in cell.misses for cell in cells)]


def _gap(test: Score, train: Estimate) -> Score:
    """The two are means over independent series, so their margins add in squares."""
    gap = Score(NETWORK, "generalization_gap", test.value - train.value)
    if test.high is None or train.high is None:
        return gap
    margin = math.hypot(test.high - test.value, train.high - train.value)
    return replace(gap, low=gap.value - margin, high=gap.value + margin)


def curve_losses(
    cells: Mapping[Shape, Misses], sizes: Sequence[int], **labels: str | int
) -> pl.DataFrame:
    """Each n gets the baselines. The memoriser is left out, since some seeds may lack it."""
    return pl.concat(
        losses_table(
            [
                {"model": name.partition("@")[0], "d": d, "q": q, "loss": errors.squared(name)}
                for (d, q), errors in cells.items()
                for name in errors.misses
                if name.partition("@")[2] in ("", str(n)) and not name.startswith(MEMORISER)
            ],
            labels | {"n": n},
        )
        for n in sizes
    )
