"""How much of its CPU, memory and GPU each worker uses."""

import time
from contextlib import suppress

import psutil
import torch
import torch.distributed as dist

from tsloom.training.progress import TIME

_SYSTEM = "system/"  # MLflow shows such metrics on a tab of their own, against the time
_NAMES = ("cpu_percent", "memory_megabytes", "gpu_percent", "gpu_memory_megabytes")


class Usage:
    def __init__(self, device: torch.device) -> None:
        self._device, self._process = device, psutil.Process()
        self._process.cpu_percent()  # the next call counts from here

    def take(self) -> dict[str, float]:
        """Every worker's, since the last call. All must call it together. 100% is one core."""
        figures = [self._process.cpu_percent(), self._process.memory_info().rss / 1e6]
        if self._device.type == "cuda":
            figures += [self._gpu_percent(), torch.cuda.memory_reserved(self._device) / 1e6]
        every = [own := torch.tensor(figures, device=self._device)]
        if dist.is_initialized():
            dist.all_gather(every := [own.clone() for _ in range(dist.get_world_size())], own)
        return {TIME: time.time()} | {
            f"{_SYSTEM}worker_{rank}_{name}": round(value, 1)
            for rank, row in enumerate(torch.stack(every).tolist())
            for name, value in zip(_NAMES, row, strict=False)
            if value >= 0
        }

    def _gpu_percent(self) -> float:
        with suppress(Exception):  # NVIDIA's library has none for a slice of a GPU
            return torch.cuda.utilization(self._device)
        return -1.0
