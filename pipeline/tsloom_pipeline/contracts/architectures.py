"""A network must train, resume, save, load and predict. A loss must be able to train one."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial

import numpy as np
import torch

from tsloom.lake.storage import Location
from tsloom.models.architecture import ARCHITECTURES
from tsloom.models.config import CONFIG, WEIGHTS, stored_config
from tsloom.models.forecaster import load
from tsloom.seeds import generator
from tsloom.series.config import DataSpec
from tsloom.training.checkpoint_records import CHECKPOINTS
from tsloom.training.loop import train
from tsloom.training.losses import weighted_losses
from tsloom.training.trial import try_a_step
from tsloom_pipeline.config.presets import override
from tsloom_pipeline.contracts.toys import TINY_MOIRAI, data_of, require, toy_config
from tsloom_pipeline.studies.trainings import training
from tsloom_tasks.generate import Generate

_HALFWAY = f"{CHECKPOINTS}/step-000000003"


def check_architecture(name: str, root: Location, overrides: Sequence[str]) -> None:
    kind = ARCHITECTURES[name]
    toy = [
        override("model", {"architecture": name, **kind.toy}),
        f"data.families={kind.toy_family}",
    ]
    _check_training(name, root, [*toy, *overrides])


def check_loss(name: str, root: Location, overrides: Sequence[str]) -> None:
    overrides = [TINY_MOIRAI, f"train.loss={name}", *overrides]
    _, loss = weighted_losses(toy_config(overrides).train.loss)[name]
    centre, truth, size = torch.tensor(generator(0, "loss").normal(size=(3, 4, 5))).float()
    each = loss.each(centre, size.exp(), truth)
    require(name, each.shape == centre.shape, "it must give a value for each forecast")
    alone = loss.each(centre[:1], size[:1].exp(), truth[:1])
    promise = "a series' loss must not depend on the others, which another worker may have"
    require(name, torch.allclose(alone, each[:1]), promise)
    exact = truth.clone().requires_grad_()
    loss.each(exact, size.exp(), truth).sum().backward()
    is_finite = exact.grad is not None and exact.grad.isfinite().all()
    require(name, is_finite, "its gradient must be finite where a forecast is exact")
    _check_training(name, root, overrides)


def _check_training(name: str, root: Location, overrides: Sequence[str]) -> None:
    config, holds = toy_config(overrides), partial(require, name)
    spec = DataSpec(config.data.mixture(), config.data.series, config.series_length, 0, "train")
    series = Generate("series", spec, {})
    stage = training(config, "training", config.model, config.train, "train", series, series)
    model, recipe, data = stage.spec.model, stage.spec.train, data_of(stage, root)
    if stage.spec.plug_ins:
        try_a_step(model, recipe, spec.prior.max_variates)
    run = partial(
        train,
        data=data[0],
        validation=data[1],
        config=model,
        recipe=recipe,
        execution=stage.execution,
    )
    whole = run(root / "whole")
    losses = [loss for _, loss in whole.progress.curve("train_loss")]
    holds(np.isfinite(losses).sum() == recipe.steps, "every step's loss must be finite")
    holds(whole.parameters == model.parameters(), f"`parameters` must give {whole.parameters}")
    holds(model.flops(2, recipe.context) > 0, "`flops` must be above 0")

    halfway, end = load(root / "whole" / _HALFWAY), load(whole.model)
    pairs = zip(halfway.network.parameters(), end.network.parameters(), strict=True)
    holds(not all(torch.equal(*pair) for pair in pairs), "training must move its weights")
    for file in (root / "whole" / _HALFWAY).children():
        (root / "resumed" / _HALFWAY / file).write_bytes(
            (root / "whole" / _HALFWAY / file).read_bytes()
        )
    resumed = run(root / "resumed")
    weights = {(one.model / WEIGHTS).read_bytes() for one in (resumed, whole)}
    promise = (
        "it must resume to the same weights, so all its state belongs in parameters or buffers"
    )
    holds(resumed.resumed_from_step == 3 and len(weights) == 1, promise)

    stored = (whole.model / CONFIG).read_json()["model"]
    is_whole = (
        list(stored) == [item.name for item in fields(model)] and stored_config(stored) == model
    )
    holds(is_whole, "its settings must come back from JSON as they were")
    values = data[0].groups(0, len(data[0]))[0][:3, :, : recipe.context]
    forecast = end.predict(values)
    holds(forecast.quantiles.shape == (len(values), 1, 9), "it must give nine quantiles a step")
    holds(np.isfinite(forecast.mean).all(), "its forecasts must be finite")
    holds((np.diff(forecast.quantiles) >= 0).all(), "its quantiles must be in order")
    is_alone = np.allclose(end.predict(values[:1]).mean, forecast.mean[:1], atol=1e-5)
    holds(is_alone, "a series' forecast must not depend on the others in its batch")
