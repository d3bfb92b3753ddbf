"""Features that follow from the date alone: gluonts' calendar fields, and public holidays."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from gluonts import time_feature

from informer_hf.data.frequency import DAY, HOUR, SECOND, Frequency, local_nanoseconds
from informer_hf.tables.columns import list_names

# Each field's number of values, and the length of its cycle in days.
FIELDS = {
    "second_of_minute": (60, 1 / 1440),
    "minute_of_hour": (60, 1 / 24),
    "hour_of_day": (24, 1),
    "day_of_week": (7, 7),
    "day_of_month": (31, 365 / 2),  # a day of the month needs many months to show
    "week_of_year": (53, 365),
    "month_of_year": (12, 365),
    "hour_of_week": (168, 7),
    "date": (12 * 31, 365),
}
OWN_SEASONS = (
    "second_of_minute",
    "minute_of_hour",
    "hour_of_day",
    "day_of_week",
    "hour_of_week",
    "week_of_year",
    "month_of_year",
)
HOLIDAY = "holiday"  # a field whose codes are each holiday by name, and the steps around it
HOLIDAY_OFFSETS = (3, -3, 2, -2, 1, -1, 0)  # where two meet, the later one here wins
# The logarithm of a step's position in its series, which the built-in's published recipe adds.
AGE = "age"
HOLIDAY_COLUMNS = 3
DAYS_IN_YEAR = 365.25
FEWEST_CYCLES = 1.8


def calendar_fields(frequency: Frequency, steps: int) -> list[str]:
    """The fields that change at this frequency, and whose cycle `steps` steps cover about twice."""
    if frequency.unit == "ns":
        finer = {"second_of_minute": 60 * SECOND, "minute_of_hour": HOUR, "hour_of_day": DAY, "day_of_week": DAY}
        names = [name for name, cycle in finer.items() if frequency.size < cycle] + ["month_of_year"]
    elif frequency.unit == "day":
        names = ["day_of_week", "day_of_month", "month_of_year"] if frequency.size % 7 else ["week_of_year"]
    elif frequency.unit == "month" and frequency.size < 12:
        names = ["month_of_year"]
    else:
        names = []
    return _seen_twice(names, frequency, steps)


def many_valued_fields(frequency: Frequency, steps: int) -> list[str]:
    """Likewise, the fields with hundreds of values, which only a regression can learn."""
    if frequency.unit == "ns" and frequency.size < DAY:
        return _seen_twice(["hour_of_week", "date"], frequency, steps)
    return _seen_twice(["date"], frequency, steps) if (frequency.unit, frequency.size) == ("day", 1) else []


def _seen_twice(names: list[str], frequency: Frequency, steps: int) -> list[str]:
    return [name for name in names if steps * frequency.days_per_step >= FEWEST_CYCLES * FIELDS[name][1]]


def season_lengths(frequency: Frequency) -> tuple[float, float]:
    """The two shortest cycles of the calendar, in steps that need not be whole. 1 is none, and 0 is unknown."""
    if frequency.unit == "step":
        return 0.0, 0.0
    days = frequency.weekmask.count("1")
    if frequency.unit == "month":
        cycles = [12.0]
    elif frequency.unit == "day":
        cycles = [days, DAYS_IN_YEAR * days / 7]
    elif frequency.size >= 60 * SECOND:
        cycles = [*frequency.open_cycles]
    elif frequency.size >= SECOND:
        cycles = [60 * SECOND, HOUR]
    else:
        return 0.0, 0.0
    short, long, *_ = [*(cycle / frequency.size for cycle in cycles if cycle >= 2 * frequency.size), 1.0, 1.0]
    return short, long


def gluonts_fields(frequency: Frequency) -> list[str]:
    if frequency.unit == "step":
        return []
    return [feature.__name__ for feature in time_feature.time_features_from_frequency_str(_gluonts_alias(frequency))]


def gluonts_lags(frequency: Frequency, longest: int) -> list[int]:
    lags = range(1, 8) if frequency.unit == "step" else time_feature.get_lags_for_frequency(_gluonts_alias(frequency))
    return [lag for lag in lags if lag <= max(1, longest)]


def calendar_values(times: pd.Index, fields: list[str], as_codes: bool) -> list[np.ndarray]:
    """Each field as a code from 0, or scaled to -0.5..0.5."""
    return [_field_values(times, name, as_codes) for name in fields if name not in (AGE, HOLIDAY)]


def _field_values(times: pd.Index, name: str, as_codes: bool) -> np.ndarray:
    if name == "hour_of_week":
        return np.asarray(24 * times.dayofweek + times.hour)
    if name == "date":
        return np.asarray(31 * (times.month - 1) + times.day - 1)
    return np.asarray(getattr(time_feature, f"{name}_index" if as_codes else name)(times))


def holiday_values(times: pd.Index, frequency: Frequency, country: str, saved: Mapping[str, str]) -> list[np.ndarray]:
    """The number of public holidays in each step's period, and in the periods before and after it."""
    (days, span), (dates, _) = _periods(times, frequency), _holidays(times, country, saved)
    return [
        np.searchsorted(dates, start + span) - np.searchsorted(dates, start)
        for start in (days, days - span, days + span)
    ]


