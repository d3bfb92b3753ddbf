"""Finds a season that the calendar does not name, from how much closer values are one season apart than sooner."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .rows import TINY, ages_of, is_positive, newer, older, weighted_mean

SEARCHED_STEPS = 1024
# In standard errors of an autocorrelation. The more lags are tried, the higher chance alone reaches.
LEAST_SIGNIFICANCE, PER_LOG_STEPS = 1.8, 0.36
USUAL_SEASONS, USUAL_ADVANTAGE = (4, 7, 12, 24, 48, 52, 96, 144, 168, 288, 365), 0.3
PEAK_WIDTH = 1.4  # a long season's peak is broad, and its top lies within this many times its first good lag
# The long season that a short one suggests: a week of days has a year, and a day of hours or less has a week.
SUGGESTED_SEASONS = {7: 365.25, 24: 168, 48: 336, 96: 672, 144: 1008, 288: 2016}
NEARLY_BEST = 0.75  # multiples of a season score alike, so the shortest lag that comes this close wins


def find_season(rows: Tensor, observed: Tensor, known: Tensor | None = None) -> Tensor:
    """The season's length, (batch, 1), or 1 where there is none. Multiples of a `known` season do not count."""
    rows, observed = rows[:, :SEARCHED_STEPS], observed[:, :SEARCHED_STEPS]
    lags = ages_of(rows)
    # Levels show a long, smooth season; changes show a sharp one beneath a wandering level.
    pairs = observed * older(observed, 1)
    changes = rows - older(rows, 1)
    changes = (changes - weighted_mean(changes, pairs)) * pairs
    levels = without_line(rows, observed)
    products = autocovariance(torch.stack([levels, changes, observed], dim=1))
    overlap = products[:, 2:].round()
    covariance = products[:, :2] / overlap.clamp(min=1)

    distance = (covariance[..., :1] - covariance).clamp(min=0)
    # The changes of noise undo each other, which would make the second lag look close beside the first.
    distance = torch.stack([distance[:, 0], distance[:, 1].minimum(covariance[:, 1, :1])], dim=1)
    usual_distance = distance.cumsum(dim=2) / lags.clamp(min=1)
    closeness = 1 - (distance + TINY) / (usual_distance + TINY)
    # A smooth series comes close again only after it has been far, so a season is a peak.
    is_peak = is_positive(closeness - newer(closeness, 1)) * is_positive(closeness - older(closeness, 1))
    seen_twice = (overlap >= lags) & (lags >= 2)
    significance = (closeness * is_peak * seen_twice).amax(dim=1) * overlap[:, 0].clamp(min=0).sqrt()
    if known is not None:
        significance = significance * ((lags % known.round() > 0) | (known == 1))
    is_usual = (lags[:, None] == lags.new_tensor(USUAL_SEASONS)).any(dim=1)
    significance = significance * (1 + USUAL_ADVANTAGE * is_usual)
    best = significance.amax(dim=1, keepdim=True)
    shortest = is_positive(significance - NEARLY_BEST * best).argmax(dim=1, keepdim=True)
    top = (significance * (lags < PEAK_WIDTH * shortest)).argmax(dim=1, keepdim=True)
    needed = LEAST_SIGNIFICANCE + PER_LOG_STEPS * observed.sum(dim=1, keepdim=True).log1p()
    return torch.where(best > needed, top, 1).to(rows.dtype)


def suggested_long_season(short: Tensor) -> Tensor:
    matches = short == short.new_tensor(list(SUGGESTED_SEASONS))
    return (matches * short.new_tensor(list(SUGGESTED_SEASONS.values()))).sum(dim=1, keepdim=True)


def without_line(rows: Tensor, observed: Tensor) -> Tensor:
    ages = ages_of(rows) - weighted_mean(ages_of(rows), observed)
    centred = rows - weighted_mean(rows, observed)
    slope = weighted_mean(ages * centred, observed) / (weighted_mean(ages.square(), observed) + TINY)
    return (centred - slope * ages) * observed


def autocovariance(rows: Tensor) -> Tensor:
    """Sums of products at each lag, along the last axis."""
    steps = rows.shape[-1]
    size = 2 ** (2 * steps - 1).bit_length()
    spectrum = torch.view_as_real(torch.fft.rfft(pad(rows, (0, size - steps))))
    power = spectrum[..., 0].square() + spectrum[..., 1].square()
    return torch.fft.irfft(torch.complex(power, torch.zeros_like(power)), size)[..., :steps]
