"""MOIRAI over patches, with a head that forecasts many steps at once from the end of each."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tsloom.models.kernels.linear import Linear
from tsloom.models.moirai.acceleration import EncoderNetwork
from tsloom.models.moirai.architectures import GUIDES, KNOTS, PatchedMoirai
from tsloom.models.moirai.encoder import Encoder
from tsloom.models.moirai.heads import HEADS, Head
from tsloom.models.moirai.patches import Patches
from tsloom.models.outputs import Losses, Predicted

_FARTHEST = 30  # deviations; a first value after a flat start can lie any distance away


class Outlook(NamedTuple):
    """The target's future is `last + scale * head`. Those two are [series, origin, 1]."""

    head: Head
    last: Tensor
    scale: Tensor
    observations: Tensor  # behind each origin
    ends: Tensor  # [origin]: the step that each stands at
    state: Tensor  # [series, origin, width]: the encoder's

    def loss(self, values: Tensor, min_context: int, shown: str) -> Losses:
        """A missing label counts as 0, so the loss is the same however workers share a batch."""
        labels, weights = self._labels(values, min_context)
        objective, logged = self.head.losses(labels)
        return Losses((weights * objective).mean(), (weights * logged.detach()).mean())

    def predicted(self, values: Tensor, min_context: int) -> Predicted:
        head, (labels, weights) = self.head, self._labels(values, min_context)
        rest = (weights * replace(head, centre=head.centre.detach()).losses(labels)[0]).mean()
        return Predicted(head.centre, head.spread, labels, weights, rest)

    def _labels(self, values: Tensor, min_context: int) -> tuple[Tensor, Tensor]:
        """With their weights. Both are [series, origin, horizon]."""
        head, last, scale, count, ends, _ = self
        ahead = torch.arange(1, head.centre.shape[-1] + 1, device=values.device)
        labels = (values[:, 0, ends[:, None] + ahead] - last) / scale
        counts = labels.isfinite() & (count >= min_context)
        nearness = (1 + ahead / 8) ** -0.5  # near steps are asked for more often
        weights = counts * (nearness / nearness.mean())
        return labels.nan_to_num().clamp(-_FARTHEST, _FARTHEST), weights


class PatchMoirai(EncoderNetwork):
    config: PatchedMoirai

    def __init__(self, config: PatchedMoirai) -> None:
        super().__init__(config)
        self.law = HEADS[config.head]
        self.patches = Patches(config)
        self.embed = Linear(config.token_features, config.width)
        self.role = nn.Parameter(config.role_scale * torch.randn(2, config.width))  # target first
        self.encoder = Encoder(config)
        self.head = nn.Linear(config.width, config.outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, values: Tensor, origins: slice = slice(None)) -> Outlook:
        """values: [series, variate, time], NaN where missing. The last origin is its last step."""
        device, horizon = values.device, self.config.horizon
        with torch.autocast(device.type, enabled=False):
            tokens = self.patches(values, origins)
        is_covariate = torch.arange(values.shape[1], device=device).clamp(max=1)
        grid = self.embed(tokens.features) + self.role[is_covariate][:, None]
        states = self.encoder(grid, outputs=1).squeeze(1)[:, origins]
        with torch.autocast(device.type, enabled=False):
            outputs, hats = 0.25 * self.head(states.float()), _hats(horizon, device)
            sizes = [horizon, horizon, KNOTS, KNOTS, GUIDES * KNOTS]
            detail, log_detail, log_unit, log_spread, weights, shape = outputs.split(
                [*sizes, outputs.shape[-1] - sum(sizes)], dim=-1
            )
            guided = ((weights.unflatten(-1, (GUIDES, KNOTS)).mT @ tokens.guides) * hats).sum(-2)
            centre = 0.5 * guided + (2 * log_unit @ hats).clamp(-9, 3).exp() * detail
            spread = (3 * log_spread @ hats + log_detail - 0.5).clamp(-9, 5).exp()
            shape = shape.unflatten(-1, (shape.shape[-1] // KNOTS, KNOTS)) @ hats
        last, scale, step, count = (part[:, 0, origins] for part in tokens[2:])
        ends = torch.arange(values.shape[-1] - 1, -1, -self.config.patch, device=device).flip(0)
        return Outlook(
            self.law(centre, spread, shape, step), last, scale, count, ends[origins], states
        )


def _hats(horizon: int, device: torch.device) -> Tensor:
    """[knot, horizon]: linear interpolation, with the knots closer together at first."""
    position = torch.arange(3, horizon + 3, device=device).log() - torch.tensor(3.0).log()
    position = (KNOTS - 1) * position / position[-1].clamp(min=1e-9)
    return (1 - (position - torch.arange(KNOTS, device=device)[:, None]).abs()).clamp(min=0)
