"""Muon (Jordan et al., "Muon: An optimizer for hidden layers in neural networks").

torch.optim.Muon orthogonalises one matrix at a time in bfloat16. On a CPU that is slow, and its
rounding makes runs with different worker counts drift apart, so this one batches in float32.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from tsloom.models.kernels.product import is_built, product

_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_MOMENTUM = 0.95
_LEAST_NORM = 1e-7
_LEAST_ROWS = 128  # below this, one call for all matrices is quicker


def orthogonalise(matrices: Sequence[Tensor]) -> Iterator[Tensor]:
    """Push the singular values of each towards 1. All have one shape once they lie wide."""
    if _suits_the_kernel(matrices[0]):
        yield from map(_by_its_gram, matrices)
        return
    (a, b, c), wide = _QUINTIC, torch.stack([_wide(matrix) for matrix in matrices])
    wide = wide / wide.norm(dim=(1, 2), keepdim=True).clamp(min=_LEAST_NORM)
    for _ in range(_ITERATIONS):
        gram = wide @ wide.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        wide = torch.baddbmm(wide, polynomial, wide, beta=a)
    for matrix, found in zip(matrices, wide, strict=True):
        yield found if found.shape == matrix.shape else found.mT


def _suits_the_kernel(matrix: Tensor) -> bool:
    has_vectors = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    is_plain = matrix.is_cpu and matrix.dtype == torch.float32
    return is_plain and min(matrix.shape) >= _LEAST_ROWS and has_vectors and is_built()


def _by_its_gram(matrix: Tensor) -> Tensor:
    """The same iteration in about half the work, as a polynomial in the Gram matrix.

    All the factors are symmetric and commute. A GPU's coarser products would be unstable here.
    """
    (a, b, c), wide = _QUINTIC, _wide(matrix)
    gram, whole = product(wide, wide.T, symmetric=True), None
    norm = max(gram.trace().item() ** 0.5, _LEAST_NORM)
    gram /= norm**2
    for left in reversed(range(_ITERATIONS)):
        factor = product(gram, gram, symmetric=True, scale=c, add=(b, gram))
        factor.diagonal().add_(a)
        whole = factor if whole is None else product(factor, whole, symmetric=True)
        if left:
            gram = product(product(factor, gram, symmetric=True), factor, symmetric=True)
    assert whole is not None
    return product(*((whole, matrix) if wide is matrix else (matrix, whole)), scale=1 / norm)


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
            shrink: Any = rate * group["weight_decay"]
            if self.found_inf is not None:
                torch._foreach_mul_(directions, (~skip).float())
                shrink = shrink * ~skip
            updates = list(orthogonalise(directions))
            if group["weight_decay"]:
                torch._foreach_mul_(matrices, 1 - shrink)
            # Sized like an AdamW update, so that one learning rate serves both.
            step_size = rate * 0.2 * max(matrices[0].shape) ** 0.5
            torch._foreach_sub_(matrices, updates, alpha=step_size)
