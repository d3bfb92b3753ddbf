"""Infers the frequency from the spacing of timestamps, despite gaps, holidays, jitter and clock changes."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from informer_hf.data.frequency import (
    DAY,
    EVERY_DAY,
    HOUR,
    MONDAY,
    SECOND,
    WEEK,
    WEEKDAYS,
    Frequency,
    days_and_clock,
    local_nanoseconds,
    most_common,
    weekday,
)

SAMPLE_ROWS = 300_000
FEWEST_DISTANCES = 12  # between rows, before their spacing can contradict a stated frequency
EVEN_SHARE = 0.9  # of the distances between rows, at least this many must be whole steps
SHORTEST_DAY, SHORTEST_MONTH = 22 * HOUR, 25 * DAY  # with room for clock changes and weekends
FEWEST_DAYS = 4  # that show a weekday or an hour to be closed
FEWEST_WEEKS, CHANCE_OF_CLOSING = 3, 0.01  # likewise for one hour of the week, which gaps might leave empty
ROUND_SIZES = np.array(
    [n * 10**power for power in range(3, 9) for n in (1, 2, 5)]
    + [n * unit for unit in (SECOND, 60 * SECOND) for n in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)]
)
IRREGULAR = (
    "The timestamps are not evenly spaced. Give freq (--freq), with aggregate='mean' or 'sum' (--aggregate) "
    "to combine the rows of each step."
)


class NoSpacingError(ValueError):
    """Each series has just one time."""


def ordered_sample(series: np.ndarray, times: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """The rows of the first few series, sorted by series and time. If all have the same times, a few stand for all."""
    if len(series) > SAMPLE_ROWS:
        kept = np.flatnonzero(series <= np.searchsorted(np.bincount(series).cumsum(), SAMPLE_ROWS))
        series, times = series[kept], times[kept]
    order = _row_order(series, numbers_of(times))
    counts = np.bincount(series)
    if (counts == counts[0]).all():
        stamps = numbers_of(times)[order].reshape(len(counts), -1)
        if (stamps == stamps[0]).all():
            order = order[: counts[0] * math.ceil(2 * FEWEST_DISTANCES / counts[0])]
    order = order[-4 * SAMPLE_ROWS :]
    return series[order], times[order]


def _row_order(series: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    """Most tables have each series' rows in order of time, and then a radix sort by series is enough."""
    order = series.astype(np.min_scalar_type(series.max())).argsort(kind="stable")
    goes_back = (np.diff(stamps[order]) < 0) & (np.diff(series[order]) == 0)
    return np.lexsort((stamps, series)) if goes_back.any() else order


def numbers_of(times: pd.Index) -> np.ndarray:
    """Nanoseconds, or whole-number steps."""
    return times.asi8 if times.dtype.kind == "M" else times.to_numpy()


