"""The size that a scaling law suggests for a budget."""

from pathlib import Path
from typing import Any

from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.lake.storage import Location
from tsloom.models.moirai.architectures import StepwiseMoirai
from tsloom.suites.run import RunConfig
from tsloom.suites.scaling import cost_of, resized
from tsloom.suites.scaling.law import LAW, Law

_WIDEST = 16_384


def advice(config: RunConfig, flops: float | None, own: Location | None) -> dict[str, Any]:
    """By default for the config's own FLOPs. `own` is the folder of its own law, if it has one."""
    if not isinstance(config.model, StepwiseMoirai) and not own:
        raise InputError(
            f"The scaling law that comes with tsloom is of moirai, not {config.model.architecture}."
        )
    flops = cost_of(config, config.model, config.train).flops if flops is None else flops
    check_between("The budget, in FLOPs,", flops, 1, 1e30)
    law = Law.load((own or Location.of(Path(__file__).parent)) / LAW)
    best, unit = law.best_size(flops), 4 * getattr(config.model, "heads", 1)
    width = unit
    while width + unit <= _WIDEST and (
        resized(config, width, flops)[0].parameters()
        * resized(config, width + unit, flops)[0].parameters()
        < best.value**2
    ):
        width += unit
    model, train = resized(config, width, flops)
    least, most = law.flops
    return {
        "flops": flops,
        "parameters": best._asdict(),
        "excess_mse": law.frontier(flops)._asdict(),
        "overrides": {
            "model.width": width,
            **({"model.feed_forward": hidden} if (hidden := vars(model)["feed_forward"]) else {}),
            "train.steps": train.steps,
            "train.learning_rate": float(f"{train.learning_rate:.2g}"),
            "data.series": max(config.data.series, train.steps * train.batch_size),
        },
        "tokens": cost_of(config, model, train).tokens,
        "law": "own" if own else "bundled",
        "prior": law.dataset,
        "measured_flops": [least, most],
        "measured_parameters": list(law.parameters),
        "times_outside": max(flops / most, least / flops, 1.0),
    }
