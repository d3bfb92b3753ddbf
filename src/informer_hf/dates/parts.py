"""Join a time that is spread over several columns: date and time, or year, month, day and hour."""

import math
import re
from collections.abc import Callable, Hashable
from itertools import islice, pairwise, takewhile

import numpy as np
import pandas as pd
import pyarrow as pa

from informer_hf.dates.spellings import MONTHS, looks_like_clock, looks_like_date, months_in
from informer_hf.dates.timestamps import FIRST_YEAR, LAST_YEAR, DateOptions, clock_times, refuse_rows, to_times
from informer_hf.tables.columns import plain_name

_PART_NAMES = {
    "year": "year yr yyyy jahr année annee año ano anno jaar",
    "quarter": "quarter qtr quartal trimestre",
    "month": "month mo mon mnth mm monat mois mes mês mese maand",
    "week": "week wk weeknumber isoweek woche kw semaine semana",
    "day": "day dy dd dayofmonth tag jour día dia giorno dag",
    "dayofyear": "doy dayofyear",
    "hour": "hour hr hh he hourending hourofday stunde heure hora ora uur",
    "minute": "minute min mi mn",
    "second": "second sec ss",
    "clock": "time timeofday hhmm uhrzeit zeit",
}
_YEAR = re.compile(r"(1[7-9]|20)\d\d(\.0)?")
# 18.00.00 and 18.30.00 have the shape of dates, but there are no such months.
_DOTTED_CLOCK = re.compile(r"\d\d?\.(00|1[3-9]|[2-5]\d)\.\d\d")
_PART_OF = {name: part for part, names in _PART_NAMES.items() for name in names.split()}
_LIMITS = {"year": (FIRST_YEAR, LAST_YEAR), "quarter": (1, 4), "month": (1, 12), "week": (1, 53), "day": (1, 31)}
_LIMITS |= {"dayofyear": (1, 366), "hour": (0, 24), "minute": (0, 59), "second": (0, 59)}
_PART_BY_LARGEST = {4: "quarter", 12: "month", 52: "week", 53: "week", 365: "dayofyear", 366: "dayofyear"}
_PERIODS = {12: ("years", "YS"), 6: ("half-years", "6MS"), 3: ("quarters", "QS"), 1: ("months", "MS")}
_YEARS_APART = (1, 5, 10)
_STEADY_SHARE = 0.6  # of a column's moves. The rest may be gaps, new months and new series.


def part_named(label: Hashable) -> str | None:
    """The part of a time that a column of this name holds, such as 'hour' for 'HR'."""
    return _PART_OF.get(re.sub(r"\(.*\)|\[.*\]|[#.,()]", "", plain_name(label)))


