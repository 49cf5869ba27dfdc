"""What the CUDA path is made of, on a CPU."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from support import ROOT, random_network
from tsloom.errors import InputError
from tsloom.models.config import ModelConfig
from tsloom.training import throughput
from tsloom.training.batch import Batch
from tsloom.training.config import Execution, Recipe
from tsloom.training.prefetch import Prefetch
from tsloom.training.step import Stepper

RECIPE = Recipe(batch_size=7, context=16, clip=1e9, weight_decay=0.1)
BATCH = Batch(np.random.default_rng(0).standard_normal((7, 3, 17), np.float32))


def stepper(recipe=RECIPE, model=(), **execution):
    return Stepper(random_network(**dict(model)), recipe, Execution(**execution))


def gradient(worker):
    worker.gradients(worker.share(BATCH), 0)
    return torch.cat([one.grad.flatten() for one in worker.network.parameters()])


def distance(worker, reference):
    expected = gradient(reference)
    return (gradient(worker) - expected).norm() / expected.norm()


@pytest.mark.parametrize("way", [{"micro_batches": 3}, {"micro_batches": 99}, {"recompute": True}])
def test_accumulating_and_recomputing_keep_the_gradient(way):
    assert distance(stepper(**way), stepper()) < 1e-5


def test_a_cpu_takes_a_large_batch_in_passes_with_the_same_gradient(monkeypatch):
    whole, parts, passes = gradient(stepper()), stepper(), []
    monkeypatch.setattr("tsloom.models.moirai.network._STATES_IN_CACHE", 2000)
    parts.network.register_forward_hook(lambda _, given, output: passes.append(len(given[0])))
    assert (gradient(parts) - whole).norm() < 1e-5 * whole.norm()
    assert passes == [3, 2, 2]


def test_recomputing_keeps_less_for_the_backward_pass():
    def kept(worker):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: sizes.append(tensor.numel()) or tensor, lambda tensor: tensor
        ):
            gradient(worker)
        return sum(sizes)

    assert kept(stepper(recompute=True)) < kept(stepper()) / 4


def test_workers_exchange_one_message_a_step_however_many_passes(monkeypatch):
    worker, messages = stepper(micro_batches=3), []
    worker.workers = 2
    monkeypatch.setattr(torch.distributed, "all_reduce", messages.append)
    assert [1 + len(gradient(worker))] == [len(message) for message in messages]


@pytest.mark.parametrize("attention", ["joint", "split"])
def test_bf16_gives_nearly_the_same_gradient(attention):
    model = {"attention": attention}
    assert (
        1e-4
        < distance(stepper(replace(RECIPE, precision="bf16"), model), stepper(model=model))
        < 0.1
    )


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_an_optimiser_skips_a_step_without_asking_the_host(optimizer):
    told, plain = (stepper(replace(RECIPE, optimizer=optimizer)) for _ in range(2))
    for worker, skip in ((told, torch.tensor(False)), (plain, None)):
        gradient(worker)
        worker.optimizers.step(0, skip)
    for parameter in told.network.parameters():
        parameter.grad.fill_(torch.nan)
    told.optimizers.step(1, torch.tensor(True))
    states = [one.network.state_dict() | one.optimizers.state() for one in (told, plain)]
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_without_a_compiler_it_warns_and_goes_on(monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_FORCE_DISABLE_CACHES", "1")
    with torch._inductor.config.patch({"cpp.cxx": ("no-such-compiler",)}):
        worker = stepper(compile=True)
    assert "train.compile is left off" in worker.warnings[0]
    assert distance(worker, stepper()) == 0


@pytest.mark.operations
@pytest.mark.parametrize("attention", ["joint", "split"])
def test_compiled_layers_give_the_same_gradient(attention):
    model = {"attention": attention, "layers": 1}
    worker = stepper(model=model, compile=True)
    assert worker.warnings == []
    assert 0 < distance(worker, stepper(model=model)) < 1e-4


def test_the_penalty_refuses_recomputing():
    with pytest.raises(InputError, match="micro_batches"):
        stepper(model={"l_reg": (0.1,)}, recompute=True)


def test_prefetch_keeps_the_order_and_its_depth_and_raises_at_the_bad_step():
    made = []
    with Prefetch(lambda step: made.append(step) or 1 / (6 - step), range(2, 99), 3) as items:
        assert [next(items) for _ in range(4)] == [1 / 4, 1 / 3, 1 / 2, 1]
        with pytest.raises(ZeroDivisionError):
            next(items)
    assert max(made) < 10


def test_utilisation_is_the_models_flops_over_every_workers_peak(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "NVIDIA A100-SXM4-80GB")
    speed = throughput.Throughput(model := ModelConfig(), torch.device("cuda"), workers=4)
    speed.count(series=8, variates=2, steps=64)
    rates = speed.take(0)
    per_second = 3 * model.flops(2, 64) / 128 * rates["tokens_per_second"]
    assert rates["mfu"] == pytest.approx(per_second / (4 * 312e12))


def test_the_gpu_tests_and_benchmark_need_only_torch_numpy_pydantic_and_safetensors():
    script = """
import runpy, sys, unittest
for name in "pyarrow scipy polars pandas ray mlflow matplotlib yaml pytest".split():
    sys.modules[name] = None
sys.path.append("benchmarks/gpu")
runpy.run_path("benchmarks/gpu/steps.py")
loader = unittest.TestLoader()
assert loader.discover("tests/gpu").countTestCases() and not loader.errors, loader.errors
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.operations
def test_the_gpu_benchmark_runs_at_toy_size_on_a_cpu():
    command = [sys.executable, "benchmarks/gpu", "--toy", "steps", "attention", "loop"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("million tokens/s") == 9
