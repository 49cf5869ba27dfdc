"""The UNN note's network. Numbers in brackets are those of its equations."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tsloom.companions.unn.architectures import AsWritten
from tsloom.companions.unn.family import VARIATES
from tsloom.errors import InputError
from tsloom.models.logits import Attention, Logits
from tsloom.models.network import BaseNetwork
from tsloom.models.outputs import Losses

_FREQUENCY = 3.0  # the spread of the first frequencies, in radians for each deviation of x
_LEAST_DEVIATION = 1e-3


class Gaussians(NamedTuple):
    """The law of the target's next value after each step."""

    mean: Tensor  # [series, origin]
    deviation: Tensor

    def loss(self, values: Tensor, min_context: int, shown: str) -> Losses:
        """The negative log-likelihood of a value, in nats."""
        origins = values.shape[-1] - min_context
        mean, deviation, labels = (part[:, -origins:].float() for part in (*self, values[:, 0]))
        surprise = ((labels.nan_to_num() - mean) / deviation).square() / 2 + deviation.log()
        loss = (surprise + math.log(2 * math.pi) / 2).masked_fill(labels.isnan(), 0).mean()
        return Losses(loss, loss.detach())


class Waves(nn.Linear):
    """Learned sinusoids. A dot product of linear embeddings could not say that two x are near."""

    def __init__(self, width: int) -> None:
        super().__init__(1, width)
        nn.init.normal_(self.weight, std=_FREQUENCY)
        nn.init.uniform_(self.bias, -torch.pi, torch.pi)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).sin()


class PointAttention(Attention):
    """(7) to (12): the next point asks those before it. The logits are not scaled."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))

    def forward(self, asked: Tensor, places: Tensor, values: Tensor, known: Tensor) -> Tensor:
        """asked, places, values: [series, step, width]. known: [series, step]."""
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(asked), self.key(places), self.value(values * known[..., None]))
        )
        steps = known.shape[1]
        before = torch.ones(steps, steps, dtype=torch.bool, device=known.device).tril()
        if self.seen is not None:
            self.seen.append(Logits(query @ key.mT, before))
        # With no point known yet, it attends to blanks, and so gives 0.
        visible = before & (known[:, None] | (known.cumsum(1) == 0)[..., None])
        attended = F.scaled_dot_product_attention(query, key, value, visible[:, None], scale=1.0)
        return attended.transpose(1, 2).flatten(2)


class UNN(BaseNetwork):
    """As written: only the head is told a sequence, that of the next point."""

    attends_to_sequence = False
    level: Tensor  # of y and x in the training series
    unit: Tensor

    def __init__(self, config: AsWritten) -> None:
        super().__init__(config)
        width, hidden = config.width, config.hidden
        self.embed_x = Waves(width)
        self.embed_y = nn.Sequential(nn.Linear(1, width), nn.GELU(), nn.Linear(width, width))
        self.embed_k = nn.Embedding(2, width)
        self.attention = PointAttention(width, config.heads)
        self.mix = nn.Linear(3 * width, hidden, bias=False)  # A1, A2 and A3, side by side
        self.head = nn.Linear(hidden, 2, bias=False)  # A4
        self.register_buffer("level", torch.zeros(2))
        self.register_buffer("unit", torch.ones(2))

    def calibrate(self, read: Callable[[], Tensor]) -> None:
        values = read()
        if values.shape[1] != len(VARIATES):
            raise InputError(
                f"{self.config.architecture} trains on series of the unn family alone."
            )
        unit, level = torch.std_mean(values[:, :2], dim=(0, 2))
        self.level.copy_(level)
        self.unit.copy_(unit.where(unit > 0, 1))

    def forward(self, values: Tensor) -> Gaussians:
        """values: [series, VARIATES, step]. A point that lacks its y, x or k is left out."""
        known = ~values[:, :3].isnan().any(1)
        y, x, k, next_x, next_k = values.unbind(1)
        y = self.embed_y(self._standard(y, 0))
        x, next_x = (self.embed_x(self._standard(one, 1)) for one in (x, next_x))
        next_k = self.embed_k((next_k == 1).long())
        if self.attends_to_sequence:
            k = self.embed_k((k == 1).long())
            attended = self.attention(next_x + next_k, x + k, y + k, known)
        else:
            attended = self.attention(next_x, x, y, known)
        hidden = F.leaky_relu(self.mix(torch.cat([attended, next_x, next_k], -1)), 0.01)  # (13, 14)
        mean, spread = self.head(hidden).float().unbind(-1)  # (15)
        deviation = F.softplus(spread) + _LEAST_DEVIATION
        return Gaussians(self.level[0] + self.unit[0] * mean, self.unit[0] * deviation)

    def _standard(self, values: Tensor, variate: int) -> Tensor:
        """[series, step, 1]."""
        return ((values - self.level[variate]) / self.unit[variate]).nan_to_num()[..., None]


class SequenceAwareUNN(UNN):
    """The same weights, with each point's embedded k added to its query, key and value."""

    attends_to_sequence = True
