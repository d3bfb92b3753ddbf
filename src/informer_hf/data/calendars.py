"""Features that follow from the date alone: gluonts' calendar fields, and public holidays."""

import numpy as np
import pandas as pd
from gluonts import time_feature

from informer_hf.data.frequency import DAY, HOUR, SECOND, Frequency, local_nanoseconds

# Each field's number of values, and the length of its cycle in days.
FIELDS = {
    "second_of_minute": (60, 1 / 1440),
    "minute_of_hour": (60, 1 / 24),
    "hour_of_day": (24, 1),
    "day_of_week": (7, 7),
    "day_of_month": (31, 365 / 2),  # a day of the month needs many months to show
    "week_of_year": (53, 365),
    "month_of_year": (12, 365),
}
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
        cycles = [frequency.open_for, frequency.open_for * days]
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
    suffix = "_index" if as_codes else ""
    return [np.asarray(getattr(time_feature, name + suffix)(times)) for name in fields if name != AGE]


def holiday_values(times: pd.Index, frequency: Frequency, country: str) -> list[np.ndarray]:
    """The number of public holidays in each step's period, and in the periods before and after it."""
    days, span = local_nanoseconds(times.as_unit("ns")) // DAY, 1
    if frequency.unit == "month" or (frequency.unit == "day" and frequency.size > 1):
        span = round(frequency.days_per_step)
        if frequency.labels_end or frequency.month_day > 27:  # a stamp is its period's last day
            days = days - (span - 1)
    years = range(times.year.min() - 1, times.year.max() + 2)
    dates = np.array(sorted(holiday_calendar(country, years)), dtype="datetime64[D]").astype(np.int64)
    return [
        np.searchsorted(dates, start + span) - np.searchsorted(dates, start)
        for start in (days, days - span, days + span)
    ]


def holiday_calendar(country: str, years: range = range(0)) -> dict:
    import holidays  # slow to import, and seldom needed

    code, _, region = country.upper().partition("-")
    try:
        return holidays.country_holidays(code, subdiv=region or None, years=years)
    except NotImplementedError as error:
        raise ValueError(
            f"holidays={country!r} is not a known country code such as 'US' or 'AU-VIC': {error}"
        ) from error


def _gluonts_alias(frequency: Frequency) -> str:
    """The nearest frequency that gluonts knows."""
    if frequency.unit == "month":
        return {1: "MS", 3: "QS"}.get(frequency.size, "YS" if frequency.size % 12 == 0 else "MS")
    return "s" if frequency.unit == "ns" and frequency.size % SECOND else str(frequency).replace("C", "D")
