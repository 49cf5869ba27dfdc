"""Matrix products through product.c, which can skip half of a symmetric result."""

import torch
from torch import Tensor

from tsloom.models.kernels.build import call, library

_PANEL = 64  # the widest of product.c
_PACKED, _LONGEST_RUN = 2**17, 384


def is_built() -> bool:
    return library("product", 0) is not None


def product(
    left: Tensor,
    right: Tensor,
    symmetric: bool = False,
    scale: float = 1.0,
    add: tuple[float, Tensor] | None = None,
) -> Tensor:
    """scale x left @ right, plus a multiple of a matrix. Either factor may be transposed."""
    (rows, inner), columns = left.shape, right.shape[1]
    out, padded = left.new_empty(rows, columns), columns + -columns % _PANEL
    runs = -(-inner // max(_PANEL, min(_LONGEST_RUN, _PACKED // padded)))
    run, (keep, old) = -(-inner // runs), add or (0.0, out)
    sizes = rows, inner, columns, symmetric, torch.get_num_threads(), run
    factors = *_strided(left), *_strided(right)
    call(
        "product",
        0,
        "product",
        *sizes,
        left.new_empty(run, padded),
        *factors,
        scale,
        keep,
        old,
        out,
    )
    return out


def _strided(matrix: Tensor) -> tuple[Tensor, int, int]:
    rows, columns = matrix.shape
    if not matrix.is_contiguous() and matrix.T.is_contiguous():
        return matrix.T, 1, rows
    return matrix.contiguous(), columns, 1
