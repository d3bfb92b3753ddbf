"""Gives each row of a table its series and its step on the time grid."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from informer_hf.data.frequency import Frequency, zone_name
from informer_hf.data.spacing import EVEN_SHARE, FEWEST_DISTANCES, IRREGULAR, gaps, infer_frequency, ordered_sample
from informer_hf.tables.codes import ColumnCodes
from informer_hf.tables.table import row_name

# Gaps may inflate the grid to this many steps, or to this many times the rows if that is more.
MAX_GRID_STEPS, MAX_INFLATION = 20_000_000, 20
# One gap this many times longer than all the rest of the data is taken for a mistyped date.
MAX_GAP_RATIO = 5
HARMLESS_GAP = 50  # steps
NAMED_SERIES = 5


@dataclass
class Grid:
    frequency: Frequency
    keys: pd.DataFrame  # the id columns, one row a series, sorted
    series: np.ndarray  # for each row
    steps: np.ndarray  # for each row
    times: pd.Index  # for each row of the table, before any were merged
    first: np.ndarray  # for each series, its first step
    last: np.ndarray
    shifts: np.ndarray  # for each series, how far it lies off the common phase
    notes: list[str] = field(default_factory=list)


def lay_out(codes: ColumnCodes, time: str, ids: list[str], frequency: Frequency | None, binned: bool = False) -> Grid:
    """With `binned`, rows may fall anywhere inside the steps of the given frequency."""
    frame = codes.frame
    series, keys = number_series(codes, ids)
    times = times_of(frame[time], frequency)
    sample = ordered_sample(series, times)
    if frequency is None:
        frequency, binned = infer_frequency(*sample, times), False
    frequency = replace(frequency, zone=zone_name(times))
    steps, misses = steps_of(frame[time], times, frequency, binned)
    first, last = np.full(len(keys), steps.max()), np.full(len(keys), steps.min())
    np.minimum.at(first, series, steps)
    np.maximum.at(last, series, steps)
    grid = Grid(frequency, keys, series, steps, times, first, last, np.zeros(len(keys), np.int64))
    if misses is not None and misses.any():
        _absorb(misses, grid, frame[time])
    check_gaps(grid, frame[time])
    distances = gaps(sample[0], frequency.positions(sample[1])) / frequency.size
    if _are_evenly_wider(distances):
        raise ValueError(
            f"The rows are {distances.min():g} steps of {frequency} apart, so that is not their frequency."
        )
    followed = frequency.following(sample[1])
    # Rows that fall anywhere in their periods have no time of day or day of the month to pass on.
    if not binned or np.mean(followed.times(followed.periods(sample[1])) == sample[1]) >= EVEN_SHARE:
        grid.frequency = followed
    return grid


def number_series(coded: ColumnCodes, ids: list[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's series, numbered in the order of the sorted ids, and those ids."""
    frame = coded.frame
    series, count = np.zeros(len(frame), np.int64), 1
    for name in ids:
        codes, distinct = coded[name]
        ranks = _ranks(distinct)
        series, count = (ranks[codes], len(ranks)) if count == 1 else _dense(series * len(ranks) + ranks[codes])
    some_row = np.empty(count, np.int64)
    some_row[series] = np.arange(len(series))
    # Built afresh, so that nothing of the caller's frame, such as its attrs, comes along.
    return series, pd.DataFrame(
        {name: frame[name].array.take(some_row) for name in ids}, pd.RangeIndex(count), copy=False
    )


def series_name(keys: pd.DataFrame, series: int) -> str:
    """Words such as " for store 'Leeds'", or none where there is just one series."""
    return "".join(f"{',' if at else ' for'} {name} {str(keys[name].iloc[series])!r}" for at, name in enumerate(keys))


def series_names(keys: pd.DataFrame, series: np.ndarray) -> str:
    """Words such as "store 'Leeds'; store 'York'; and 3 more"."""
    named = [series_name(keys, one).removeprefix(" for ") for one in series[:NAMED_SERIES]]
    more = [f"and {len(series) - NAMED_SERIES:,} more"] if len(series) > NAMED_SERIES else []
    return "; ".join([*named, *more])


def time_name(time: object) -> str:
    return str(time).removesuffix(" 00:00:00")


