"""Settles what a step with no row means, and which of a table's periods are whole."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from informer_hf.data.frequency import Frequency
from informer_hf.data.grid import Grid, check_gaps, time_name
from informer_hf.data.periods.cadence import cadence_of, points_between
from informer_hf.data.periods.edges import partial_edges

ABSENT = ("zero", "gap")
FEWEST_READINGS = 0.9  # of a series' usual number; a sum of fewer would pass for a fall
_GUESSES = {
    "zero": "The rows are read as events, such as orders, so a step with no row is zero. If it is unknown, pass "
    "absent='gap' (--absent gap).",
    "gap": "The rows are read as regular readings, so a step that lacks them is a gap. If it is zero, pass "
    "absent='zero' (--absent zero).",
}


@dataclass
class Binning:
    absent: str | None  # None where the rows have not shown it
    start: int  # the first whole step
    end: int  # the step after the last whole one with a value
    is_unfinished: bool = False  # whether step `end` has begun
    cadence: Frequency | None = None  # of readings that are summed
    cautions: list[str] = field(default_factory=list)

    def lengths(self, first: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Events go on to the table's end, and nothing goes on into an unfinished period."""
        to_the_end = np.maximum(self.end - first, 0)
        if self.absent == "zero":
            return to_the_end
        return np.minimum(lengths, to_the_end) if self.is_unfinished else lengths

    def whole_rows(
        self, grid: Grid, columns: dict[str, np.ndarray], targets: list[str]
    ) -> tuple[Grid, dict[str, np.ndarray]]:
        """Without the rows before the start, and without the values after the end. Its covariates are of use."""
        kept, first = grid.steps >= self.start, np.maximum(grid.first, self.start)
        grid = replace(
            grid, series=grid.series[kept], steps=grid.steps[kept], first=first, last=np.maximum(grid.last, first)
        )
        columns = {name: column[kept] for name, column in columns.items()}
        return grid, columns | {name: np.where(grid.steps < self.end, columns[name], np.nan) for name in targets}

    def without_outages(self, grid: Grid, values: np.ndarray) -> np.ndarray:
        """Blank the readings of each step that has too few of them for a sum."""
        if self.cadence is None or np.isnan(values).all():
            return values
        span = np.ptp(grid.steps) + 1
        cells, distinct = pd.factorize(grid.series * span + grid.steps - grid.steps.min())
        series, steps = distinct // span, distinct % span + grid.steps.min()
        due = points_between(self.cadence, grid.frequency.starts(steps), grid.frequency.starts(steps + 1))
        rates = pd.Series(np.bincount(cells, ~np.isnan(values)) / np.maximum(due, 1))
        usual = rates.where(rates > 0).groupby(series).transform("quantile", interpolation="higher")
        return np.where((rates < FEWEST_READINGS * usual).to_numpy()[cells], np.nan, values)


def binning_of(
    grid: Grid, column: pd.Series, has_value: np.ndarray, aggregate: str | None, absent: str | None
) -> Binning:
    """`column` holds each row's time. Rows with no value only carry covariates, and say nothing of the table's ends."""
    if not has_value.any():
        return Binning(None, int(grid.first.min()), int(grid.last.max()) + 1)
    steps = grid.steps[has_value]
    binning = Binning(absent, int(steps.min()), int(steps.max()) + 1)
    if aggregate is not None:
        _leave_out_partial_periods(binning, grid.times[has_value], grid.frequency)
    if aggregate == "sum" and absent != "zero":
        binning.cadence = cadence_of(grid.series, grid.times)
    if aggregate in ("sum", "count") and absent is None and not _has_one_row_a_step(grid):
        binning.absent = "zero" if binning.cadence is None else "gap"
        binning.cautions.insert(0, _GUESSES[binning.absent])
    if binning.absent == "zero":
        check_gaps(replace(grid, last=np.maximum(grid.last, binning.end - 1)), column)
    return binning


def _has_one_row_a_step(grid: Grid) -> bool:
    """Such a table reads the same either way, so it must not settle how later tables are read."""
    steps = grid.last.max() - grid.first + 1
    if not np.array_equal(np.bincount(grid.series), steps):
        return False
    return len(pd.unique(grid.series * steps.max() + grid.steps)) == len(grid.steps)


def _leave_out_partial_periods(binning: Binning, times: pd.Index, frequency: Frequency) -> None:
    begins_late, binning.is_unfinished = partial_edges(times, frequency)
    first, last = map(time_name, frequency.times(np.array([binning.start, binning.end - 1])))
    if begins_late and binning.is_unfinished and binning.end - binning.start == 2:
        raise ValueError(f"The rows fill no whole period of {frequency}. Give a finer freq (--freq).")
    if begins_late:
        binning.start += 1
        binning.cautions.append(f"The first period, {first}, is left out: the rows begin at {time_name(times.min())}.")
    if binning.is_unfinished:
        binning.end -= 1
        binning.cautions.append(
            f"The last period, {last}, is unfinished and is left out: the rows stop at {time_name(times.max())}."
        )
