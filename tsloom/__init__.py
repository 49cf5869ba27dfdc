"""Pretrain time-series transformers on synthetic series, and score them against Bayes."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsloom.applied.backtests import backtest
    from tsloom.applied.finetuning import finetune
    from tsloom.applied.forecasts import forecast
    from tsloom.companions.stvnn.online import Online
    from tsloom.companions.stvnn.stream import CovarianceStream
    from tsloom.errors import InputError
    from tsloom.forecasting.interface import Forecast, Forecaster
    from tsloom.forecasting.read_options import ReadOptions
    from tsloom.models.architecture import Architecture
    from tsloom.models.forecaster import load
    from tsloom.models.simple import Network
    from tsloom.plug_ins.loading import register
    from tsloom.series.certificates import Certificate, dobrushin
    from tsloom.series.family import Draws, Family
    from tsloom.settings import between, setting
    from tsloom.suites.simple import SimpleSuite
    from tsloom.suites.suite import Suite
    from tsloom.training.losses import Loss

__version__ = "0.1.0"
__all__ = [
    "Architecture",
    "Certificate",
    "CovarianceStream",
    "Draws",
    "Family",
    "Forecast",
    "Forecaster",
    "InputError",
    "Loss",
    "Network",
    "Online",
    "ReadOptions",
    "SimpleSuite",
    "Suite",
    "backtest",
    "between",
    "dobrushin",
    "finetune",
    "forecast",
    "load",
    "register",
    "setting",
]

# Resolved on first use, so that importing tsloom does not import torch.
_HOMES = {
    "Certificate": "tsloom.series.certificates",
    "CovarianceStream": "tsloom.companions.stvnn.stream",
    "Draws": "tsloom.series.family",
    "Family": "tsloom.series.family",
    "Forecast": "tsloom.forecasting.interface",
    "Forecaster": "tsloom.forecasting.interface",
    "InputError": "tsloom.errors",
    "Online": "tsloom.companions.stvnn.online",
    "ReadOptions": "tsloom.forecasting.read_options",
    "backtest": "tsloom.applied.backtests",
    "dobrushin": "tsloom.series.certificates",
    "finetune": "tsloom.applied.finetuning",
    "forecast": "tsloom.applied.forecasts",
    "load": "tsloom.models.forecaster",
    "Architecture": "tsloom.models.architecture",
    "Loss": "tsloom.training.losses",
    "Network": "tsloom.models.simple",
    "SimpleSuite": "tsloom.suites.simple",
    "Suite": "tsloom.suites.suite",
    "register": "tsloom.plug_ins.loading",
    "setting": "tsloom.settings",
    "between": "tsloom.settings",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tsloom' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
