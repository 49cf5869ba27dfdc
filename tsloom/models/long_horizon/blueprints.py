"""The limits and sizes of iTransformer and PatchTST."""

from typing import TYPE_CHECKING

from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.models.blueprint import LONG_HORIZON, Blueprint

if TYPE_CHECKING:
    from tsloom.models.config import ModelConfig


def feed_forward_width(model: "ModelConfig") -> int:
    return model.feed_forward or 4 * model.width


def patch_stride(model: "ModelConfig") -> int:
    return model.stride or max(1, model.patch // 2)


def patch_count(model: "ModelConfig") -> int:
    """The last value is repeated to make one more."""
    return (model.history - model.patch) // patch_stride(model) + 2


def _check(model: "ModelConfig", section: str) -> None:
    if model.width % model.heads:
        raise InputError(
            f"{section}.width ({model.width}) must be a multiple of {section}.heads "
            f"({model.heads})."
        )
    if model.history:
        check_between(
            f"{section}.patch, with a context of {model.history},", model.patch, 1, model.history
        )


def _layers_parameters(model: "ModelConfig") -> int:
    width, hidden = model.width, feed_forward_width(model)
    return model.layers * (4 * width**2 + 2 * width * hidden + 9 * width + hidden)


def _layers_flops(model: "ModelConfig", tokens: int) -> int:
    each = 8 * model.width + 4 * feed_forward_width(model) + 4 * tokens
    return model.layers * tokens * model.width * each


def _inverted_parameters(model: "ModelConfig") -> int:
    ends = (model.history + model.horizon + 3) * model.width + 2 * model.horizon
    return _layers_parameters(model) + ends


def _inverted_flops(model: "ModelConfig", variates: int, steps: int) -> int:
    ends = variates * steps + (variates - model.calendar) * model.horizon
    return _layers_flops(model, variates) + 2 * model.width * ends


def _patch_parameters(model: "ModelConfig") -> int:
    ends = (model.patch + 1 + patch_count(model) * (1 + model.horizon)) * model.width
    return _layers_parameters(model) + ends + 2 * model.horizon


def _patch_flops(model: "ModelConfig", variates: int, steps: int) -> int:
    patches = patch_count(model)
    ends = 2 * patches * model.width * (model.patch + model.horizon)
    return (variates - model.calendar) * (_layers_flops(model, patches) + ends)


_KEYS = ("horizon", "dropout", "l_reg", "calendar")

BLUEPRINTS = {
    "itransformer": Blueprint(
        LONG_HORIZON, _KEYS, _check, _inverted_parameters, _inverted_flops, fixed_context=True
    ),
    "patchtst": Blueprint(
        LONG_HORIZON,
        (*_KEYS, "patch", "stride"),
        _check,
        _patch_parameters,
        _patch_flops,
        fixed_context=True,
    ),
}
