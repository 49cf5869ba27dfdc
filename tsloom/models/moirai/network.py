"""MOIRAI with patch size 1 and an MSE head (Woo et al., "Unified Training of Universal Time
Series Forecasting Transformers")."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tsloom.models.moirai.acceleration import EncoderNetwork
from tsloom.models.moirai.architectures import StepwiseMoirai
from tsloom.models.moirai.encoder import Encoder
from tsloom.models.outputs import Losses, Predicted, squared_loss, with_spread
from tsloom.models.scaling import running_moments, standardise

_STATES_IN_CACHE = 2**20  # numbers, of all the tokens in a pass


class Prediction(NamedTuple):
    """The target's next value after each of the last `origin` steps, in the input's units."""

    mean: Tensor  # [series, origin]
    deviation: Tensor  # [series, origin]

    def loss(self, values: Tensor, min_context: int, shown: str) -> Losses:
        return squared_loss(*self._scored(values, min_context))

    def predicted(self, values: Tensor, min_context: int) -> Predicted:
        return with_spread(*self._scored(values, min_context))

    def _scored(self, values: Tensor, min_context: int) -> tuple[Tensor, Tensor, Tensor]:
        """The causal and the masked objective differ only in which steps predict."""
        origins = min(self.mean.shape[1], values.shape[-1] - min_context)
        return self.mean[:, -origins:], self.deviation[:, -origins:], values[:, 0, -origins:]


class Moirai(EncoderNetwork):
    config: StepwiseMoirai

    def __init__(self, config: StepwiseMoirai) -> None:
        super().__init__(config)
        self.embed = nn.Linear(config.token_features, config.width, bias=False)
        self.role = nn.Parameter(config.role_scale * torch.randn(2, config.width))  # target first
        self.missing = nn.Parameter(torch.zeros(config.width))
        self.encoder = Encoder(config)
        self.mean_head = nn.Linear(config.width, 1)
        self.deviation_head = nn.Linear(config.width, 1)
        nn.init.zeros_(self.mean_head.weight)

    def forward(self, values: Tensor) -> Prediction:
        """values: [series, variate, time], NaN where missing.

        A causal model predicts from every step, and a masked one from the last.
        """
        if not self.config.causal:
            values = F.pad(values, (0, 1), value=torch.nan)  # the masked step
        mean, deviation = running_moments(values)
        if not self.config.causal:
            mean, deviation = mean[..., -1:], deviation[..., -1:]

        states = self.encoder(self._tokens(values, mean, deviation), outputs=1)
        states = states[:, 0, -mean.shape[-1] :]  # [series, origin, width]
        with torch.autocast(values.device.type, enabled=False):
            centre = self.mean_head(states).squeeze(-1)
            # Detached, so that the encoder is trained by the squared error alone.
            spread = F.softplus(self.deviation_head(states.detach()).squeeze(-1))
        return Prediction(mean[:, 0] + deviation[:, 0] * centre, deviation[:, 0] * spread)

    def passes_on_a_cpu(self, shape: torch.Size) -> int:
        return -(-shape.numel() * self.config.width // _STATES_IN_CACHE)

    def _tokens(self, values: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
        """[series, variate, time, width]."""
        lags = max(1, self.config.history)
        recent = F.pad(values, (lags - 1, 0), value=torch.nan).unfold(-1, lags, 1)
        features = standardise(recent, mean[..., None], deviation[..., None]).to(self.role.dtype)
        if self.config.history:
            features = torch.cat([features, features[:, :1].expand_as(features)], dim=-1)
        is_covariate = torch.arange(values.shape[1], device=values.device).clamp(max=1)
        role = self.role[is_covariate][:, None]
        return self.embed(features) + role + values.isnan()[..., None] * self.missing
