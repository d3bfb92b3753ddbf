"""A head's parameters with their scaling: everything needed to draw samples and read off quantiles."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..inputs import Inputs
from ..scaling import Scaling
from .heads import Head, Params, normal_scores

# The mean is an integral over normal scores, taken on this many evenly spaced points.
MEAN_POINTS, MEAN_REACH = 33, 4.0


@dataclass
class Forecast:
    head: Head
    params: Params
    scaling: Scaling
    inputs: Inputs
    coupling: Any = None  # turns independent normal scores into those of a path

    def __getitem__(self, rows: slice) -> "Forecast":
        return Forecast(self.head, tuple(part[rows] for part in self.params), self.scaling[rows], self.inputs[rows])

    def widened(self, factor: float) -> "Forecast":
        """For the quantile head: each quantile this many times as far from the median."""
        if factor == 1:
            return self
        median = self.params[len(self.params) // 2]
        return replace(self, params=tuple(median.lerp(quantile, factor) for quantile in self.params))

    def values(self, scores: Tensor, generator: torch.Generator | None = None) -> Tensor:
        return within_support(self.head.values(self.params, self.scaling, scores, generator), self.inputs)

    def quantiles(self, levels: list[float]) -> Tensor:
        """(levels, batch, steps, targets). Only for heads with a quantile function, like `mean`."""
        return self.values(normal_scores(levels, self.params[0]).view(-1, 1, 1, 1))

    def mean(self) -> Tensor:
        scores = torch.linspace(-MEAN_REACH, MEAN_REACH, MEAN_POINTS, device=self.params[0].device)
        values = self.values(scores.to(self.params[0].dtype).view(-1, 1, 1, 1))
        weights = (-scores.to(values.dtype).square() / 2).softmax(dim=0)
        return (weights @ values.flatten(1)).view(values.shape[1:])


def within_support(values: Tensor, inputs: Inputs) -> Tensor:
    """Round (..., batch, steps, targets) where a series is known to be whole, and clip it to its bounds."""
    values = torch.where(inputs.whole_numbers, values.round(), values)
    values = values.clamp(inputs.lowest.to(values.dtype), inputs.highest.to(values.dtype))
    return values + 0.0  # turns -0 into 0
