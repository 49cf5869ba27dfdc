"""Adapting a model to one's own series. They are split by time: train, choose, and then test."""

import copy
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tsloom.applied.columns import Columns, find_targets, with_covariates
from tsloom.applied.inputs import (
    Model,
    Names,
    Target,
    Warn,
    check_horizon,
    python_warning,
    resolved,
)
from tsloom.applied.levels import Levels, Quantiles, levels_of
from tsloom.applied.own_series import trained_on
from tsloom.applied.windows import FEWEST_FOR_INTERVAL, Windows, default_horizon
from tsloom.checks import check_between, check_positive
from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecaster
from tsloom.forecasting.read_options import WORK_IT_OUT, ReadOptions
from tsloom.forecasting.spelling import option
from tsloom.forecasting.tables import Table, read_regular
from tsloom.lake.storage import Location
from tsloom.models.architecture import IN_CONTEXT
from tsloom.models.card import CARD, model_card
from tsloom.models.folders import CONFIG, WEIGHTS, StoredModel, save_model
from tsloom.models.forecaster import NetworkForecaster, as_forecaster
from tsloom.quantiles import QUANTILE_LEVELS
from tsloom.scoring.intervals import Estimate
from tsloom.scoring.origins import origin_steps
from tsloom.scoring.words import estimate_text, figure_text
from tsloom.series.trained_rows import TrainedRows

TRAIN_END, CHOICE_END = 0.7, 0.85  # shares of the time
# Of the way from the old weights to the new (Wortsman et al., "Robust fine-tuning of zero-shot
# models"). 0 keeps a model that finetuning would harm.
_BLENDS = (0.0, 0.25, 0.5, 1.0)
_MOST_WINDOWS = 600

Folder = str | os.PathLike[str] | Location


@dataclass(frozen=True)
class Tuning:
    horizon: int | None = None  # of the scores; None: about one season
    steps: int = 200
    learning_rate: float = 5e-4
    seed: int = 0
    levels: Levels = QUANTILE_LEVELS


@dataclass(frozen=True)
class Scores:
    mase: float
    quantile_loss: float
    coverage: float


@dataclass(frozen=True)
class Finetuned:
    """The scores are on the last part of each series, which neither training nor choice saw."""

    model: str
    before: Scores
    after: Scores
    relative: Estimate  # the MASE after, over that before
    blend: float
    horizon: int
    windows: int
    verdict: str
    quantiles: Levels  # of `quantile_loss`; `coverage` is of their widest band


def finetune(
    data: Any,
    out: Folder,
    target: Names = None,
    *,
    covariates: Names = None,
    known: Names = None,
    holidays: str | None = None,
    quantiles: Quantiles = None,
    model: Model = None,
    horizon: int | None = None,
    steps: int = Tuning.steps,
    learning_rate: float = Tuning.learning_rate,
    seed: int = 0,
    reading: ReadOptions = WORK_IT_OUT,
) -> Finetuned:
    """Write a copy of a model, adapted to a file or a frame, into the new folder `out`."""
    tuning = Tuning(horizon, steps, learning_rate, seed, levels_of(quantiles))
    table, columns = read_regular(data, reading), Columns(target, covariates, known, holidays)
    return finetune_table(table, out, columns, model, tuning, python_warning)


def finetune_table(
    table: Table,
    out: Folder,
    columns: Columns,
    model: Model,
    tuning: Tuning,
    warn: Warn,
    say: Callable[[str], None] = lambda message: None,
) -> Finetuned:
    check_between(option("steps"), tuning.steps, 1)
    check_between(option("seed"), tuning.seed, 0)
    check_positive(option("learning_rate"), tuning.learning_rate)
    out, given = Location.of(out), resolved(model)
    if not isinstance(given, NetworkForecaster) or given.config.task != IN_CONTEXT:
        raise InputError("Only tsloom's own MOIRAI networks can be finetuned.")
    _check_empty(out)
    targets, named = find_targets(table, columns, warn)
    named.check_read_by(given)
    targets = with_covariates(table, targets, named)
    start = StoredModel(given.network, given.context, given.trained_rows)
    cuts = _cuts(table, targets)
    horizon = tuning.horizon
    if horizon is None:
        horizon = default_horizon(table.season, max(len(one.series.values) for one in targets))
    check_horizon(horizon, _MOST_WINDOWS, len(tuning.levels))
    choice = _windows(table, targets, cuts[:, :2], horizon, given, tuning.levels).tempered(warn)
    unseen = _unseen_spans(given, targets, cuts[:, 1:], horizon)
    test = _windows(table, targets, unseen, horizon, given, tuning.levels).tempered(warn)
    _check_writable(out)

    parts = [one.series.values[:end] for one, end in zip(targets, cuts[:, 0], strict=True)]
    say(f"Training for {tuning.steps:,} steps on the first {TRAIN_END:.0%} of the time.")
    tuned = trained_on(parts, start, tuning.steps, tuning.learning_rate, tuning.seed)
    blends = {share: _blend(start, tuned, share) for share in _BLENDS}
    share = min(blends, key=lambda s: choice.errors(as_forecaster(blends[s])).quantile_loss.mean())
    # The choice stretch has shaped the weights too. At a share of 0, nothing has.
    used = [one.series.values[:end] for one, end in zip(targets, cuts[:, 1], strict=True) if share]
    _save(out, replace(blends[share], trained_rows=start.trained_rows | TrainedRows.of(used)))

    before, after = (test.errors(as_forecaster(one)) for one in (start, blends[share]))
    old, new = (Scores(*(float(part.mean()) for part in vars(e).values())) for e in (before, after))
    relative = test.ratio(after.mase, before.mase)
    verdict = _verdict(relative, share)
    result = Finetuned(
        str(out), old, new, relative, share, horizon, len(test), verdict, tuning.levels
    )
    (out / CARD).write_bytes(_card(out, result, tuning, parts).encode())
    return result


