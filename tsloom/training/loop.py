"""The training loop. It is data-parallel when torch.distributed is set up, and knows no Ray."""

import math
import os
import statistics
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial

import safetensors.torch
import torch
from torch import Tensor

from tsloom.errors import DivergedError, InputError, StoreError
from tsloom.forecasting.interface import Forecaster
from tsloom.lake.outages import without_retries
from tsloom.lake.series import Series
from tsloom.lake.storage import Location
from tsloom.models.architecture import Architecture
from tsloom.models.folders import StoredModel, encoded_weights, load_model, save_model
from tsloom.models.forecaster import as_forecaster
from tsloom.models.network import BaseNetwork, build_network
from tsloom.seeds import generator
from tsloom.series.trained_rows import NO_ROWS, TrainedRows
from tsloom.training.background import Writer, Writes
from tsloom.training.batches import Batches, EveryWindow
from tsloom.training.checkpoint_records import CHECKPOINTS, stored_lanes
from tsloom.training.checkpoints import Checkpoints
from tsloom.training.config import (
    LAST_FOLDER,
    LOOK,
    MODEL_FOLDER,
    TASKS_LOSS,
    VALIDATION_LOSS,
    Execution,
    Recipe,
)
from tsloom.training.numerics import numerics
from tsloom.training.optimizers import learning_rate
from tsloom.training.prefetch import Prefetch
from tsloom.training.progress import Progress
from tsloom.training.step import Stepper, own_seat
from tsloom.training.throughput import Throughput
from tsloom.training.usage import Usage

NON_FINITE_PATIENCE = 10  # steps in a row
_MOST_AHEAD = 128  # batches
_CALIBRATION_SERIES = 256


Judge = Mapping[str, Callable[[Forecaster], float]]  # a loss on each task, by its name


@dataclass(frozen=True)
class Trained:
    model: Location
    progress: Progress
    resumed_from_step: int
    parameters: int
    warnings: tuple[str, ...] = ()


def train(
    folder: str | os.PathLike[str] | Location,
    data: Series,
    validation: Series,
    config: Architecture,
    recipe: Recipe,
    execution: Execution = Execution(),  # noqa: B008 (frozen)
    seed: int = 0,
    start: str | os.PathLike[str] | Location | None = None,
    trained_rows: TrainedRows = NO_ROWS,
    judge: Judge | None = None,
    until: int | None = None,
) -> Trained:
    """Train into `folder`, going on from its last checkpoint if it has one.

    `start` is a model whose weights take the place of fresh ones. `trained_rows` are the real rows
    in `data`, which the model's folder records together with those of `start`. With `until`, it
    validates and stops at that step, and a later call goes on as if it had not.
    """
    folder = Location.of(folder)
    if recipe.keep == "tasks" and not judge:
        raise InputError("keep='tasks' needs a judge.")
    if start is not None and f"{Location.of(start)}/".startswith(
        (f"{folder / MODEL_FOLDER}/", f"{folder / CHECKPOINTS}/")
    ):
        raise InputError(f"Training into {folder} would replace its start. Give another folder.")
    config = config.fitted("model", recipe.context, data.max_variates)
    with numerics(execution.device, recipe.precision):
        network = _first_network(config, seed, start, data)
        if start is not None:
            trained_rows |= load_model(Location.of(start)).trained_rows
        model = StoredModel(network, recipe.context, trained_rows)
        return _Training(
            folder, model, data, validation, recipe, execution, seed, judge, until
        ).run()


