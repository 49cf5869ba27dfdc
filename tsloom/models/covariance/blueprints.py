"""The limits and sizes of the covariance networks and their baselines."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING

from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.models.blueprint import STREAMING, Blueprint

if TYPE_CHECKING:
    from tsloom.models.config import ModelConfig

_WIDTHS = (32, 16)
_MOST_LAYERS = 8
_LARGEST_COVARIANCE = 4096  # rows

# A network's weight matrices: (inputs, outputs, biases, times that one window uses it).
Matrices = list[tuple[int, int, int, int]]


def layer_widths(model: "ModelConfig") -> tuple[int, ...]:
    return model.widths or _WIDTHS


def readout_width(model: "ModelConfig") -> int:
    return model.feed_forward or 32


def component_count(model: "ModelConfig") -> int:
    return model.components or model.variates * model.history


def has_covariance(model: "ModelConfig") -> bool:
    return bool({"order", "components"} & set(model.blueprint.keys))


def _check(model: "ModelConfig", section: str) -> None:
    check_between(f"The length of {section}.widths", len(model.widths), 0, _MOST_LAYERS)
    for width in model.widths:
        check_between(f"{section}.widths", width, 1, 4096)
    check_between(f"{section}.order", model.order, 0, 16)
    check_between(f"{section}.components", model.components, 0)
    for key in ("width", "layers", "heads"):
        if getattr(model, key) != getattr(type(model), key):
            raise InputError(
                f"{model.architecture} does not read {section}.{key}. Its sizes are "
                f"{section}.widths and {section}.feed_forward."
            )
    if not model.causal:
        raise InputError(f"{model.architecture} masks nothing. Set {section}.objective=causal.")


def _check_pca(model: "ModelConfig", section: str) -> None:
    _check(model, section)
    size = model.variates * model.history
    if size > _LARGEST_COVARIANCE:
        raise InputError(
            f"Temporal PCA decomposes a matrix of {size:,} rows at every step, and the limit is "
            f"{_LARGEST_COVARIANCE:,}. Lower train.context, or use fewer columns."
        )
    if size:
        key = f"{section}.components, with {model.variates} variates of {model.history} steps,"
        check_between(key, model.components, 0, size)


def _readout(model: "ModelConfig", inputs: int, outputs: int, uses: int) -> Matrices:
    hidden = readout_width(model)
    return [(inputs, hidden, hidden, uses), (hidden, outputs, outputs, uses)]


def _filters(model: "ModelConfig", features: int, memory: int, steps: list[int]) -> Matrices:
    """`steps`: how many of the window's steps each layer gives."""
    taps, pairs = memory * (model.order + 1), pairwise((features, *layer_widths(model)))
    return [(taps * a, b, b, model.variates * n) for (a, b), n in zip(pairs, steps, strict=True)]


def _recurrence(inputs: int, width: int, uses: int) -> Matrices:
    return [(inputs + width, 4 * width, 8 * width, uses)]


def _stvnn(model: "ModelConfig", outputs: int = 1) -> Matrices:
    *inner, last = layer_widths(model)
    filters = _filters(model, 1, model.history, [model.history] * len(inner) + [1])
    return filters + _readout(model, last, outputs, model.variates)


def _stvf(model: "ModelConfig") -> Matrices:
    return [(model.history * (model.order + 1), 1, 0, model.variates)]


def _vnn(model: "ModelConfig") -> Matrices:
    widths = layer_widths(model)
    filters = _filters(model, model.history, 1, [1] * len(widths))
    return filters + _readout(model, widths[-1], 1, model.variates)


def _vnn_lstm(model: "ModelConfig") -> Matrices:
    widths = layer_widths(model)
    return [
        *_filters(model, 1, 1, [model.history] * len(widths)),
        *_recurrence(widths[-1], widths[-1], model.variates * model.history),
        *_readout(model, widths[-1], 1, model.variates),
    ]


def _lstm(model: "ModelConfig") -> Matrices:
    widths = layer_widths(model)
    layers = [_recurrence(a, b, model.history)[0] for a, b in pairwise((model.variates, *widths))]
    return layers + _readout(model, widths[-1], model.variates, 1)


def _tpca(model: "ModelConfig") -> Matrices:
    return _readout(model, component_count(model), model.variates, 1)


def _covariance_flops(model: "ModelConfig") -> int:
    """Roughly: a power of the covariance acts on each layer's narrower side."""
    keys, window = model.blueprint.keys, model.variates * model.history
    if "components" in keys:
        return 2 * window * component_count(model)
    signals = model.history + sum(layer_widths(model)) * ("widths" in keys)
    return 2 * model.order * model.variates**2 * signals * ("order" in keys)


def _blueprint(
    matrices: Callable[["ModelConfig"], Matrices],
    *keys: str,
    check: Callable[["ModelConfig", str], None] = _check,
) -> Blueprint:
    def parameters(model: "ModelConfig") -> int:
        return sum(a * b + biases for a, b, biases, _ in matrices(model))

    def flops(model: "ModelConfig", variates: int, steps: int) -> int:
        return sum(2 * a * b * uses for a, b, _, uses in matrices(model)) + _covariance_flops(model)

    return Blueprint(STREAMING, ("horizon", "variates", *keys), check, parameters, flops, True)


BLUEPRINTS = {
    "stvnn": _blueprint(_stvnn, "widths", "order"),
    "stvnn_path": _blueprint(lambda model: _stvnn(model, model.horizon), "widths", "order"),
    "stvf": _blueprint(_stvf, "order"),
    "vnn": _blueprint(_vnn, "widths", "order"),
    "vnn_lstm": _blueprint(_vnn_lstm, "widths", "order"),
    "lstm": _blueprint(_lstm, "widths"),
    "tpca": _blueprint(_tpca, "components", check=_check_pca),
}
