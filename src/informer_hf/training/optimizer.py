"""AdamW, with orthogonalised updates (Muon) for the hidden matrices, which small budgets gain much from."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

WEIGHT_DECAY, MOMENTUM = 0.1, 0.9
USE_MUON = True
# The quintic iteration of Jordan et al. (2024), which pushes every singular value toward 1.
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.7750, 2.0315), 4


class Optimizer(torch.optim.AdamW):
    """torch's own Muon takes one matrix at a time in bfloat16, which is slow on a CPU; this stacks them by shape."""

    def __init__(self, model: nn.Module) -> None:
        self.trained = [weight for weight in model.parameters() if weight.requires_grad]
        hidden = {
            id(module.weight)
            for name, module in model.named_modules()
            if isinstance(module, nn.Linear | nn.Conv1d) and "parameter_projection" not in name and USE_MUON
        }
        by_shape = defaultdict(list)
        for weight in self.trained:
            if id(weight) in hidden:
                by_shape[weight.shape].append(weight)
        rest = [weight for weight in self.trained if id(weight) not in hidden]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in rest if weight.ndim > 1], "weight_decay": WEIGHT_DECAY},
            {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": 0.0},
            *({"params": weights, "orthogonal": True} for weights in by_shape.values()),
        ]
        super().__init__(groups, betas=(MOMENTUM, 0.99), fused=True)
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if group.get("orthogonal"):
                self._orthogonal_step(group["params"], group["lr"])
        super().step()

    def _orthogonal_step(self, weights: list[Tensor], rate: float) -> None:
        """Takes the gradients away, so that AdamW passes these weights by."""
        gradients = torch.stack([torch.zeros_like(w) if w.grad is None else w.grad for w in weights]).flatten(2)
        momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(gradients))
        self.state[weights[0]].setdefault("step", torch.zeros(()))  # AdamW's loader looks for it
        update = _orthogonalised(gradients.lerp_(momentum.lerp_(gradients, 1 - MOMENTUM), MOMENTUM))
        torch._foreach_mul_(weights, 1 - rate * WEIGHT_DECAY)
        size = 0.2 * max(update.shape[1:]) ** 0.5  # as large as AdamW's updates
        torch._foreach_add_(weights, update.reshape(-1, *weights[0].shape).unbind(), alpha=-rate * size)
        for weight in weights:
            weight.grad = None


def _orthogonalised(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear
        )
    return matrices
