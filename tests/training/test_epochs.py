from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view

from support import DIRECT, make_dataset
from tsloom.lake.storage import Location
from tsloom.models.config import ModelConfig
from tsloom.models.folders import load_model
from tsloom.series.priors import PRIORS
from tsloom.training.batches import EveryWindow
from tsloom.training.config import Execution, Recipe
from tsloom.training.loop import train
from tsloom.training.optimizers import learning_rate
from tsloom.training.step import Stepper

MODEL = ModelConfig(width=8, layers=1, heads=2, dropout=0.2, l_reg=(0.1,), **DIRECT["patchtst"])
RECIPE = Recipe(batch_size=8, context=32, optimizer="adam", learning_rate=0.05, epochs=8)
EPOCH = 4  # steps: 32 windows


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder, prior = tmp_path_factory.mktemp("rows"), replace(PRIORS["strong"], d=(2, 2))
    return [
        make_dataset(folder / split, 1, prior=prior, length=67, split=split)
        for split in ("train", "validation")
    ]


def windows(data):
    return sliding_window_view(data.groups(0, 1)[0][0], 36, axis=-1).swapaxes(0, 1)


def test_an_epoch_holds_each_window_once_in_an_order_of_its_own(parts):
    batches = EveryWindow(parts[0], RECIPE, 0, 4)
    first, second = (
        [one.tobytes() for k in range(start, start + EPOCH) for one in batches[k].values]
        for start in (0, EPOCH)
    )
    assert sorted(first) == sorted(second) == sorted(one.tobytes() for one in windows(parts[0]))
    assert first != second


def test_the_rate_halves_each_epoch_after_the_second():
    recipe = replace(RECIPE, schedule="halving", warmup=0, learning_rate=8)
    assert [learning_rate(recipe, step, 2) for step in range(8)] == [8, 8, 8, 8, 4, 4, 2, 2]


@pytest.mark.parametrize(("measure", "power"), [("mse", 2), ("mae", 1)])
def test_it_stops_when_stale_and_keeps_the_best_epoch(parts, tmp_path, measure, power):
    recipe = replace(RECIPE, epochs=50, patience=2, select_by=measure, warmup=0)
    trained = train(tmp_path, *parts, MODEL, recipe)
    steps, losses = zip(*trained.progress.curve("validation_loss"), strict=True)
    assert steps == tuple(range(EPOCH, EPOCH * (np.argmin(losses) + 4), EPOCH))
    held_out = torch.tensor(windows(parts[1]))
    error = load_model(trained.model).network(held_out[..., :32]).mean - held_out[..., 32:]
    assert error.abs().pow(power).mean().item() == pytest.approx(min(losses), rel=1e-5)


def test_dropout_batch_norm_and_the_best_epoch_resume_bit_for_bit(parts, tmp_path, monkeypatch):
    def run(name):
        return train(tmp_path / name, *parts, MODEL, RECIPE, Execution(checkpoint_every=3))

    whole, update, stops = run("whole"), Stepper.update, [7, 31]

    def update_or_stop(stepper, step, figures):
        if stops and step == stops[0]:
            raise KeyboardInterrupt(stops.pop(0))
        update(stepper, step, figures)

    monkeypatch.setattr(Stepper, "update", update_or_stop)
    while stops:
        with pytest.raises(KeyboardInterrupt):
            run("cut")
    cut = run("cut")
    assert cut.resumed_from_step == 30
    assert cut.progress.since_best("validation_loss") > 0
    assert cut.progress.curve("validation_loss") == whole.progress.curve("validation_loss")
    assert len({(one.model / "model.safetensors").read_bytes() for one in (whole, cut)}) == 1


def test_an_epoch_takes_the_spaced_windows_of_series_with_any_variates(tmp_path):
    data = make_dataset(tmp_path, 64, prior=PRIORS["strong"], length=53)
    recipe = replace(RECIPE, windows=3, batch_size=4)
    batches = EveryWindow(data, recipe, 0, 1)
    every = {
        series[:, start : start + 33].tobytes()
        for group in data.groups(0, 64)
        for series in group
        for start in (0, 10, 20)
    }
    taken = {one.tobytes() for k in range(batches.per_pass) for one in batches[k].values}
    assert batches.per_pass == 48
    assert taken <= every
    assert len(taken) >= len(every) - 2 * recipe.batch_size


def test_the_last_weights_are_kept_beside_the_best(parts, tmp_path):
    trained = train(tmp_path, *parts, MODEL, RECIPE)
    held_out = torch.tensor(windows(parts[1]))
    error = load_model(Location.of(tmp_path / "last")).network(held_out[..., :32]).mean
    last = trained.progress.curve("validation_loss")[-1][1]
    assert trained.progress.since_best("validation_loss") > 0
    assert (error - held_out[..., 32:]).square().mean().item() == pytest.approx(last, rel=1e-5)
