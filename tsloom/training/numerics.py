"""The process-wide settings that a training runs under."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch


@contextmanager
def numerics(device: str, precision: str) -> Iterator[None]:
    """All is put back afterwards, the random state included."""
    flushed, products = (torch.tensor(1e-39) * 1).item() == 0, torch.get_float32_matmul_precision()
    on_gpu = device == "cuda" and torch.cuda.is_available()
    # A sharp softmax gives many denormals, and a CPU takes tens of times as long over each.
    torch.set_flush_denormal(True)
    if on_gpu and precision != "fp32":  # TF32, which under bf16 is for the heads and for Muon
        torch.set_float32_matmul_precision("high")
    try:
        with torch.random.fork_rng(devices=[torch.cuda.current_device()] if on_gpu else []):
            yield
    finally:
        torch.set_flush_denormal(flushed)
        torch.set_float32_matmul_precision(products)


def keep_freed_memory() -> None:
    """glibc hands large tensors back to the system, and each step then faults them in again."""
    with suppress(OSError, AttributeError):
        mallopt = ctypes.CDLL("libc.so.6").mallopt
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        mallopt(trim_threshold, 2**31 - 1)
        # Ray Train works off the main thread, whose heaps of this size ignore the threshold.
        mallopt(top_pad, 2**26)
        mallopt(mmap_threshold, 2**25)
