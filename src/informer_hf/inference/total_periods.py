"""The periods that totals are summed over, as runs of steps before and after the table's end."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from informer_hf.data.frequency import DAY, Frequency
from informer_hf.data.grid import time_name
from informer_hf.data.store import SeriesStore
from informer_hf.tables.codes import run_starts

HORIZON = "horizon"
DAYS_IN_UNIT = {"ns": 1 / DAY, "day": 1, "month": 30.44, "step": 1}


@dataclass
class Periods:
    stamps: pd.Index
    edges: np.ndarray  # (periods + 1,): the step at which each starts, counted from the first one that is forecast

    @classmethod
    def around_end(cls, store: SeriesStore, horizon: int, period: str | int | None) -> Periods:
        """From as far back as the longest series goes, to the last period that the horizon completes."""
        steps = np.arange(-store.lengths.max(), horizon + 1)
        if period is None or period == HORIZON:
            edges = steps if period is None else steps[steps % horizon == 0]
            return cls(store.frequency.times(store.end + edges[:-1]), edges)
        frequency = period_frequency(period, store.frequency)
        numbers = frequency.periods(store.frequency.times(store.end + steps))
        starts = run_starts(numbers)
        if steps[starts[-1]] <= 0:
            raise ValueError(
                f"A horizon of {horizon} steps does not reach the end of the period "
                f"{time_name(frequency.times(numbers[-1:])[0])} ({period}). Give a longer prediction_length "
                f"(--horizon), or period={HORIZON!r} (--total-period {HORIZON})."
            )
        return cls(frequency.times(numbers[starts[:-1]]), steps[starts])

    def coming(self) -> Periods:
        """Those with a step to forecast. The first may have begun."""
        return Periods(self.stamps[self._past :], self.edges[self._past :])

    def past(self, count: int) -> Periods:
        """The last ones that are over, but for the table's first, which may be covered only in part."""
        first = max(self._past - count, min(1, self._past))
        return Periods(self.stamps[first : self._past], self.edges[first : self._past + 1])

    @property
    def _past(self) -> int:
        return int((self.edges[1:] <= 0).sum())


def period_frequency(period: str | int, steps: Frequency) -> Frequency:
    try:
        frequency = Frequency.parse(period)
    except ValueError:
        raise ValueError(
            f"period (--total-period) must be a pandas alias such as 'W', 'MS' or 'QS', a whole number for integer "
            f"steps, or {HORIZON!r}, not {period!r}."
        ) from None
    if (frequency.unit == "step") != (steps.unit == "step"):
        kind = "a whole number" if steps.unit == "step" else "a pandas alias such as 'MS'"
        raise ValueError(f"period={period!r} (--total-period) does not fit steps of {steps}. Give {kind}.")
    if frequency.size * DAYS_IN_UNIT[frequency.unit] < steps.size * DAYS_IN_UNIT[steps.unit]:
        raise ValueError(f"period={period!r} (--total-period) is shorter than the data's steps of {steps}.")
    return replace(frequency, zone=steps.zone, wall_clock=frequency.unit == "ns")
