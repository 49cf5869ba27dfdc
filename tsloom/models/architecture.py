"""What an architecture is. Free of torch, so that planning a run stays quick."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from tsloom.errors import InputError
from tsloom.plug_ins.registry import Registry, resolved
from tsloom.settings import between, changed, setting, settings
from tsloom.settings.entries import as_dataclass

IN_CONTEXT = "in_context"  # the task of forecasting any series' target from its context alone

ARCHITECTURES: "Registry[type[Architecture]]" = Registry(
    "tsloom.architectures",
    "tsloom.models.architecture:Architecture",
    moirai="tsloom.models.moirai.architectures:StepwiseMoirai",
    patch_moirai="tsloom.models.moirai.architectures:PatchedMoirai",
    guided_moirai="tsloom.models.moirai.guided.architecture:GuidedMoirai",
    itransformer="tsloom.companions.attn_l_reg.architectures:Inverted",
    patchtst="tsloom.companions.attn_l_reg.architectures:Patched",
    stvnn="tsloom.companions.stvnn.architectures:SpatioTemporal",
    stvnn_path="tsloom.companions.stvnn.architectures:WholePath",
    stvf="tsloom.companions.stvnn.architectures:OneFilter",
    vnn="tsloom.companions.stvnn.architectures:Spatial",
    vnn_lstm="tsloom.companions.stvnn.architectures:SpatialRecurrent",
    lstm="tsloom.companions.stvnn.architectures:Recurrent",
    tpca="tsloom.companions.stvnn.architectures:PrincipalComponents",
    unn="tsloom.companions.unn.architectures:AsWritten",
    unn_sequence_aware="tsloom.companions.unn.architectures:SequenceAware",
)


@settings
class Architecture:
    """A kind of network. Its fields are its keys under `model`, and in a model's config.json."""

    architecture: str = setting(
        "moirai", about="One of those below. It takes the others' keys only at their defaults."
    )

    section: ClassVar[str] = "model"
    listed_in: ClassVar[str] = "tsloom.models.architecture:ARCHITECTURES"
    # A BaseNetwork and a NetworkForecaster. As "module:class", they keep torch out of planning.
    network: ClassVar[str | type]
    forecaster: ClassVar[str | type] = "tsloom.models.simple:SimpleForecaster"
    task: ClassVar[str] = IN_CONTEXT  # decides the suites that can score it
    trains_on: ClassVar[tuple[str, ...]] = ("data",)  # sections of the config: data, table or both
    reads_future: ClassVar[bool] = False  # whether its network also takes the covariates' future
    # For the contract test: keys that make it tiny, and a family whose series it can learn from.
    toy: ClassVar[Mapping[str, Any]] = {}
    toy_family: ClassVar[str] = "arma"

    # What the loop takes where an architecture has no such key.
    horizon = 1
    patch = 1
    dropout = 0.0

    def __post_init__(self) -> None:
        if self.architecture in ARCHITECTURES.built_in and ARCHITECTURES[
            self.architecture
        ] is not type(self):
            raise InputError(
                f"These are not the settings of {self.architecture}. Make those with "
                f"ModelConfig({self.architecture!r}, ...)."
            )

    @classmethod
    def as_plug_in(cls, name: str) -> type[Self]:
        if not hasattr(cls, "network"):
            raise InputError(f"{cls.__name__} must name its network, as in `network = MyNetwork`.")
        own = {"architecture": str, **inspect.get_annotations(cls)}
        cls.__annotations__, cls.architecture = own, name
        return as_dataclass(cls)

    @classmethod
    def variants(cls, keys: Mapping[str, Any]) -> list[type["Architecture"]]:
        """Where two have a key of one name, the type that counts is the later one's."""
        if cls is not Architecture:
            return [cls]
        chosen = [name] if (name := str(keys.get("architecture"))) in list(ARCHITECTURES) else []
        return [ARCHITECTURES[name] for name in (*ARCHITECTURES.built_in, *chosen)]

    def parameters(self) -> int:
        """Ours work it out, like `flops`, which is quicker than building the network."""
        return resolved("tsloom.models.sizes:count_parameters")(self)

    def flops(self, variates: int, steps: int) -> int:
        """Of the matrix products in a forward pass over one series."""
        return resolved("tsloom.models.sizes:count_flops")(self, variates, steps)

    @property
    def name(self) -> str:
        """In the results, unless a study gives it another."""
        return self.architecture + "_l_reg" * bool(self.penalty_weights)

    @property
    def loss_name(self) -> str:
        return "Loss"

    @property
    def causal(self) -> bool:
        """If not, it predicts from one context a batch."""
        return True

    @property
    def penalty_weights(self) -> tuple[float, ...]:
        """On each layer's attention logits; empty where there is no penalty."""
        return ()

    @property
    def horizons(self) -> tuple[int, ...]:
        """Rising: those that a batch with a shorter context may be cut to."""
        return (self.horizon,)

    @property
    def ragged_start(self) -> int:
        """Up to this many steps, less one, are cut off a training window's start."""
        return 1

    def from_training(self, context: int, variates: int) -> dict[str, int]:
        """The keys that it takes from its training, where they are 0."""
        return {}

    def fitted(self, section: str, context: int, variates: int) -> Self:
        found = self.from_training(context, variates)
        for key, value in found.items():
            if getattr(self, key) not in (0, value):
                raise InputError(
                    f"{section}.{key} is {getattr(self, key)}, and this training gives "
                    f"{self.architecture} {value}. Set it to 0, which takes that."
                )
        return changed(self, section, **found) if found else self

    def can_start_from(self, other: "Architecture") -> bool:
        """Whether its training can begin with the weights of a model that has those settings."""
        return self == other

    def with_calendar(self, rows: int) -> Self:
        """For a table whose last `rows` variates tell the date."""
        if rows:
            raise InputError(f"{self.architecture} reads no calendar. Set table.calendar=false.")
        return self

    def grown(self, size: int) -> Self:
        raise InputError(f"{self.architecture} has no width for `size` to multiply. Set size=1.")

    def check_recompute(self, section: str) -> None:
        """Raise an InputError if it cannot be trained with `recompute`, which is in `section`."""


