"""The size of a network whose architecture does not say, found by building it."""

import torch
from torch.utils.flop_counter import FlopCounterMode

from tsloom.models.architecture import Architecture
from tsloom.models.network import build_network
from tsloom.plug_ins.loading import blaming_plug_ins


def count_parameters(config: Architecture) -> int:
    with blaming_plug_ins(), torch.device("meta"):  # which takes no memory
        return sum(parameter.numel() for parameter in build_network(config, 0).parameters())


def count_flops(config: Architecture, variates: int, steps: int) -> int:
    values = torch.ones(1, variates, steps).cumsum(-1)
    future = [torch.ones(1, variates, config.horizon)] * config.reads_future
    with blaming_plug_ins(), torch.no_grad(), FlopCounterMode(display=False) as counter:
        build_network(config, 0).eval()(values, *future)
    # The counter does not know every layer, and each weight is used at least once.
    return max(counter.get_total_flops(), 2 * config.parameters())
