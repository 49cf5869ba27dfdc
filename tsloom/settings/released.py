"""What a setting means where stored files leave it out. These values never change.

Models, checkpoints and stage keys from before a setting existed do not have it. To add a setting
without retraining every finished model, give it a line here with the value that does what the code
did without it. A default can then change freely, and changes the keys that it should.
"""

from collections.abc import Mapping
from typing import Any

# Every training's key has these, even where its architecture does not read them.
_FIRST_MODEL = {
    "architecture": "moirai",
    "width": 64,
    "layers": 4,
    "heads": 4,
    "objective": "causal",
    "history": 0,
    "rotary_base": 10_000.0,
}
_LATER_MODEL: dict[str, Any] = {
    "attention": "joint",
    "activation": "softmax",
    "variate_bias": True,
    "feed_forward": None,
    "specialise_heads": True,
    "role_scale": 0.3,
    "output_scale": 1.0,
    "patch": 1,
    "horizon": 1,
    "head": "mse",
    "covariates": "attention",
    "l_reg": [],
    "dropout": 0.0,
    "stride": 0,
    "variates": 0,
    "calendar": 0,
    "widths": [],
    "order": 1,
    "components": 0,
}
MODEL = _FIRST_MODEL | _LATER_MODEL
RECIPE: dict[str, Any] = {
    "shorter": 0.0,
    "freeze": [],
    "unknown": 0.0,
    "loss": {},
    "gaps": 0.0,
    "epochs": 0,
    "windows": 0,
    "patience": 0,
    "select_by": "mse",
    "keep": "last",
    "lanes": 1,
}

_NOT_IN_A_KEY = {
    **{f"model.{name}": value for name, value in _LATER_MODEL.items()},
    **{f"train.{name}": value for name, value in RECIPE.items()},
    # Lanes only deal the same series in another order, which is not worth training again for.
    "train.lanes": 64,
    "start": None,
    "validate_every": None,
    "tasks": None,
    "plug_ins": {},
    "until": None,
    "trials": [],
    "plug_in": None,
    "prior.families.table.settings.table.reading": [],
    "prior.families.table.settings.table.reader": None,
}


def as_hashed(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A stage's settings, by dotted key, in the form that is the same in every release."""
    first = _FIRST_MODEL if "model.architecture" in settings else {}
    whole = {**{f"model.{name}": value for name, value in first.items()}, **settings}
    return {key: value for key, value in whole.items() if _NOT_IN_A_KEY.get(key, ...) != value}
