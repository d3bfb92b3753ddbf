"""Self-attention distilling: convolution, normalisation, ELU and pooling halve the steps between two layers."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, conv2d, elu, max_pool2d
from transformers.modeling_layers import GradientCheckpointingLayer

from ..plainness import is_plain


class DistillingLayer(GradientCheckpointingLayer):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.downConv = nn.Conv1d(width, width, kernel_size=3, padding=1, padding_mode="circular")
        self.norm: Any = nn.BatchNorm1d(width)
        self.activation = nn.ELU()
        self.maxPool = nn.MaxPool1d(kernel_size=3, stride=2, padding=1)
        self._as_built = self._settings()

    def __call__(self, hidden: Tensor) -> Tensor:
        return super().__call__(hidden, runs=[])

    def forward(self, hidden: Tensor, runs: list[None]) -> Tensor:
        """Checkpointing runs this twice with one list of `runs`, and only the first may update the statistics."""
        with _statistics_kept(self.norm) if runs else nullcontext():
            runs.append(None)
            if self._can_fuse():
                return self._fused(hidden)
            return self.maxPool(self.activation(self.norm(self.downConv(hidden.mT)))).mT

    def _can_fuse(self) -> bool:
        if torch.compiler.is_compiling():
            return False
        return is_plain(*self.children()) and self._settings() == self._as_built

    def _settings(self) -> list[str]:
        return [repr(part) for part in self.children()]

    def _fused(self, hidden: Tensor) -> Tensor:
        # Viewed as a channels-last image one pixel high, the steps need no transposed copy.
        wrapped = torch.cat([hidden[:, -1:], hidden, hidden[:, :1]], dim=1)[:, None].permute(0, 3, 1, 2)
        image, norm = conv2d(wrapped, self.downConv.weight[:, :, None], self.downConv.bias), self.norm
        if norm.training:
            norm.num_batches_tracked.add_(1)
        statistics = (norm.running_mean, norm.running_var)
        normed = batch_norm(image, *statistics, norm.weight, norm.bias, norm.training, norm.momentum, norm.eps)
        pooled = max_pool2d(normed, kernel_size=(1, 3), stride=(1, 2), padding=(0, 1))
        return elu(pooled[:, :, 0].mT)  # ELU rises, so it gives the same after pooling, on half the steps


@contextmanager
def _statistics_kept(norm: nn.Module) -> Iterator[None]:
    """The norm updates copies of its buffers, which are then thrown away."""
    buffers = dict(norm.named_buffers(recurse=False))
    for name, buffer in buffers.items():
        setattr(norm, name, buffer.clone())
    try:
        yield
    finally:
        for name, buffer in buffers.items():
            setattr(norm, name, buffer)
