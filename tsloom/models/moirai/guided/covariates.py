"""A window's covariates, parted into those that are known ahead and the past ones."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from tsloom.forecasting.leads import LONGEST_CONTEXT, leads_of


class Covariates(NamedTuple):
    known: Tensor  # [series, covariate, time + horizon]
    past: Tensor  # [series, covariate, time + steps]; they may outlast the target by some steps

    @classmethod
    def of(cls, rows: Tensor, steps: int, is_known: Tensor | None) -> "Covariates":
        """rows: [series, covariate, time + horizon]. By default, one with any future is known."""
        if not rows.shape[1]:
            return cls(rows, rows[..., :steps])
        if is_known is None:
            is_known = ~rows[..., steps:].isnan().all(-1)
        known, past = (
            rows.masked_fill(~chosen[..., None], torch.nan)[:, chosen.any(0)]
            for chosen in (is_known, ~is_known)
        )
        later = (~past[..., steps:].isnan()).flatten(0, 1).any(0).nonzero()
        return cls(known, past[..., : steps + (int(later.max()) + 1 if len(later) else 0)])

    def leads(self, target: Tensor, horizon: int) -> tuple[Tensor, Tensor]:
        """`leads_of` the past ones, for a target [series, time]. That runs on the CPU."""
        later = self.past.shape[-1] - target.shape[-1]
        if not self.past.shape[1] or later >= horizon:
            return target.new_zeros(len(target), horizon), target.new_ones(len(target), horizon)
        both = F.pad(target[:, None], (0, later), value=torch.nan), self.past
        rows = torch.cat([one[..., -LONGEST_CONTEXT:].double() for one in both], dim=1)
        shift, left = (
            torch.from_numpy(one).to(target)
            for one in leads_of(rows.cpu().numpy(), horizon - later)
        )
        return F.pad(shift, (later, 0)), F.pad(left, (later, 0), value=1)
