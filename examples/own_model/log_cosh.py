"""A loss that is squared near 0 and straight far from it, so that a spike pulls less."""

import math

import torch

import tsloom


@tsloom.register("log_cosh")
class LogCosh(tsloom.Loss):
    """Each setting is a config key, such as train.loss.log_cosh.scale."""

    scale: float = 1.0

    def check(self, section: str) -> None:
        if self.scale <= 0:
            raise tsloom.InputError(f"{section}.scale must be above 0.")

    def each(
        self, centre: torch.Tensor, deviation: torch.Tensor, truth: torch.Tensor
    ) -> torch.Tensor:
        """One value for each forecast. tsloom leaves out missing labels, and takes the mean."""
        error = (centre - truth) / self.scale
        return self.scale**2 * (torch.logaddexp(error, -error) - math.log(2))
