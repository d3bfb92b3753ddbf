"""The past cycles that attention can copy from: their values, their age, and how alike their lead-ups are to now."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..inputs import can_check_data
from .decomposition import Decomposition
from .history import History
from .rows import as_columns, at_ages, centred_means, compressed

SEASONS = 2  # each has heads of its own, so that a few past weeks are not outvoted by many past days
CYCLES, ALIGNED_CYCLES = 12, 3
WHOLE_COPIES, ADDED_COPIES = 4, 2  # heads that give a whole forecast, and heads that give a correction
COPIES = WHOLE_COPIES + ADDED_COPIES
CYCLE_FEATURES = 13
NEARLY_A_CYCLE = 0.8
LEAD_UP_STEPS, LEAD_UP_POINTS = 4, 8


@dataclass
class Cycles:
    """A row for each season that a window has, since most have one or none."""

    windows: Tensor  # (rows,)
    seasons: Tensor  # (rows,): 0 for the short one, 1 for the long one
    features: Tensor  # (rows, cycles, CYCLE_FEATURES)
    values: Tensor  # (rows, cycles, COPIES, steps): what each head would copy from each cycle
    surprises: Tensor  # (rows, cycles, 1, steps): how unusual the copied step was
    available: Tensor  # likewise


def past_cycles(history: History, parts: Decomposition, steps: Tensor, short_ahead: Tensor) -> Cycles:
    """`steps`, (batch, steps), count from the newest value. `short_ahead` is the short season's part of them."""
    lengths = copied_seasons(history, parts)
    windows, seasons = seasonal_rows(lengths)
    smooth = centred_means(parts.adjusted, history.span, 2 * parts.short.length.round().clamp(3, 24) + 1)[:, 0]
    values, without_short, adjusted, spikes, smooth, observed, steps, short_ahead = (
        rows.index_select(0, windows)
        for rows in (
            *(history.values, parts.without_short, parts.adjusted, history.spikes, smooth, history.observed),
            *(steps, short_ahead),
        )
    )
    short, long, span, noise = torch.cat([lengths, history.span, parts.noise], dim=1)[windows].split(1, dim=1)
    length = lengths[windows, seasons][:, None]
    lags = cycle_lags(short, length, is_long=seasons[:, None] == 1)
    if can_check_data(lags):
        lags = within_reach(lags, span + steps.amax(dim=1, keepdim=True))

    recent = (short / 4).round().clamp(3, 12)
    cycle_gain = level_gain(values, lags, short.round().clamp(min=2), span)
    last_gain = values[:, :1] - at_ages(values, lags)
    deseasoned_gain = level_gain(without_short, lags, recent, span)
    adjusted_gain = level_gain(adjusted, lags, recent, span) - adjusted[:, :1]

    sources = lags[..., None] - steps[:, None]
    columns = as_columns(sources.clamp(0, values.shape[1] - 1)).flatten(1)
    plain, deseasoned, irregular, level, seen = (
        rows.gather(1, columns).view_as(sources)
        for rows in (values + spikes, without_short + spikes, adjusted + spikes, smooth, observed)
    )
    surprise = irregular - level
    copies = [
        plain,
        plain + cycle_gain[..., None],
        plain + last_gain[..., None],
        deseasoned + deseasoned_gain[..., None] + short_ahead[:, None],
        surprise,
        irregular + adjusted_gain[..., None],
    ]
    available = seen * (sources + 1).clamp(0, 1) * (span[..., None] - sources).clamp(0, 1) * (length > 1)[..., None]

    ranks = lags / length
    features = [
        *lead_up_gaps(torch.stack([values, adjusted], dim=1), lags, short, noise),
        compressed(cycle_gain / noise),
        compressed(last_gain / noise),
        ranks.log() - 1.5,
        2 / ranks,
        ((span - lags) / short).clamp(-1, 1),
        *lag_kinds(lags, short, long),
    ]
    surprises = compressed(surprise / noise[..., None])[:, :, None]
    return Cycles(windows, seasons, torch.stack(features, 2), torch.stack(copies, 2), surprises, available[:, :, None])