@settings
class Transformer(Architecture):
    """The keys of any network of attention layers."""

    width: int = setting(64, between(4, 16_384), "The size of a token's vector.")
    layers: int = setting(4, between(1, 256), "Layers of attention.")
    heads: int = setting(4, between(1, 256), "Attention heads. The width is a multiple of them.")
    feed_forward: int | None = setting(
        None, between(1, 65_536), "The feed-forward layer's width. Null takes the usual one."
    )
    l_reg: tuple[float, ...] = setting(
        (), between(0), "The penalty on attention logits: a weight for each layer, or one for all."
    )

    toy: ClassVar[Mapping[str, Any]] = {"width": 16, "layers": 1, "heads": 2}

    @property
    def penalty_weights(self) -> tuple[float, ...]:
        return self.l_reg * (self.layers // len(self.l_reg)) if any(self.l_reg) else ()

    def grown(self, size: int) -> Self:
        return changed(
            self,
            self.section,
            width=self.width * size,
            heads=self.heads * size,
            feed_forward=self.feed_forward and self.feed_forward * size,
            layers=round(self.layers * size**0.5),
        )

    def check(self, section: str) -> None:
        if len(self.l_reg) not in (0, 1, self.layers):
            raise InputError(
                f"{section}.l_reg has {len(self.l_reg)} weights, and {section}.layers is "
                f"{self.layers}. Give one for each layer, or one for all."
            )
        if self.width % self.heads:
            raise InputError(
                f"{section}.width ({self.width}) must be a multiple of {section}.heads "
                f"({self.heads})."
            )
