"""Tells readings, which come on a regular grid, from events, which come when they happen."""

from dataclasses import replace

import numpy as np
import pandas as pd

from informer_hf.data.frequency import DAY, Frequency, zone_name
from informer_hf.data.spacing import infer_frequency, numbers_of, ordered_sample

# The share of rows that must follow the one before by a single step. Orders fill most days more easily than most hours.
DAILY_FILL, INTRADAY_FILL = 0.9, 0.7
STEADY_SHARE = 0.9  # of the times must have the usual number of rows


def cadence_of(series: np.ndarray, times: pd.Index) -> Frequency | None:
    """The grid that the rows keep to, with as many at each time and few times left out. None for events."""
    series, sample = ordered_sample(series, times)
    starts = np.flatnonzero(np.append(True, (np.diff(series) != 0) | (np.diff(numbers_of(sample)) != 0)))
    series, sample, rows = series[starts], sample[starts], np.diff(starts, append=len(sample))
    follows = series[1:] == series[:-1]
    if not follows.any() or np.mean((np.diff(rows) == 0)[follows]) < STEADY_SHARE:
        return None
    try:
        grid = infer_frequency(series, sample, times)
    except ValueError:
        return None
    is_next = np.round(np.diff(grid.positions(sample)) / grid.size) == 1
    # Each series counts once, or a few best sellers would speak for all the slow ones.
    fill = pd.Series(is_next[follows]).groupby(series[1:][follows]).mean().mean()
    needed = INTRADAY_FILL if grid.unit == "ns" and grid.size < DAY else DAILY_FILL
    return replace(grid, zone=zone_name(times)) if fill >= needed else None


def points_between(cadence: Frequency, starts: pd.Index, stops: pd.Index) -> np.ndarray:
    """How many readings are due from each start to before its stop."""
    first, after = (-((cadence.phase - cadence.positions(times)) // cadence.size) for times in (starts, stops))
    return after - first
