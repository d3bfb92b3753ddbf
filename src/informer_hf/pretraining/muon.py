"""Muon (Jordan et al. 2024): momentum whose singular values are evened out before each step.

torch's own version iterates in bfloat16, which most CPUs emulate slowly.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

ORTHOGONAL = "orthogonal"
MOMENTUM = 0.95
UPDATE_SIZE = 0.2  # the root mean square of an update, as AdamW's usually is
NEWTON_SCHULZ_STEPS, NEWTON_SCHULZ = 5, (3.4445, -4.775, 2.0315)


class Muon(torch.optim.AdamW):
    """Muon for the groups that are marked `ORTHOGONAL`, which hold matrices, and AdamW for the others."""

    def __init__(self, groups: Iterable[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)
        self.register_step_pre_hook(Muon._step_matrices)

    @torch.no_grad()
    def _step_matrices(self: Any, *_: Any) -> None:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"] if group[ORTHOGONAL] else ():
                by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                self._update(weights, group["lr"], group["weight_decay"])

    def _update(self, weights: list[Any], rate: float, decay: float) -> None:
        """Weights of one shape are treated as a batch."""
        gradients = torch.stack([weight.grad for weight in weights])
        state = self.state[weights[0]]
        state.setdefault("step", torch.zeros(()))  # AdamW looks for it in a saved state
        momentum = state.setdefault("momentum", torch.zeros_like(gradients))
        momentum.lerp_(gradients, 1 - MOMENTUM)
        updates = orthogonalised(gradients.lerp_(momentum, MOMENTUM))
        size = rate * UPDATE_SIZE * max(updates.shape[1:]) ** 0.5
        for weight, update in zip(weights, updates, strict=True):
            weight.mul_(1 - rate * decay).sub_(update, alpha=size)
            weight.grad = None  # so that AdamW passes it by


def orthogonalised(matrices: Tensor) -> Tensor:
    """Each of (n, rows, columns) with its singular values brought near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices
