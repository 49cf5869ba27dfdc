"""The keys and sizes of guided_moirai."""

from dataclasses import fields
from typing import Any

from tsloom.errors import InputError
from tsloom.models.architecture import Architecture
from tsloom.models.moirai.architectures import AnyMoirai, PatchedMoirai, StepwiseMoirai
from tsloom.quantiles import QUANTILE_LEVELS
from tsloom.settings import between, changed, setting, settings

LEVELS = (0.01, 0.025, 0.05, *QUANTILE_LEVELS, 0.95, 0.975, 0.99)
PATHS, SHIFTS, BANDS, SPREADS, FACTS = 27, 7, 4, 10, 44  # see guides.py
_EDGES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 1.5, 2, 3, 4, 6, 8, 10)  # in near horizons


@settings
class GuidedMoirai(AnyMoirai):
    """The keys that it shares with patch_moirai are those of its inner network."""

    patch: int = setting(1, between(1, 256), "Steps in a token of the inner network.")
    horizon: int = setting(1, between(1, 8192), "Steps that it forecasts at once.")
    coarse: int = setting(
        12,
        between(1, 64),
        "Steps in a mean of the coarse series. The inner network's horizon is `horizon` over this.",
    )
    outer_width: int = setting(128, between(16, 16_384), "Of the network that weighs the guides.")
    outer_layers: int = setting(3, between(1, 256), "Likewise.")

    network = "tsloom.models.moirai.guided.network:GuidedNetwork"
    forecaster = "tsloom.models.moirai.guided.forecaster:GuidedForecaster"
    reads_future = True
    toy = {**PatchedMoirai.toy, "horizon": 4, "coarse": 2, "outer_width": 16, "outer_layers": 1}

    @property
    def inner(self) -> PatchedMoirai:
        shared: dict[str, Any] = {item.name: getattr(self, item.name) for item in fields(AnyMoirai)}
        shared |= {"architecture": "patch_moirai", "head": "quantile", "covariates": "regression"}
        return PatchedMoirai(**shared, patch=self.patch, horizon=self.horizon // self.coarse)

    @property
    def outer(self) -> StepwiseMoirai:
        """For its encoder."""
        size: dict[str, Any] = {"width": self.outer_width, "layers": self.outer_layers, "heads": 4}
        return StepwiseMoirai(**size, rotary_base=100, output_scale=self.output_scale)

    @property
    def edges(self) -> list[int]:
        """The last step of each of the outer network's tokens. Later ones cover more."""
        near = self.horizon // self.coarse
        return sorted(
            {min(max(1, round(near * one)), self.horizon) for one in _EDGES} | {self.horizon}
        )

    @property
    def horizons(self) -> tuple[int, ...]:
        near = self.horizon // self.coarse
        return near, min(4 * near, self.horizon), self.horizon

    @property
    def token_features(self) -> int:
        return 3 * PATHS + SHIFTS + SPREADS + FACTS + 1 + 2 * self.width

    @property
    def outputs(self) -> int:
        """At each end of a token."""
        return 2 * PATHS + SHIFTS + SPREADS + len(LEVELS) + 2

    @property
    def loss_name(self) -> str:
        return "Quantile loss, over the band's width"

    def can_start_from(self, other: Architecture) -> bool:
        return other in (self, self.inner)

    def grown(self, size: int) -> Any:
        return changed(super().grown(size), self.section, outer_width=self.outer_width * size)

    def check(self, section: str) -> None:
        if self.horizon % self.coarse:
            raise InputError(f"{section}.horizon must be a multiple of {section}.coarse.")
        if self.outer_width % 16:
            raise InputError(f"{section}.outer_width must be a multiple of 16.")
        if self.penalty_weights:
            raise InputError(f"guided_moirai takes no penalty. Set {section}.l_reg=[].")
        self.inner.check(section)

    def parameters(self) -> int:
        width = self.outer_width
        ends = width * (self.token_features + len(self.edges) + 1) + 2 * self.outputs * (width + 1)
        return self.inner.parameters() + self.outer._encoder_parameters() + ends

    def flops(self, variates: int, steps: int) -> int:
        near, coarse = (min(n, self.history) for n in (steps, -(-steps // self.coarse)))
        inner = self.inner.flops(1, near) * (min(variates, 2) + (steps > self.history))
        inner += self.inner.flops(1, coarse)
        ends = 2 * len(self.edges) * self.outer_width * (self.token_features + 2 * self.outputs)
        return inner + ends + self.outer._encoder_flops(1, len(self.edges))
