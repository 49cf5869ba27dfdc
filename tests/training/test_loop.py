import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import tsloom
from support import ROOT, make_dataset, random_network
from tsloom.errors import DivergedError, InputError
from tsloom.lake.storage import Location
from tsloom.models.config import ModelConfig
from tsloom.training.batch import Batch
from tsloom.training.batches import Batches
from tsloom.training.config import Execution, Recipe
from tsloom.training.loop import train
from tsloom.training.muon import Muon
from tsloom.training.objective import window_loss
from tsloom.training.step import Stepper

MODEL = ModelConfig(width=16, layers=2, heads=2, history=2)
RECIPE = Recipe(steps=24, batch_size=7, context=16)
EXECUTION = Execution(checkpoint_every=5, log_every=4, validate_every=12)


def datasets(folder):
    return make_dataset(folder / "data", 100), make_dataset(folder / "held", 32, split="validation")


@pytest.fixture(scope="module")
def data_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("series")


@pytest.fixture
def run(data_folder):
    def run(folder, model=MODEL, recipe=RECIPE, execution=EXECUTION, judge=None):
        return train(folder, *datasets(data_folder), model, recipe, execution, judge=judge)

    return run


def weights(folder):
    return (folder / "model" / "model.safetensors").read_bytes()


def losses(trained):
    return trained.progress.curve("train_loss"), trained.progress.curve("validation_loss")


class Crash(Exception):
    pass


def spoil_batches(monkeypatch, steps, spoil):
    fetch = Batches.__getitem__
    monkeypatch.setattr(
        Batches,
        "__getitem__",
        lambda self, k: spoil(fetch(self, k)) if k in steps else fetch(self, k),
    )


def crash(batch):
    raise Crash


def run_until_crash(run, folder, step, **settings):
    with pytest.MonkeyPatch.context() as patch:
        spoil_batches(patch, [step], crash)
        with pytest.raises(Crash):
            run(folder, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model": replace(MODEL, objective="masked", history=0)},
        {"recipe": replace(RECIPE, optimizer="adamw", schedule="cosine", weight_decay=0.1)},
        {"recipe": replace(RECIPE, precision="bf16")},
    ],
    ids=["causal", "masked", "adamw", "bf16"],
)
def test_a_resumed_run_ends_with_the_same_weights_bit_for_bit(run, tmp_path, settings):
    straight = run(tmp_path / "straight", **settings)
    for step in (8, 18):
        run_until_crash(run, tmp_path / "resumed", step, **settings)
    resumed = run(tmp_path / "resumed", **settings)
    assert (straight.resumed_from_step, resumed.resumed_from_step) == (0, 15)
    assert weights(tmp_path / "resumed") == weights(tmp_path / "straight")
    assert losses(resumed) == losses(straight)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(run, tmp_path):
    run(tmp_path / "straight")
    run_until_crash(run, tmp_path / "hurt", 18)
    kept = sorted((tmp_path / "hurt" / "checkpoints").iterdir())
    assert [folder.name for folder in kept] == ["step-000000010", "step-000000015"]
    (kept[1] / "optimizer.safetensors").write_bytes(b"torn")
    assert run(tmp_path / "hurt").resumed_from_step == 10
    assert weights(tmp_path / "hurt") == weights(tmp_path / "straight")


def test_steps_go_on_while_a_checkpoint_is_written(run, tmp_path, monkeypatch):
    """The store holds the checkpoint of step 5 until step 8 has been taken."""
    run(tmp_path / "straight")
    moved_on, write, update = threading.Event(), Location.write_bytes, Stepper.update

    def slow(file, content):
        assert "step-000000005" not in file.path or moved_on.wait(60)
        write(file, content)

    def watched(stepper, step, figures):
        update(stepper, step, figures)
        if step == 8:
            moved_on.set()

    monkeypatch.setattr(Location, "write_bytes", slow)
    monkeypatch.setattr(Stepper, "update", watched)
    run_until_crash(run, tmp_path / "slow", 9)
    assert run(tmp_path / "slow").resumed_from_step == 5
    assert weights(tmp_path / "slow") == weights(tmp_path / "straight")


def test_a_write_that_ctrl_c_left_behind_removes_no_later_checkpoint(run, tmp_path, monkeypatch):
    released, write, held = threading.Event(), Location.write_bytes, []

    def stuck_once(file, content):
        if "step-000000005" in file.path and not held:
            held.append(threading.current_thread())
            released.wait(60)
        write(file, content)

    def interrupt(batch):
        raise KeyboardInterrupt

    monkeypatch.setattr(Location, "write_bytes", stuck_once)
    with pytest.MonkeyPatch.context() as patch:
        spoil_batches(patch, [9], interrupt)
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path)
    run(tmp_path)
    released.set()
    held[0].join()
    assert run(tmp_path).resumed_from_step == RECIPE.steps


