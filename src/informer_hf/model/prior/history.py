"""A window's past made ready: it starts at its last value, spikes are set aside, and its units are gone."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..forecast.draft import carry_forward
from ..inputs import can_check_data
from ..scaling import CONSTANT_SPREAD, Scaling, signed_power
from .rows import TINY, ages_of, as_columns, at_ages, compressed, is_positive, newer, older, searched, weighted_mean
from .season_search import find_season, suggested_long_season

RECENT_STEPS = 48  # statistics fade over this many steps, or over two seasons if that is longer
LONGEST_MEMORY = 8  # times that
SPIKE_MARGIN, SPIKE_SOFTENING = 3.0, 8.0  # in typical changes
VALUE_RANGE = 1e4  # in typical changes; float32 could not follow the newest values beside larger ones
FEWEST_PERIODIC_SPIKES, PERIODIC_SHARE = 4, 0.6
POWER_STEPS = 512
CANDIDATE_POWERS, POWER_PRIOR = (0.25, 0.5, 0.75, 1.0), (0.0, 0.3, 0.0, 0.0)


@dataclass
class History:
    """Rows are (batch, ages) in float32, with gaps carried forward. The rest is (batch, 1)."""

    values: Tensor  # scaled, without spikes
    spikes: Tensor  # what was taken off, softened
    observed: Tensor
    sources: Tensor  # the age of the value that fills each age
    recency: Tensor  # weights for statistics, 0 where unobserved
    span: Tensor  # steps from the oldest value to the newest
    silence: Tensor  # unobserved steps between the newest value and the origin
    season: Tensor  # as given, or else as found
    long_season: Tensor
    never_negative: Tensor
    zero: Tensor  # where 0 lies, in scaled units
    power: Tensor
    scaling: Scaling

    def filled(self, rows: Tensor) -> Tensor:
        return rows.gather(1, self.sources)


def read_history(past_values: Tensor, past_observed: Tensor, season_lengths: Tensor) -> History:
    """The past is (batch, steps), oldest first, with 0 where unobserved. A short season of 0 is looked for."""
    values, observed, sources, silence = from_newest_value(past_values, past_observed)
    span = sources[:, -1:].float() + 1
    season, long_season = season_lengths.float().split(1, dim=1)
    found = searched(season == 0, lambda rows, seen: find_season(tamed(rows, seen), seen), values, observed)
    season = season + found
    long_season = long_season.where(long_season > 0, suggested_long_season(season))
    recency = recency_weights(values, observed, season, span)

    change = typical_change(values, recency)
    calm, softened = without_spikes(values, observed, change, season, long_season)
    spikes = (softened - calm) / change * observed
    has_many = spikes.sign().abs().sum(dim=1, keepdim=True) >= FEWEST_PERIODIC_SPIKES
    period = searched(has_many, spike_period, spikes.float(), observed)
    if not can_check_data(period) or period.any():
        long_season = period.where(period > 0, long_season)
        calm, softened = without_spikes(values, observed, change, season, long_season)
    never_negative = values.amin(dim=1, keepdim=True) >= 0
    power = steadying_power(calm, recency).where(never_negative, 1).to(values.dtype)
    calm, softened = signed_power(calm, power), signed_power(softened, power)
    loc, scale = calm[:, :1], typical_change(calm, recency)

    def scaled(distances: Tensor) -> Tensor:
        return (distances / scale).float().clamp(-VALUE_RANGE, VALUE_RANGE)

    scaling = Scaling(loc[..., None], scale[..., None], power[..., None])
    rows = (scaled(calm - loc), scaled(softened - calm) * observed, observed, sources, recency)
    return History(
        *rows, span, silence, season, long_season, never_negative.float(), scaled(-loc), power.float(), scaling
    )


def from_newest_value(values: Tensor, observed: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Values, the mask and the sources by age, then the silence."""
    steps = values.shape[1]
    places = torch.arange(steps, device=values.device)
    first = observed.to(torch.int32).argmax(dim=1, keepdim=True)
    latest = carry_forward(places.expand_as(values)[..., None], observed[..., None])[..., 0].maximum(first)
    last = latest[:, -1:]
    filling = latest.gather(1, (last - places).clamp(min=0))
    sources = last - filling
    is_own = (sources == places) & observed.any(dim=1, keepdim=True)
    return values.gather(1, filling), is_own.float(), sources, (steps - 1 - last).float()


def recency_weights(values: Tensor, observed: Tensor, season: Tensor, span: Tensor) -> Tensor:
    """They fade more slowly where most values are zero, since a rate needs many sales to be known."""
    ages, memory = ages_of(observed), (2 * season.minimum(span)).clamp(min=RECENT_STEPS)
    sale_share = weighted_mean(values.sign().abs().float(), observed / (1 + ages / memory).square())
    wanted = memory / (2 * sale_share).clamp(min=1 / LONGEST_MEMORY)
    memory = memory.maximum(wanted.minimum(span / 2))
    return observed / (1 + ages / memory).square()