def holiday_labels(times: pd.Index, frequency: Frequency, country: str, saved: Mapping[str, str]) -> np.ndarray:
    """For each step, the nearest holiday with how many periods after it the step is, as in "Labor Day +1"; or ""."""
    (days, span), (dates, names) = _periods(times, frequency), _holidays(times, country, saved)
    dates, labels = np.append(dates, np.iinfo(np.int64).max), np.full(len(days), "", dtype=object)
    for offset in HOLIDAY_OFFSETS if span == 1 else HOLIDAY_OFFSETS[-3:]:
        starts = days - offset * span
        following = np.searchsorted(dates, starts)
        inside = dates[following] < starts + span
        labels[inside] = names[following[inside]] + f" {offset:+}"
    return labels


def holiday_names(
    times: pd.Index, frequency: Frequency, country: str, saved: Mapping[str, str] | None = None
) -> list[str]:
    return sorted(set(holiday_labels(times, frequency, country, saved or {})) - {""})


def holiday_dates(country: str, years: range, saved: Mapping[str, str]) -> dict[str, str]:
    """Names by ISO date: those that were `saved`, and the library's for the `years` that they do not cover."""
    covered = {int(day[:4]) for day in saved}
    others = [year for year in years if year not in covered]
    found = holiday_calendar(country, others) if others else {}
    return dict(sorted(({day.isoformat(): name for day, name in found.items()} | dict(saved)).items()))


def _periods(times: pd.Index, frequency: Frequency) -> tuple[np.ndarray, int]:
    """The first day of each step's period, and the days in one."""
    days, span = local_nanoseconds(times.as_unit("ns")) // DAY, 1
    if frequency.unit == "month" or (frequency.unit == "day" and frequency.size > 1):
        span = round(frequency.days_per_step)
        if frequency.labels_end or frequency.month_day > 27:  # a stamp is its period's last day
            days = days - (span - 1)
    return days, span


def _holidays(times: pd.Index, country: str, saved: Mapping[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """The days and the names of all holidays around `times`, in order."""
    named = holiday_dates(country, range(times.year.min() - 1, times.year.max() + 2), saved)
    return np.array(list(named), dtype="datetime64[D]").astype(np.int64), np.array(list(named.values()), dtype=object)


def holiday_calendar(country: str, years: Sequence[int] = ()) -> dict:
    import holidays  # slow to import, and seldom needed

    code, _, region = country.partition("-")
    try:
        nation = holidays.country_holidays(code.upper())
    except NotImplementedError as error:
        raise ValueError(f"holidays={country!r} is not a known country code such as 'US' or 'GB-ENG'.") from error
    regions = {name.casefold(): name for name in (*nation.subdivisions_aliases, *nation.subdivisions)}
    if region and region.casefold() not in regions:
        raise ValueError(
            f"holidays={country!r} names no subdivision of {code.upper()}. "
            f"It has {list_names(nation.subdivisions, 60) or 'none'}."
        )
    return holidays.country_holidays(code.upper(), regions.get(region.casefold()), years, language="en_US")


def _gluonts_alias(frequency: Frequency) -> str:
    """The nearest frequency that gluonts knows."""
    if frequency.unit == "month":
        return {1: "MS", 3: "QS"}.get(frequency.size, "YS" if frequency.size % 12 == 0 else "MS")
    return "s" if frequency.unit == "ns" and frequency.size % SECOND else str(frequency).replace("C", "D")