def copied_seasons(history: History, parts: Decomposition) -> Tensor:
    """(batch, SEASONS). A history of about one cycle gives no profile, but it can be copied."""
    fitted = torch.cat([parts.short.length, parts.long.length], dim=1)
    named = torch.cat([history.season, history.long_season], dim=1)
    return named.where((fitted == 1) & (named > 1) & (history.span >= NEARLY_A_CYCLE * named), fitted)


def seasonal_rows(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """The window and the season of each row. An exported graph cannot choose, so it takes them all."""
    rows = torch.arange(lengths.shape[0] * SEASONS, device=lengths.device)
    if can_check_data(lengths):
        rows = rows[(lengths.flatten() > 1) | (rows == 0)]  # one row stays, so that every weight has a gradient
    return rows // SEASONS, rows % SEASONS


def cycle_lags(short: Tensor, length: Tensor, is_long: Tensor) -> Tensor:
    """Multiples of the season. A long one's last few are its first moved to whole short seasons, as 364 days is."""
    multiples = torch.arange(1, CYCLES + 1, device=short.device) * length
    aligned = (multiples[:, :ALIGNED_CYCLES] / short).round().clamp(min=1) * short
    return torch.cat([multiples[:, :-ALIGNED_CYCLES], aligned], dim=1).where(is_long, multiples).round()


def within_reach(lags: Tensor, reach: Tensor) -> Tensor:
    """Without the cycles that lie before the start of every window, which could get no weight."""
    count = int((lags < reach).sum(dim=1).max())
    return lags.sort(dim=1).values[:, : max(count, 1)]


def level_gain(rows: Tensor, lags: Tensor, width: Tensor, span: Tensor) -> Tensor:
    """How much higher the last `width` steps are than those before each cycle's origin."""
    starts = pad(lags, (1, 0)).minimum(span - 1)
    sums, stops = pad(rows.cumsum(dim=1), (1, 0)), (starts + width).minimum(span)
    means = (at_ages(sums, stops) - at_ages(sums, starts)) / (stops - starts)
    return means[:, :1] - means[:, 1:]


def lag_kinds(lags: Tensor, short: Tensor, long: Tensor) -> list[Tensor]:
    """How nearly each lag is a whole number of short seasons, and of long ones."""
    short_miss, long_miss = ((lags - (lags / season).round() * season).abs() for season in (short, long))
    has_long = long > 1
    return [
        (1.5 - short_miss).clamp(0, 1),
        (1.5 - long_miss).clamp(0, 1) * has_long,
        (2 * math.pi * lags / long).cos() * has_long,
        (1 - long_miss / (1.5 * short)).clamp(min=0) * has_long,
    ]


def lead_up_gaps(views: Tensor, lags: Tensor, short: Tensor, noise: Tensor) -> tuple[Tensor, ...]:
    """How the steps before each cycle's origin differ from the newest ones, in each of `views`, (rows, n, ages)."""
    points = torch.arange(LEAD_UP_POINTS, device=lags.device)
    spread_out = (LEAD_UP_STEPS + points * (short / LEAD_UP_POINTS).clamp(min=1)).long()
    ages = torch.cat([points[:LEAD_UP_STEPS].expand(lags.shape[0], -1), spread_out], dim=1)
    columns = (ages[..., None] + pad(lags, (1, 0)).long()[:, None]).clamp_(max=views.shape[2] - 1)
    taken = views.gather(2, columns.flatten(1)[:, None].expand(-1, views.shape[1], -1)).unflatten(2, columns.shape[1:])
    gaps = taken[..., :1] - taken[..., 1:]  # (rows, n, points, cycles)
    in_shape = (gaps - gaps.mean(dim=2, keepdim=True)).abs_().mean(dim=2)
    of_late = gaps[:, :, :LEAD_UP_STEPS].abs().mean(dim=2)
    return (torch.cat([in_shape, of_late], dim=1) / noise[..., None]).log1p().unbind(1)
