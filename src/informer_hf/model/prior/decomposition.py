"""A history split into two seasons, a drift, and levels and slopes at several half-lives."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from .history import History
from .rows import TINY, ages_of, at_ages, observed_median, older, searched, weighted_mean
from .season_search import find_season
from .seasons import Season, fit_season

HALF_LIVES = (0.7, 1.5, 3.0, 7.0, 16.0, 48.0, 250.0)
MEDIAN_STEPS = (5, 12, 30)
LEVELS = 1 + len(HALF_LIVES) + len(MEDIAN_STEPS) + 2
SEEN_AGAIN = 1.08  # a long season is used once the history is this many times as long
LEAST_NOISE, CLEAR_SEASON = 0.01, 0.3  # in typical changes
TWO_SEASONS_STEPS = 128  # in fewer, a second season beside a clear one is mostly chance


@dataclass
class Decomposition:
    short: Season
    long: Season
    long_was_found: Tensor  # (batch, 1)
    without_short: Tensor  # (batch, ages)
    adjusted: Tensor  # (batch, ages): without both seasons and the drift
    drift: Tensor  # (batch, 1): the part of the slope that is beyond doubt
    noise: Tensor  # (batch, 1): the mean size of a change in `adjusted`
    levels: Tensor  # (batch, LEVELS)
    slopes: Tensor  # (batch, half-lives), beside the drift
    overall_slope: Tensor  # (batch, 1), from the oldest value to the newest
    recent_seasons: Tensor  # (batch, 2 * bands): what each band's profile says of the newest steps


def decompose(history: History) -> Decomposition:
    """Where there is no long season, or it is longer than the history, another is looked for."""
    observed, ages = history.observed, ages_of(history.observed)
    short = fit_season(history.values, history, history.season)
    without_short = history.filled(history.values - short.fitted)
    long_season = history.long_season
    is_named = (long_season > 1) & (SEEN_AGAIN * long_season <= history.span)
    is_seasonal = (short.shrinkage * short.sizes.square()).sum(dim=1) > CLEAR_SEASON**2
    has_room = (history.span >= TWO_SEASONS_STEPS) | ~is_seasonal
    found = searched(~is_named & has_room, find_season, without_short, observed, short.length)
    long = fit_season(without_short, history, long_season.where(is_named, found.clamp(min=1)))
    adjusted = history.filled(without_short - long.fitted)

    changes = adjusted - older(adjusted, 1)
    weights = history.recency * (ages < history.span - 1)
    mean_change = weighted_mean(changes, weights)
    variance = weighted_mean((changes - mean_change).square(), weights)
    doubt = variance + 1 / (1 + weights.sum(dim=1, keepdim=True)).square()
    drift = mean_change**3 / (mean_change.square() + doubt)
    adjusted = history.filled(adjusted + drift * ages)
    noise = weighted_mean((changes - drift).abs(), weights) + LEAST_NOISE + 1 / history.span.square()

    kernels = (ages[:, None] * (-math.log(2) / ages.new_tensor(HALF_LIVES))).clamp(min=-40).exp()
    means, slopes = weighted_lines(adjusted, observed, kernels)
    medians = [observed_median(adjusted[:, :steps], observed[:, :steps]) for steps in MEDIAN_STEPS]
    ordinary = observed / (1 + ((adjusted - medians[-1]) / noise).square())
    ordinary_levels = (ordinary * adjusted) @ kernels[:, [2, 5]] / (ordinary @ kernels[:, [2, 5]] + TINY)
    levels = torch.cat([adjusted[:, :1], means, *medians, ordinary_levels], dim=1)
    overall_slope = (adjusted[:, :1] - at_ages(adjusted, history.span - 1)) / (history.span - 1).clamp(min=1)
    newest = observed[:, None, :16] * kernels[:16, 1]
    recent = torch.cat([weighted_mean(season.held_out[..., :16], newest)[..., 0] for season in (short, long)], dim=1)
    was_found = (~is_named & (long.length > 1)).float()
    return Decomposition(
        short, long, was_found, without_short, adjusted, drift, noise, levels, slopes, overall_slope, recent
    )


def weighted_lines(rows: Tensor, observed: Tensor, kernels: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the least-squares slope under each of `kernels`, (ages, n)."""
    ages = ages_of(rows)[:, None]
    total, age, squared_age = (observed @ torch.cat([kernels, ages * kernels, ages.square() * kernels], 1)).chunk(3, 1)
    value, aged_value = ((rows * observed) @ torch.cat([kernels, ages * kernels], dim=1)).chunk(2, dim=1)
    total = total + TINY
    mean, mean_age = value / total, age / total
    age_variance = (squared_age / total - mean_age.square()).clamp(min=0)
    return mean, (mean_age * mean - aged_value / total) / (age_variance + 0.05)
