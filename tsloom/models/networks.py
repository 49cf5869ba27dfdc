"""Each architecture's network. Needs torch alone."""

import torch

from tsloom.models.config import ModelConfig
from tsloom.models.covariance import networks as covariance
from tsloom.models.long_horizon.itransformer import ITransformer
from tsloom.models.long_horizon.patchtst import PatchTST
from tsloom.models.moirai import Moirai
from tsloom.models.network import BaseNetwork
from tsloom.models.patch_moirai import PatchMoirai
from tsloom.models.unn import networks as unn

NETWORKS: dict[str, type[BaseNetwork]] = {
    "moirai": Moirai,
    "patch_moirai": PatchMoirai,
    "itransformer": ITransformer,
    "patchtst": PatchTST,
    **covariance.NETWORKS,
    **unn.NETWORKS,
}


def build_network(config: ModelConfig, seed: int) -> BaseNetwork:
    """Fresh weights that depend on the seed alone. The caller's random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return NETWORKS[config.architecture](config)
