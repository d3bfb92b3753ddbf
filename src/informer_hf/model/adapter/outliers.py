"""Finds values that are far beyond anything else that a series does, and that nothing accounts for."""

import math
from dataclasses import replace
from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..inputs import Inputs
from ..prior.rows import at_ages

FEWEST_VALUES = 10
# A large change is one that this share of all changes, or this many, reach. So a few outliers cannot set it.
LARGE_SHARE, LARGE_RANKS = 0.02, (5, 41)
WILD_CHANGES, WILD_CHANGES_AT_THE_END = 4.0, 10.0  # the newest value may be the start of a new level
WILD_CHANGES_AMONG_ZEROS = 50.0  # intermittent demand comes in lumps
LOCAL_DEVIATIONS = 8.0
SENTINEL_RATIO = 1000.0  # this many times its neighbours, a value is wild however often it comes
EXCUSABLE_RATIO = 50.0  # no covariate explains more
RECURRING_SHARE = 1 / 3


def without_outliers(inputs: Inputs, calendar_fields: int) -> Inputs:
    kept = ~wild_values(inputs, calendar_fields)[..., None]
    return replace(inputs, past_values=inputs.past_values * kept, past_observed=inputs.past_observed & kept)


def wild_values(inputs: Inputs, calendar_fields: int) -> Tensor:
    """(batch, past steps). One or two in a row can be wild; three are a change of level."""
    values, observed = inputs.past_values[..., 0], inputs.past_observed[..., 0]
    ranks, count = observed.cumsum(dim=1), observed.sum(dim=1, keepdim=True)
    packed = pad(torch.zeros_like(values), (1, LARGE_RANKS[1])).scatter(1, ranks * observed, values * observed)[:, 1:]
    centres = ranks.minimum(count - 2).clamp(min=3) - 1
    neighbours = [packed.gather(1, centres + offset) for offset in range(-2, 3)]
    median = median_of_five(neighbours)
    local = median_of_five([(neighbour - median).abs() for neighbour in neighbours])
    deviation = (values - median) * observed
    size = deviation.abs()

    is_change = torch.arange(1, packed.shape[1], device=values.device) < count
    largest = (packed.diff(dim=1).abs() * is_change).topk(LARGE_RANKS[1], dim=1).values
    large = largest.gather(1, (count * LARGE_SHARE).long().clamp(*LARGE_RANKS) - 1)
    large = large.where(large > 0, 0.1 * median.abs())  # a flat series has only its level to go by
    limit = large * torch.where(ranks == count, WILD_CHANGES_AT_THE_END, WILD_CHANGES)
    limit = limit.where(median != 0, WILD_CHANGES_AMONG_ZEROS * large)
    is_far = (size > limit) & (size > LOCAL_DEVIATIONS * local) & (large > 0)
    is_excused = has_unusual_covariate(inputs, calendar_fields) & (size < EXCUSABLE_RATIO * (median.abs() + large))
    is_wild = is_far & ~is_excused & ~recurs(values, observed, median, deviation, inputs.season_lengths)
    is_sentinel = (size > SENTINEL_RATIO * (median.abs() + local)) & (median != 0)
    return (is_wild | is_sentinel) & (count >= FEWEST_VALUES)


def median_of_five(parts: list[Tensor]) -> Tensor:
    first, second, third, fourth, fifth = parts
    low = first.minimum(second).maximum(third.minimum(fourth))
    high = first.maximum(second).minimum(third.maximum(fourth))
    return low.minimum(high).maximum(low.maximum(high).minimum(fifth))


def recurs(values: Tensor, observed: Tensor, median: Tensor, deviation: Tensor, seasons: Tensor) -> Tensor:
    """Whether the series went part of the same way one season before or after, give or take a step."""
    places = torch.arange(values.shape[1], device=values.device)
    found = []
    for sign in (1, -1):
        edged = pad((sign * values).masked_fill(~observed, -math.inf), (2, 2), value=-math.inf)
        around = edged[:, :-2].maximum(edged[:, 1:-1]).maximum(edged[:, 2:])
        around = pad(around[:, 1:-1], (1, 1), value=-math.inf)
        lags = seasons.round().long().where(seasons > 3, values.shape[1]).split(1, dim=1)
        reach = reduce(torch.maximum, (at_ages(around, places + 1 + way * lag) for lag in lags for way in (1, -1)))
        found.append((sign * deviation > 0) & (reach - sign * median > RECURRING_SHARE * deviation.abs()))
    return found[0] | found[1]


def has_unusual_covariate(inputs: Inputs, calendar_fields: int) -> Tensor:
    """Whether a known covariate stands out from the steps around it: by a standard deviation, or as another code."""
    steps = inputs.past_values.shape[1]
    known = torch.cat([inputs.time_features[:, :steps, calendar_fields:], inputs.dynamic_categories[:, :steps]], dim=2)
    if not known.shape[2]:
        return torch.zeros_like(inputs.past_observed[..., 0])
    centres = torch.arange(steps, device=known.device).clamp(max=steps - 3)
    usual = median_of_five([known[:, (centres + offset).clamp(min=0)] for offset in range(-2, 3)])
    return (known - usual).abs().amax(dim=2) >= 1