def typical_change(values: Tensor, recency: Tensor) -> Tensor:
    """A mean of the changes that are not zero, which a few wild ones cannot move. Failing any, a share of the level."""
    sizes = (values - older(values, 1)).abs()
    sizes[:, -1] = 0
    weights = recency * is_positive(sizes)
    size = weighted_mean((sizes + torch.finfo(sizes.dtype).tiny).log(), weights).exp()
    for _ in range(2):
        size = weighted_mean(sizes.minimum(5 * size), weights)
    level = values[:, :1].abs()
    return size.where(size > 0, CONSTANT_SPREAD * level.where(level > 0, 1))


def tamed(values: Tensor, observed: Tensor) -> Tensor:
    """The values with their largest changes cut down, so that one wild value cannot hide a season."""
    changes = (newer(values, 1) - values) / typical_change(values, observed)
    changes[:, 0] = 0
    return -changes.clamp(-2 * SPIKE_SOFTENING, 2 * SPIKE_SOFTENING).float().cumsum(dim=1)


def spike_period(spikes: Tensor, observed: Tensor) -> Tensor:
    """The lag at which most spikes come again, as a timed job's do, or 0. Such peaks are a season."""
    sizes = spikes.abs()
    period = find_season(sizes, observed)
    again = at_ages(sizes * observed, ages_of(sizes) + period).minimum(sizes).sum(dim=1, keepdim=True)
    return period * ((period > 2) & (again > PERIODIC_SHARE * sizes.sum(dim=1, keepdim=True)))


def without_spikes(values: Tensor, observed: Tensor, change: Tensor, *seasons: Tensor) -> tuple[Tensor, Tensor]:
    """The values with each spike cut off, and with each only softened.

    A spike lies far beyond its neighbours, both in time and one season away. So a peak that recurs is none.
    """
    ages, seen = ages_of(observed), observed.to(values.dtype)
    distances = (values - values[:, :1]) / change
    far = 1e30 * (1 - seen)

    def highest_neighbour(rows: Tensor) -> tuple[Tensor, Tensor]:
        edged = torch.nn.functional.pad(rows - far, (2, 2), value=-1e30)
        adjacent = edged[:, 1:-3].maximum(edged[:, 3:-1])
        nearby = adjacent.maximum(edged[:, :-4]).maximum(edged[:, 4:])
        around = torch.nn.functional.pad(adjacent.maximum(edged[:, 2:-2]), (1, 1), value=-1e30)
        highest = nearby
        for columns in seasonal_columns:
            highest = highest.maximum(around.gather(1, columns))
        return nearby, highest

    lags = [season.round().where(season > 2, len(ages)) for season in seasons]
    seasonal_columns = [as_columns((ages + (1 + way * lag)).clamp(0, len(ages) + 1)) for lag in lags for way in (1, -1)]
    (near_high, high), (near_low, low) = highest_neighbour(distances), highest_neighbour(-distances)
    margin = SPIKE_MARGIN + (near_high + near_low).abs().clamp(max=VALUE_RANGE) / 2
    has_neighbours = is_positive(near_high + 1e29) * seen
    excess = ((distances - high - margin).clamp(min=0) - (-distances - low - margin).clamp(min=0)) * has_neighbours
    calm = values - excess * change
    return calm, calm + SPIKE_SOFTENING * compressed(excess / SPIKE_SOFTENING) * change


def steadying_power(values: Tensor, recency: Tensor) -> Tensor:
    """The power, from 1/4 to 1, under which changes are most alike in size at high and low levels (Box and Cox)."""
    values, recency = values[:, :POWER_STEPS], recency[:, :POWER_STEPS]
    values = (values / values.amax(dim=1, keepdim=True).clamp(min=torch.finfo(values.dtype).tiny)).float().clamp(min=0)
    before = older(values, 1)
    sizes = (values - before).abs()
    weights = recency * older(is_positive(recency), 1) * is_positive(sizes)
    log_level = ((values + before) / 2 + TINY).log()
    log_level = log_level - weighted_mean(log_level, weights)
    powers = values.new_tensor(CANDIDATE_POWERS)
    steadied = weighted_mean(sizes[:, None] * (log_level[:, None] * (powers[:, None] - 1)).exp(), weights[:, None])
    likelihood = -weights.sum(dim=1, keepdim=True) * (steadied[..., 0] + TINY).log()
    power = ((likelihood + values.new_tensor(POWER_PRIOR)).softmax(dim=1) * powers).sum(dim=1, keepdim=True)
    # A low power would set zeros far apart from small values.
    zero_share = 1 - weighted_mean(is_positive(values), recency)
    return power.maximum(0.25 + 2 * zero_share).clamp(max=1)
