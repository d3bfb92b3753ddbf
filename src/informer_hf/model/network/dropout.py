"""Dropout and LayerDrop."""

import torch
from torch import Tensor, nn


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """As torch's dropout. On a CPU, where the draws are the cost, one 64-bit draw decides eight cells."""
    if not training or rate == 0:
        return values
    if values.device.type != "cpu" or rate > 0.99 or torch.compiler.is_compiling():
        return nn.functional.dropout(values, rate)
    cells = values.numel()
    draws = torch.empty(cells // 8 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.uint8)
    # A spare byte rounds the threshold up or down at random, so that a cell's chance is the rate itself.
    threshold = int(rate * 256 + (int(draws[-1]) + 0.5) / 256)
    return values * draws[:cells].view(values.shape).ge_(threshold).to(values.dtype).mul_(1 / (1 - rate))


def is_dropped(rate: float) -> bool:
    """A compiled graph cannot branch on a draw, so there each layer runs and `unless_dropped` decides."""
    return rate > 0 and not torch.compiler.is_compiling() and bool(torch.rand((), device="cpu") < rate)


def unless_dropped(output: Tensor, hidden: Tensor, rate: float) -> Tensor:
    if rate == 0 or not torch.compiler.is_compiling():
        return output
    return torch.where(torch.rand((), device=hidden.device) < rate, hidden, output)


def skip(layer: nn.Module, hidden: Tensor, memory: Tensor | None = None) -> Tensor:
    """Pass a dropped layer by. DistributedDataParallel waits for every gradient, so there it gets zeros."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return hidden
    return hidden + 0 * sum(tensor.sum() for tensor in (*layer.parameters(), memory) if tensor is not None)
