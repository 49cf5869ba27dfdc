"""Each layer's read-out, beside k steps of gradient descent and beside ridge.

A read-out is the least-squares map from the target's last token to the true conditional mean,
fitted on series of its own. The algorithms standardise each context, as the network does.
A read-out shrinks whatever it knows little of, and so do a few steps of descent. So distances take
no account of scale.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import torch

from tsloom.forecasting.interface import observed_moments
from tsloom.forecasting.linear import GradientDescent, LinearForecaster, Regression
from tsloom.lake.storage import Location
from tsloom.models.forecaster import load_scored
from tsloom.models.moirai.forecaster import StepForecaster
from tsloom.models.moirai.network import Moirai
from tsloom.models.network import build_network
from tsloom.scoring.intervals import Estimate, ratio_of
from tsloom.scoring.names import NETWORK
from tsloom.scoring.results import Score
from tsloom.suites.synthetic.cells import Cell

DESCENT_STEPS = (1, 2, 4, 8, 16, 32, 64, 128)
_FITTING_SERIES_PER_UNIT = 40  # of the width


@dataclass(frozen=True)
class _Ridge(LinearForecaster):
    penalty: float

    def _weights(self, regression: Regression) -> np.ndarray:
        precision = regression.gram + self.penalty * np.eye(regression.gram.shape[-1])
        return np.linalg.solve(precision, regression.moment[..., None])[..., 0]


def layer_scores(cell: Cell, folder: Location, context: int) -> list[list[Score]]:
    """By layer. There are none unless the model has a token for each step."""
    model = load_scored(folder)
    if not isinstance(model, StepForecaster) or not isinstance(network := model.network, Moirai):
        return []
    count = _FITTING_SERIES_PER_UNIT * network.config.width
    shown, answers = _standardised(replace(cell, series=count, seed=cell.seed + 1), context)
    past, truth = _standardised(cell, context)
    noise = np.mean(cell.prior.test_noise or cell.prior.noise)
    penalty = noise / cell.prior.coefficient_deviation(cell.d, cell.q) ** 2
    algorithms: dict[str, LinearForecaster] = {"ridge": _Ridge(cell.q, penalty)}
    algorithms |= {f"descent_{k}": GradientDescent(cell.q, steps=k) for k in DESCENT_STEPS}
    theirs = {name: one.predict(past).mean[:, 0] for name, one in algorithms.items()}
    kept = np.isfinite(sum(theirs.values()))

    theirs = {name: one[kept] for name, one in (theirs | {"truth": truth}).items()}

    def read_outs(network: Moirai) -> Iterator[np.ndarray]:
        for fitting, states in zip(_states(network, shown), _states(network, past), strict=True):
            yield (states @ np.linalg.lstsq(fitting, answers)[0])[kept]

    scores, fresh = [], cast(Moirai, build_network(network.config, cell.seed).eval())
    for own, untrained in zip(read_outs(network), read_outs(fresh), strict=True):
        found = {f"from_{name}": _distance(own, other) for name, other in theirs.items()}
        nearest = min(DESCENT_STEPS, key=lambda k: found[f"from_descent_{k}"].value)
        found["from_nearest_descent"] = found[f"from_descent_{nearest}"]
        found["from_ridge_untrained"] = _distance(untrained, theirs["ridge"])
        figures = [Score(NETWORK, name, *figure) for name, figure in found.items()]
        scores.append([*figures, Score(NETWORK, "nearest_steps", nearest)])
    return scores


def _distance(read_out: np.ndarray, other: np.ndarray) -> Estimate:
    """The share of its mean square that no multiple of the other explains."""
    fitted = other[:, None] @ np.linalg.lstsq(other[:, None], read_out)[0]
    return ratio_of([(read_out - fitted) ** 2], [read_out**2 + np.finfo(float).tiny])


def _standardised(cell: Cell, context: int) -> tuple[np.ndarray, np.ndarray]:
    """The pasts [series, variate, time], and the next step's conditional mean in their units."""
    groups = list(cell.draws(context))
    past = np.concatenate([one.values[..., :-1] for one in groups])
    means = [one.conditional_mean[:, -1] for one in groups if one.conditional_mean is not None]
    level, unit = observed_moments(past)
    unit = np.where(unit > 0, unit, 1.0)
    return (past - level) / unit, (np.concatenate(means) - level[:, 0, 0]) / unit[:, 0, 0]


@torch.inference_mode()
def _states(network: Moirai, past: np.ndarray) -> np.ndarray:
    """[layer, series, width + 1]: the target's last token after each layer, normed, and a 1."""
    seen: list[torch.Tensor] = []
    last = past.shape[-1] - network.config.causal  # a masked model adds a step
    layers = network.encoder.layers
    hooks = [
        one.register_forward_hook(lambda *call: seen.append(call[-1][:, last])) for one in layers
    ]
    passes = []
    for chunk in torch.from_numpy(past).split(64):
        network(chunk)
        passes.append(torch.nn.functional.normalize(torch.stack(seen), dim=-1))
        seen.clear()
    for hook in hooks:
        hook.remove()
    return torch.nn.functional.pad(torch.cat(passes, dim=1), (0, 1), value=1.0).double().numpy()
