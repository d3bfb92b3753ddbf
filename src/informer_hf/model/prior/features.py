"""What the network is told of a window: statistics, and patches at several scales. None depends on the units."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .decomposition import Decomposition
from .history import History
from .rows import TINY, ages_of, at_ages, compressed, older, weighted_mean
from .sizes import PATCH_POINTS, PATCHES

STATISTICS_STEPS = 640
FARTHEST_ZERO = 80  # in changes; a higher level says nothing more, as with a voltage or a pressure
CHANGE_LAGS = (2, 4, 8, 20, 64)


def window_statistics(history: History, parts: Decomposition, season_lengths: Tensor) -> Tensor:
    """(batch, STATISTICS)"""
    noise, short, long = parts.noise, parts.short, parts.long
    sizes = [change_sizes(history, parts), short.sizes[..., 0], long.sizes[..., 0], torch.ones_like(noise)]
    lengths = [history.span, history.season, short.length, long.length, history.long_season.clamp(min=1)]
    cycles = [history.span / season.length for season in (short, long)]
    distances = [
        parts.levels[:, 1:] - parts.levels[:, :1],
        parts.levels[:, :1],
        history.zero.maximum(-FARTHEST_ZERO * noise) * history.never_negative / 10,
        history.values.amax(dim=1, keepdim=True),
        history.values.amin(dim=1, keepdim=True),
        history.spikes[:, :1],
        parts.recent_seasons,
        4 * torch.cat([parts.slopes, parts.overall_slope, parts.drift], dim=1),
    ]
    flags = [
        history.never_negative,
        history.power * 2 - 1,
        (season_lengths[:, :1] == 0).float(),
        parts.long_was_found,
        history.observed.sum(dim=1, keepdim=True) / history.span,
        short.shrinkage[..., 0] * 2 - 1,
        long.shrinkage[..., 0] * 2 - 1,
    ]
    return torch.cat(
        [
            (torch.cat(sizes, dim=1) / noise + 0.05).log() * 0.7,
            torch.cat([*lengths, *cycles], dim=1).log() * 0.4 - 1,
            compressed(torch.cat(distances, dim=1) / noise) * 0.7,
            *flags,
            value_shares(history, parts) * 2,
        ],
        dim=1,
    )


def change_sizes(history: History, parts: Decomposition) -> Tensor:
    """Mean sizes of changes over many lags, which tell noise from a wandering level or slope."""
    adjusted, values, spikes, recency, observed = (
        rows[:, :STATISTICS_STEPS]
        for rows in (parts.adjusted, history.values, history.spikes, history.recency, history.observed)
    )
    ages, short, long = ages_of(adjusted), parts.short.length.round(), parts.long.length.round()

    def over(lags: Tensor, rows: Tensor) -> Tensor:
        has_source = ((history.span - lags)[..., None] - ages).clamp_(0, 1)
        sizes = at_ages(rows, ages + lags[..., None]).sub_(rows[:, None, : len(ages)]).abs_().mul_(has_source)
        return (sizes @ recency[..., None] / (has_source @ recency[..., None] + TINY))[..., 0]

    fixed = ages.new_tensor(CHANGE_LAGS).expand(short.shape[0], -1)
    seasonal = torch.cat([short, 2 * short, (short / 2).ceil(), long], dim=1)
    lagged = [
        over(torch.cat([fixed, seasonal], dim=1), parts.adjusted),
        over(torch.cat([short * 0 + 1, short, long], 1), history.values),
    ]

    has_older = (history.span - 1 - ages).clamp(0, 1)
    changes = (adjusted - older(parts.adjusted[:, : STATISTICS_STEPS + 1], 1)[:, : len(ages)]) * has_older
    sizes, weights = changes.abs(), recency * has_older
    bends = (changes - older(changes, 1)).abs()
    recent = [weighted_mean(sizes, observed * has_older / (1 + (ages / memory) ** 4)) for memory in (3, 10, 30)]
    shapes = [
        weighted_mean(changes.square(), weights).sqrt(),
        weighted_mean(sizes.sqrt(), weights).square(),
        weighted_mean(changes.clamp(min=0).square(), weights).sqrt(),
        weighted_mean(bends, weights * older(has_older, 1)),
        weighted_mean((values - weighted_mean(values, recency)).abs(), recency),
        weighted_mean(spikes.clamp(min=0), recency) * 10,
        weighted_mean(spikes.clamp(max=0), recency) * -10,
    ]
    return torch.cat([*lagged, *recent, *shapes], dim=1)


def value_shares(history: History, parts: Decomposition) -> Tensor:
    """How often values are zero, at an extreme, unchanged, rising, spiking or above their mean; of late, and longer."""
    values, spikes, recency = (rows[:, :STATISTICS_STEPS] for rows in (history.values, history.spikes, history.recency))
    ages = ages_of(values)
    changes = (values - older(values, 1)) * (history.span.clamp(max=STATISTICS_STEPS) - 1 - ages).clamp(0, 1)

    def is_near(distances: Tensor) -> Tensor:
        return (1 - 100 * distances.abs()).clamp(min=0)

    events = [
        is_near(values - history.zero),
        is_near(values - values.amax(dim=1, keepdim=True)),
        is_near(values - values.amin(dim=1, keepdim=True)),
        is_near(changes),
        (100 * changes).clamp(-1, 1),
        (100 * spikes.abs()).clamp(max=1) * 4,
        (10 * (values - weighted_mean(values, recency))).clamp(-1, 1),
    ]
    weights = torch.stack([recency, recency / (1 + (ages / 8) ** 4)], dim=2)
    return (torch.stack(events, dim=1) @ (weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-6))).flatten(1)


def window_patches(history: History, parts: Decomposition) -> Tensor:
    """(batch, patches, PATCH_SIZE). Older points average more steps, so a few patches cover the whole context."""
    observed, noise = history.observed, parts.noise
    adjusted = parts.adjusted - parts.levels[:, 3:4]
    changes = (parts.adjusted - older(parts.adjusted, 1)).abs() * (history.span - 1 - ages_of(observed)).clamp(0, 1)
    channels = torch.stack([adjusted, history.values, changes, history.spikes, noise.expand_as(observed)], dim=1)
    sums = pad((channels * (observed / noise)[:, None]).cumsum(dim=2), (1, 0))
    edges = torch.tensor([[start + point * width for point in range(PATCH_POINTS + 1)] for start, width in PATCHES])
    columns = edges.to(sums.device).clamp(max=observed.shape[1])
    totals = sums[..., columns].diff(dim=3)  # (batch, channels, patches, points)
    counts = totals[:, -1:]
    means = compressed(totals[:, :-1] / counts.clamp(min=0.5)) * 0.7
    present = counts / edges.diff(dim=1).to(counts)
    return torch.cat([means, present], dim=1).transpose(1, 2).flatten(2)
