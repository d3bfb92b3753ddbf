"""Self-attention distilling: convolution, normalisation, ELU and pooling halve the steps between two layers."""

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, conv2d, elu, max_pool2d
from transformers.modeling_layers import GradientCheckpointingLayer


class DistillingLayer(GradientCheckpointingLayer):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.downConv = nn.Conv1d(width, width, kernel_size=3, padding=1, padding_mode="circular")
        self.norm = nn.BatchNorm1d(width)

    def __call__(self, hidden: Tensor) -> Tensor:
        return super().__call__(hidden, unrecorded=[True])

    def forward(self, hidden: Tensor, unrecorded: list[bool]) -> Tensor:
        """Checkpointing runs this twice with one `unrecorded`, which lets only the first run update the statistics."""
        # Viewed as a channels-last image one pixel high, the steps need no transposed copy.
        wrapped = torch.cat([hidden[:, -1:], hidden, hidden[:, :1]], dim=1)[:, None].permute(0, 3, 1, 2)
        convolved = conv2d(wrapped, self.downConv.weight[:, :, None], self.downConv.bias)
        normed = self._normalize(convolved, record=bool(unrecorded and unrecorded.pop()))
        pooled = max_pool2d(normed, kernel_size=(1, 3), stride=(1, 2), padding=(0, 1))
        return elu(pooled[:, :, 0].mT)  # ELU rises, so it gives the same after pooling, on half the steps

    def _normalize(self, image: Tensor, record: bool) -> Tensor:
        norm = self.norm
        mean, variance, count = norm.running_mean, norm.running_var, norm.num_batches_tracked
        assert mean is not None and variance is not None and count is not None and norm.momentum is not None  # noqa: PT018
        if norm.training and record:
            count.add_(1)
        elif norm.training:
            mean, variance = mean.clone(), variance.clone()
        return batch_norm(image, mean, variance, norm.weight, norm.bias, norm.training, norm.momentum, norm.eps)
