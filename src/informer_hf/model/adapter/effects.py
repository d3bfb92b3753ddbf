"""The effects of dates and known covariates. They are taken off the past, and put back on the forecast.

So the pretrained model sees the series as it would have been without promotions and holidays.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ..configuration import InformerConfig
from ..inputs import Inputs, can_check_data, checked_codes

RAMPS = 6  # a real covariate acts through a line, and through this many ramps between its quantiles
REACH = 0.5  # of a covariate's range: how far beyond it the line goes on
ZERO_OFFSET = 0.05  # of a series' mean; added before multiplying, so that zeros have a logarithm
LARGEST_LOGARITHM = 4.0
STRONGEST_RESPONSE = 4.0


@dataclass
class Adjustment:
    """Turns a forecast without effects into one with them."""

    factor: Tensor | float
    shift: Tensor

    def __call__(self, values: Tensor) -> Tensor:
        return values * self.factor + self.shift


class Effects(nn.Module):
    weight: Tensor  # one for each value of each code, then 1 + RAMPS for each real covariate
    knots: Tensor  # (real covariates, RAMPS + 1), from the lowest value in training to the highest
    variety: Tensor  # how much series differ in the strength of their response to covariates, as a standard deviation

    def __init__(self, config: InformerConfig) -> None:
        super().__init__()
        self.config = config
        self.cardinalities = config.time_cardinality + config.dynamic_cardinality
        self.block_sizes = self.cardinalities + [1, RAMPS] * config.num_dynamic_real_features
        self.register_buffer("weight", torch.zeros(sum(self.block_sizes)))
        self.register_buffer("knots", torch.zeros(config.num_dynamic_real_features, RAMPS + 1))
        self.register_buffer("variety", torch.zeros(()))

    def columns(self, time_features: Tensor, categories: Tensor) -> tuple[Tensor, Tensor]:
        """For each step, the places in `weight` that its codes pick, and the values that the other places multiply."""
        calendar, reals = time_features.tensor_split([self.config.num_time_features], dim=-1)
        codes = torch.cat([checked_codes("time_features", calendar, self.config.time_cardinality), categories], dim=-1)
        starts = [sum(self.cardinalities[:at]) for at in range(len(self.cardinalities))]
        return codes + codes.new_tensor(starts), self._line_and_ramps(self.bounded(reals).float()).flatten(-2)

    def _line_and_ramps(self, reals: Tensor) -> Tensor:
        """(..., covariates, 1 + RAMPS). The line is a ramp without ends, so that one large tensor serves both."""
        knots = self.knots.float()
        widths = knots.diff(dim=1)
        lowest = pad(torch.zeros_like(widths), (1, 0), value=-math.inf)
        highest = pad((widths > 0).float(), (1, 0), value=math.inf)
        ramps = reals[..., None] - pad(knots[:, :-1], (1, 0))
        return ramps.div_(pad(widths.clamp(min=1e-6), (1, 0), value=1.0)).clamp_(lowest, highest)

    def bounded(self, reals: Tensor) -> Tensor:
        low, high = self.knots[:, 0], self.knots[:, -1]
        return reals.maximum(low - REACH * (high - low)).minimum(high + REACH * (high - low))

    def within_reach(self, inputs: Inputs) -> Inputs:
        """A covariate in the wrong unit then acts no more than one somewhat beyond its range in training."""
        calendar, reals = inputs.time_features.tensor_split([self.config.num_time_features], dim=-1)
        return replace(inputs, time_features=torch.cat([calendar, self.bounded(reals)], dim=-1))

    def forward(self, inputs: Inputs) -> tuple[Inputs, Adjustment]:
        past, observed = inputs.past_values, inputs.past_observed
        if self.config.effects == "none":
            return inputs, Adjustment(1.0, torch.zeros_like(past[:, :1]))
        places, values = self.columns(inputs.time_features, inputs.dynamic_categories)
        weight = self.weight.float()
        of_dates, of_categories = weight[places].tensor_split([self.config.num_time_features], dim=2)
        of_dates = of_dates.sum(dim=2, keepdim=True)
        of_reals = values * weight[sum(self.cardinalities) :]
        of_covariates = torch.cat([of_categories, of_reals], dim=2).sum(dim=2, keepdim=True)
        unit, steps = effect_unit(past, observed, self.config.effects), past.shape[1]
        if not can_check_data(past) or self.variety > 0:
            undated = in_effect_units(past, unit, self.config.effects) - of_dates[:, :steps]
            of_covariates = of_covariates * own_response(undated, of_covariates[:, :steps], observed, self.variety)
        before, ahead = (of_dates + of_covariates).to(past.dtype).tensor_split([steps], dim=1)
        if self.config.effects == "added":
            return replace(inputs, past_values=(past - unit * before) * observed), Adjustment(1.0, unit * ahead)
        before, ahead = (part.clamp(-LARGEST_LOGARITHM, LARGEST_LOGARITHM).exp() for part in (before, ahead))
        return replace(inputs, past_values=(past + unit) / before * observed), Adjustment(ahead, -unit)


def effect_unit(values: Tensor, observed: Tensor, kind: str | None) -> Tensor:
    """Of (batch, steps, 1): the mean change, in which added effects are counted; or the offset for multiplied ones."""
    if kind == "added":
        values, observed = values.diff(dim=1), observed[:, 1:] & observed[:, :-1]
    size = (values.abs() * observed).sum(dim=1, keepdim=True) / observed.sum(dim=1, keepdim=True).clamp(min=1)
    return size if kind == "added" else ZERO_OFFSET * size


def in_effect_units(values: Tensor, unit: Tensor, kind: str | None) -> Tensor:
    """The values on the scale on which effects add up."""
    unit = unit.clamp(min=torch.finfo(unit.dtype).tiny ** 0.25)
    return values / unit if kind == "added" else (values.clamp(min=0) + unit).log()


def own_response(values: Tensor, effects: Tensor, observed: Tensor, variety: Tensor) -> Tensor:
    """How many times the common effect each window's own changes show, shrunk toward 1: (batch, 1, 1)."""
    pairs = observed[:, 1:] & observed[:, :-1]
    expected = effects.diff(dim=1) * pairs
    misses = values.diff(dim=1) * pairs - expected
    noise = misses.square().sum(dim=1, keepdim=True) / pairs.sum(dim=1, keepdim=True).clamp(min=1)
    evidence = variety.square() * expected.square().sum(dim=1, keepdim=True)
    excess = variety.square() * (expected * misses).sum(dim=1, keepdim=True) / (evidence + noise + 1e-12)
    return (1 + excess).clamp(0.0, STRONGEST_RESPONSE)
