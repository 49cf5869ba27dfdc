"""What the outer network is told about a series as a whole."""

import torch
from torch import Tensor

from tsloom.models.moirai.guided.cycles import Periods, Profiles
from tsloom.models.moirai.guided.series import deviation_of, mean_of


def facts_of(
    values: Tensor,
    zero: Tensor,
    length: Tensor,
    periods: Periods,
    profiles: Profiles,
    change: Tensor,
) -> list[Tensor]:
    """Each is [series, some], of a size near 1."""
    changes = values[:, -512:].diff(prepend=values[:, :1] * torch.nan) / (change + 1e-6)
    largest = changes.abs().nan_to_num().amax(-1, keepdim=True)
    misses = mean_of(profiles.misses.abs())[..., 0]
    lags = [(values[:, lag:] - values[:, :-lag])[:, -2048:] for lag in (8, 64, 512)]
    return [
        length.log() - 6,
        4 / length.sqrt(),
        periods.steps.log() / 2 - 1.5,
        (length / periods.steps).log() - 2,
        2 * periods.scores,
        5 * periods.scores.diff(),
        (1.02 - periods.scores.clamp(max=1)).log(),
        (misses + 1e-2).log() + 1,
        (change + 1e-3).log() + 1,
        (deviation_of(values) + 1e-2).log(),
        *(
            (mean_of(one.abs()) + 1e-2).log() * (length > lag)
            for one, lag in zip(lags, (8, 64, 512), strict=True)
        ),
        (deviation_of(changes) + 0.1).log(),
        largest.log1p() - 2,
        mean_of(changes.clamp(-8, 8) ** 3).asinh() / 2,
        changes[:, -1:].nan_to_num().asinh(),
        mean_of(changes[:, -16:].abs()).log1p(),
        mean_of((changes == 0).float(), ~changes.isnan()),
        zero.asinh() / 3,
        mean_of(
            values.isnan().float(),
            torch.arange(values.shape[-1], 0, -1, device=zero.device) <= length,
        ),
    ]
