"""Muon (Jordan et al., "Muon: An optimizer for hidden layers in neural networks").

torch.optim.Muon orthogonalises one matrix at a time in bfloat16. On a CPU that is slow, and its
rounding makes runs with different worker counts drift apart, so this one batches in float32.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from tsloom.models.kernels.product import is_built, product

_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_MOMENTUM = 0.95
_LEAST_ROWS = 128  # below this, one call for all matrices is quicker


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of [matrix, rows, columns], rows <= columns, towards 1."""
    a, b, c = _QUINTIC
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    if _suits_the_kernel(matrices):
        return torch.stack([_by_its_gram(matrix) for matrix in matrices])
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=a)
    return matrices


def _suits_the_kernel(matrices: Tensor) -> bool:
    is_wide = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    is_large = matrices.shape[1] >= _LEAST_ROWS
    return (
        matrices.is_cpu and matrices.dtype == torch.float32 and is_wide and is_large and is_built()
    )


def _by_its_gram(matrix: Tensor) -> Tensor:
    """The same iteration in about half the work, as a polynomial in the Gram matrix.

    All the factors are symmetric and commute. A GPU's coarser products would be unstable here.
    """
    (a, b, c), gram, whole = _QUINTIC, product(matrix, matrix.T, symmetric=True), None
    for left in reversed(range(_ITERATIONS)):
        factor = product(gram, gram, symmetric=True, scale=c, add=(b, gram))
        factor.diagonal().add_(a)
        whole = factor if whole is None else product(factor, whole, symmetric=True)
        if left:
            gram = product(product(factor, gram, symmetric=True), factor, symmetric=True)
    assert whole is not None
    return product(whole, matrix)


def _wide(matrix: Tensor) -> Tensor:
    return matrix.mT if matrix.shape[0] > matrix.shape[1] else matrix


class Muon(torch.optim.Optimizer):
    found_inf: Tensor | None = None  # 1 skips the step, as in torch's fused optimisers

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[_wide(matrix).shape].append(matrix)
        groups = [{"params": same_shape} for same_shape in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices, rate = group["params"], group["lr"]
            for matrix in matrices:
                if not self.state[matrix]:
                    self.state[matrix]["momentum"] = torch.zeros_like(matrix)
            momenta = [self.state[matrix]["momentum"] for matrix in matrices]
            gradients = [matrix.grad for matrix in matrices]
            if self.found_inf is not None:  # a gradient equal to the momentum leaves it as it is
                skip = self.found_inf.bool()
                pairs = zip(momenta, gradients, strict=True)
                gradients = [torch.where(skip, momentum, gradient) for momentum, gradient in pairs]
            torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
            directions = torch._foreach_lerp(gradients, momenta, _MOMENTUM)
            updates = orthogonalise(torch.stack([_wide(one) for one in directions]))
            shrink: Any = rate * group["weight_decay"]
            if self.found_inf is not None:
                updates, shrink = updates * ~skip, shrink * ~skip
            if group["weight_decay"]:
                torch._foreach_mul_(matrices, 1 - shrink)
            # Sized like an AdamW update, so that one learning rate serves both.
            step_size = rate * 0.2 * updates.shape[-1] ** 0.5
            torch._foreach_sub_([_wide(one) for one in matrices], updates.unbind(), alpha=step_size)
