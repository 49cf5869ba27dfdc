"""The outer network: a token for each stretch of the horizon says how far to trust each guide."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tsloom.models.moirai.acceleration import EncoderNetwork
from tsloom.models.moirai.constants import constant
from tsloom.models.moirai.encoder import Encoder
from tsloom.models.moirai.guided.architecture import (
    BANDS,
    LEVELS,
    PATHS,
    SHIFTS,
    SPREADS,
    GuidedMoirai,
)
from tsloom.models.moirai.guided.covariates import Covariates
from tsloom.models.moirai.guided.guides import NORMAL, TAIL, Guides, guides_of
from tsloom.models.moirai.guided.series import without_spikes
from tsloom.models.moirai.guided.target import Target
from tsloom.models.moirai.patch_network import PatchMoirai
from tsloom.models.network import BaseNetwork
from tsloom.models.outputs import Losses, Predicted

_CYCLIC = slice(1, 16)  # the paths that come from the coarse series and from cycles
# Logits of the paths: the usual one, the coarse ones, cycles, levels, trends, the one with the
# long cycle left in, and the one with no covariates.
_FIRST_TRUST = (7.0, *[3.0] * 6, *[1.0] * 9, *[-1.0] * 4, 4.0, 4.0, 6.0, 4.0, 6.0, 5.0, 3.0)
_FIRST_SHARES = (2.0, 1, 0, -1, -1, -1, -3, -3, -1, -1)  # likewise of the spreads
_MIDDLE = LEVELS.index(0.5)
_NARROWEST = 0.003  # of the series' scale: a band that features are still measured in
_SHARPEST = 0.06  # a band narrower than this gains no more weight in the loss
_FARTHEST = 300  # widths


class Fan(NamedTuple):
    """In the target's standard units."""

    quantiles: Tensor  # [series, level, step]
    mean: Tensor  # [series, step]
    doubt: Tensor  # [series, step]: how far the guides differ
    target: Target

    def loss(self, values: Tensor, min_context: int, shown: str) -> Losses:
        """A missing label counts as 0, so the loss is the same however workers share a batch."""
        labels, weights = self._labels(values, min_context)
        levels = constant(LEVELS, labels)[:, None]
        # The weight does not depend on the label, so the best quantiles are still the true ones.
        width = (self.quantiles[:, -1 - TAIL] - self.quantiles[:, TAIL]).detach() + 0.3 * self.doubt
        width = (width + width.mean(-1, keepdim=True)) / 2 + _SHARPEST
        errors = (labels[:, None] - self.quantiles) / width[:, None]
        rarity = (
            constant(NORMAL, labels)[:, None].square() / 4
        ).exp()  # or tails would hardly learn
        pinball = 2 * (rarity * errors * (levels - (errors < 0).float())).mean(1)
        mean = F.huber_loss((self.mean - labels) / width, 0 * width, reduction="none", delta=10)
        logged = (weights * pinball.detach().clamp(max=10)).mean()
        return Losses((weights * (pinball + 0.05 * mean)).mean(), logged)

    def predicted(self, values: Tensor, min_context: int) -> Predicted:
        low, median, high = self.quantiles[:, (TAIL, _MIDDLE, -1 - TAIL), :].unbind(1)
        held = self._replace(quantiles=self.quantiles + (median.detach() - median)[:, None])
        rest = held.loss(values, min_context, "").objective
        deviation = (high - low) / (-2 * NORMAL[TAIL])
        return Predicted(median, deviation, *self._labels(values, min_context), rest)

    def _labels(self, values: Tensor, min_context: int) -> tuple[Tensor, Tensor]:
        """With their weights. Both are [series, step]."""
        past, _, last, scale = self.target
        labels = ((values[:, 0, past.shape[-1] :] - last) / scale).float()
        counts = labels.isfinite() & ((~past.isnan()).sum(-1, keepdim=True) >= min_context)
        nearness = (1 + torch.arange(1, labels.shape[-1] + 1, device=labels.device) / 8) ** -0.5
        return labels.nan_to_num(0, 0, 0), counts * (nearness / nearness.mean())


