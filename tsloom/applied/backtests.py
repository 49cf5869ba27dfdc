"""Ranking models on the last stretches of one's own series."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tsloom.applied.inputs import (
    LONGEST_HISTORY,
    SELF_TRAINED,
    Model,
    Names,
    Target,
    Warn,
    check_horizon,
    find_targets,
    is_self_trained,
    like,
    python_warning,
    resolved,
)
from tsloom.applied.joint_origins import joint_forecast
from tsloom.applied.origins import FEWEST_VALUES, Errors, Windows, default_horizon
from tsloom.applied.streamed import SelfTrained
from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.evaluation.names import MEAN, NETWORK, PERSISTENCE, SEASONAL_NAIVE, autoregression
from tsloom.evaluation.summary import estimate_text
from tsloom.forecasting.interface import Forecaster
from tsloom.forecasting.linear import LeastSquares
from tsloom.forecasting.naive import Mean, Median, Persistence, SeasonalNaive
from tsloom.forecasting.peers import Chronos, installed_peers
from tsloom.forecasting.read_options import WORK_IT_OUT, ReadOptions
from tsloom.forecasting.tables import Table, read_regular

NAIVE = (PERSISTENCE, SEASONAL_NAIVE, MEAN, "median")
MOST_WINDOWS = 5000
_AR_LAGS = 5


@dataclass(frozen=True)
class Plan:
    horizon: int | None = None  # None: about one season
    origins: int = 10
    season: int | None = None  # None: that of the file's frequency
    context: int = LONGEST_HISTORY
    alone: bool = False  # stvnn gets a network for each series, and not one for all


@dataclass(frozen=True)
class Backtest:
    ranking: Any  # a frame with a row for each model, the best first
    verdict: str
    best_naive: str
    horizon: int
    season: int
    series: int
    windows: int


def backtest(
    data: Any,
    horizon: int | None = None,
    target: Names = None,
    *,
    covariates: Names = None,
    model: Model | Mapping[str, Model] = None,
    origins: int = Plan.origins,
    season: int | None = None,
    context: int = Plan.context,
    peers: bool = True,
    reading: ReadOptions = WORK_IT_OUT,
) -> Backtest:
    """Rank a model, or several by name, against the baselines and any installed peer."""
    name = SELF_TRAINED if is_self_trained(model) else NETWORK
    models = model if isinstance(model, Mapping) else {name: model}
    alone = isinstance(covariates, list | tuple) and not covariates
    table, plan = read_regular(data, reading), Plan(horizon, origins, season, context, alone)
    targets = find_targets(table, target, covariates, python_warning)
    result = backtest_targets(table, targets, models, plan, peers, python_warning)
    return Backtest(**vars(result) | {"ranking": like(data, result.ranking)})


def backtest_targets(
    table: Table,
    targets: Sequence[Target],
    models: Mapping[str, Model],
    plan: Plan,
    peers: bool,
    warn: Warn,
    started: Callable[[str], None] = lambda name: None,
    beside: Mapping[str, Model] = {},
) -> Backtest:
    """The verdict is on the best of `models`. Those `beside` them are only ranked."""
    usual = table.season if table.season < min(plan.context, LONGEST_HISTORY) else 1
    season = usual if plan.season is None else plan.season
    check_between("--season", season, 1, LONGEST_HISTORY)
    windows = _windows(targets, plan, season, warn)
    if not models or set(models) & {*NAIVE, autoregression(_AR_LAGS)}:
        raise InputError("Give at least one model, under a name that no baseline has.")
    ours = {name: resolved(model) for name, model in {**beside, **models}.items()}
    baselines: dict[str, Forecaster] = {
        PERSISTENCE: Persistence(),
        MEAN: Mean(),
        "median": Median(),
    }
    baselines |= {SEASONAL_NAIVE: SeasonalNaive(season)} if season > 1 else {}
    baselines[autoregression(_AR_LAGS)] = LeastSquares(_AR_LAGS, intercept=True)
    errors = {}
    for name, model in (ours | (_peers(ours, warn) if peers else {})).items():
        started(name)
        if isinstance(model, SelfTrained):
            forecast = joint_forecast(model, windows, plan.context, plan.alone)
            errors[name] = windows.scored(forecast.quantiles)
        else:
            errors[name] = windows.errors(model)
    errors |= {name: windows.errors(one, with_covariates=False) for name, one in baselines.items()}

    naive = min((name for name in NAIVE if name in errors), key=lambda n: errors[n].mase.mean())
    rows = [_row(name, own, errors[naive], windows) for name, own in errors.items()]
    ranking = pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)
    # In a tie, the simpler forecast wins.
    ranking = ranking.sort("mase", ~pl.col("model").is_in(NAIVE), nulls_last=True)
    verdict = _verdict(ranking, list(models), naive)
    counts = len(np.unique(windows.series)), len(windows)
    return Backtest(ranking, verdict, naive, windows.truth.shape[1], season, *counts)


def _windows(targets: Sequence[Target], plan: Plan, season: int, warn: Warn) -> Windows:
    check_between("--origins", plan.origins, 1, MOST_WINDOWS)
    check_between("--context", plan.context, FEWEST_VALUES)
    if len(targets) * plan.origins > MOST_WINDOWS:
        kept = np.linspace(0, len(targets) - 1, MOST_WINDOWS // plan.origins).astype(int)
        warn(f"{len(kept):,} of the {len(targets):,} series are tested, evenly spread.")
        targets = [targets[place] for place in kept]
    # Up to the last value, since rows that await their values would waste the origins.
    lengths = [len(v := one.series.values) - int(np.isnan(v[::-1]).argmin()) for one in targets]
    horizon = plan.horizon
    if horizon is None:
        horizon = default_horizon(season, int(np.median(lengths)))
    check_horizon(horizon, len(targets) * plan.origins)
    # The first third stays as history, unless one origin needs more.
    ends = [
        range(length - horizon, max(min(length // 3, length - horizon), 1) - 1, -horizon)
        for length in lengths
    ]
    windows = Windows.of(
        targets, [own[: plan.origins] for own in ends], horizon, season, plan.context
    )
    if not len(windows):
        raise InputError(
            f"Nothing can be scored. A backtest of {horizon:,} steps needs {FEWEST_VALUES} values "
            f"before them that are not all equal, and the longest series has {max(lengths):,} "
            "steps in all. Lower --horizon, or give more rows."
        )
    if skipped := len(targets) - len(np.unique(windows.series)):
        warn(f"{skipped:,} of {len(targets):,} series are too short or constant, and are left out.")
    return windows.tempered(warn)


def _peers(ours: Mapping[str, Forecaster], warn: Warn) -> dict[str, Forecaster]:
    found: dict[str, Forecaster] = {}
    for name in installed_peers():
        try:
            found |= {} if name in ours else {name: Chronos(name)}
        except InputError as error:
            warn(f"{name} is left out. {error}")
    return found


def _row(name: str, own: Errors, naive: Errors, windows: Windows) -> dict[str, Any]:
    row: dict[str, Any] = {"model": name}
    with np.errstate(all="ignore"):  # a fitted baseline may explode
        estimates = {
            "mase": windows.mean(own.mase),
            "relative": windows.ratio(own.mase, naive.mase),
        }
    for metric, (value, low, high, _) in estimates.items():
        row |= {metric: value, f"{metric}_low": low and max(low, 0.0), f"{metric}_high": high}
    return row | {"quantile_loss": own.quantile_loss.mean(), "coverage": own.covered.mean()}


def _verdict(ranking: pl.DataFrame, ours: Sequence[str], naive: str) -> str:
    own = ranking.filter(pl.col("model").is_in(ours)).row(0, named=True)
    name, ratio, low, high = (
        own[key] for key in ("model", "relative", "relative_low", "relative_high")
    )
    figure = f"the error of {name} is {estimate_text(ratio, low, high)} times that of {naive}"
    if ratio is None or ratio >= 1:
        doubt = "" if low and low > 1 else ", though the gap may be chance"
        exact = ratio == np.inf or (ratio == 1 and high is None and not own["mase"])
        reason = f"{naive} makes no error here" if exact else figure + doubt
        verdict = f"A naive forecast wins: {reason}."
    elif high is None or high >= 1:
        verdict = f"No clear win over a naive forecast: {figure}, and the gap may be chance."
    else:
        verdict = f"The naive forecasts are beaten: {figure}."
    best = ranking["model"][0]
    return verdict + (f" The lowest error is that of {best}." if best not in (name, naive) else "")
