"""A forecaster that is no transformer: a GRU over each variate, and a sum over the covariates."""

import torch
from torch import nn

import tsloom


class GruNetwork(tsloom.Network):
    def __init__(self, config: "Gru") -> None:
        super().__init__(config)
        self.gru = nn.GRU(2, config.hidden, batch_first=True)
        self.head = nn.Linear(2 * config.hidden, 2 * config.horizon)

    def forecast(self, past: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """past: [series, variate, time], in standard units. Both answers are [series, horizon]."""
        # Each variate is read beside the target, so the GRU can see how the two move together.
        pairs = torch.stack([past, past[:, :1].expand_as(past)], dim=-1)
        _, last = self.gru(pairs.flatten(0, 1))
        states = last[0].unflatten(0, past.shape[:2])  # [series, variate, hidden]
        both = torch.cat([states[:, 0], states[:, 1:].sum(dim=1)], dim=-1)
        mean, spread = self.head(both).chunk(2, dim=-1)
        return mean, nn.functional.softplus(spread)


@tsloom.register("gru")
class Gru(tsloom.Architecture):
    """Each setting is a config key, such as model.hidden."""

    hidden: int = tsloom.setting(32, tsloom.between(1, 1024))
    horizon: int = 1

    network = GruNetwork