class GuidedNetwork(EncoderNetwork):
    config: GuidedMoirai

    def __init__(self, config: GuidedMoirai) -> None:
        super().__init__(config)
        self.inner = PatchMoirai(config.inner)
        self.embed = nn.Linear(config.token_features, config.outer_width, bias=False)
        self.place = nn.Parameter(0.3 * torch.randn(len(config.edges), config.outer_width))
        self.encoder = Encoder(config.outer)
        self.head = nn.Linear(config.outer_width, 2 * config.outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def start_from(self, other: BaseNetwork) -> None:
        (self if other.config == self.config else self.inner).load_state_dict(other.state_dict())

    def adaptable(self, context: int) -> tuple[BaseNetwork, int]:
        """The inner network learns from every patch of a series, and the outer one from its end."""
        return self.inner, min(context, self.config.history)

    def forward(self, values: Tensor, future: Tensor, is_known: Tensor | None = None) -> Fan:
        """values: [series, variate, time], and future [series, variate, step], NaN where missing.

        is_known: [series, covariate]. By default, a covariate with any future is known ahead.
        """
        horizon, edges = future.shape[-1], self.config.edges
        edges = edges[: 1 + sum(edge < horizon for edge in edges)]
        rows = torch.cat([values, F.pad(future, (0, edges[-1] - horizon), value=torch.nan)], -1)
        with torch.autocast(values.device.type, enabled=False):
            covariates = Covariates.of(rows[:, 1:], values.shape[-1], is_known)
            target = Target.of(values[:, 0], covariates.known, self.config.history)
            guides = guides_of(self._inner, self.config, target, covariates, edges[-1])
            averages, lines = _stretches(edges, values.device)
            width = _width(guides)
            apart = ((guides.paths - guides.paths[:, :1]) / width).clamp(-_FARTHEST, _FARTHEST)
            features = _features(guides, apart, width, averages)
        grid = (self.embed(features) + self.place[: len(edges)])[:, None]
        states = self.encoder(grid, outputs=1).squeeze(1)
        with torch.autocast(values.device.type, enabled=False):
            ends = 0.25 * self.head(states.float()).unflatten(-1, (2, -1)).flatten(1, 2)
            quantiles, mean = _weighed(guides, apart, width, ends.mT @ lines)
            doubt = (width * apart[:, _CYCLIC].abs()).mean(1).detach()
        return Fan(quantiles[..., :horizon], mean[:, :horizon], doubt[:, :horizon], target)

    def _inner(self, values: Tensor) -> tuple[Tensor, Tensor]:
        recent = without_spikes(values[:, -self.config.history :])
        outlook = self.inner(recent[:, None], origins=slice(-1, None))
        deciles = outlook.head.quantiles()[:, 0] * outlook.scale
        return torch.cat([deciles[:, 4:5] + outlook.last, deciles.diff(dim=1)], 1), outlook.state[
            :, 0
        ]


def _stretches(edges: list[int], device: torch.device) -> tuple[Tensor, Tensor]:
    """[step, token], to average over each; and [2 x token, step], from its two ends to steps."""
    step = torch.arange(edges[-1], device=device)
    stops = constant(tuple(edges), step)[:, None]
    starts = F.pad(stops, (0, 0, 1, -1))
    within, share = (step >= starts) & (step < stops), (step - starts + 0.5) / (stops - starts)
    lines = torch.stack([within * (1 - share), within * share], dim=1).flatten(0, 1)
    return (within / (stops - starts)).T, lines


def _width(guides: Guides) -> Tensor:
    """[series, 1, step]: about that of the 80% band, before the network has had its say."""
    near, coarse = guides.gaps[:, :2, TAIL:-TAIL].sum(2).unbind(1)
    return (0.6 * near + 0.4 * coarse + 0.1 * guides.deviations[:, 0, 0] + _NARROWEST)[
        :, None
    ].detach()


def _features(guides: Guides, apart: Tensor, width: Tensor, averages: Tensor) -> Tensor:
    """[series, token, feature]."""
    squashed = apart.asinh()
    mean = squashed @ averages
    size = (squashed.square() @ averages + 1e-4).sqrt()
    wiggle = ((size.square() - mean.square()).clamp(min=0) + 1e-4).sqrt()
    spreads = torch.cat([guides.gaps[:, :, TAIL:-TAIL].sum(2), guides.deviations.mean(2)], dim=1)
    each = [mean, size, 2 * wiggle, (guides.shifts / width).asinh() @ averages]
    each += [((spreads / width) @ averages + 0.02).log(), (guides.left + 0.01).log() @ averages]
    tokens, has_coarse = averages.shape[1], (guides.has_coarse.float() @ averages)[..., None]
    shared = torch.cat([guides.facts, 0.3 * guides.near_state], dim=-1)[:, None].expand(
        -1, tokens, -1
    )
    coarse = 0.3 * guides.coarse_state[:, None] * has_coarse
    return torch.cat([torch.cat(each, dim=1).mT, shared, coarse], dim=-1)


def _weighed(
    guides: Guides, apart: Tensor, width: Tensor, outputs: Tensor
) -> tuple[Tensor, Tensor]:
    """Quantiles [series, level, step], in order, and the mean."""
    sizes = [PATHS, PATHS, SHIFTS, SPREADS, len(LEVELS) - 1, 1, 1, 1]
    trust, nudges, lasting, sources, shape, spread, bias, skew = outputs.split(sizes, dim=1)
    trust = 3 * trust + constant(_FIRST_TRUST, trust)[:, None]
    trust = (trust + guides.leaning).softmax(1)
    # A nudge is bounded, so it can go past the guides without following a wild one.
    moves = trust * apart + 0.1 * nudges * apart * (1 + apart.square()).rsqrt()
    shifts = ((3 * lasting - 4).sigmoid() * guides.shifts).sum(1, keepdim=True)
    centre = guides.paths[:, :1] + shifts + width * (moves.sum(1, keepdim=True) + 0.1 * bias)

    normal = constant(NORMAL, centre).diff()[:, None]
    shares = (2 * sources + constant(_FIRST_SHARES, centre)[:, None]).softmax(1)[:, :, None]
    sides = (shares[:, BANDS:] * guides.deviations).sum(1).repeat_interleave(_MIDDLE, dim=1)
    gaps = (shares[:, :BANDS] * guides.gaps).sum(1) + normal * sides
    gaps = gaps * (shape + spread).clamp(-9, 4).exp()
    level = torch.arange(len(LEVELS), device=gaps.device)
    between = (level[:-1] < level[:, None]).float() - (level[:-1] < _MIDDLE).float()
    quantiles = centre + between @ gaps
    edges = constant((0.0, *LEVELS, 1.0), centre)
    mass = edges[2:] - edges[:-2]
    mean = (mass / mass.sum()) @ quantiles.detach() + 0.1 * (width * skew)[:, 0]
    return quantiles, mean
