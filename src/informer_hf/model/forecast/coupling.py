"""Couples the steps of a one-pass forecast, so that its samples are paths and their totals have the right spread.

The coupling is a Gaussian copula, described by the variance of standardised errors along each slow cosine wave over
the horizon. The first wave is flat: it carries the total.
"""

import math

import torch
from torch import Tensor, nn

MAX_WAVES = 48
MOMENTUM = 0.02
ERROR_LIMIT = 3  # in standard deviations, so that one outlier cannot set the spectrum


class StepCoupling(nn.Module):
    spectrum: Tensor  # (waves,); all ones means independent steps

    def __init__(self, horizon: int) -> None:
        super().__init__()
        self.horizon = horizon
        self.register_buffer("spectrum", torch.ones(min(horizon, MAX_WAVES)))

    def forward(self, noise: Tensor) -> Tensor:
        """Turn independent standard normals, (..., horizon, targets), into coupled ones."""
        waves, spectrum = self._waves(noise), self.spectrum.to(noise.dtype)
        faster = ((self.horizon - spectrum.sum()) / max(1, self.horizon - len(spectrum))).clamp(min=1e-4)
        deviation = (faster + waves.square() @ (spectrum - faster)).sqrt()
        noise = noise.mT
        return ((faster.sqrt() * noise + (noise @ waves * (spectrum.sqrt() - faster.sqrt())) @ waves.T) / deviation).mT

    def measure(self, errors: Tensor) -> Tensor:
        """The spectrum of standardised errors, (windows, horizon, targets), with 0 where unobserved."""
        errors = errors.float().clamp(-ERROR_LIMIT, ERROR_LIMIT).mT.flatten(0, 1)
        return ((errors @ self._waves(errors)).square().mean(dim=0) + 1e-6) / (errors.square().mean() + 1e-6)

    @torch.no_grad()
    def track(self, errors: Tensor) -> None:
        """A running estimate, like BatchNorm's, so that any training loop yields coupled paths."""
        if not self.spectrum.is_meta:  # as an offloaded one is
            self.spectrum.lerp_(self.measure(errors).to(self.spectrum.dtype), MOMENTUM)

    def _waves(self, like: Tensor) -> Tensor:
        steps = torch.arange(self.horizon, device=like.device, dtype=like.dtype)[:, None] + 0.5
        waves = (steps * torch.arange(len(self.spectrum), device=like.device) * (math.pi / self.horizon)).cos()
        return waves / waves.norm(dim=0)
