"""What each token sees: the window before the end of its patch, in units of its own."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from tsloom.models.moirai.architectures import PatchedMoirai
from tsloom.models.moirai.lag_evidence import bands


@dataclass(frozen=True)
class Lookback:
    """Paths are [token, age], newest first, and the rest [token, 1]."""

    levels: Tensor  # about `last`, over `scale`; a gap repeats the value before it
    changes: Tensor
    observed: Tensor  # 0 or 1
    signals: Tensor  # [token, band, age], in the input's units
    length: Tensor  # steps back to the first observed value
    last: Tensor
    scale: Tensor  # a deviation in which recent steps weigh more; 0 until two values differ
    inverse: Tensor  # of the scale, or 0
    mean: Tensor  # of the levels, weighted likewise
    step: Tensor  # the mean size of a change

    @classmethod
    def of(cls, rows: Tensor, config: PatchedMoirai) -> "Lookback":
        """rows: [row, time], NaN where missing. A row's tokens are together, oldest first."""
        filled = forward_filled(rows)
        observed = _windows((~rows.isnan()).float(), config)
        age = torch.arange(config.history, device=rows.device)
        length = (observed * (age + 1)).amax(-1, keepdim=True)
        levels = _windows(filled, config)
        last = levels[:, :1].clone()
        levels = levels.sub_(last).mul_(age < length)

        weights = observed * (torch.exp(-age / 96) + 0.03)
        weights /= weights.sum(-1, keepdim=True).clamp(min=1e-9)
        mean = (weights * levels).sum(-1, keepdim=True)
        scale = (weights * (levels - mean).square_()).sum(-1, keepdim=True).sqrt()
        inverse = torch.where(scale > 0, 1 / scale, 0)
        levels, mean = levels.mul_(inverse), mean * inverse
        changes = F.pad(levels.diff(), (0, 1)).mul_(age + 1 < length).neg_()
        step = (weights * changes.abs()).sum(-1, keepdim=True)
        signals = _windows(bands(filled), config)
        return cls(levels, changes, observed, signals, length, last, scale, inverse, mean, step)


def forward_filled(values: Tensor) -> Tensor:
    """Gaps take the value before them, and a gap at the start the first value."""
    observed = ~values.isnan()
    time = torch.arange(values.shape[-1], device=values.device)
    first = observed.int().argmax(-1, keepdim=True)
    return values.gather(-1, torch.where(observed, time, first).cummax(-1).values).nan_to_num()


def _windows(series: Tensor, config: PatchedMoirai) -> Tensor:
    """[token, ..., age] from [row, ..., time]. The last patch is whole."""
    padding = config.history - config.patch + -series.shape[-1] % config.patch
    newest_first = F.pad(series.flip(-1), (0, padding)).unfold(-1, config.history, config.patch)
    return torch.stack(newest_first.unbind(-2)[::-1], dim=1).flatten(0, 1)