def _card(out: Location, result: Finetuned, tuning: Tuning, parts: Sequence[np.ndarray]) -> str:
    recipe = [
        ("Finetuning", "Value"),
        *vars(tuning).items(),
        ("share of the new weights", result.blend),
    ]
    data = [("Real series", "Steps trained on"), (len(parts), sum(map(len, parts)))]
    scores = [["On the held-out last part", "MASE", "Quantile loss", "Coverage"]]
    for name, own in (("Before", result.before), ("After", result.after)):
        scores.append([name, *map(figure_text, vars(own).values())])
    limits = [result.verdict, "It has also seen the data of the model that it began as."]
    return model_card(out, recipe, data, scores, limits)


def _check_empty(out: Location) -> None:
    if out.exists() and ((out.is_local and Path(out.path).is_file()) or out.children()):
        raise InputError(
            f"{option('out', str(out))} is not empty, and would be overwritten. Name a new folder."
        )


def _save(out: Location, model: StoredModel) -> None:
    _check_empty(out)  # again: another command may have filled it during the training
    try:
        save_model(out, model)
    except BaseException:  # half a model would keep the same command from running again
        for name in (WEIGHTS, CONFIG):
            (out / name).remove()
        raise


def _check_writable(out: Location) -> None:
    try:
        (out / ".probe").write_bytes(b"")
        (out / ".probe").remove()
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot write {option('out', str(out))}: {reason}.") from error


def _cuts(table: Table, targets: Sequence[Target]) -> np.ndarray:
    """[series, 3]: where each one's training, choice and test end.

    The same moments for all, or one series could teach the model another's future.
    """
    times = [table.past(one.series).to_physical().to_numpy()[: one.end] for one in targets]
    moments = np.quantile(np.concatenate(times), [TRAIN_END, CHOICE_END, 1], method="lower")
    return np.array([own.searchsorted(moments, side="right") for own in times])


def _unseen_spans(
    model: Forecaster, targets: Sequence[Target], spans: np.ndarray, horizon: int
) -> np.ndarray:
    """The spans [series, start or stop], less what the model has learned from before."""
    unseen = [model.trained_rows.first_unseen(target.series.values) for target in targets]
    starts = np.maximum(spans[:, 0], unseen)
    if (left := (spans[:, 1] - starts).max()) < horizon <= np.diff(spans).max():
        raise InputError(
            f"The model was already trained on these rows, all but the last {max(left, 0):,} "
            f"steps, and a test needs {horizon:,}. Give newer rows, lower {option('horizon')}, "
            "or start from a model that has not seen them."
        )
    return np.stack([starts, spans[:, 1]], axis=1)


def _windows(
    table: Table,
    targets: Sequence[Target],
    spans: np.ndarray,
    horizon: int,
    model: NetworkForecaster,
    levels: Levels,
) -> Windows:
    ends = [origin_steps(start, stop, horizon, stride=horizon) for start, stop in spans]
    kept = [place for place, own in enumerate(ends) if own]
    kept = kept[:: 1 + len(kept) // _MOST_WINDOWS]
    each = _MOST_WINDOWS // max(len(kept), 1)
    thinned = [ends[place][:: -(-len(ends[place]) // each)] for place in kept]
    seasons = [table.season_of(targets[place].series) for place in kept]
    scored = [targets[place] for place in kept]
    windows = Windows.of(scored, thinned, horizon, seasons, model.longest_history)
    if not len(windows):
        raise InputError(
            f"Finetuning holds out two stretches of {1 - CHOICE_END:.0%} of the time, and each "
            f"needs {horizon:,} steps of a series that varies. These have up to "
            f"{np.diff(spans).max():,}. Lower {option('horizon')}, or give more rows."
        )
    return replace(windows, levels=levels)


def _blend(old: StoredModel, new: StoredModel, share: float) -> StoredModel:
    network, goal = copy.deepcopy(old.network), new.network.state_dict()
    for name, weight in network.state_dict().items():
        if weight.is_floating_point():
            weight.lerp_(goal[name], share)
    return StoredModel(network, old.context)


def _verdict(relative: Estimate, share: float) -> str:
    if share == 0:
        return "Finetuning did not help on the choice stretch, so the weights are unchanged."
    value, low, high, size = relative
    figure = f"the error is {estimate_text(value, low, high)} times what it was"
    if size < FEWEST_FOR_INTERVAL:
        return f"Too few forecasts to tell: {figure}. A lower {option('horizon')} gives more."
    if high is not None and high < 1:
        return f"Finetuning helped: {figure}."
    if low is not None and low > 1:
        return f"Finetuning did harm on the test stretch: {figure}. Keep the original."
    return f"No clear change: {figure}."