class _Training:
    def __init__(
        self,
        folder: Location,
        model: StoredModel,
        data: Series,
        validation: Series,
        recipe: Recipe,
        execution: Execution,
        seed: int,
        judge: Judge | None,
        until: int | None,
    ) -> None:
        network, config = model.network, model.network.config
        self.folder, self.execution = folder, execution
        if stored := stored_lanes(
            folder / CHECKPOINTS
        ):  # it goes on with the batches it began with
            recipe = replace(recipe, lanes=stored)
        self.batches = _batches(data, config, recipe, seed)
        one_each = replace(recipe, windows=min(recipe.windows, 1))
        self.held_out = _batches(validation, config, one_each, 0)
        self.epoch_steps = recipe.epoch_steps(len(data), data.length, config.horizon)
        self.recipe = recipe = recipe.within_epochs(self.epoch_steps)
        self.until = min(until or recipe.steps, recipe.steps)
        self.stepper = Stepper(network, recipe, execution, seed, self.epoch_steps)
        self.leader = self.stepper.rank == 0
        self.model, self.judge = model, judge
        settings = asdict(config) | asdict(recipe) | {"seed": seed, "series": len(data)}
        if recipe.kept_by and not recipe.epochs:
            settings["validate_every"] = execution.validate_every
        optimizers = self.stepper.optimizers
        self.checkpoints = Checkpoints(folder / CHECKPOINTS, self.model, optimizers, settings)
        self.progress = self.checkpoints.restore()
        self.saved, self.failures, self.gradient_norm = self.progress.step, 0, 0.0
        self.unread: list[Tensor] = []  # the figures of steps that the device may still be on
        # Enough to cover the reading of the next buffer, in as much memory again.
        batch_values = recipe.batch_size * data.max_variates * (recipe.context + config.horizon)
        self.ahead = min(_MOST_AHEAD, max(2, recipe.shuffle_values // batch_values))

    def run(self) -> Trained:
        progress, network, resumed_from = self.progress, self.model.network, self.progress.step
        if not self._is_over():
            self._take_steps()
        if self.leader:
            if progress.step > resumed_from:
                list(self.checkpoints.snapshot(progress))
            progress.write(self.folder)  # an earlier attempt's may be damaged
            if self.recipe.kept_by:
                save_model(self.folder / LAST_FOLDER, self.model)
            if self.checkpoints.best:
                network.load_state_dict(safetensors.torch.load(self.checkpoints.best))
            save_model(self.folder / MODEL_FOLDER, self.model)
        parameters = sum(parameter.numel() for parameter in network.parameters())
        warnings = (*self.checkpoints.warnings, *self.stepper.warnings)
        return Trained(self.folder / MODEL_FOLDER, progress, resumed_from, parameters, warnings)

    def _take_steps(self) -> None:
        stepper, progress, execution = self.stepper, self.progress, self.execution
        steps = range(progress.step, self.until)
        validate_every = self.epoch_steps if self.recipe.epochs else execution.validate_every
        speed = Throughput(self.model.network.config, stepper.device, stepper.workers)
        usage = Usage(stepper.device)
        shares = Prefetch(lambda k: stepper.share(self.batches[k]), steps, self.ahead)
        with shares, Writer() as saver, Writer() as viewer:
            for step in steps:
                share = next(shares)
                is_due = (
                    step // execution.checkpoint_every > self.saved // execution.checkpoint_every
                )
                if is_due:
                    self._read_figures()
                figures = stepper.gradients(share, step)
                # Saved before the update: these weights have just proved that their loss is finite.
                if is_due and figures.isfinite().all():
                    self.saved = step
                    if self.leader:
                        saver.submit(self.checkpoints.snapshot(progress))
                stepper.update(step, figures)
                self.unread.append(figures)
                progress.step = done = step + 1
                _, variates, window = share.values.shape
                speed.count(self.recipe.batch_size, variates, window - share.horizon)

                last, row = done == self.recipe.steps, dict[str, float]()
                logs, validates = (
                    last or done % n == 0 for n in (execution.log_every, validate_every)
                )
                if logs or validates or stepper.device.type == "cpu":
                    self._read_figures()
                if logs and not self.failures:
                    row |= self._training_row(step) | speed.take(shares.waited) | usage.take()
                if validates:
                    row |= self._validation_row(last or done == self.until)
                elif done == self.until:  # apart, or it could change which weights are kept
                    self._read_figures()
                    row |= {LOOK + name: one for name, one in self._validation_row(True).items()}
                if row:
                    self._record(row)
                    saver.is_idle()  # or it raises what stopped the last checkpoint
                    if self.leader and viewer.is_idle():
                        viewer.submit(self._show(progress.copy()))
                if validates and self._is_over():
                    return

    def _read_figures(self) -> None:
        """Waits for the device."""
        progress, first = self.progress, self.progress.step - len(self.unread)
        figures, self.unread = torch.stack(self.unread).tolist() if self.unread else [], []
        for done, (loss, self.gradient_norm) in enumerate(figures, start=first + 1):
            if math.isfinite(loss) and math.isfinite(self.gradient_norm):
                progress.unlogged_losses.append(loss)
                self.failures = 0
                continue
            self.failures += 1
            progress.skipped_steps += 1
            ends_so = self.failures > 1 and done == self.until
            if self.failures == NON_FINITE_PATIENCE or ends_so:
                raise self._diverged(done)

    def _training_row(self, step: int) -> dict[str, float]:
        losses, self.progress.unlogged_losses = self.progress.unlogged_losses, []
        return {
            "train_loss": statistics.fmean(losses),
            "skipped_steps": self.progress.skipped_steps,
            "learning_rate": learning_rate(self.recipe, step, self.epoch_steps),
            "gradient_norm": self.gradient_norm,
        }

    def _validation_row(self, last: bool) -> dict[str, float]:
        stepper, batches = self.stepper, self.held_out
        loss = stepper.mean_loss(stepper.share(batches[k]) for k in range(batches.per_pass))
        if last and not math.isfinite(loss):
            raise self._diverged(self.progress.step)
        row = {VALIDATION_LOSS: loss} if math.isfinite(loss) else {}
        if self.judge:
            losses = stepper.from_all(partial(self._own_task_losses, self.judge))
            row |= {TASKS_LOSS: statistics.geometric_mean(losses.values())} | losses
        return row

    def _own_task_losses(self, judge: Judge) -> dict[str, float]:
        model, own = as_forecaster(self.model), list(judge)[own_seat().turns]
        return {f"{TASKS_LOSS}/{name}": judge[name](model) for name in own}

    def _record(self, row: dict[str, float]) -> None:
        self.progress.history.append({"step": self.progress.step, **row})
        if not self.leader:
            return
        if self.recipe.kept_by in row and not self.progress.since_best(self.recipe.kept_by):
            self.checkpoints.best = encoded_weights(self.model.network)

    def _show(self, progress: Progress) -> Writes:
        with suppress(StoreError), without_retries():  # only a view, and not worth a wait
            progress.write(self.folder)
        yield

    def _is_over(self) -> bool:
        is_stale = 0 < self.recipe.patience <= self.progress.since_best(self.recipe.kept_by)
        return is_stale or self.progress.step >= self.until

    def _diverged(self, step: int) -> DivergedError:
        kept = (
            f"The last good checkpoint is {self.checkpoints.folder_of(self.saved)}."
            if self.saved
            else "No checkpoint had been written yet."
        )
        return DivergedError(
            f"The loss stayed non-finite up to step {step}, so training stopped. {kept} "
            "Try a lower learning_rate."
        )


def _batches(
    data: Series, config: Architecture, recipe: Recipe, seed: int
) -> Batches | EveryWindow:
    if recipe.epochs and config.causal:
        return EveryWindow(data, recipe, seed, config.horizon, own_seat())
    if recipe.epochs:
        raise InputError("The masked objective does not train in epochs. Set train.epochs=0.")
    # A masked model predicts from one context a batch, so it has to be shown them all.
    return Batches(
        data, recipe, seed, not config.causal, config.horizons, config.ragged_start, own_seat()
    )


def _first_network(
    config: Architecture, seed: int, start: str | os.PathLike[str] | Location | None, data: Series
) -> BaseNetwork:
    network = build_network(config, int(generator(seed, "weights").integers(2**63)))
    if start is None:
        network.calibrate(lambda: torch.tensor(data.groups(0, _CALIBRATION_SERIES)[-1]))
        return network
    other = load_model(Location.of(start)).network
    if not config.can_start_from(other.config):
        raise InputError(f"The model in {start} has other settings than the one to be trained.")
    network.start_from(other)
    return network
