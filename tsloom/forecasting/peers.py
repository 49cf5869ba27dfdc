"""Other pretrained models as Forecasters. They need the `chronos` extra."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np

from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecast, Forecaster, Question, observed_moments
from tsloom.forecasting.intermittent import with_own_rate
from tsloom.quantiles import QUANTILE_LEVELS

PEERS = {"chronos_bolt_tiny": "amazon/chronos-bolt-tiny", "chronos_2": "amazon/chronos-2"}
_VARIATES_PER_PASS = 32


def peer_name(text: str) -> str | None:
    """Of PEERS, however it is spelled, unless a folder has that name."""
    name = text.lower().removeprefix("amazon/").replace("-", "_")
    return name if name in PEERS and not Path(text).is_dir() else None


def installed_peers() -> list[str]:
    return list(PEERS) if find_spec("chronos") else []


class Chronos(Forecaster):
    """Ansari et al., "Chronos-2: From Univariate to Universal Forecasting", or Chronos-Bolt.

    Only Chronos-2 takes covariates. Neither gives a mean, so that is the average of their deciles,
    or the series' own rate where it is too often 0 for deciles to show it.
    """

    def __init__(self, name: str, context: int | None = 2048, revision: str | None = None) -> None:
        """`name` is one of PEERS, a model on Hugging Face, or a folder. No `context` is its own."""
        self._pipeline = _load(PEERS.get(name, name), revision)
        self.context: int = context or self._pipeline.model_context_length

    @property
    def longest_history(self) -> int:
        return self.context

    @property
    def reads_future(self) -> bool:
        return type(self._pipeline).__name__ == "Chronos2Pipeline"

    def on(self, device: str) -> Self:
        self._pipeline.model.to(device)
        return self

    def _predict(self, values: np.ndarray, horizon: int) -> Forecast:
        return self._answer(Question(values, horizon))

    def _answer(self, question: Question) -> Forecast:
        values, horizon, future = question.values, question.horizon, question.future
        levels = sorted({*QUANTILE_LEVELS, *question.levels})
        found = self.predict_targets(values, 1, horizon, future, levels)[:, 0]
        deciles, asked = (
            found[..., [levels.index(one) for one in own]]
            for own in (QUANTILE_LEVELS, question.levels)
        )
        recent = values[:, 0, -self.context :]
        return Forecast(with_own_rate(Forecast(deciles.mean(axis=-1), deciles), recent).mean, asked)

    def predict_targets(
        self,
        values: np.ndarray,
        targets: int,
        horizon: int,
        future: np.ndarray | None,
        levels: Sequence[float],
    ) -> np.ndarray:
        """Chronos-2 forecasts all of a series' targets in one pass."""
        import torch

        recent = (
            values[..., -self.context :]
            if self.reads_future
            else values[:, :targets, -self.context :]
        )
        level, unit = observed_moments(recent)  # its float32 could not hold every unit
        divisor = np.where(unit > 0, unit, 1.0)
        standard = torch.from_numpy((recent - level) / divisor).float()
        if self.reads_future:
            ahead = np.full((*values.shape[:2], horizon), np.nan) if future is None else future
            known = torch.from_numpy((ahead - level) / divisor).float()
            inputs: Any = [_named(*one, targets) for one in zip(standard, known, strict=True)]
            size = max(1, _VARIATES_PER_PASS // values.shape[1])
        else:
            inputs, size = standard.flatten(0, 1), _VARIATES_PER_PASS
        parts = [
            self._pipeline.predict_quantiles(inputs[start : start + size], horizon, list(levels))[0]
            for start in range(0, len(inputs), size)
        ]
        found = torch.stack([one for part in parts for one in part]).double().numpy()
        found = np.sort(found.reshape(len(values), targets, horizon, -1))
        found = found[..., np.argsort(np.argsort(levels))]
        return level[:, :targets, None] + unit[:, :targets, None] * found


def _named(past: Any, future: Any, targets: int) -> dict[str, Any]:
    """One series, from tensors [variate, time] and [variate, horizon], as Chronos-2 takes it."""
    names = {f"{variate:06}": variate for variate in range(targets, len(past))}
    known = {
        name: future[place] for name, place in names.items() if not future[place].isnan().all()
    }
    covariates = {name: past[place] for name, place in names.items()}
    return {"target": past[:targets], "past_covariates": covariates, "future_covariates": known}


def peer_revision(name: str) -> str:
    """The commit of its weights, which are downloaded if they are not here yet."""
    with _loading(PEERS[name]):
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(PEERS[name], allow_patterns=["*.json", "*.safetensors"])).name


def _load(source: str, revision: str | None) -> Any:
    with _loading(source):
        from chronos import BaseChronosPipeline
        from transformers.utils import logging

        logging.disable_progress_bar()
        return BaseChronosPipeline.from_pretrained(source, revision=revision, device_map="cpu")


@contextmanager
def _loading(source: str) -> Iterator[None]:
    if not installed_peers():
        raise InputError(f"{source} needs another package: pip install chronos-forecasting.")
    try:
        yield
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"Cannot load {source} from Hugging Face: {reason}") from error
