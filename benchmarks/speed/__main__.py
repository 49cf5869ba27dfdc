"""`make bench`: a table, and then one line of JSON. docs/results.md explains each figure.

Usage: python benchmarks/speed [PART ...]
"""

import json
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from timing import medians

from tsloom.training.config import Recipe
from tsloom.training.numerics import keep_freed_memory


class Figure(NamedTuple):
    key: str
    value: float
    basis: str = ""


def encoder() -> Iterator[Figure]:
    import reference

    ours = reference.ours()
    output, gradient = reference.largest_differences(ours)
    if max(output, gradient) > reference.TOLERANCE:
        sys.exit(f"The encoders differ: outputs by {output:.1e}, gradients by {gradient:.1e}.")
    yield Figure("uni2ts_difference", output, f"gradients {gradient:.1e}")
    both = {"tsloom": ours, "uni2ts": reference.theirs(ours)}
    best = dict.fromkeys(both, 0.0)
    for series in reference.BATCH_SIZES:
        rates = medians({name: reference.contender(one, series) for name, one in both.items()}, 7)
        best = {name: max(rate, best[name]) for name, rate in rates.items()}
        yield _ratio(f"train_vs_uni2ts_batch_{series}", rates, "tokens/s")
    yield _ratio("train_vs_uni2ts", best, "tokens/s, each at its best batch")


def matmul() -> Iterator[Figure]:
    import steps

    products = steps.matmuls()
    trainings = {
        "matmul_share": steps.small_step("adamw"),
        "matmul_share_masked": steps.small_step("adamw", "masked"),
        "default_step_share": steps.small_step(Recipe().optimizer),
    }
    rates = {name: rate / 1e9 for name, rate in medians(products | trainings, 5).items()}
    peak = max(products, key=rates.get)
    for key in trainings:
        yield _ratio(key, {"step": rates[key], peak: rates[peak]}, "GFLOP/s")
    both = {"step": rates["matmul_share"], "torch.mm": rates["torch.mm"]}
    yield _ratio("step_over_torch_mm", both, "GFLOP/s")


def generation() -> Iterator[Figure]:
    import generate

    with tempfile.TemporaryDirectory() as folder:
        rates = medians(generate.contenders(Path(folder)), 9)
    yield _ratio("generate_ceiling_share", rates, "series/s")


def two_workers() -> Iterator[Figure]:
    import workers

    with tempfile.TemporaryDirectory() as folder:
        two, one, apart = medians(workers.contenders(Path(folder)), 3, warm=0).values()
    yield _ratio("two_worker_speedup", {"two": two, "one": one}, "tokens/s")
    yield _ratio("two_separate_runs_speedup", {"both": apart, "one": one}, "tokens/s")


def reading() -> Iterator[Figure]:
    from reading import bytes_read

    with tempfile.TemporaryDirectory() as folder:
        (alone,), ranks = bytes_read(Path(folder), 1, 64)
    both = {"the busiest of 64": max(ranks) / 1e6, "one alone": alone / 1e6}
    yield _ratio("rank_read_share", both, "MB")


def prediction() -> Iterator[Figure]:
    import predict

    yield _ratio("predict_vs_chronos2", medians(predict.contenders(), 5), "series/s")


def foundation() -> Iterator[Figure]:
    import foundation
    import steps

    products = steps.matmuls()
    for name, stage in foundation.stages().items():
        with tempfile.TemporaryDirectory() as folder:
            step, flops = foundation.steps(stage, Path(folder))
            own = {"step": step, "prior": foundation.generation(stage, Path(folder))}
            rates = medians(products | own, 3)
        peak = max(products, key=rates.get)
        both = {f"{rates['step']:.0f} series/s at": rates["step"] * flops, peak: rates[peak]}
        giga = {side: rate / 1e9 for side, rate in both.items()}
        yield _ratio(f"foundation_{name}_step_share", giga, "GFLOP/s")
        basis = f"series/s of {stage.inputs['data'].spec.length} steps"
        yield Figure(f"foundation_{name}_prior_rate", rates["prior"], basis)


def variates() -> Iterator[Figure]:
    import steps

    for attention in ("split", "joint"):
        counts = steps.VARIATE_COUNTS
        rates = medians({count: steps.by_variates(attention, count) for count in counts}, 3)
        costs = ", ".join(f"{count}: {1e6 / rate:.0f}" for count, rate in rates.items())
        growth = rates[counts[0]] / rates[counts[-1]]
        yield Figure(f"{attention}_token_cost_at_128", growth, f"us a token at {costs}")


def compute_to_skill() -> Iterator[Figure]:
    import skill

    best = skill.best()
    seconds = best.seconds if best.skill >= skill.TARGET else float("inf")
    basis = f"skill {best.skill:.3f} after {best.steps} steps"
    yield Figure("core_seconds_to_skill", seconds, basis)
    for name, settings in skill.MASKED.items():
        masked = skill.within(10 * best.seconds, *settings)
        basis = f"{masked.steps} steps in {masked.seconds:.0f} core-seconds"
        yield Figure(f"{name}_skill_at_10x", masked.skill, basis)


def _ratio(key: str, rates: dict[str, float], unit: str) -> Figure:
    ours, theirs = rates.values()
    shown = (f"{name} {rate:,.{int(rate < 100)}f}" for name, rate in rates.items())
    return Figure(key, ours / theirs, f"{', '.join(shown)} {unit}")


def main(chosen: list[str]) -> None:
    usual = encoder, matmul, generation, two_workers, reading, prediction, foundation
    parts = {part.__name__: part for part in (*usual, variates, compute_to_skill)}
    if unknown := set(chosen) - set(parts):
        sys.exit(f"There is no part {min(unknown)}. Choose from {', '.join(parts)}.")
    # As in a worker, and the same for the peers.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    keep_freed_memory()
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    vectors = torch.backends.cpu.get_cpu_capability()
    print(f"{processor} ({vectors}), {os.cpu_count()} cores, torch {torch.__version__}\n")
    print(f"{'Key':32} {'Figure':>8}  From")
    found = {}
    for name in chosen or [part.__name__ for part in usual]:
        for key, value, basis in parts[name]():
            print(f"{key:32} {value:8.4g}  {basis}", flush=True)
            found[key] = float(f"{value:.4g}") if value < float("inf") else None
    print(json.dumps(found))


main(sys.argv[1:])