def gaps(series: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The distances between neighbouring rows of one series, leaving out repeats."""
    distances = np.diff(positions)
    return distances[(series[1:] == series[:-1]) & (distances > 0)]


def infer_frequency(series: np.ndarray, times: pd.Index, all_times: pd.Index) -> Frequency:
    """`series` and `times` are an `ordered_sample`. Opening days and hours are judged on `all_times`."""
    distances = gaps(series, numbers_of(times))
    if not len(distances):
        raise NoSpacingError("No series has two different timestamps to infer a frequency from. Give freq (--freq).")
    if times.dtype.kind != "M":
        candidates = [Frequency("step")]
    elif np.mean(distances < SHORTEST_DAY) > 0.1:
        candidates = [Frequency("ns"), Frequency("ns", wall_clock=True)]
    else:
        weeks = np.mean(gaps(series, local_nanoseconds(times)) == 28 * DAY) > 0.8
        candidates = [Frequency("month" if distances.min() >= SHORTEST_MONTH and not weeks else "day")]
        candidates.append(Frequency("day"))
    if candidates[0].unit == "month" and not _keeps_its_day(times):
        candidates.reverse()  # every 30 days, say
    share, found = _sized(candidates[0], series, times)
    if share < 1:
        others = [_sized(candidate, series, times) for candidate in candidates[1:]]
        share, found = max([(share, found), *others], key=lambda fit: fit[0])
    if share < EVEN_SHARE:
        raise ValueError(IRREGULAR)
    return _with_uneven_hours(_with_opening_times(found, all_times), all_times)


def _keeps_its_day(times: pd.Index) -> bool:
    days = times.unique().day.to_numpy()
    return bool(np.ptp(days) <= 6 or days.min() >= 25)


def _sized(frequency: Frequency, series: np.ndarray, times: pd.Index) -> tuple[float, Frequency]:
    """The likeliest step in this frequency's unit, and the share of distances that are whole steps."""
    positions = frequency.positions(times)
    distances = gaps(series, positions)
    if not len(distances):
        return 0.0, frequency
    size = most_common(distances)
    is_weekly = frequency.unit == "day" and size % 7 == 0
    slack = 1 if is_weekly else 0  # a holiday may move a weekly stamp by a day
    share = float(np.mean((distances + slack) % size <= 2 * slack))
    if share < EVEN_SHARE and _jitters(frequency, distances):
        size = _round_size(distances)
        on_the_clock = np.mean(np.abs((positions + size // 2) % size - size // 2) <= size // 4) > 0.99
        return EVEN_SHARE, replace(frequency, size=size, phase=0 if on_the_clock else most_common(positions % size))
    if share < EVEN_SHARE:
        divisor = int(np.gcd.reduce(distances))
        if np.mean(distances == divisor) >= 0.05:  # gaps outnumber single steps
            size, share = divisor, EVEN_SHARE
    return share, replace(frequency, size=size, phase=most_common(positions % size))


def _round_size(distances: np.ndarray) -> int:
    return int(ROUND_SIZES[np.abs(np.log(ROUND_SIZES / np.median(distances))).argmin()])


def _jitters(frequency: Frequency, distances: np.ndarray) -> bool:
    """Whether a logger's stamps scatter a little around a round step."""
    steps = distances / _round_size(distances)
    return frequency.unit == "ns" and bool(np.mean((np.abs(steps - steps.round()) < 0.25) & (steps > 0.5)) > 0.95)


def _with_opening_times(frequency: Frequency, times: pd.Index) -> Frequency:
    """Leave out weekdays and hours that never have a row, where there is enough data to tell them from gaps."""
    intraday = frequency.unit == "ns" and DAY % frequency.size == 0
    if not intraday and (frequency.unit, frequency.size) != ("day", 1):
        return frequency
    days, time_of_day = days_and_clock(times)
    first = days.min()
    seen = np.flatnonzero(np.bincount(days - first)) + first
    counts = np.bincount(weekday(seen), minlength=7)
    weekmask = "".join("1" if count else "0" for count in counts)
    spans_a_weekend = weekmask == WEEKDAYS and seen[-1] - first >= 7
    if not spans_a_weekend and counts[counts > 0].min() < FEWEST_DAYS:
        weekmask = EVERY_DAY
    frequency = replace(frequency, weekmask=weekmask)
    if not intraday:
        return frequency
    opens, open_for = int(time_of_day.min()), int(np.ptp(time_of_day)) + frequency.size
    if len(seen) >= FEWEST_DAYS and open_for <= DAY - max(2 * HOUR, frequency.size) and open_for % frequency.size == 0:
        return replace(frequency, opens=opens, open_for=open_for, phase=0, wall_clock=True)
    if weekmask != EVERY_DAY:
        return replace(frequency, phase=most_common(time_of_day[:SAMPLE_ROWS] % frequency.size), wall_clock=True)
    return frequency


def _with_uneven_hours(frequency: Frequency, times: pd.Index) -> Frequency:
    """Leave out further steps of the week that never have a row, such as Sunday evenings and lunch breaks."""
    size = frequency.size
    if frequency.unit != "ns" or size < 60 * SECOND or DAY % size:
        return frequency
    steps, offsets = np.divmod(pd.unique(local_nanoseconds(times)) - MONDAY, size)
    is_open = np.bincount(steps % (WEEK // size), minlength=WEEK // size) > 0
    weeks = (np.ptp(steps) + 1) / len(is_open)
    if is_open.sum() * size >= frequency.open_cycles[-1] or np.ptp(offsets) or weeks < FEWEST_WEEKS:
        return frequency
    gap_share = max(0.0, 1 - len(steps) / (weeks * is_open.sum()))
    if len(is_open) * gap_share ** int(weeks) > CHANCE_OF_CLOSING:
        return frequency
    slots = "".join(np.where(is_open, "1", "0"))
    return Frequency("ns", size, opens=int(offsets[0]), wall_clock=True, slots=slots)
