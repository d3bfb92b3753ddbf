"""A frequency numbers the points of a regular time grid, and turns those numbers back into timestamps."""

import re
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

SECOND, HOUR, DAY = 10**9, 3600 * 10**9, 86_400 * 10**9
WEEK, MONDAY = 7 * DAY, -3 * DAY  # the Monday before 1970-01-01
EVERY_DAY, WEEKDAYS = "1111111", "1111100"
MONTH_END, LAST_WEEKDAY, FIRST_WEEKDAY = 31, -1, -2
EPOCH = np.datetime64("1970-01-01")


@dataclass(frozen=True)
class Frequency:
    """Grid point n lies at `phase + n * size` units. Closed weekdays and hours are not counted."""

    unit: str  # "ns", "day", "month" or "step"
    size: int = 1
    phase: int = 0
    weekmask: str = EVERY_DAY  # the open days, from Monday
    opens: int = 0  # the time of day of a day's first stamp, in nanoseconds
    open_for: int = DAY
    wall_clock: bool = False  # whether stamps under a day apart follow the local clock through its changes
    month_day: int = 1
    labels_end: bool = False  # whether a stamp names the end of its period
    zone: str | None = None
    slots: str = ""  # for opening hours that vary or have breaks: a 1 or 0 for each step of the week, from Monday

    @classmethod
    def parse(cls, alias: str | int | offsets.BaseOffset) -> Frequency:
        """From a pandas alias, old or new, or a whole number of integer steps."""
        if isinstance(alias, int) or str(alias).isdigit():
            return cls("step", max(1, int(alias)))
        try:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                offset = to_offset(alias)
        except ValueError, TypeError:
            offset = None
        found = None if offset is None or offset.n < 1 else _of_offset(offset)
        if found is None:
            raise ValueError(
                f"freq={alias!r} is not a supported frequency. Use one like 'ms', '15min', 'h', 'D', 'B', 'W', "
                "'MS', 'ME', 'QS' or 'YS', or a whole number for integer steps."
            )
        return found

    def __str__(self) -> str:
        if self.unit == "step":
            return str(self.size)
        if self.unit == "month":
            count, name = next(
                (self.size // n, name) for n, name in ((12, "Y"), (3, "Q"), (1, "M")) if self.size % n == 0
            )
            business = "B" if self.month_day in (FIRST_WEEKDAY, LAST_WEEKDAY) else ""
            side = "E" if self.month_day in (MONTH_END, LAST_WEEKDAY) else "S"
            name = business + name + side
        elif self.unit == "day":
            daily = {EVERY_DAY: "D", WEEKDAYS: "B"}.get(self.weekmask, "C")
            count, name = (self.size // 7, "W") if self.size % 7 == 0 else (self.size, daily)
        else:
            return str(to_offset(pd.Timedelta(self.size)).freqstr)
        return f"{count}{name}" if count > 1 else name

    @property
    def seasons(self) -> list[int]:
        """The lengths of the calendar's cycles in steps, shortest first."""
        days = self.weekmask.count("1")
        cycles = {
            "ns": self.open_cycles if self.size >= 60 * SECOND else [60 * SECOND, HOUR],
            "day": [days, 52 * days],
            "month": [12],
            "step": [],
        }[self.unit]
        if self.unit == "ns" and self.size < SECOND:
            cycles = [SECOND]
        return [cycle // self.size for cycle in cycles if cycle % self.size == 0 and cycle > self.size]

    @property
    def open_cycles(self) -> list[int]:
        """The open nanoseconds in a day, unless days differ in length, and in a week."""
        if not self.slots:
            return [self.open_for, self.open_for * self.weekmask.count("1")]
        by_day = self._is_slot_open.reshape(7, -1).sum(axis=1) * self.size
        day = [int(by_day.max())] if np.ptp(by_day[by_day > 0]) == 0 else []
        return [*day, int(by_day.sum())]

    @property
    def season(self) -> int:
        """The lag of the seasonal-naive forecast."""
        return next(iter(self.seasons), 1)

    @property
    def days_per_step(self) -> float:
        if self.unit == "ns":
            return 7 * self.size / self.open_cycles[-1]
        open_days = {"day": self.size, "month": self.size * 30.44, "step": 0}[self.unit]
        return open_days * 7 / self.weekmask.count("1")

    def positions(self, times: pd.Index) -> np.ndarray:
        """Each time as a count of this frequency's units."""
        if self.unit == "step":
            return times.to_numpy(np.int64)
        if self.unit == "ns" and not self.wall_clock:
            return times.asi8
        if self.slots:
            weeks, slots, rest = self._slots_of(times)
            is_open = self._is_slot_open
            return (weeks * is_open.sum() + (is_open.cumsum() - is_open)[slots]) * self.size + rest * is_open[slots]
        days, time_of_day = days_and_clock(times)
        if self.unit == "month":
            return _by_day(days, lambda dates: dates.astype("datetime64[M]").astype(np.int64))
        if self.weekmask != EVERY_DAY:
            days = _by_day(days, lambda dates: np.busday_count(self._first_open_day, dates, self.weekmask))
        return days if self.unit == "day" else days * self.open_for + (time_of_day - self.opens).clip(0, self.open_for)

    def periods(self, times: pd.Index) -> np.ndarray:
        """The grid point whose period holds each time."""
        return (self.positions(times) - self.phase + self._units_before_stamp) // self.size

    def starts(self, steps: np.ndarray) -> pd.Index:
        """When the periods of these grid points begin."""
        opens = self.opens if self.unit == "ns" else 0
        return replace(self, phase=self.phase - self._units_before_stamp, month_day=1, opens=opens).times(steps)

    def is_open(self, times: pd.Index) -> np.ndarray:
        if self.slots:
            return self._is_slot_open[self._slots_of(times)[1]]
        if self.weekmask == EVERY_DAY and self.open_for == DAY:
            return np.ones(len(times), dtype=bool)
        days, time_of_day = days_and_clock(times)
        in_hours = self.unit != "ns" or (time_of_day >= self.opens) & (time_of_day < self.opens + self.open_for)
        return np.array([flag == "1" for flag in self.weekmask])[weekday(days)] & in_hours

    def times(self, steps: np.ndarray, shifts: np.ndarray | int = 0) -> pd.Index:
        """The timestamps of grid points. `shifts` moves a series that keeps its own phase, in units."""
        positions = self.phase + steps * self.size + shifts
        if self.unit == "step":
            return pd.Index(positions)
        if self.unit == "ns" and not self.wall_clock:
            stamps = pd.DatetimeIndex(positions.view("datetime64[ns]"))
            return stamps.tz_localize("UTC").tz_convert(self.zone) if self.zone else stamps
        if self.slots:
            open_slots = np.flatnonzero(self._is_slot_open)
            weeks, since_monday = np.divmod(positions, len(open_slots) * self.size)
            since_monday = open_slots[since_monday // self.size] * self.size + since_monday % self.size
            return self._localized(pd.DatetimeIndex((weeks * WEEK + since_monday + MONDAY + self.opens).view("M8[ns]")))
        days, time_of_day = np.divmod(positions, self.open_for) if self.unit == "ns" else (positions, 0)
        if self.unit == "month":
            dates = self._day_in(positions.astype("datetime64[M]"))
        else:
            dates = np.asarray(np.busday_offset(self._first_open_day, days, weekmask=self.weekmask))
        if len(dates) and not (np.datetime64("1678") <= dates.min() and dates.max() < np.datetime64("2262")):
            return pd.DatetimeIndex(dates.astype("datetime64[s]"))  # beyond what nanoseconds can count
        since_midnight = np.asarray(time_of_day + self.opens, "timedelta64[ns]")
        return self._localized(pd.DatetimeIndex(dates.astype("datetime64[ns]") + since_midnight))

    def following(self, times: pd.Index) -> Frequency:
        """The same grid, stamped as `times` are: their day of the month and time of day."""
        if self.unit not in ("day", "month"):
            return self
        days, time_of_day = days_and_clock(times)
        stamped = replace(self, opens=most_common(time_of_day))
        if self.unit == "day":
            return stamped
        distinct_days, counts = np.unique(days, return_counts=True)
        dates = distinct_days.astype("datetime64[D]")
        months = dates.astype("datetime64[M]")
        usual = int(np.bincount((dates - months).astype(np.int64), counts).argmax()) + 1
        rules = [replace(stamped, month_day=day) for day in (1, MONTH_END, usual, LAST_WEEKDAY, FIRST_WEEKDAY)]
        return max(rules, key=lambda rule: counts[rule._day_in(months) == dates].sum())

    @property
    def _units_before_stamp(self) -> int:
        return self.size - 1 if self.labels_end else 0

    @property
    def _is_slot_open(self) -> np.ndarray:
        return np.frombuffer(self.slots.encode(), np.uint8) == ord("1")

    def _slots_of(self, times: pd.Index) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each time's week, its step of that week, and the nanoseconds since that step began."""
        weeks, since_monday = np.divmod(local_nanoseconds(times) - MONDAY - self.opens, WEEK)
        return weeks, *np.divmod(since_monday, self.size)

    def _localized(self, stamps: pd.DatetimeIndex) -> pd.DatetimeIndex:
        return stamps.tz_localize(self.zone, ambiguous=np.ones(len(stamps), bool), nonexistent="shift_forward")

    @property
    def _first_open_day(self) -> np.datetime64:
        return np.busday_offset(EPOCH, 0, roll="forward", weekmask=self.weekmask)

    def _day_in(self, months: np.ndarray) -> np.ndarray:
        first = months.astype("datetime64[D]")
        last = (months + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
        if self.month_day == FIRST_WEEKDAY:
            return np.busday_offset(first, 0, roll="forward")
        if self.month_day == LAST_WEEKDAY:
            return np.busday_offset(last, 0, roll="backward")
        return np.minimum(first + np.timedelta64(self.month_day - 1, "D"), last)


def local_nanoseconds(times: pd.Index) -> np.ndarray:
    return (times if times.tz is None else times.tz_localize(None)).asi8


def days_and_clock(times: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Local days since 1970, and nanoseconds since midnight. This takes a third of `divmod`'s time."""
    nanoseconds = local_nanoseconds(times)
    days = nanoseconds // DAY
    return days, nanoseconds - days * DAY


def weekday(days: np.ndarray) -> np.ndarray:
    return (days + 3) % 7  # 1970-01-01 was a Thursday


def most_common(values: np.ndarray) -> int:
    if 2 * np.count_nonzero(values == values[0]) > len(values):
        return int(values[0])
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def zone_name(times: pd.Index) -> str | None:
    zone = getattr(times, "tz", None)
    if zone is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if name:
        return str(name)
    if printed := re.fullmatch(r"tzfile\('(.+)'\)", repr(zone)):  # dateutil gives its name in no other way
        return printed[1].rpartition("zoneinfo/")[2]
    return re.sub(r"(\d\d)$", r":\1", times[0].strftime("%z")).replace("+00:00", "UTC")


def _by_day(days: np.ndarray, convert: Any) -> np.ndarray:
    """Calendar arithmetic is slow, so do it once for each day in the range."""
    first = days.min()
    return convert(np.arange(first, days.max() + 1).astype("datetime64[D]"))[days - first]


def _of_offset(offset: Any) -> Frequency | None:
    count, name = offset.n, offset.name.partition("-")[0]
    if isinstance(offset, offsets.Tick):
        return Frequency("ns", offset.nanos) if offset.nanos % DAY else Frequency("day", offset.nanos // DAY)
    if name == "B":
        return Frequency("day", count, weekmask=WEEKDAYS)
    if name == "bh":
        return Frequency("ns", count * HOUR, weekmask=WEEKDAYS, opens=9 * HOUR, open_for=8 * HOUR, wall_clock=True)
    if name == "W":
        return Frequency(
            "day", 7 * count, phase=((6 if offset.weekday is None else offset.weekday) - 3) % 7, labels_end=True
        )
    if not (parts := re.fullmatch("(B?)([MQY])([SE])", name)):
        return None
    business, period, side = parts.groups()
    size = count * {"M": 1, "Q": 3, "Y": 12}[period]
    month = getattr(offset, "startingMonth", None) or getattr(offset, "month", 1)
    day = {"S": 1, "E": MONTH_END, "BS": FIRST_WEEKDAY, "BE": LAST_WEEKDAY}[business + side]
    return Frequency("month", size, (month - 1) % size, month_day=day, labels_end=side == "E")
