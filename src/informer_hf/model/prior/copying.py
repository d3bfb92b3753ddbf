"""Attention that copies: each future step attends to the same point of past cycles, and takes their values.

A cycle's key says how old it is and how alike its lead-up was to the present. It is the learned form of an analogue.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from ..inputs import can_check_data
from .decomposition import Decomposition
from .history import History
from .rows import at_ages, centred_means, compressed

SEASONS = 2  # each has heads of its own, so that a few past weeks are not outvoted by many past days
CYCLES, ALIGNED_CYCLES = 16, 4
WHOLE_COPIES, ADDED_COPIES = 4, 2  # heads that give a whole forecast, and heads that give a correction
COPIES = WHOLE_COPIES + ADDED_COPIES
CYCLE_FEATURES, KEY_SIZE = 13, 10
LEAD_UP_STEPS, LEAD_UP_POINTS = 4, 8


@dataclass
class Cycles:
    features: Tensor  # (batch, SEASONS, cycles, CYCLE_FEATURES)
    values: Tensor  # (batch, SEASONS, cycles, COPIES, steps): what each head would copy from each cycle
    surprises: Tensor  # (batch, SEASONS, cycles, 1, steps): how unusual the copied step was
    available: Tensor  # likewise


def past_cycles(history: History, parts: Decomposition, steps: Tensor, short_ahead: Tensor) -> Cycles:
    """`steps`, (batch, steps), count from the newest value. `short_ahead` is the short season's part of them."""
    short, span, spikes = parts.short.length, history.span, history.spikes
    lags = cycle_lags(short, parts.long.length)
    if can_check_data():
        lags = within_reach(lags, span + steps.amax(dim=1, keepdim=True))
    count = lags.shape[1] // SEASONS
    from_now = pad(lags, (1, 0))
    values, without_short = history.values + spikes, parts.without_short + spikes
    smooth = centred_means(parts.adjusted, span, 2 * short.round().clamp(3, 24) + 1)[:, 0]
    unusual = parts.adjusted + spikes - smooth

    def level_gain(rows: Tensor, width: Tensor) -> Tensor:
        """How much higher the last `width` steps are than those before each cycle's origin."""
        sums, stops = pad(rows.cumsum(dim=1), (1, 0)), (from_now + width).minimum(span)
        means = (at_ages(sums, stops) - at_ages(sums, from_now)) / (stops - from_now).clamp(min=1)
        return means[:, :1] - means[:, 1:]

    cycle_gain = level_gain(history.values, short.round().clamp(min=2))
    last_gain = level_gain(history.values, torch.ones_like(short))
    recent = (short / 4).round().clamp(3, 12)
    adjusted_gain = level_gain(parts.adjusted, recent) - parts.adjusted[:, :1]
    gains = [0 * lags, cycle_gain, last_gain, level_gain(parts.without_short, recent), 0 * lags, adjusted_gain]

    sources = lags[..., None] - steps[:, None]
    columns = sources.clamp(0, values.shape[1] - 1).long().flatten(1)
    plain, deseasoned, surprise, adjusted, observed = (
        rows.gather(1, columns).view_as(sources)
        for rows in (values, without_short, unusual, parts.adjusted + spikes, history.observed)
    )
    copied = torch.stack([plain, plain, plain, deseasoned + short_ahead[:, None], surprise, adjusted], dim=2)
    available = observed * (sources + 1).clamp(0, 1) * (span[..., None] - sources).clamp(0, 1)
    surprise = compressed(surprise / parts.noise[..., None])

    long = parts.long.length.where(parts.long.length > 1, short)
    ranks = lags / torch.cat([short, long], dim=1).repeat_interleave(count, dim=1)
    features = [
        *lead_up_gaps(history, parts, lags),
        *(compressed(gain / parts.noise) for gain in (cycle_gain, last_gain)),
        ranks.log() - 1.5,
        2 / ranks,
        ((span - lags) / short).clamp(-1, 1),
        *lag_kinds(lags, short, parts.long.length),
    ]
    copied = copied + torch.stack(gains, dim=2)[..., None]
    by_cycle = (torch.stack(features, dim=2), copied, surprise[:, :, None], available[:, :, None])
    return Cycles(*(part.unflatten(1, (SEASONS, count)) for part in by_cycle))


