"""Whole training steps on batches of one shape. Needs only torch, numpy, pydantic and safetensors.

The last cases try ways of compiling that a training does not use yet.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from cases import (
    COMPILED,
    DEVICE,
    EAGER,
    IS_TOY,
    RECIPE,
    SMALL,
    STEPS,
    VARIATES,
    seconds,
    show,
)

from tsloom.models.architecture import Architecture
from tsloom.models.network import build_network
from tsloom.training.batch import Batch
from tsloom.training.config import Execution, Recipe
from tsloom.training.numerics import numerics
from tsloom.training.step import Stepper
from tsloom.training.throughput import peak_flops

CASES = {
    "small, fp32": (SMALL, replace(RECIPE, precision="fp32"), EAGER),
    "small, bf16": (SMALL, RECIPE, EAGER),
    "small, compiled": (SMALL, RECIPE, COMPILED),
    "small, compiled, recompute": (SMALL, RECIPE, replace(COMPILED, recompute=True)),
    "small, 4 times the batch": (
        SMALL,
        replace(RECIPE, batch_size=4 * RECIPE.batch_size),
        COMPILED,
    ),
    "small, one graph for every d": (SMALL, RECIPE, EAGER, {"dynamic": True}),
    "small, CUDA graphs": (SMALL, RECIPE, EAGER, {"mode": "reduce-overhead"}),
}


def measure(
    model: Architecture, recipe: Recipe, execution: Execution, compiling: Any = None
) -> dict[str, float | None]:
    shape = recipe.batch_size, VARIATES, STEPS + 1
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    with numerics(DEVICE, recipe.precision):
        stepper = Stepper(network := build_network(model, 0), recipe, execution)
        for layer in network.encoder.layers if compiling else ():
            layer.compile(**({"backend": "eager"} if IS_TOY else compiling))
        share = stepper.share(Batch(values))

        def step() -> None:
            torch.compiler.cudagraph_mark_step_begin()
            stepper.update(0, stepper.gradients(share, 0))

        first = seconds(step, 1)
        seconds(step, 3)
        if not IS_TOY:
            torch.cuda.reset_peak_memory_stats()
        each = seconds(step, 4, rounds=3)
    flops, peak = 3 * len(values) * model.flops(VARIATES, STEPS) / each, peak_flops(stepper.device)
    return {
        "million tokens/s": len(values) * VARIATES * STEPS / each / 1e6,
        "MFU": peak and flops / peak,
        "peak GB": torch.cuda.max_memory_allocated() / 1e9,
        "first step, s": first,
    }


if __name__ == "__main__":
    for name, case in CASES.items():
        show(name, measure(*case))
        torch.compiler.reset()
