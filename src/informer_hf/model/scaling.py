"""Each window is put on its own scale before the network sees it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from .configuration import InformerConfig


# A constant context has no spread to scale by, so it gets this share of its level.
CONSTANT_SPREAD = 0.01
ROUNDING_MARGIN = 1.01


@dataclass
class Scaling:
    """`loc` and `scale` are (batch, 1, targets), and apply after the power transform."""

    loc: Tensor
    scale: Tensor
    power: Tensor | float = 1.0  # one for all windows, or (batch, 1, targets)

    def __getitem__(self, rows: slice) -> "Scaling":
        power = self.power[rows] if isinstance(self.power, Tensor) else self.power
        return Scaling(self.loc[rows], self.scale[rows], power)

    @classmethod
    def of(cls, past_values: Tensor, observed: Tensor, config: "InformerConfig") -> "Scaling":
        """`past_values` holds 0 wherever it is not observed."""
        context = signed_power(past_values[:, -config.context_length :], config.value_power)
        observed = observed[:, -config.context_length :]
        if config.scaling == "std":
            return cls(*_mean_and_deviation(context, observed, config), config.value_power)
        zero = torch.zeros_like(context[:, :1])
        if config.scaling == "fixed":
            mean, deviation = (zero + zero.new_tensor(row) for row in (config.target_means, config.target_deviations))
            return cls(mean, deviation, config.value_power)
        scale = _mean_size(context, observed, config) if config.scaling in ("mean", True) else zero + 1
        return cls(zero, scale, config.value_power)

    @classmethod
    def given(cls, loc: Tensor, scale: Tensor, config: "InformerConfig") -> "Scaling":
        """From a `loc` and a `scale` in the built-in's shapes."""
        shape = (-1, 1, config.input_size)
        return cls(loc.reshape(shape), scale.reshape(shape), config.value_power)

    @classmethod
    def around(cls, quantiles: Tensor) -> "Scaling":
        """For a forecast, (batch, steps, levels), that is already in the data's own units."""
        loc = quantiles[:, :1, quantiles.shape[2] // 2, None].detach()
        scale = (quantiles - loc).abs().mean(dim=(1, 2), keepdim=True).detach()
        return cls(loc, scale.where(scale > 0, 1))

    def apply(self, values: Tensor) -> Tensor:
        return (signed_power(values, self.power) - self.loc) / self.scale

    def undo(self, scaled: Tensor) -> Tensor:
        """`scaled` is (..., batch, steps, targets)."""
        return signed_power(torch.addcmul(self.loc, scaled, self.scale), 1 / self.power)

    @property
    def unit(self) -> Tensor:
        """The size of one scaled unit in the data's own units."""
        if not isinstance(self.power, Tensor) and self.power == 1:
            return self.scale
        return (self.loc.abs() + self.scale) ** (1 / self.power) - self.loc.abs() ** (1 / self.power)

    @property
    def features(self) -> Tensor:
        return torch.cat([self.loc.abs().log1p(), self.scale.log()], dim=-1)[:, 0]


class WindowScaler(nn.Module):
    """`Scaling.of` with the built-in's scalers' signature, as a module to hook or replace."""

    def __init__(self, config: "InformerConfig") -> None:
        super().__init__()
        self.config = config

    def forward(self, data: Tensor, observed_indicator: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(batch, steps[, targets]) to the same scaled, with `loc` and `scale`, (batch, 1[, targets])."""
        scaling = Scaling.of(data.where(observed_indicator.bool(), 0), observed_indicator.bool(), self.config)
        return scaling.apply(data), scaling.loc, scaling.scale


def signed_power(values: Tensor, power: Tensor | float) -> Tensor:
    if isinstance(power, Tensor):  # exp and log are several times faster than pow, and leave a power of 1 exact
        return values * ((power - 1) * values.abs().clamp(min=torch.finfo(values.dtype).tiny).log()).exp()
    if power == 1:
        return values
    if power in (0.25, 4):  # torch is many times faster at squares and square roots than at other powers
        return signed_power(signed_power(values, power**0.5), power**0.5)
    return values * values.abs() if power == 2 else values.sign() * values.abs() ** power


def softly_limited(values: Tensor, limit: float) -> Tensor:
    """Unchanged near zero, and never beyond `limit`, so that one spike cannot swamp a layer."""
    return values * torch.rsqrt(1 + values.square() / limit**2)


def _observed_mean(values: Tensor, observed: Tensor) -> Tensor:
    return values.sum(1, keepdim=True) / observed.sum(1, keepdim=True).clamp(min=1)


def _mean_size(context: Tensor, observed: Tensor, config: "InformerConfig") -> Tensor:
    size, default = _observed_mean(context.abs(), observed), config.default_scale or 1.0
    if config.minimum_scale is None:
        return torch.where(size > 0, size, default)
    return torch.where(observed.any(1, keepdim=True), size, default).clamp(min=config.minimum_scale)


def _mean_and_deviation(context: Tensor, observed: Tensor, config: "InformerConfig") -> tuple[Tensor, Tensor]:
    mean = _observed_mean(context, observed)
    deviations = (context - mean) * observed
    variance = _observed_mean(deviations.square(), observed)
    if config.minimum_scale is not None:
        return mean, (variance + config.minimum_scale).sqrt()
    # Rounding in the mean gives a constant context equal deviations, whose mean is then as large as they are.
    varies = variance > ROUNDING_MARGIN * _observed_mean(deviations, observed).square()
    flat_scale = torch.where(mean == 0, config.default_scale or 1.0, CONSTANT_SPREAD * mean.abs())
    return mean, torch.where(varies, variance.sqrt(), flat_scale)