def test_a_checkpoint_that_cannot_be_written_stops_the_training(run, tmp_path, monkeypatch):
    write = Location.write_bytes

    def full(file, content):
        if "step-000000020" in file.path:
            raise OSError("No space left on device")
        write(file, content)

    monkeypatch.setattr(Location, "write_bytes", full)
    with pytest.raises(OSError, match="No space"):
        run(tmp_path)
    assert not (tmp_path / "model").exists()


def test_a_training_goes_on_with_the_lanes_that_it_began_with(tmp_path):
    data = make_dataset(tmp_path / "many", 5000), datasets(tmp_path)[1]

    def run(folder, lanes):
        return train(folder, *data, MODEL, replace(RECIPE, lanes=lanes), EXECUTION)

    run(tmp_path / "one", 1), run(tmp_path / "several", 64)
    run_until_crash(run, tmp_path / "resumed", 8, lanes=1)
    assert run(tmp_path / "resumed", 64).resumed_from_step == 5
    assert (
        weights(tmp_path / "resumed") == weights(tmp_path / "one") != weights(tmp_path / "several")
    )


def test_a_checkpoint_of_other_settings_is_refused(run, tmp_path):
    run(tmp_path)
    with pytest.raises(InputError, match="steps=24, not 30"):
        run(tmp_path, recipe=replace(RECIPE, steps=30))


def overflow(batch):
    return Batch(batch.values * np.inf)


def test_a_loss_that_stays_non_finite_stops_and_keeps_the_last_good_checkpoint(
    run, tmp_path, monkeypatch
):
    spoil_batches(monkeypatch, range(12, 99), overflow)
    with pytest.raises(DivergedError, match=r"non-finite.*step-000000010.*learning_rate"):
        run(tmp_path)
    assert not (tmp_path / "model").exists()
    kept = tsloom.load(max((tmp_path / "checkpoints").iterdir()))
    assert np.isfinite(kept.predict(np.random.default_rng(0).random((1, 2, 16))).mean).all()


def test_a_run_that_ends_on_non_finite_steps_is_not_published(run, tmp_path, monkeypatch):
    spoil_batches(monkeypatch, range(20, 24), overflow)
    with pytest.raises(DivergedError, match="step-000000015"):
        run(tmp_path)


def test_a_few_bad_batches_are_skipped(run, tmp_path, monkeypatch):
    spoil_batches(monkeypatch, [7, 8, 9, 10], overflow)
    trained = run(tmp_path)
    assert np.isfinite(losses(trained)[0]).all()
    assert trained.progress.curve("skipped_steps")[-1] == (24, 4)
    assert all(w.isfinite().all() for w in load_file(tmp_path / "model/model.safetensors").values())


@pytest.mark.parametrize("objective", ["causal", "masked"])
def test_the_loss_is_the_error_of_one_step_forecasts(objective):
    network = random_network(objective=objective)
    values = torch.randn(3, 2, 9, generator=torch.Generator().manual_seed(0))
    contexts = range(4, 9) if objective == "causal" else [8]
    misses = [network(values[..., :t]).mean[:, -1] - values[:, 0, t] for t in contexts]
    loss = window_loss(network, values, 1, Recipe(min_context=4))
    assert loss.shown.item() == pytest.approx(torch.stack(misses).square().mean().item(), rel=1e-5)


def test_training_learns_to_forecast_with_calibrated_bands(tmp_path):
    data = make_dataset(tmp_path / "data", 4000, length=33)
    held_out = make_dataset(tmp_path / "held", 600, length=33, split="validation")
    recipe = Recipe(steps=250, batch_size=16, context=32, learning_rate=1e-2)
    model = tsloom.load(train(tmp_path, data, held_out, MODEL, recipe).model)
    series = np.concatenate([group[:, :1] for group in held_out.groups(0, 600)])
    forecast, truth = model.predict(series[..., :-1]), series[:, 0, -1]
    assert np.mean((forecast.mean[:, 0] - truth) ** 2) < 0.8 * np.mean(truth**2)
    inside = (forecast.quantiles[:, 0, 0] < truth) & (truth < forecast.quantiles[:, 0, -1])
    assert 0.7 < inside.mean() < 0.9


