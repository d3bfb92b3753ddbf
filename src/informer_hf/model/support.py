"""The values that a forecast may take: its bounds, and whether it is whole."""

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from .configuration import InformerConfig

FEWEST_VISITS, LEAST_SHARE = 4, 0.03  # a bound is reached this many separate times, and holds this share of the values
CONSTANT_STEPS = 30  # a series that has had one value for this long, and never another, keeps it
PILE_RATIO = 2  # it holds this many times more values than the next level does
PILE_WIDTH = 0.01  # of the values' typical distance from it: a meter at its limit still flickers


def default_support(past: Tensor, config: "InformerConfig") -> tuple[Tensor, Tensor]:
    """Whether each window is non-negative, and whole. A model for all kinds of series has to judge by the past."""
    if config.mixes_drafts:
        return past.amin(dim=1, keepdim=True) >= 0, (past - past.floor()).amax(dim=1, keepdim=True) == 0
    like = past[:, :1].bool()
    return torch.full_like(like, config.nonnegative), torch.full_like(like, config.whole_numbers)


def bounds_of(past: Tensor, observed: Tensor, nonnegative: Tensor, config: "InformerConfig") -> tuple[Tensor, Tensor]:
    """The lowest and the highest value, each (batch, 1, targets). The config's bounds overrule what the past shows."""
    lowest, highest = torch.full_like(past[:, :1], -math.inf), torch.full_like(past[:, :1], math.inf)
    if config.mixes_drafts:
        lowest, highest = -piled_ceiling(-past, observed), piled_ceiling(past, observed)
        lowest = lowest.masked_fill((lowest == 0) & ~nonnegative, -math.inf)
    lowest = lowest.where(~nonnegative, lowest.clamp(min=0))
    if config.lower_bound is not None:
        lowest = torch.full_like(lowest, config.lower_bound)
        highest = highest.maximum(lowest)
    if config.upper_bound is not None:
        highest = torch.full_like(highest, config.upper_bound)
    return lowest, highest


def piled_ceiling(past: Tensor, observed: Tensor) -> Tensor:
    """The highest value, if values pile up on it time after time, as at a capacity. Otherwise infinity."""
    values = past.masked_fill(~observed, -math.inf)
    top = values.amax(dim=1, keepdim=True)
    width = PILE_WIDTH * typical_distance((top - past) * observed)
    at_top = values >= top - width
    others = values.masked_fill(at_top, -math.inf)
    at_next = (others >= others.amax(dim=1, keepdim=True) - width) & observed
    count = at_top.sum(dim=1, keepdim=True)
    visits = (at_top[:, 1:] & ~at_top[:, :-1] & observed[:, :-1]).sum(dim=1, keepdim=True)
    piles_up = (count > PILE_RATIO * at_next.sum(dim=1, keepdim=True)) & (count >= LEAST_SHARE * observed.sum(1, True))
    is_constant = (count == observed.sum(dim=1, keepdim=True)) & (count >= CONSTANT_STEPS)
    return top.masked_fill(~(piles_up & (visits >= FEWEST_VISITS)) & ~is_constant, math.inf)


def typical_distance(distances: Tensor) -> Tensor:
    """The geometric mean of those above zero, which a few sentinels cannot move. Without any, it is zero."""
    counted = distances > 0
    count = counted.sum(dim=1, keepdim=True)
    logarithms = distances.where(counted, 1).log().sum(dim=1, keepdim=True)
    return (logarithms / count.clamp(min=1)).exp() * (count > 0)
