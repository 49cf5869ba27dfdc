"""The loss of a batch: that of the network's output, and any penalty on its attention."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor

from tsloom.checks import defined_at
from tsloom.errors import InputError
from tsloom.models.logits import penalty, watching
from tsloom.models.network import BaseNetwork
from tsloom.models.outputs import Losses, NetworkOutput
from tsloom.training.config import Recipe
from tsloom.training.losses import Loss

Chosen = Mapping[str, tuple[float, Loss]]  # by name, each with its weight


def window_loss(
    network: BaseNetwork,
    values: Tensor,
    horizon: int,
    recipe: Recipe,
    l_reg: Sequence[float] = (),
    chosen: Chosen | None = None,
) -> Losses:
    """values: [series, variate, context + horizon]. `l_reg` has a weight for each layer.

    `chosen` losses replace the objective. What is shown stays the network's own, so that
    trainings with different losses can be compared.
    """
    with (
        torch.autocast(values.device.type, torch.bfloat16, enabled=recipe.precision == "bf16"),
        watching(network) if l_reg else nullcontext() as logits,
    ):
        output: NetworkOutput = network(*_given(network, values, horizon))
    loss = output.loss(values, recipe.min_context, "mse" if network.training else recipe.select_by)
    if chosen:
        loss = Losses(_chosen_loss(output, values, recipe.min_context, chosen), loss.shown)
    return Losses(loss.objective + penalty(logits, l_reg), loss.shown) if logits else loss


def _chosen_loss(output: NetworkOutput, values: Tensor, min_context: int, chosen: Chosen) -> Tensor:
    """A missing label counts as 0, so the loss is the same however workers share a batch."""
    if not hasattr(output, "predicted"):
        raise InputError("This architecture trains only on its own loss. Set train.loss=null.")
    centre, deviation, truth, weights, total = output.predicted(values, min_context)
    if any(loss.fits_deviation for _, loss in chosen.values()):
        if deviation is None:
            raise InputError("train.loss fits a deviation, and this architecture has none.")
        total = total.detach() * 0
    counts = weights * ~truth.isnan()
    truth = torch.where(truth.isnan(), centre.detach(), truth)
    for name, (weight, loss) in chosen.items():
        each = loss.each(centre, torch.ones_like(centre) if deviation is None else deviation, truth)
        if getattr(each, "shape", None) != centre.shape:
            raise InputError(
                f"{defined_at(loss.each)}: the loss {name} must give a "
                f"tensor of shape {list(centre.shape)}, with a value for each forecast."
            )
        total = total + weight * (counts * each).mean()
    return total


def _given(network: BaseNetwork, values: Tensor, horizon: int) -> list[Tensor]:
    """The past and, for a network that reads one, the future without the target's."""
    if not network.config.reads_future:
        return [values[..., :-horizon]]
    future = values[..., -horizon:].clone()
    future[:, 0] = torch.nan
    return [values[..., :-horizon], future]
