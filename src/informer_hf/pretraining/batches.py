"""Batches of synthetic windows. A batch depends only on the seed and its number, so a run can resume anywhere."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from informer_hf.pretraining.generator import synthetic_series
from informer_hf.pretraining.rhythms import RHYTHMS

LENGTHS = sorted({length for rhythm in RHYTHMS for length in rhythm.shares})
LENGTH_SHARES = np.array([sum(rhythm.shares.get(length, 0) for rhythm in RHYTHMS) for length in LENGTHS])
LENGTH_SHARES /= LENGTH_SHARES.sum()
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
WINDOWS_PER_SERIES = 12
SCORED_STEPS = 16  # of each window's horizon, so that a long one costs no more than a short one
LARGEST_BOOM = 12  # times the largest value so far
UNNAMED_SEASONS, LONG_HORIZONS, WILD_WINDOWS, GAPPY_WINDOWS = 0.1, 0.1, 0.04, 0.12  # shares of all windows
Batch = dict[str, torch.Tensor]


@dataclass
class Pool:
    values: np.ndarray  # (series, steps)
    seasons: np.ndarray  # (series, 2)
    horizons: np.ndarray  # (series,)


class SyntheticWindows(Dataset[Batch]):
    """An endless, numbered row of batches."""

    def __init__(self, size: int, seed: int, process: int = 0) -> None:
        self.size, self.seed = size, [seed, process]

    def __getitem__(self, number: int) -> Batch:
        """All windows of a batch have about the same length, so that little of it is padding."""
        place = number * GOLDEN_RATIO % 1  # lengths take even turns, so that no few of them rule a stretch of steps
        length = LENGTHS[np.searchsorted(LENGTH_SHARES.cumsum()[:-1], place)]
        rng = np.random.default_rng([*self.seed, number])
        pool = draw_pool(rng, length, math.ceil(self.size / WINDOWS_PER_SERIES))
        return cut_windows(rng, pool, length, self.size)


class DrawnAhead:
    """The batches in order, from the first step that is asked for. `workers` processes draw them, if any."""

    def __init__(self, windows: SyntheticWindows, batches_per_step: int, workers: int) -> None:
        self.windows, self.batches_per_step, self.workers = windows, batches_per_step, workers
        self.batches: Iterator[Batch] | None = None

    def __call__(self, step: int, rng: np.random.Generator) -> Batch:
        if self.batches is None:
            numbers = itertools.count(step * self.batches_per_step)
            loader = DataLoader(
                self.windows,
                batch_size=None,
                sampler=numbers,
                num_workers=self.workers,
                pin_memory=self.workers > 0 and torch.cuda.is_available(),
                generator=torch.Generator(),  # or it would draw from the step's own random numbers
            )
            self.batches = iter(loader)
        return next(self.batches)


def draw_pool(rng: np.random.Generator, length: int, count: int) -> Pool:
    shares = np.array([rhythm.shares.get(length, 0) for rhythm in RHYTHMS])
    chosen = rng.choice(len(RHYTHMS), count, p=shares / shares.sum())
    drawn = [synthetic_series(rng, RHYTHMS[at], length + min(length, 1024) + 48) for at in chosen]
    return Pool(
        np.stack([values for values, _ in drawn], dtype=np.float32),
        np.array([(rhythm.season, rhythm.long_season) for _, rhythm in drawn], dtype=np.float32),
        np.array([rhythm.usual_horizon for _, rhythm in drawn]),
    )


def cut_windows(rng: np.random.Generator, pool: Pool, length: int, size: int) -> Batch:
    rows, room = np.arange(size) % len(pool.values), pool.values.shape[1] - length
    horizons = np.minimum(pool.horizons[rows] * np.exp(rng.normal(0, 0.5, size)), room).clip(min=2)
    horizons = np.where(rng.random(size) < LONG_HORIZONS, rng.uniform(horizons, room), horizons).astype(int)
    places = (np.arange(SCORED_STEPS) + rng.random((size, SCORED_STEPS))) / SCORED_STEPS
    steps = 1 + (places**1.4 * horizons[:, None]).astype(int)
    starts = rng.integers(room - horizons + 1)
    past = np.lib.stride_tricks.sliding_window_view(pool.values, length, axis=1)[rows, starts]
    future = pool.values[rows[:, None], (starts + length - 1)[:, None] + steps]

    observed = observed_masks(rng, length, size)
    future = within_reach(future, past, observed)
    add_wild_values(rng, past)
    seasons = pool.seasons[rows] * (rng.random((size, 1)) > UNNAMED_SEASONS)
    arrays = {
        "past_values": past,
        "past_observed_mask": observed,
        "season_lengths": seasons.astype(np.float32),
        "future_steps": steps,
        "future_values": future,
    }
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def within_reach(future: np.ndarray, past: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """After mostly zeros, a rare boom is cut down. It cannot be foreseen, and would rule such series' means."""
    is_sparse = np.count_nonzero((past == 0) & observed, axis=1) > np.count_nonzero(observed, axis=1) / 2
    limits = np.full_like(future[:, :1], np.inf)
    limits[is_sparse] = LARGEST_BOOM * (past[is_sparse] * observed[is_sparse]).max(axis=1, keepdims=True)
    return np.minimum(future, limits)


def add_wild_values(rng: np.random.Generator, past: np.ndarray) -> None:
    """Dropped readings and sentinels, most of them recent. They are never labels, so the tails do not learn them."""
    length = past.shape[1]
    for row in np.flatnonzero(rng.random(len(past)) < WILD_WINDOWS):
        ages = (length ** rng.random(rng.integers(1, 4))).astype(int)
        if rng.random() < 0.3:
            past[row, -ages] = 0
        else:
            past[row, -ages] = (np.abs(past[row]).mean() + past[row].std()) * 2 * 5000 ** (rng.random() ** 2)


def observed_masks(rng: np.random.Generator, length: int, size: int) -> np.ndarray:
    """Histories from half the batch's length up (the shortest batch from one value), some with gaps."""
    shortest = 1 if length == LENGTHS[0] else length // 2
    spans = rng.integers(shortest, length + 1, size)
    if length == LENGTHS[-1]:  # all longer series are cut to this length
        spans[rng.random(size) < 0.6] = length
    observed = np.arange(length) >= length - spans[:, None]
    for row in np.flatnonzero(rng.random(size) < GAPPY_WINDOWS):
        observed[row, -spans[row] :] = with_gaps(rng, int(spans[row]))
    return observed


def with_gaps(rng: np.random.Generator, span: int) -> np.ndarray:
    """Scattered gaps, a few short ones, or one long one that ended lately. The oldest step is observed."""
    observed, kind = np.ones(span, dtype=bool), rng.random()
    if kind < 0.4:
        observed = rng.random(span) > 0.95 * rng.random() ** 3
    elif kind < 0.8:
        for start in rng.integers(span, size=rng.integers(1, 4)):
            observed[start : start + 1 + int(span * 0.3 * rng.random() ** 3)] = False
    else:
        stop = span + 1 - int(span ** rng.random())
        observed[rng.integers(stop) : stop] = False
    observed[0] = True
    return observed
