"""Decide from all the dates in a column which field is the day, which the month and which the year."""

import re

import numpy as np
import pandas as pd

from informer_hf.dates.spellings import FORMATS, date_fields


def read_dates(dates: list[str], name: str, dayfirst: bool | None) -> tuple[pd.DatetimeIndex, str]:
    """The distinct dates of the column `name`, with NaT for those that do not fit, and their order in words."""
    spans = [re.fullmatch(r"(\d{4})[-/](?:\d\d)?(\d\d)", date) for date in dates]
    if len(dates) > 1 and all(span and (int(span[1]) + 1) % 100 == int(span[2]) for span in spans):
        return pd.to_datetime([date[:4] for date in dates], format="%Y", errors="coerce"), "split years"
    table = pd.DataFrame([(date, *date_fields(date)) for date in dates], columns=["text", "shape", "fields"])
    days = pd.Series(pd.NaT, index=table.index, dtype="datetime64[ns]")
    hows: list[str] = []
    precision = 0
    # The commonest shape goes first. Others count only if they are as precise: a bare year among days is a mistake.
    for shape in table["shape"].value_counts().index:
        if shape in FORMATS and precision in (0, FORMATS[shape][0].count("%")):
            group = table[table["shape"] == shape]
            pattern, days[group.index] = _choose_reading(group, FORMATS[shape], name, dayfirst)
            precision = pattern.count("%")
            hows.append(_in_words(pattern))
    return pd.DatetimeIndex(days), " and ".join(dict.fromkeys(hows))


def _choose_reading(
    dates: pd.DataFrame, patterns: tuple[str, ...], name: str, dayfirst: bool | None
) -> tuple[str, pd.Series]:
    """The one order of day, month and year that fits all the dates."""
    if len(patterns) > 1 and dayfirst is not None:
        patterns = (patterns[0 if dayfirst else 1],)
    readings = {pattern: _strptime(dates["fields"], pattern) for pattern in patterns}
    most = max(days.count() for days in readings.values())
    readings = {pattern: days for pattern, days in readings.items() if days.count() == most}
    first = next(iter(readings))
    # Any dd/mm/yy is also a valid yy/mm/dd, so that rare order stays in only where it is tidier.
    if first != "%y %m %d" and (rare := readings.get("%y %m %d")) is not None:
        is_shorter = rare.max() - rare.min() < readings[first].max() - readings[first].min()
        if not is_shorter and not _far_more_even(rare, readings[first]):
            del readings["%y %m %d"]
    if most < len(dates) or all(days.equals(readings[first]) for days in readings.values()):
        return first, readings[first]
    # Firsts of months read the wrong way round are 1 to 12 January, then a jump of a year.
    ranked = sorted(readings, key=lambda pattern: _unevenness(readings[pattern]))
    if _far_more_even(readings[ranked[0]], readings[ranked[1]]):
        return ranked[0], readings[ranked[0]]
    if "%y %m %d" not in readings and dates["text"].str.contains(r"\d\.\s?\d+\.").all():
        return first, readings[first]  # no country writes month.day.year with dots
    one, other = list(readings.values())[:2]
    at = (one != other).idxmax()
    year_first = ", or date_format (--date-format) if the year comes first" if "%y %m %d" in readings else ""
    raise ValueError(
        f"The dates in {name!r} can be read in two ways: {dates['text'][at]!r} is {one[at]:%d %B %Y} or "
        f"{other[at]:%d %B %Y}. Pass dayfirst=True (--dayfirst) or dayfirst=False (--monthfirst){year_first}."
    )


def _strptime(fields: pd.Series, pattern: str) -> pd.Series:
    if "%y" not in pattern:
        return pd.to_datetime(fields, format=pattern, errors="coerce")
    # %y wants two digits. It puts '49' in 2049, but a history lies in the past.
    days = pd.to_datetime(fields.str.replace(r"\b(\d)\b", r"0\1", regex=True), format=pattern, errors="coerce")
    return days.where(days.dt.year <= pd.Timestamp.now().year + 10, days - pd.DateOffset(years=100))


def _far_more_even(days: pd.Series, other: pd.Series) -> bool:
    return _unevenness(days) < 4 and _unevenness(other) > 5 * _unevenness(days)


def _unevenness(days: pd.Series) -> float:
    gaps = np.diff(np.unique(days))
    return float(gaps.max() / gaps.min()) if len(gaps) else 1.0


def _in_words(pattern: str) -> str:
    words = {"Y": "year", "y": "year", "m": "month", "d": "day", "G": "year", "V": "ISO week"}
    return "-".join(words[code] for code in re.findall(r"%([YymdGV])", pattern))