def cycle_lags(short: Tensor, long: Tensor) -> Tensor:
    """Multiples of each season, then of the long one moved to whole short ones, as 364 days is."""
    counts = torch.arange(1, CYCLES + 1, device=short.device)
    repeats = counts[: CYCLES - ALIGNED_CYCLES] * long
    aligned = (repeats[:, :ALIGNED_CYCLES] / short).round().clamp(min=1) * short
    long_lags = torch.cat([repeats, aligned], dim=1).where(long > 1, counts * short)
    return torch.cat([counts * short, long_lags], dim=1).round()


def within_reach(lags: Tensor, reach: Tensor) -> Tensor:
    """Without the cycles that lie before the start of every window, which could get no weight."""
    by_season = lags.unflatten(1, (SEASONS, CYCLES)).sort(dim=2).values
    count = int((by_season < reach[..., None]).sum(dim=2).max())
    return by_season[..., : max(count, 1)].flatten(1)


def lag_kinds(lags: Tensor, short: Tensor, long: Tensor) -> list[Tensor]:
    """How nearly each lag is a whole number of short seasons, and of long ones."""

    def miss(season: Tensor) -> Tensor:
        return (lags - (lags / season).round() * season).abs()

    has_long = long > 1
    return [
        (1.5 - miss(short)).clamp(0, 1),
        (1.5 - miss(long)).clamp(0, 1) * has_long,
        (2 * math.pi * lags / long).cos() * has_long,
        (1 - miss(long) / (1.5 * short)).clamp(min=0) * has_long,
    ]


def lead_up_gaps(history: History, parts: Decomposition, lags: Tensor) -> list[Tensor]:
    """How the steps before each cycle's origin differ from the newest ones, with their seasons and without."""
    points = torch.arange(LEAD_UP_POINTS, device=lags.device)
    spread_out = (LEAD_UP_STEPS + points * (parts.short.length / LEAD_UP_POINTS).clamp(min=1)).floor()
    ages = torch.cat([points[:LEAD_UP_STEPS].expand(lags.shape[0], -1), spread_out], dim=1)[:, None]
    found = []
    for rows in (history.values, parts.adjusted):
        gaps = (at_ages(rows, ages) - at_ages(rows, ages + lags[..., None])) / parts.noise[..., None]
        found.append((gaps - gaps.mean(dim=2, keepdim=True)).abs().mean(dim=2).log1p())
        found.append(gaps[..., :LEAD_UP_STEPS].abs().mean(dim=2).log1p())
    return found


class CopyingAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.key_in = nn.Linear(CYCLE_FEATURES, 2 * KEY_SIZE)
        self.key_out = nn.Linear(2 * KEY_SIZE, KEY_SIZE, bias=False)
        self.query = nn.Linear(width, SEASONS * COPIES * KEY_SIZE)
        self.wariness = nn.Linear(width, SEASONS * COPIES * 3)

    def forward(self, hidden: Tensor, cycles: Cycles) -> tuple[Tensor, Tensor]:
        """Each head's copy, and how far the values that it weighs lie apart: both (batch, steps, SEASONS, COPIES).

        Inside, heads and steps lie along the last axes, where a CPU runs through them fastest.
        """
        keys = self.key_out(silu(self.key_in(cycles.features.to(hidden.dtype))))
        queries = self.query(hidden).mT.unflatten(1, (SEASONS, KEY_SIZE, COPIES)).flatten(3)
        scores = (keys @ queries).unflatten(3, (COPIES, -1)).float()
        wariness = self.wariness(hidden).float().mT.contiguous().unflatten(1, (SEASONS, 3, COPIES))
        signed, unsigned, conformity = wariness.chunk(3, dim=2)
        # In place, since these are the largest tensors of a forecast, and fresh memory is slow.
        scores.addcmul_(signed, cycles.surprises).addcmul_(unsigned, cycles.surprises.abs())
        scores += 1e4 * (cycles.available - 1)
        # A second look favours the cycles that agree with the first one's mean, which moves it toward a median.
        with torch.no_grad():
            first = scores.softmax(dim=2)
            distances = (cycles.values - (first * cycles.values).sum(dim=2, keepdim=True)).abs_()
            disagreement = first.mul_(distances).sum(dim=2, keepdim=True)
            oddness = distances.div_(disagreement + 1e-3).add_(1).log_()
        weights = scores.addcmul_(conformity + 1, oddness, value=-1).softmax(dim=2)
        return (weights * cycles.values).sum(dim=2).movedim(3, 1), disagreement[:, :, 0].movedim(3, 1)
