"""The part of a one-pass model that is measured rather than trained."""

import torch
from torch import Tensor, nn

from .coupling import StepCoupling
from .heads import Anchor


class Calibration(nn.Module):
    spread: Tensor  # (horizon, 1): the draft's error at each step, in units of a window's seasonal scale
    widening: Tensor  # multiplies the width of every interval

    def __init__(self, horizon: int) -> None:
        super().__init__()
        self.register_buffer("spread", torch.ones(horizon, 1))
        self.register_buffer("widening", torch.ones(()))
        self.coupling = StepCoupling(horizon)

    def forward(self, draft: Tensor | None, seasonal_scale: Tensor | float) -> Anchor:
        return Anchor(0.0 if draft is None else draft, self.spread * seasonal_scale, self.widening)
