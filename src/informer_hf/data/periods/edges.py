"""Finds a first or last period that a table covers only in part, such as the month in which it was exported."""

import numpy as np
import pandas as pd

from informer_hf.data.frequency import Frequency
from informer_hf.data.periods.cadence import cadence_of, points_between
from informer_hf.data.spacing import numbers_of
from informer_hf.tables.codes import run_starts

HARMLESS_SHARE = 0.02  # of a period
CHANCE_GAPS = 4  # events at random leave this many of their mean gaps empty in 2% of periods
UNUSUAL_SPREAD = 1.5


def partial_edges(times: pd.Index, frequency: Frequency) -> tuple[bool, bool]:
    """Whether the rows begin late in their first period, and whether they stop early in their last."""
    times = times if times.is_monotonic_increasing else times.sort_values()
    times = times[run_starts(numbers_of(times))]
    steps = frequency.periods(times)
    if steps[0] == steps[-1]:
        return False, False
    cadence = cadence_of(np.zeros(len(times), np.int64), times)
    if cadence is not None:
        edges = steps[[0, -1]]
        starts, stops = frequency.starts(edges), frequency.starts(edges + 1)
        before = points_between(cadence, starts[:1], times[:1])
        after = points_between(cadence, times[-1:], stops[1:]) - 1
        late, early = np.append(before, after) > HARMLESS_SHARE * points_between(cadence, starts, stops)
        return bool(late), bool(early)

    firsts = run_starts(steps)
    periods, counts = steps[firsts], np.diff(firsts, append=len(steps))
    starts, stops = (numbers_of(frequency.starts(periods + later)) for later in (0, 1))
    stamps, length = numbers_of(times), np.median(stops - starts)
    tolerance = length * max(HARMLESS_SHARE, CHANCE_GAPS / np.median(counts))
    leads, tails = stamps[firsts] - starts, stops - stamps[firsts + counts - 1]
    return _is_unusual(leads[0], leads[1:], tolerance), _is_unusual(tails[-1], tails[:-1], tolerance)


def _is_unusual(silence: int, others: np.ndarray, tolerance: float) -> bool:
    """A shop is silent every evening, so a silence is judged beside those at the same end of the other periods."""
    usual, long = np.quantile(others, [0.5, 0.95])
    return bool(silence - usual > max(tolerance, UNUSUAL_SPREAD * (long - usual)))
