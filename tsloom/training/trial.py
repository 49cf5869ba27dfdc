"""One step on made-up series, which finds most mistakes in a plug-in before any cluster starts."""

import torch

from tsloom.errors import InputError
from tsloom.models.architecture import IN_CONTEXT, Architecture
from tsloom.models.folders import StoredModel
from tsloom.models.forecaster import as_forecaster
from tsloom.models.network import build_network
from tsloom.seeds import generator
from tsloom.training.config import Recipe
from tsloom.training.losses import weighted_losses
from tsloom.training.objective import window_loss


def try_a_step(config: Architecture, recipe: Recipe, variates: int) -> None:
    network = build_network(config, seed=0)
    series = generator(0, "trial").standard_normal((2, variates, recipe.context + config.horizon))
    values, chosen = torch.tensor(series).float(), weighted_losses(recipe.loss)
    network.calibrate(lambda: values)
    loss = window_loss(network, values, config.horizon, recipe, chosen=chosen).objective
    if not (loss.requires_grad and loss.isfinite()):
        problem = "is not finite" if loss.requires_grad else "does not depend on its weights"
        names = ", ".join(chosen) or "its own"
        raise InputError(f"The loss of {config.architecture} ({names}) {problem} on plain noise.")
    loss.backward()
    if config.task == IN_CONTEXT:
        as_forecaster(StoredModel(network.eval(), recipe.context)).predict(series)