def sample_text(column: pd.Series, size: int = 40) -> list[str]:
    """A few values from all over the column."""
    values = column.array[:: max(1, len(column) // size)]
    return list(map(str, values[~values.isna()].tolist()))


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    # Bare years say nothing either way: they may be plain numbers, or annual rows among quarters.
    sample = [text for text in sample_text(column) if not _YEAR.fullmatch(text)] if column.dtype.kind in "OU" else []
    return _mostly(looks_like_date, sample) and not _mostly(_DOTTED_CLOCK.fullmatch, sample)


def holds_clock(column: pd.Series) -> bool:
    return column.dtype.kind in "OU" and _mostly(looks_like_clock, sample_text(column))


def is_steady(column: pd.Series) -> bool:
    """Whether numbers mostly move by about one amount in one direction, as times do and measurements do not."""
    moves = np.diff(pd.to_numeric(column, errors="coerce").dropna().to_numpy(float))
    moves = moves[moves != 0]
    return len(moves) > 0 and bool(np.isclose(moves, np.median(moves), rtol=0.25, atol=0).mean() > _STEADY_SHARE)


def holds_digit_dates(column: pd.Series) -> bool:
    """Whether whole numbers are, by their values, a run of years, of yyyymmdd and its kin, or of epoch times."""
    if column.dtype.kind not in "iu":
        return False
    sample = sample_text(column)
    if all(map(_YEAR.fullmatch, sample)):
        return len(column) > 2 and is_steady(column) and np.median(np.diff(np.unique(column.dropna()))) in _YEARS_APART
    digits = r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d(\d\d){0,3})?|1\d{9}(\d{3})?"
    if not all(re.fullmatch(digits, text) for text in sample):
        return False
    named = re.search(r"(?i)date|datum|time|month", str(column.name))
    return bool(named) or (column.is_monotonic_increasing and column.nunique() > 2) or is_steady(column)


def rows_of_one_period(column: pd.Series, freq: str | None) -> np.ndarray:
    """Offices list years, quarters and months in one column. `freq` says which of them to keep."""
    if column.dtype.kind != "O" or not any(map(months_in, sample_text(column))):
        return np.ones(len(column), bool)
    months = column.astype(str).map(months_in).to_numpy()
    found = [length for length in _PERIODS if length in months]
    asked = re.fullmatch(r"(\d*)B?([MQYA])[SE]?(-\w+)?", freq or "")
    wanted = int(asked[1] or 1) * {"M": 1, "Q": 3}.get(asked[2], 12) if asked else 0
    if len(found) > 1 and wanted not in found:
        mix = ", ".join(f"{_PERIODS[length][0]} ({column[months == length].iloc[0]!r})" for length in found)
        choices = " or ".join(_PERIODS[length][1] for length in found)
        raise ValueError(f"{column.name!r} mixes {mix}. Choose one kind with freq (--freq): {choices}.")
    return np.isin(months, [0, wanted] if len(found) > 1 else [0, *found])


def named_parts(frame: pd.DataFrame, labels: list[str]) -> dict[str, str]:
    """The part that each of these columns holds: by their names, else by their order from the year or date down."""
    parts = calendar_parts(frame, labels) if len(labels) > 1 else {"date": labels[0]}
    if len(parts) == len(labels):
        return parts
    date = next((label for label in labels if holds_dates(frame[label])), None)
    if date is None and (len(labels) > 2 or all(map(_YEAR.fullmatch, sample_text(frame[labels[0]])))):
        second = part_named(labels[1]) or _part_of_year(frame[labels[1]]) or "month"
        days = [] if second == "dayofyear" else ["day"]
        return dict(zip(["year", second, *days, "hour", "minute", "second"], labels, strict=False))
    date = labels[0] if date is None else date
    clock = ["clock"] if len(labels) == 2 else ["hour", "minute", "second"]
    return {"date": date} | dict(zip(clock, (label for label in labels if label != date), strict=False))


def calendar_parts(frame: pd.DataFrame, labels: list[str]) -> dict[str, str]:
    """The columns, by part, that spell a time from the year down with nothing left out."""
    named = {part: label for label in reversed(labels) if (part := part_named(label))}
    if "year" not in named:
        return {}
    for label in (label for label in labels if plain_name(label) == "period"):
        letters = {text[0] for text in sample_text(frame[label])}  # M01 to M12, or Q1 to Q4
        named |= {part: label for letter, part in (("M", "month"), ("Q", "quarter")) if letters == {letter}}
    choices: tuple[list[str], ...] = (["month", "day"], ["dayofyear"], ["week"], ["month"], ["quarter"], [])
    below_year = next(choice for choice in choices if all(part in named for part in choice))
    parts = {part: named[part] for part in ["year", *below_year]}
    return parts | clock_parts(frame, labels) if {"day", "dayofyear"} & set(parts) else parts


def nameless_parts(frame: pd.DataFrame, labels: list[str]) -> dict[str, str]:
    """With no names: years, a column that divides them, and as many more as it takes to tell the rows apart."""
    for at, (year, part) in enumerate(pairwise(labels[:4])):
        if str(part).startswith("column ") and all(map(_YEAR.fullmatch, sample_text(frame[year]) or [""])):
            rows = frame.assign(**{year: frame[year].ffill()})
            end = next((end for end in range(at + 1, len(labels)) if not rows.duplicated(labels[:end]).any()), 0)
            divides = _part_of_year(frame[part]) or frame[year].nunique() == 1
            return named_parts(frame, labels[at:end]) if divides and end > at + 1 else {}
    return {}


def _part_of_year(column: pd.Series) -> str | None:
    return _PART_BY_LARGEST.get(max(_part_number(str(value), "month") for value in column.unique()))


def clock_parts(frame: pd.DataFrame, labels: list[str]) -> dict[str, str]:
    """The columns, by part, that give the time of day."""
    named = {part: label for label in reversed(labels) if (part := part_named(label))}
    clocks = [label for label in labels if holds_clock(frame[label])]
    if clocks:
        return {"clock": next((label for label in clocks if part_named(label)), clocks[0])}
    if "hour" not in named:
        return {"clock": named["clock"]} if "clock" in named else {}
    return {part: named[part] for part in takewhile(named.__contains__, ("hour", "minute", "second"))}


def join_parts(frame: pd.DataFrame, parts: dict[str, str], options: DateOptions) -> tuple[pd.Series, str]:
    """One timestamp a row from the columns in `parts`, which has a 'date' or a 'year'."""
    if "date" in parts:
        times, how = to_times(frame[parts["date"]], options)
        if times.dtype.kind != "M":
            refuse_rows(frame[parts["date"]], np.ones(len(frame), bool))
    else:
        times, how = _days(frame, parts), "-".join(part for part in parts if part != "clock")
    zone = times.dt.tz
    times = times.dt.tz_localize(None)
    if "clock" in parts:
        times = times.dt.normalize() + _clock(frame[parts["clock"]])
    for part, unit in (("hour", "h"), ("minute", "min"), ("second", "s")):
        if part in parts:
            times = times + pd.to_timedelta(_whole(frame[parts[part]], part), unit=unit)
    if zone is not None:
        times = times.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        refuse_rows(frame[parts["date"]], times.isna().to_numpy(), f"local time in {zone}")
    return times, how


def _days(frame: pd.DataFrame, parts: dict[str, str]) -> pd.Series:
    # Printed tables give the year only on its first row.
    year = _whole(frame[parts["year"]].ffill(), "year")
    given = {part: _whole(frame[parts[part]], part) for part in parts if part in _LIMITS and part != "year"}
    month = given.get("month", given.get("quarter", 1) * 3 - 2)
    starts = ((year - 1970) * 12 + month - 1).astype("datetime64[M]").astype("datetime64[ns]")
    days = pd.Series(starts, index=frame.index)
    if "week" in given:
        # ISO week 1 is the one with 4 January in it.
        monday = 3 - (days.dt.dayofweek.to_numpy() + 3) % 7
        days += pd.to_timedelta(monday + (given["week"] - 1) * 7, unit="D")
        refuse_rows(frame[parts["week"]], days.dt.isocalendar()["week"].to_numpy(int) != given["week"], what="ISO week")
    for part in {"day", "dayofyear"} & set(given):
        days += pd.to_timedelta(given[part] - 1, unit="D")
        refuse_rows(frame[parts[part]], getattr(days.dt, part).to_numpy() != given[part], what="day")
    return days


def _whole(column: pd.Series, part: str) -> np.ndarray:
    codes, distinct = pd.factorize(column)
    numbers = np.array([_part_number(str(value), part) for value in distinct] + [-1])[codes]
    low, high = _LIMITS[part]
    refuse_rows(column, (numbers < low) | (numbers > high), what=part)
    return numbers


def _part_number(text: str, part: str) -> int:
    """The number in '7', '7.0', 'Q3', 'M07' or 'July', and -1 if there is none."""
    text = text.strip(" .").lower()
    if part == "month" and text in MONTHS:
        return MONTHS[text]
    match = re.fullmatch(r"[a-z]*\s*(\d{1,4})(\.0*)?", text)
    return int(match[1]) if match else -1


def _clock(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "m":
        refuse_rows(column, column.isna().to_numpy(), what="time of day")
        return column.to_numpy()
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text = distinct.astype(str)
    if text.str.fullmatch(r"\d{1,6}").all() and text.astype(int).max() >= 100:  # 930 is 09:30
        width = 4 if text.str.len().max() <= 4 else 6
        text = text.str.zfill(width).str.replace(r"(\d\d)(?=\d)", r"\1:", regex=True)
    clock = clock_times(pa.array(text, pa.string())).take(codes)
    refuse_rows(column, clock.isna(), what="time of day")
    return clock.to_numpy()


def _mostly(holds: Callable[[str], object], texts: list[str]) -> bool:
    """Whether it holds of more than half. It stops once half have failed."""
    failures = (text for text in texts if not holds(text))
    return 2 * len(list(islice(failures, math.ceil(len(texts) / 2)))) < len(texts)
