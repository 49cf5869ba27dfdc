"""The target in the units that the guides and the network work in."""

from typing import NamedTuple

import torch
from torch import Tensor

from tsloom.models.moirai.guided.series import deviation_of, mean_of, without_spikes
from tsloom.models.moirai.lookback import forward_filled

FARTHEST = 1e4
_RARE = 3.2  # deviations


class Target(NamedTuple):
    values: Tensor  # [series, time], about `last`, over `scale`
    zero: Tensor  # [series, 1], like the rest: where 0 lies in those units
    last: Tensor
    scale: Tensor  # 0 until two values differ

    @classmethod
    def of(cls, values: Tensor, known: Tensor, recent: int) -> "Target":
        """A spike in values [series, time] stays where a `known` covariate is as unusual."""
        values, known = values.double(), known[..., : values.shape[-1]]
        is_planned = ((known - mean_of(known)).abs() > _RARE * deviation_of(known)).any(1)
        values = torch.where(is_planned, values, without_spikes(values))
        last = forward_filled(values)[:, -1:]
        age = torch.arange(values.shape[-1] - 1, -1, -1, device=values.device)
        scale = deviation_of(values - last, (torch.exp(-age / 96) + 0.03) * (age < recent))
        scale = torch.where(scale > 0, scale, deviation_of(values - last))
        inverse = torch.where(scale > 0, 1 / scale, 0)
        standard, zero = (
            (one * inverse).clamp(-FARTHEST, FARTHEST) for one in (values - last, -last)
        )
        return cls(standard.float(), zero.float(), last, scale)