def times_of(column: pd.Series, frequency: Frequency | None) -> pd.Index:
    times = pd.Index(column)
    if times.hasnans:
        raise ValueError(f"Column {column.name!r} is empty in {row_name(column, int(times.isna().argmax()))}.")
    if frequency is not None and (frequency.unit == "step") != (times.dtype.kind != "M"):
        holds = "dates" if times.dtype.kind == "M" else "integer steps"
        raise ValueError(f"Column {column.name!r} holds {holds}, which the frequency {frequency} does not fit.")
    if times.dtype.kind == "M" and times.tz is not None and frequency is not None and frequency.zone:
        return times.tz_convert(frequency.zone)
    return times


def steps_of(
    column: pd.Series, times: pd.Index, frequency: Frequency, binned: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each time's grid point, and by how many units it misses that."""
    closed = ~frequency.is_open(times)
    if closed.any():
        raise _off_grid(column, int(closed.argmax()), frequency)
    if binned or frequency.size == 1:
        return frequency.periods(times), None
    positions, size = frequency.positions(times) - frequency.phase, frequency.size
    steps = (positions + size // 2) // size
    return steps, positions - steps * size


def _are_evenly_wider(distances: np.ndarray) -> bool:
    """Whether rows keep a steady distance of well over one step."""
    if len(distances) < FEWEST_DISTANCES:
        return False
    return bool(distances.min() > 1.5 and np.quantile(distances, 0.9) < 1.2 * distances.min())


def _ranks(labels: np.ndarray) -> np.ndarray:
    """Each label's place in order: as numbers or dates if all are, and else as text."""
    if labels.dtype == object and pd.api.types.infer_dtype(labels, skipna=False) != "string":
        values = pd.Series(labels).infer_objects()
        labels = (values.astype(str) if values.dtype == object else values).to_numpy()
    return labels.argsort(kind="stable").argsort()


def _dense(numbers: np.ndarray) -> tuple[np.ndarray, int]:
    codes, distinct = pd.factorize(numbers, sort=True)
    return codes, len(distinct)


def _absorb(misses: np.ndarray, grid: Grid, column: pd.Series) -> None:
    """A series may keep a phase of its own, and stamps may scatter by a quarter of a step."""
    grid.shifts[grid.series] = misses
    if (grid.shifts[grid.series] == misses).all():
        return
    size = grid.frequency.size
    grid.shifts[:] = pd.Series(misses).groupby(grid.series).median().round().to_numpy(np.int64)
    grid.shifts[np.abs(grid.shifts) <= size // 8] = 0
    far = np.abs(misses - grid.shifts[grid.series]) > size // 4
    if far.any():
        raise _off_grid(column, int(far.argmax()), grid.frequency)
    grid.notes.append(f"timestamps moved to the nearest step of {grid.frequency}")


def _off_grid(column: pd.Series, row: int, frequency: Frequency) -> ValueError:
    where = f"{time_name(column.iloc[row])} in {row_name(column, row)}"
    return ValueError(f"{where} is not on the grid of the frequency {frequency}. {IRREGULAR}")


def check_gaps(grid: Grid, column: pd.Series) -> None:
    """Refuse a grid that a mistyped date or sparse rows would inflate, before it is built."""
    total, rows = int((grid.last - grid.first + 1).sum()), len(grid.steps)
    if (grid.last - grid.first < 2 * np.bincount(grid.series)).all():
        return
    distinct = np.sort(pd.unique(grid.steps))
    at = int(np.diff(distinct).argmax())
    gap, stray = int(distinct[at + 1] - distinct[at]), distinct[at if at + 1 < len(distinct) / 2 else at + 1]
    straddling = (grid.first <= distinct[at]) & (grid.last > distinct[at])
    longest_gap = max(HARMLESS_GAP, MAX_GAP_RATIO * (np.ptp(distinct) - gap))
    if straddling.any() and gap > longest_gap:
        row = int((grid.steps == stray).argmax())
        raise ValueError(
            f"{time_name(column.iloc[row])} in {row_name(column, row)} lies {gap:,} steps of {grid.frequency} from "
            f"the next row, and {rows:,} rows would spread over {total:,} steps. Correct the date, drop the row, "
            "or give a coarser freq (--freq)."
        )
    if total > (limit := max(MAX_GRID_STEPS, MAX_INFLATION * rows)):
        raise ValueError(
            f"{rows:,} rows would spread over {total:,} steps of {grid.frequency}, over the limit of {limit:,}. Give a "
            "coarser freq (--freq), or pass the series in parts."
        )
