"""What `train.loss` can put in the place of a network's own loss. Free of torch, for planning."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from tsloom.checks import check_between
from tsloom.plug_ins.registry import Registry
from tsloom.settings import POSITIVE, setting
from tsloom.settings.entries import as_dataclass, configured
from tsloom.settings.text import from_text

if TYPE_CHECKING:
    from torch import Tensor

LOSSES: "Registry[type[Loss]]" = Registry(
    "tsloom.losses",
    "tsloom.training.losses:Loss",
    ("weight",),
    mse="tsloom.training.losses:Squared",
    mae="tsloom.training.losses:Absolute",
    huber="tsloom.training.losses:Huber",
    gaussian="tsloom.training.losses:Gaussian",
)


@dataclass(frozen=True)
class Loss(ABC):
    """Its fields are its keys under `train.loss.NAME`."""

    listed_in: ClassVar[str] = "tsloom.training.losses:LOSSES"
    # If not, the network's own loss still trains its spread, so that its bands hold.
    fits_deviation: ClassVar[bool] = False

    @classmethod
    def as_plug_in(cls, name: str) -> type[Self]:
        return as_dataclass(cls)

    @abstractmethod
    def each(self, centre: "Tensor", deviation: "Tensor", truth: "Tensor") -> "Tensor":
        """The loss of each forecast. All four have one shape, whose first axis is the series."""


@dataclass(frozen=True)
class Squared(Loss):
    def each(self, centre: "Tensor", deviation: "Tensor", truth: "Tensor") -> "Tensor":
        return (centre - truth).square()


@dataclass(frozen=True)
class Absolute(Loss):
    def each(self, centre: "Tensor", deviation: "Tensor", truth: "Tensor") -> "Tensor":
        return (centre - truth).abs()


@dataclass(frozen=True)
class Huber(Loss):
    delta: float = setting(1.0, POSITIVE)

    def each(self, centre: "Tensor", deviation: "Tensor", truth: "Tensor") -> "Tensor":
        error = (centre - truth).abs()
        near = error.clamp(max=self.delta)
        return near * (error - near / 2)


@dataclass(frozen=True)
class Gaussian(Loss):
    floor: float = setting(1e-3, POSITIVE)  # is added to the variance

    fits_deviation = True

    def each(self, centre: "Tensor", deviation: "Tensor", truth: "Tensor") -> "Tensor":
        variance = deviation.square() + self.floor
        return ((centre - truth).square() / variance + variance.log()) / 2


def weighted_losses(
    entries: Mapping[str, Mapping[str, Any]], section: str = "train.loss"
) -> dict[str, tuple[float, Loss]]:
    """Those whose weight is not 0."""
    found = {}
    for name, entry in entries.items():
        key = f"{section}.{name}"
        loss = configured(LOSSES.find(name, section), entry, key, others=("weight",))
        weight = from_text(float, entry.get("weight", 1), f"{key}.weight")
        check_between(f"{key}.weight", weight, 0)
        if weight:
            found[name] = weight, loss
    return found
