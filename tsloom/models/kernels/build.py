"""Compiling a kernel for this processor, once in each process that trains."""

import ctypes
import logging
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

_TARGET = ("-O3", "-march=native", "-mtune=generic", "-ffp-contract=fast", "-fno-math-errno")
_FLAGS = (*_TARGET, "-fopenmp", "-shared", "-fPIC")
_is_training = ContextVar("is_training", default=False)

log = logging.getLogger(__name__)


@contextmanager
def in_training() -> Iterator[None]:
    """Outside this a network is plain torch, which can be traced and differentiated twice."""
    token = _is_training.set(True)
    try:
        yield
    finally:
        _is_training.reset(token)


def is_cpu_training(tensor: Tensor) -> bool:
    if torch.compiler.is_compiling():
        return False
    return tensor.is_cpu and tensor.dtype == torch.float32 and _is_training.get()


@cache
def library(name: str, size: int) -> ctypes.CDLL | None:
    """NAME.c for rows of `size`. None where there is no C compiler, or $CC is empty."""
    if not (compiler := shlex.split(os.environ.get("CC", "cc"))):
        return None
    source = str(Path(__file__).with_name(f"{name}.c"))
    # Never stored: a home folder may be shared by nodes with other processors.
    try:
        with tempfile.TemporaryDirectory() as folder:
            built = f"{folder}/{name}.so"
            command = [*compiler, *_FLAGS, f"-DSIZE={size}", source, "-o", built, "-lm"]
            subprocess.run(command, check=True, capture_output=True)
            return ctypes.CDLL(built)
    except (OSError, subprocess.CalledProcessError) as error:
        log.info("Training goes on without %s, more slowly: %s", source, error)
        return None


def call(name: str, size: int, function: str, *arguments: Tensor | float | None) -> None:
    """A tensor goes as its address, an int as a long, and a float as a float."""

    def plain(argument: Tensor | float | None) -> object:
        if isinstance(argument, Tensor):
            assert argument.is_contiguous()
            assert argument.dtype == torch.float32
            return ctypes.c_void_p(argument.data_ptr())
        if isinstance(argument, int):
            return ctypes.c_long(argument)
        return None if argument is None else ctypes.c_float(argument)

    getattr(library(name, size), function)(*map(plain, arguments))
