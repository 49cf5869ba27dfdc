"""A training's settings. Free of torch, so that planning a run stays quick."""

from dataclasses import dataclass, replace

from tsloom.checks import check_between, check_choice, check_positive
from tsloom.errors import InputError
from tsloom.settings import optional

MODEL_FOLDER = "model"  # inside a training's folder
SCHEDULES = ("trapezoid", "cosine", "constant", "halving")


@dataclass(frozen=True)
class Recipe:
    """What decides the weights."""

    steps: int = 1000
    batch_size: int = 32  # series a step, over all workers
    context: int = 64
    min_context: int = 4  # predictions from fewer steps than this carry no loss
    optimizer: str = "muon"
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    warmup: float = 0.03  # a share of the steps
    schedule: str = "trapezoid"
    clip: float = 1.0
    precision: str = "fp32"
    shuffle_values: int = 2**23  # a worker holds about this many values, and shuffles among them
    gaps: float = optional(0.0)  # the share of series that get values knocked out
    # With epochs, each is one pass over every window and then a validation. The best one's weights
    # are kept, and `steps` is only a limit.
    epochs: int = optional(0)
    patience: int = optional(0)  # epochs without a better validation before it stops; 0: never
    select_by: str = optional("mse")  # or mae, for networks that forecast every variate

    def epoch_steps(self, series: int, length: int, horizon: int) -> int:
        windows = series * max(1, length - self.context - horizon + 1)
        return -(-windows // self.batch_size)

    def within_epochs(self, epoch_steps: int) -> "Recipe":
        """With `steps` cut to the steps that it can take."""
        return replace(self, steps=min(self.steps, self.epochs * epoch_steps or self.steps))

    def check(self, section: str) -> None:
        check_between(f"{section}.steps", self.steps, 1)
        check_between(f"{section}.batch_size", self.batch_size, 1, 2**20)
        check_between(f"{section}.context", self.context, 2, 2**16)
        check_between(f"{section}.min_context", self.min_context, 1, self.context)
        check_choice(f"{section}.optimizer", self.optimizer, ["muon", "adamw", "adam"])
        check_positive(f"{section}.learning_rate", self.learning_rate)
        check_between(f"{section}.weight_decay", self.weight_decay, 0, 10)
        check_between(f"{section}.warmup", self.warmup, 0, 1)
        check_choice(f"{section}.schedule", self.schedule, SCHEDULES)
        check_positive(f"{section}.clip", self.clip)
        check_choice(f"{section}.precision", self.precision, ["fp32", "tf32", "bf16"])
        check_between(f"{section}.shuffle_values", self.shuffle_values, 1)
        check_between(f"{section}.gaps", self.gaps, 0, 1)
        check_between(f"{section}.epochs", self.epochs, 0)
        check_between(f"{section}.patience", self.patience, 0)
        check_choice(f"{section}.select_by", self.select_by, ["mse", "mae"])
        by_epoch = {"patience": self.patience, "schedule=halving": self.schedule == "halving"}
        for key, is_set in by_epoch.items():
            if is_set and not self.epochs:
                raise InputError(f"{section}.{key} counts in epochs. Set {section}.epochs.")
        if self.epochs and self.gaps:
            raise InputError(f"{section}.gaps does not go with {section}.epochs. Set one to 0.")


@dataclass(frozen=True)
class Execution:
    """Where a training runs and how often it reports. Changes the weights by rounding at most."""

    workers: int = 1
    threads: int = 1  # CPU cores a worker
    device: str = "cpu"
    checkpoint_every: int = 250
    validate_every: int = 250
    log_every: int = 25
    compile: bool = False  # MOIRAI's layers, with torch.compile
    micro_batches: int = 1  # passes that a worker's share of a batch is cut into
    recompute: bool = False  # each layer's activations in the backward pass, to save memory

    def check(self, section: str) -> None:
        every = ("checkpoint_every", "validate_every", "log_every")
        for name in ("workers", "threads", "micro_batches", *every):
            check_between(f"{section}.{name}", getattr(self, name), 1)
        check_choice(f"{section}.device", self.device, ["cpu", "cuda"])
