"""The sizes that the parts share, and how they time and print."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace

import torch

from tsloom.models.config import ModelConfig
from tsloom.training.config import Execution, Recipe

IS_TOY = "--toy" in sys.argv
DEVICE = "cpu" if IS_TOY else "cuda"
VARIATES, STEPS, SERIES = (2, 8, 4) if IS_TOY else (5, 100, 256)
SMALL = ModelConfig(width=384, layers=6, heads=6, history=8, rotary_base=100)
BASE = replace(SMALL, width=768, layers=12, heads=12)
if IS_TOY:
    SMALL = BASE = replace(SMALL, width=32, layers=1, heads=2)
RECIPE = Recipe(600, SERIES, STEPS, learning_rate=2e-3, weight_decay=0.05, precision="bf16")
EAGER = Execution(device=DEVICE, checkpoint_every=200, validate_every=200, log_every=50)
COMPILED = replace(EAGER, compile=not IS_TOY)


def seconds(work: Callable[[], object], calls: int, rounds: int = 1) -> float:
    """Of one call, as the median of some rounds."""

    def timed() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        getattr(torch, DEVICE).synchronize()
        return (time.perf_counter() - start) / calls

    return statistics.median(timed() for _ in range(rounds))


def show(name: str, figures: dict[str, float | None]) -> None:
    known = (f"{unit} {value:.4g}" for unit, value in figures.items() if value is not None)
    print(f"  {name:36}", ", ".join(known))
