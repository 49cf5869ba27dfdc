"""Addressed randomness: every draw is a pure function of (seed, purpose, position)."""

import zlib

import numpy as np


def generator(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """An independent stream for each address, reached without drawing any earlier one."""
    address = (zlib.crc32(purpose.encode()), *position)
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=address)))
