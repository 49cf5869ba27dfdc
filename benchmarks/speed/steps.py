"""Whole training steps: forward, loss, backward, clipping and the optimiser."""

from dataclasses import replace

import numpy as np
import torch
from timing import Contender, timed

from tsloom.models.architecture import Architecture
from tsloom.models.config import ModelConfig
from tsloom.models.kernels.linear import onednn_product
from tsloom.models.network import build_network
from tsloom.training.batch import Batch
from tsloom.training.config import Execution, Recipe
from tsloom.training.step import Stepper

SMALL = ModelConfig(width=384, layers=6, heads=6)
NARROW = ModelConfig(width=64, layers=4, heads=4, history=8)
STEPS = 100
VARIATE_COUNTS = (1, 2, 4, 8, 16, 32, 64, 128)
_SIDE = 2048


def step(model: Architecture, series: int, variates: int, optimizer: str, work: float) -> Contender:
    network = build_network(model, 0)
    torch.nn.init.normal_(network.mean_head.weight, std=0.1)  # or every gradient would be 0
    recipe = Recipe(batch_size=series, context=STEPS, optimizer=optimizer, learning_rate=1e-4)
    stepper, rng = (
        Stepper(network, recipe, Execution()),
        np.random.default_rng(0),
    )
    batch = Batch(rng.standard_normal((series, variates, STEPS + 1), np.float32))
    return timed(lambda: stepper.update(100, stepper.gradients(stepper.share(batch), 100)), work)


def useful_flops(model: Architecture, variates: int) -> float:
    """Of one series' matrix products, forward and backward. Masked pairs count for nothing."""
    dense = model.flops(variates, STEPS + (not model.causal))
    queries, keys = STEPS * (variates * (model.layers - 1) + 1), variates * STEPS
    hidden = queries * keys * (STEPS - 1) / (2 * STEPS) * model.causal
    return 3 * (dense - 4 * model.width * hidden)


def small_step(optimizer: str, objective: str = "causal") -> Contender:
    """FLOP/s on 16 series of 5 variates."""
    model = replace(SMALL, objective=objective)
    return step(model, 16, 5, optimizer, 16 * useful_flops(model, 5))


def matmuls() -> dict[str, Contender]:
    """FLOP/s of a square product, by each of torch's two libraries."""
    left, right = torch.randn(2, _SIDE, _SIDE)
    ways = {"torch.mm": lambda: left @ right.T, "oneDNN": lambda: onednn_product(left, right)}
    # Several, so that a measure lasts about as long as a step's.
    return {
        name: timed(lambda way=way: [way() for _ in range(8)], 16 * _SIDE**3)
        for name, way in ways.items()
        if name == "torch.mm" or torch.backends.mkldnn.is_available()
    }


def by_variates(attention: str, variates: int) -> Contender:
    """Tokens a second, with as many tokens in each step. A linear cost is a constant rate."""
    series = VARIATE_COUNTS[-1] // variates
    model = replace(NARROW, attention=attention)
    return step(model, series, variates, "adamw", series * variates * STEPS)
