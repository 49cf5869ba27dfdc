"""A training's settings. Free of torch, so that planning a run stays quick."""

from dataclasses import replace
from typing import ClassVar, Literal

from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.settings import POSITIVE, as_tree, between, setting, settings
from tsloom.settings.entries import Entries
from tsloom.training.losses import weighted_losses

MODEL_FOLDER = "model"  # inside a training's folder
LAST_FOLDER = "last"  # beside that, where validation chose the model's own
VALIDATION_LOSS, TASKS_LOSS = "validation_loss", "tasks_loss"  # metrics of its progress
LOOK = "look/"  # comes before those of a validation that only a search asked for


@settings
class Recipe:
    """What decides the weights."""

    steps: int = setting(1000, between(1), "Updates of the weights.")
    batch_size: int = setting(32, between(1, 2**20), "Series in a step, over all workers.")
    context: int = setting(64, between(2, 2**16), "The most past steps that the model sees.")
    min_context: int = setting(4, about="Predictions from fewer steps carry no loss.")
    optimizer: Literal["muon", "adamw", "adam"] = setting(
        "muon",
        about="Muon takes the layers' matrices, and leaves the rest to AdamW. AdamW's second beta "
        "is 0.98, and Adam's 0.999.",
    )
    learning_rate: float = setting(3e-3, POSITIVE, "The highest rate of the schedule.")
    weight_decay: float = setting(0.0, between(0, 10), "Applies to the layers' matrices.")
    warmup: float = setting(0.03, between(0, 1), "The share of the steps in which the rate rises.")
    schedule: Literal["trapezoid", "cosine", "constant", "halving"] = setting(
        "trapezoid",
        about="A trapezoid falls to 0 over the last 60%. Halving starts after the second epoch.",
    )
    clip: float = setting(1.0, POSITIVE, "The largest norm of a gradient.")
    precision: Literal["fp32", "tf32", "bf16"] = setting("fp32", about="On a CPU, tf32 is fp32.")
    shuffle_values: int = setting(
        2**23,
        between(1),
        "Series are shuffled among this many values, or about 2^20 for each of `lanes` if that is "
        "more. The workers hold them between them.",
    )
    lanes: int = setting(
        64,
        between(1, 2**16),
        "The most workers that [share the reading](clusters.md#many-workers) of the series.",
    )
    gaps: float = setting(0.0, between(0, 1), "The share of series that get values knocked out.")
    shorter: float = setting(
        0.0,
        between(0, 1),
        "The share of batches with a random shorter context, from `min_context`.",
    )
    unknown: float = setting(
        0.0,
        between(0, 1),
        "For a model that reads a future, the share of batches in which some covariates have none.",
    )
    freeze: tuple[str, ...] = setting((), about="Parts of the network that stay as they start.")
    epochs: int = setting(
        0,
        between(0),
        "Passes over every window, held in memory, each followed by a validation. The best "
        "epoch's weights are kept, and `steps` is only a limit.",
    )
    windows: int = setting(
        0,
        between(0),
        "With `epochs`, the windows that a series gives, evenly spaced, and then validation "
        "takes one from each. With 0, all count.",
    )
    keep: Literal["last", "validation", "tasks"] = setting(
        "last",
        about="The last weights, or those that the validation series or the tasks liked best.",
    )
    patience: int = setting(
        0, between(0), "Stops after this many validations with no better one. With 0, never."
    )
    select_by: Literal["mse", "mae"] = setting("mse", about="A table's validation loss.")
    loss: Entries = setting(
        {}, about="In place of the network's own: `mse`, `mae`, `huber`, `gaussian` or a plug-in."
    )

    section: ClassVar[str] = "train"

    @property
    def kept_by(self) -> str | None:
        """The metric whose best weights are kept."""
        if self.keep == "tasks":
            return TASKS_LOSS
        return VALIDATION_LOSS if self.epochs or self.keep == "validation" else None

    def settled(self) -> "Recipe":
        """With every setting of its losses spelled out, so that equal recipes have one key."""
        found = weighted_losses(self.loss).items()
        return replace(self, loss={name: {"weight": w, **as_tree(one)} for name, (w, one) in found})

    def epoch_steps(self, series: int, length: int, horizon: int) -> int:
        return -(-series * self.windows_in(length, horizon) // self.batch_size)

    def windows_in(self, length: int, horizon: int) -> int:
        every = max(1, length - self.context - horizon + 1)
        return min(every, self.windows or every)

    def within_epochs(self, epoch_steps: int) -> "Recipe":
        """With `steps` cut to the steps that it can take."""
        return replace(self, steps=min(self.steps, self.epochs * epoch_steps or self.steps))

    def check(self, section: str) -> None:
        check_between(f"{section}.min_context", self.min_context, 1, self.context)
        if self.loss and not weighted_losses(self.loss, f"{section}.loss"):
            raise InputError(f"Every weight in {section}.loss is 0. Give one loss a weight.")
        if self.schedule == "halving" and not self.epochs:
            raise InputError(f"{section}.schedule=halving counts in epochs. Set {section}.epochs.")
        if self.patience and not self.kept_by:
            raise InputError(
                f"{section}.patience needs {section}.keep or {section}.epochs. Set one."
            )
        if self.windows and not self.epochs:
            raise InputError(f"{section}.windows are those of an epoch. Set {section}.epochs.")
        if self.epochs and self.gaps:
            raise InputError(f"{section}.gaps does not go with {section}.epochs. Set one to 0.")


@settings
class Execution:
    """Where a training runs and how often it reports.

    Changes the weights by rounding at most, but the best can only be kept where it validates.
    """

    workers: int = setting(1, between(1), "Processes that share each batch.")
    threads: int = setting(1, between(1), "CPU cores for each worker.")
    device: Literal["cpu", "cuda"] = setting("cpu", about="With cuda, each worker takes a GPU.")
    checkpoint_every: int = setting(250, between(1), "Steps between checkpoints.")
    validate_every: int = setting(250, between(1), "Steps between validations.")
    log_every: int = setting(25, between(1), "Steps between logged losses.")
    compile: bool = setting(False, about="Compiles MOIRAI's layers, or warns that it cannot.")
    micro_batches: int = setting(
        1,
        between(1),
        "Passes that a worker cuts its share of a batch into, to save memory. On a CPU, MOIRAI "
        "takes more where that is quicker.",
    )
    recompute: bool = setting(
        False, about="Works out MOIRAI's activations again in the backward pass, to save memory."
    )

    section: ClassVar[str] = "train"


@settings
class TrainConfig(Execution, Recipe):
    tasks: str | None = setting(
        None, about="Real tasks to validate on, before their test windows: a file, or `builtin`."
    )
    task_forecasts: int = setting(64, between(1, 10**5), "About the most that a task gets there.")
    start: str | None = setting(
        None, about="The model to train on from: `bundled`, a folder, or an MLflow or `hf://` URI."
    )

    def check(self, section: str) -> None:
        super().check(section)
        if self.keep == "tasks" and not self.tasks:
            raise InputError(f"{section}.keep=tasks needs {section}.tasks. Name a file of tasks.")
        if self.workers > self.batch_size:
            raise InputError(
                f"{section}.workers={self.workers} is more than {section}.batch_size="
                f"{self.batch_size}, and each worker needs a series. Change one of the two."
            )
