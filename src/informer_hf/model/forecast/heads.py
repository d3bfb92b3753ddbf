"""What all output heads share. Parameters are (..., batch, steps, targets), in scaled units and float32 or better."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor, distributions, nn

from ..inputs import without_autocast
from ..plainness import is_plain
from ..scaling import Scaling

if TYPE_CHECKING:
    from ..configuration import InformerConfig

Params = tuple[Tensor, ...]


class UnscaledParams(tuple):
    """Marks parameters from `output_params`, into which a head for counts has yet to put the scale."""


@dataclass
class Anchor:
    """The forecast that a network with zero output gives, and the calibration of its spread."""

    centre: Tensor | float = 0.0
    spread: Tensor | float = 1.0
    widening: Tensor | float = 1.0

    def shifted(self, raw: Tensor) -> Tensor:
        return raw if self is NO_ANCHOR else self.centre + self.spread * raw

    def stretched(self, raw: Tensor) -> Tensor:
        size = squareplus(raw).clamp(min=torch.finfo(raw.dtype).eps)
        return size if self is NO_ANCHOR else self.spread * self.widening * size


class ExponentialAnchor(Anchor):
    """For gaps between quantiles that differ by orders of magnitude, as a spiky series' do."""

    def stretched(self, raw: Tensor) -> Tensor:
        return self.spread * self.widening * raw.clamp(-10, 10).exp()


NO_ANCHOR = Anchor()


def squareplus(raw: Tensor) -> Tensor:
    """(x + sqrt(x^2 + 4)) / 2, in a form that does not cancel to zero for negative x."""
    return (raw * 0.5).asinh().exp()


class Head(nn.Module):
    """Projects hidden states to raw parameters. A subclass gives those their meaning, and declares what it can do."""

    parameter_names: ClassVar[tuple[str, ...]]  # an export returns these, if there is no quantile function
    built_in_output: ClassVar[Any] = None  # transformers' class for the same distribution, if it has one
    location: ClassVar[int] = 0  # which raw parameter moves the forecast, rather than shaping it
    losses: ClassVar[tuple[str, ...]] = ("nll",)  # the first is the default
    has_likelihood: ClassVar[bool] = True  # its loss is a logarithm, and it can be sampled step by step
    has_intervals: ClassVar[bool] = True
    # Whether `values` is a rising function of its normal scores alone, which gives quantiles without sampling.
    has_quantile_function: ClassVar[bool] = True
    models_counts: ClassVar[bool] = False  # counts cannot be shifted or rescaled
    allows_power_transform: ClassVar[bool] = False

    def __init__(self, config: "InformerConfig") -> None:
        super().__init__()
        self.config = config
        width = config.readout_dim if config.has_readout else config.d_model
        self.widths = [config.input_size * size for size in self.sizes()]
        self.proj = nn.ModuleList(nn.Linear(width, size) for size in self.widths)

    def sizes(self) -> list[int]:
        return [1] * len(self.parameter_names)

    def forward(self, hidden: Tensor, as_raw: bool = False) -> Params:
        """The parameters as the built-in's projection gives them or, `as_raw`, before they have any meaning."""
        with without_autocast(hidden.device):
            raw = self.projection()(hidden)
        return raw if as_raw else tuple(without_single_target(part) for part in self.params(raw, NO_ANCHOR, None))

    def raw(self, hidden: Tensor) -> Params:
        return self(hidden, as_raw=True)

    def projection(self) -> Callable[[Tensor], Params]:
        """All raw parameters in float32 or better, by one matrix product if the layers are plain. Not for autocast."""
        layers: list[Any] = list(self.proj)
        if not is_plain(self.proj):
            return lambda hidden: tuple(_called_in_own_precision(layer, hidden) for layer in layers)
        dtype, widths = torch.promote_types(layers[0].weight.dtype, torch.float32), self.widths
        weight = torch.cat([layer.weight for layer in layers]).to(dtype)
        bias = torch.cat([layer.bias for layer in layers]).to(dtype)
        return lambda hidden: nn.functional.linear(hidden.to(dtype), weight, bias).split_with_sizes(widths, dim=-1)

    def in_use(self) -> tuple[bool, bool]:
        """Whether the network has any say in the correction, and in the spread."""
        layers: list[Any] = list(self.proj)
        used = [not is_plain(layer) or bool(layer.weight.any() or layer.bias.any()) for layer in layers]
        return used.pop(self.location), any(used)

    def shrinkage_factors(self, correction: float, spread: float) -> list[float]:
        """What multiplies each raw parameter."""
        return [correction if at == self.location else spread for at in range(len(self.proj))]

    @torch.no_grad()
    def shrink(self, correction: float, spread: float) -> None:
        """Shrink the output toward the anchor, for good. With 0 and 0, only the anchor is left."""
        for layer, factor in zip(self.proj, self.shrinkage_factors(correction, spread), strict=True):
            for weight in layer.parameters():
                weight.mul_(factor)

    def params(self, raw: Params, anchor: Anchor, scaling: Scaling | None) -> Params:
        raise NotImplementedError

    def with_scale(self, params: Params, scale: Tensor) -> Params:
        """Puts a window's scale into the parameters, for a head that cannot rescale its draws."""
        return params

    def loss(self, params: Params, target: Tensor, scaling: Scaling, nonnegative: Tensor, unit: Tensor) -> Tensor:
        """The loss of each cell of `target`, which is in the data's own units."""
        raise NotImplementedError

    def values(self, params: Params, scaling: Scaling, scores: Tensor, generator: torch.Generator | None) -> Tensor:
        """Draws in the data's own units, (samples, batch, steps, targets), that follow the normal `scores`."""
        raise NotImplementedError

    def errors(self, params: Params, target: Tensor, scaling: Scaling) -> Tensor:
        """Errors in units of the predicted spread. The last two parameters are a location and a scale."""
        return (scaling.apply(target) - params[-2]) / params[-1]

    def distribution(self, params: Params) -> distributions.Distribution:
        raise ValueError(f"The {self.config.distribution_output!r} head has no density. Use `predict_quantiles`.")


def _called_in_own_precision(layer: nn.Module, hidden: Tensor) -> Tensor:
    weight = getattr(layer, "weight", None)  # a quantised layer's is no floating-point tensor
    if isinstance(weight, Tensor) and weight.is_floating_point():
        hidden = hidden.to(weight.dtype)
    return layer(hidden).to(torch.promote_types(hidden.dtype, torch.float32))


def normal_scores(levels: list[float], like: Tensor) -> Tensor:
    return like.new_tensor([NormalDist().inv_cdf(level) for level in levels])


def without_single_target(tensor: Tensor) -> Tensor:
    return tensor.squeeze(-1)
