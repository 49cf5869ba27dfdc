"""The limits and sizes of MOIRAI, with and without patches."""

from typing import TYPE_CHECKING

from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.models.blueprint import IN_CONTEXT, Blueprint
from tsloom.models.patch_sizes import EVIDENCE, LAG_HEADS, feature_count, output_count

if TYPE_CHECKING:
    from tsloom.models.config import ModelConfig


def _check(model: "ModelConfig", section: str) -> None:
    if model.attention == "split":
        check_between(f"{section}.heads, with split attention,", model.heads, 2, 256)
        if model.activation != "softmax" or not model.variate_bias:
            raise InputError(
                f"{section}.activation and {section}.variate_bias apply to joint attention "
                f"alone. Set {section}.attention=joint."
            )
    if model.width % (4 * model.heads):
        raise InputError(
            f"{section}.width ({model.width}) must be a multiple of 4 x {section}.heads "
            f"({4 * model.heads}), since half of each head is rotated in pairs."
        )


def _check_patches(model: "ModelConfig", section: str) -> None:
    if not model.causal:
        raise InputError(f"patch_moirai is causal. Set {section}.objective=causal.")
    if model.history % 32 or model.history < max(128, 4 * model.patch):
        raise InputError(
            f"{section}.history, with patch_moirai, is how far back a token looks. Make it a "
            f"multiple of 32, and at least {max(128, 4 * model.patch)}, not {model.history}."
        )
    _check(model, section)


def _layer_weights(model: "ModelConfig") -> int:
    return 4 * model.width**2 + 3 * model.width * model.hidden


def _layers_parameters(model: "ModelConfig") -> int:
    biases = 2 * model.heads if model.variate_bias and model.attention == "joint" else 0
    return model.layers * (_layer_weights(model) + 2 * model.width + 2 * model.head_size + biases)


def _parameters(model: "ModelConfig") -> int:
    return _layers_parameters(model) + (model.token_features + 6) * model.width + 2


def _patch_parameters(model: "ModelConfig") -> int:
    ends = (feature_count(model) + 3) * model.width + output_count(model) * (model.width + 1)
    return _layers_parameters(model) + ends + LAG_HEADS * (model.history + EVIDENCE + 2)


def _layers_flops(model: "ModelConfig", variates: int, steps: int) -> int:
    """The last layer answers for the target alone."""
    width, tokens = model.width, variates * steps
    if model.attention == "split":
        across = model.across_heads * model.head_size
        attention = 4 * (steps * (width - across) + variates * across)
    else:
        attention = 4 * tokens * width
    whole, keys_and_values = 2 * _layer_weights(model) + attention, 4 * width**2
    last = steps * whole + (tokens - steps) * keys_and_values
    return tokens * (model.layers - 1) * whole + last


def _flops(model: "ModelConfig", variates: int, steps: int) -> int:
    embedding = 2 * variates * steps * model.token_features * model.width
    return embedding + _layers_flops(model, variates, steps)


def _patch_flops(model: "ModelConfig", variates: int, steps: int) -> int:
    patches = -(-steps // model.patch)
    ends = 2 * patches * model.width * (variates * feature_count(model) + output_count(model))
    return ends + _layers_flops(model, variates, patches)


_KEYS = ("objective", "rotary_base", "attention", "activation", "variate_bias", "l_reg")
_KEYS_OF_INIT = ("specialise_heads", "role_scale", "output_scale")
_KEYS_OF_PATCHES = ("patch", "horizon", "head", "covariates")

BLUEPRINTS = {
    "moirai": Blueprint(IN_CONTEXT, (*_KEYS, *_KEYS_OF_INIT), _check, _parameters, _flops),
    "patch_moirai": Blueprint(
        IN_CONTEXT,
        (*_KEYS, *_KEYS_OF_INIT, *_KEYS_OF_PATCHES),
        _check_patches,
        _patch_parameters,
        _patch_flops,
    ),
}