def test_muon_follows_the_one_in_torch():
    seeded = torch.Generator().manual_seed(0)
    start = [torch.randn(shape, generator=seeded) for shape in [(8, 24), (24, 8), (8, 8)]]
    ours, theirs = ([matrix.clone().requires_grad_() for matrix in start] for _ in range(2))
    optimizers = [
        Muon(ours, lr=0.1, weight_decay=0.1),
        torch.optim.Muon(theirs, lr=0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn(a.shape, generator=seeded)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=5e-3, rtol=0)  # theirs rounds to bfloat16


def who_judges(rank):
    return dict.fromkeys("abc", lambda model: 1 + 7 * rank)


WORKER = """
import sys, pathlib, torch, weakref
from training.test_loop import *
rank, folder, data = int(sys.argv[1]), *map(pathlib.Path, sys.argv[2:])
torch.set_num_threads(1)
torch.distributed.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
train(folder, *datasets(data), MODEL, RECIPE, EXECUTION, judge=who_judges(rank))
group = weakref.ref(torch.distributed.group.WORLD)
torch.distributed.destroy_process_group()
assert group() is None, "The group lives on, and its threads may abort the exit."
"""


def test_one_and_two_workers_take_the_same_steps(run, tmp_path, data_folder, monkeypatch):
    """The batch of 7 splits unevenly."""
    alone = run(tmp_path / "one")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, rank, tmp_path, data_folder], cwd=ROOT / "tests"
        )
        for rank in "01"
    ]
    assert [worker.wait(120) for worker in workers] == [0, 0]
    together = run(tmp_path)  # only reads the finished run back
    assert together.resumed_from_step == RECIPE.steps
    last = together.progress.history[-1]
    assert [last[f"tasks_loss/{name}"] for name in "abc"] == [1, 8, 1]
    assert last["tasks_loss"] == pytest.approx(2)
    for expected, got in zip(losses(alone), losses(together), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-5)
    one, two = (load_file(f"{trained.model}/model.safetensors") for trained in (alone, together))
    torch.testing.assert_close(two, one, atol=2e-5, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_in_bf16_follows_the_cpu(run, tmp_path):
    on_cpu = run(tmp_path / "cpu")
    on_gpu = run(
        tmp_path / "gpu",
        recipe=replace(RECIPE, precision="bf16"),
        execution=replace(EXECUTION, device="cuda"),
    )
    np.testing.assert_allclose(losses(on_gpu)[0], losses(on_cpu)[0], rtol=0.05)


def test_a_training_replaces_neither_its_start_nor_files_beside_its_checkpoints(run, tmp_path):
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints" / "mine.pt").write_bytes(b"mine")
    run(tmp_path)
    assert (tmp_path / "checkpoints" / "mine.pt").exists()
    with pytest.raises(InputError, match="would replace its start"):
        train(tmp_path, *datasets(tmp_path), MODEL, RECIPE, start=tmp_path / "model")


def test_the_best_weights_are_kept_and_an_early_stop_resumes_exactly(run, tmp_path):
    forecasts = []

    def judge(model):
        """In a second training, it likes the weights of step 9 best."""
        forecasts.append(model.predict(np.sin(np.arange(16.0))[None, None]).mean.item())
        return 1 + abs(forecasts[-1] - forecasts[:3][-1])

    judged = {"execution": replace(EXECUTION, validate_every=3), "judge": {"sine": judge}}
    run(tmp_path / "last", **judged), run(tmp_path / "unjudged")
    assert weights(tmp_path / "last") == weights(tmp_path / "unjudged")

    judged["recipe"] = replace(RECIPE, keep="tasks", patience=3)
    curve = run(tmp_path / "best", **judged).progress.curve("tasks_loss")
    assert [step for step, _ in curve] == [3, 6, 9, 12, 15, 18]
    assert judge(tsloom.load(tmp_path / "best/model")) == 1

    run_until_crash(run, tmp_path / "resumed", 17, **judged)
    with pytest.raises(InputError, match="validate_every=3"):
        run(tmp_path / "resumed", **judged | {"execution": EXECUTION})
    resumed = run(tmp_path / "resumed", **judged)
    assert (resumed.resumed_from_step, resumed.progress.curve("tasks_loss")) == (15, curve)
    assert weights(tmp_path / "resumed") == weights(tmp_path / "best")


def test_the_validation_series_can_choose_the_weights(run, tmp_path):
    wild = replace(RECIPE, keep="validation", schedule="constant", learning_rate=0.1, warmup=0)
    trained = run(tmp_path / "best", recipe=wild, execution=replace(EXECUTION, validate_every=2))
    step, _ = min(trained.progress.curve("validation_loss"), key=lambda point: point[1])
    run(tmp_path / "stopped", recipe=replace(wild, steps=step, keep="last"))
    assert step < wild.steps
    assert weights(tmp_path / "best") == weights(tmp_path / "stopped")
