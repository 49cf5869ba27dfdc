"""The limits and sizes of UNN, as written and sequence-aware."""

from typing import TYPE_CHECKING

from tsloom.errors import InputError
from tsloom.models.blueprint import POINTS, Blueprint

if TYPE_CHECKING:
    from tsloom.models.config import ModelConfig


def head_width(model: "ModelConfig") -> int:
    """The note's l."""
    return model.feed_forward or 2 * model.width


def _check(model: "ModelConfig", section: str) -> None:
    if model.layers != 1:
        raise InputError(f"{model.architecture} has one attention layer. Set {section}.layers=1.")
    if model.history:
        raise InputError(
            f"The points of {model.architecture} have no order. Set {section}.history=0."
        )
    if model.width % model.heads:
        raise InputError(
            f"{section}.width ({model.width}) must be a multiple of {section}.heads "
            f"({model.heads})."
        )


def _weights(model: "ModelConfig") -> int:
    """Of the matrices: the embedding of y, the attention's three, and the head's four."""
    return 4 * model.width**2 + (3 * model.width + 2) * head_width(model)


def _parameters(model: "ModelConfig") -> int:
    return _weights(model) + 7 * model.width


def _flops(model: "ModelConfig", variates: int, steps: int) -> int:
    return 2 * steps * (_weights(model) + (3 + 2 * steps) * model.width)


_BLUEPRINT = Blueprint(POINTS, ("l_reg",), _check, _parameters, _flops)
BLUEPRINTS = {"unn": _BLUEPRINT, "unn_sequence_aware": _BLUEPRINT}
