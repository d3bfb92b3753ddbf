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
FEWEST_PEERS = 8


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
    stamps = numbers_of(times)
    leads, tails = stamps[firsts] - starts, stops - stamps[firsts + counts - 1]
    length, phases = float(np.median(stops - starts)), periods % frequency.season
    return _is_unusual(leads, counts, phases, length), _is_unusual(tails[::-1], counts[::-1], phases[::-1], length)


def _is_unusual(silences: np.ndarray, counts: np.ndarray, phases: np.ndarray, length: float) -> bool:
    """Whether the first period's silence is too long. A shop is silent every evening, and longer on Sundays.

    So it is judged beside those at the same end of other periods, of the same weekday or hour if there are enough.
    """
    peers = np.flatnonzero(phases == phases[0])[1:]
    peers = peers if len(peers) >= FEWEST_PEERS else np.arange(1, len(phases))
    usual, long = np.quantile(silences[peers], [0.5, 0.95])
    by_chance = length * max(HARMLESS_SHARE, CHANCE_GAPS / np.median(counts[peers]))
    return bool(silences[0] - usual > max(by_chance, UNUSUAL_SPREAD * (long - usual)))
