"""Everything that is computed of a window without weights: the network's tokens, and the drafts that it mixes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..inputs import Inputs, can_check_data, without_autocast
from ..scaling import Scaling
from .cycles import Cycles, past_cycles
from .decomposition import HALF_LIVES, Decomposition, decompose
from .features import window_patches, window_statistics
from .history import History, read_history
from .rows import compressed, is_positive, observed_median, weighted_mean
from .seasons import BANDS
from .sizes import HORIZON_GROWTH, HORIZON_TOKENS, PATCH_SIZE

FARTHEST_STEP = HORIZON_GROWTH ** (HORIZON_TOKENS - 1)
SLOPE_REACH = 5  # a slope fades over this many of its half-lives
TERMS = len(HALF_LIVES) + 4 + 4 * BANDS
PLAIN_FORECASTS = 3
STEP_FEATURES = 6 + len(HALF_LIVES) + 2 + 2 * BANDS + PLAIN_FORECASTS + 3
MEDIAN_REACH = 32


@dataclass
class PriorWindow:
    """Forecasts are in scaled units. `steps` is the number of steps that are asked for."""

    context: Tensor  # (batch, patches, PATCH_SIZE + STATISTICS): the encoder's tokens
    horizon: Tensor  # (batch, tokens, the same): the decoder's
    blend: Tensor  # (batch, steps, tokens): each step's share of each of the decoder's tokens
    step_features: Tensor  # (batch, steps, STEP_FEATURES)
    levels: Tensor  # (batch, LEVELS), of which the network takes a weighted mean
    course: Tensor  # (batch, steps): the drift and the seasons, which are added to the level
    terms: Tensor  # (batch, steps, TERMS), each of which it adds with a weight
    plain_forecasts: Tensor  # (batch, PLAIN_FORECASTS): constants that can replace all that
    cycles: Cycles
    spread: Tensor  # (batch, steps): the unit of its corrections and intervals
    has_size: Tensor  # (batch, 1): 0 for a past of nothing but zeros
    steps_ahead: Tensor  # (batch, steps), counted from the newest value
    scaling: Scaling

    @property
    def static(self) -> Tensor:
        return self.context[:, 0, PATCH_SIZE:]


@torch.no_grad()
def prior_window(inputs: Inputs) -> PriorWindow:
    with without_autocast(inputs.past_values.device):
        values, observed = (pad(past[..., 0], (1, 0)) for past in (inputs.past_values, inputs.past_observed))
        history = read_history(values, observed, inputs.season_lengths)
        parts = decompose(history)
        steps = inputs.future_steps.float() + history.silence
        statistics = window_statistics(history, parts, inputs.season_lengths)[:, None]
        patches = window_patches(history, parts)
        context = torch.cat([patches, statistics.expand(-1, patches.shape[1], -1)], dim=2)
        blend = horizon_blend(steps)
        horizon = pad(statistics, (PATCH_SIZE, 0)).expand(-1, blend.shape[2], -1)

        profiles = torch.cat([parts.short.ahead(steps), parts.long.ahead(steps)], dim=2)
        shrinkage = torch.cat([parts.short.shrinkage, parts.long.shrinkage], dim=1).mT
        seasonal = profiles * shrinkage
        course = parts.drift * steps + seasonal.sum(dim=2)
        has_size = is_positive(inputs.past_values.abs().amax(dim=1)).float()  # zeros alone have no unit to err in
        spread = parts.noise * steps.sqrt().sqrt()
        slopes, plain = slope_terms(parts, steps), plain_forecasts(history)
        doubted = 1.05 - shrinkage  # a profile that is borne out needs little correction
        last_change = parts.adjusted[:, :1] - parts.adjusted[:, 1:2]
        constants = torch.cat([parts.recent_seasons * doubted[:, 0], last_change, history.spikes[:, :1] / 4], dim=1)
        terms = torch.cat([slopes, profiles * doubted, constants[:, None].expand(-1, steps.shape[1], -1)], dim=2)

        base = (parts.levels[:, 3:4] + course)[..., None]
        extremes = [history.values.amax(dim=1, keepdim=True), history.values.amin(dim=1, keepdim=True)]
        landmarks = torch.cat([plain, *extremes, parts.levels[:, 3:4]], dim=1)[:, None] - base
        sizes = compressed(torch.cat([slopes, profiles, landmarks], dim=2) / spread[..., None]) * 0.7
        step_features = torch.cat([distance_features(history, parts, steps), sizes], dim=2)
        cycles = past_cycles(history, parts, steps, seasonal[..., :BANDS].sum(dim=2))
    return PriorWindow(
        context,
        horizon,
        blend,
        step_features,
        parts.levels,
        course,
        terms,
        plain,
        cycles,
        spread,
        has_size,
        steps,
        history.scaling,
    )


def horizon_blend(steps: Tensor) -> Tensor:
    places = steps.clamp(max=FARTHEST_STEP).log() / math.log(HORIZON_GROWTH)
    tokens = math.ceil(places.max() - 1e-4) + 1 if can_check_data(steps) else HORIZON_TOKENS
    return (1 - (places[..., None] - torch.arange(tokens, device=steps.device)).abs()).clamp(min=0)


def slope_terms(parts: Decomposition, steps: Tensor) -> Tensor:
    reach = SLOPE_REACH * steps.new_tensor(HALF_LIVES)
    faded = reach * (1 - (-steps[..., None] / reach).clamp(min=-30).exp())
    lasting = torch.cat([parts.overall_slope, parts.drift], dim=1)
    return torch.cat([parts.slopes[:, None] * faded, lasting[:, None] * steps[..., None]], dim=2)


def plain_forecasts(history: History) -> Tensor:
    """The mean, the median and the lowest value, which is zero for an intermittent series."""
    values = history.values
    median = observed_median(values[:, :MEDIAN_REACH], history.observed[:, :MEDIAN_REACH])
    return torch.cat([weighted_mean(values, history.recency), median, values[:, :MEDIAN_REACH].amin(1, True)], dim=1)


def distance_features(history: History, parts: Decomposition, steps: Tensor) -> Tensor:
    steps = steps.clamp(max=FARTHEST_STEP)
    in_cycles = [(steps / length).log1p().clamp(max=3) for length in (parts.short.length, parts.long.length)]
    return torch.stack(
        [steps.log() * 0.6 - 1.3, 2 / steps, 8 / (steps + 7), *in_cycles, (steps / history.span).log1p()], 2
    )
