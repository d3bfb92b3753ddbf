"""Parts of the time that were left out of the time column, and would be taken for ids or targets."""

import re
import warnings

import numpy as np
import pandas as pd

from informer_hf.dates.parts import part_named
from informer_hf.dates.spellings import MONTHS, looks_like_clock
from informer_hf.tables.columns import list_names, plain_name

SAMPLE_ROWS = 10_000
MOST_PARTS = 366
_TIME_WORDS = {"year", "season", "seas", "quarter", "qtr", "month", "week", "day", "hour", "hours", "period"}
_SEASONS = {"winter", "spring", "summer", "autumn", "fall"}
_NAMED_PARTS = (set(MONTHS), _SEASONS, {"q1", "q2", "q3", "q4"})
_NUMBERED_PART = re.compile(r"(h|he|hour|m|month|column|)\d\d?|[ivx]{1,4}")
_SERIES_WORD = re.compile(r"(?i)id$|code|store|shop|item|sku|product|series|sensor|station|region|site|meter")
_PARTS_OF_YEAR, _PARTS_OF_DAY = (4, 12, 52, 53), (24, 48, 96)


def check_ids(frame: pd.DataFrame, time: str, ids: list[str]) -> None:
    """Years with a 'Season' beside them are one series, not four. Only the user can say otherwise."""
    for name in ids:
        distinct = frame[name].dropna().unique()
        if not 1 < len(distinct) <= MOST_PARTS:
            continue
        values = {str(value).strip(" .").lower() for value in distinct}
        if _is_named_as_time(str(name)) or _are_named_parts(values) or _count_parts(str(name), values, frame[time]):
            raise ValueError(
                f"{name!r} tells apart rows of the same time, but it looks like a part of the time itself "
                f"({list_names(list(distinct), 3)}). If it is, name all the time's columns with timestamp_column "
                "(--timestamp), or give each row a full date. If it names series, pass it as id_column (--id)."
            )


def repeats_time(column: pd.Series, times: pd.Series) -> bool:
    """Whether numbers only say the time again: its year, its year with a fraction, its month, day or hour."""
    if times.dtype.kind != "M" or column.dtype.kind not in "iuf":
        return False
    stride = max(1, len(column) // SAMPLE_ROWS)
    whole = np.floor(column.iloc[::stride].to_numpy(float, na_value=np.nan))
    part = part_named(column.name) or "year"
    return np.array_equal(whole, getattr(times.iloc[::stride].dt, part, []))


def warn_of_time_across(targets: list[str], times: pd.Series) -> None:
    """Twelve numbered columns beside years may be months, and 24 beside days may be hours."""
    numbered = [name for name in targets if _NUMBERED_PART.fullmatch(plain_name(name))]
    if len(numbered) > 4 and _divides(len(numbered), times):
        warnings.warn(
            f"The {len(numbered)} columns {list_names(numbered, 3)} are read as separate targets. If they are steps "
            "of one series, name them as months (Jan) or as times of day (01:00).",
            stacklevel=2,
        )


def _is_named_as_time(name: str) -> bool:
    """'Time' does not count: offices write it in the corner of a table with time across, above the series' names."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)
    ends_in_time = len(words) in (1, 2) and words[-1].lower() in _TIME_WORDS
    return ends_in_time or part_named(name) not in (None, "clock")


def _are_named_parts(values: set[str]) -> bool:
    is_named = len(values) > 3 and any(values <= names for names in _NAMED_PARTS)
    return is_named or all(looks_like_clock(value) or re.fullmatch(r"[0-3]\d/[0-3]\d", value) for value in values)


def _count_parts(name: str, values: set[str], times: pd.Series) -> bool:
    """Whether values count from 0 or 1 through the parts of a year or of a day."""
    numbers = {value.lstrip("0") or "0" for value in values}
    counts = any(numbers == {str(first + at) for at in range(len(values))} for first in (0, 1))
    return counts and not _SERIES_WORD.search(name) and _divides(len(values), times)


def _divides(count: int, times: pd.Series) -> bool:
    if times.dtype.kind != "M":
        return False
    if count in _PARTS_OF_YEAR:
        return bool(times.dt.is_year_start.all())
    return count in _PARTS_OF_DAY and bool((times == times.dt.normalize()).all() and times.dt.day.nunique() > 2)
