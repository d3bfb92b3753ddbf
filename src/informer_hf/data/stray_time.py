"""Parts of the time that were left out of the time column, and would be taken for ids or targets."""

import re
import warnings

import numpy as np
import pandas as pd

from informer_hf.dates.parts import part_named
from informer_hf.dates.spellings import MONTHS
from informer_hf.tables.columns import list_names, plain_name

SAMPLE_ROWS = 10_000
_TIME_WORD = re.compile(r"(?i)^(([a-z]+[ _])?(year|seas(on)?|quarter|qtr|month|week|day|hours?)|[a-z _]*period)$")
_PART_WORDS = {*MONTHS, "winter", "spring", "summer", "autumn", "fall", "q1", "q2", "q3", "q4"}
_CLOCK_OR_DAY = re.compile(r"\d\d?(:\d\d|h\d\d|\s*[ap]m$)|([0-3]\d/[01]\d|[01]\d/[0-3]\d)$")
_NUMBERED_PART = re.compile(r"(h|he|hour|m|month|column|)\d\d?|[ivx]{1,4}")
_SERIES_WORD = re.compile(
    r"(?i)id$|code|name|store|shop|item|sku|product|series|sensor|station|site|meter|machine|firm|group|categor"
    r"|region|area|zone|city|state|province|country"
)
_PARTS_OF_YEAR, _PARTS_OF_DAY = (4, 12, 52, 53), (24, 48, 96)


def check_ids(frame: pd.DataFrame, time: str, ids: list[str]) -> None:
    """Years with a 'Season' beside them are one series, not four. Only the user can say otherwise."""
    for name in ids:
        if _is_part_of_time(frame[name], frame[time]):
            raise ValueError(
                f"{name!r} tells apart rows of the same time, but it looks like a part of the time itself "
                f"({list_names(list(frame[name].unique()), 3)}). If it is, name all the time's columns with "
                "timestamp_column (--timestamp), or give each row a full date. If it names series, pass it as "
                "id_column (--id)."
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


def _is_part_of_time(column: pd.Series, times: pd.Series) -> bool:
    """By its name or its words, or in any language because its values take turns to fill each year or day."""
    name = str(column.name)
    if _SERIES_WORD.search(name) and not _TIME_WORD.search(name):
        return False
    values = [str(value).strip(" .").lower() for value in column.dropna().unique()]
    if len(values) < 2:
        return False
    numbers = sorted(re.sub(r"\D", "", value).zfill(3) for value in values)
    counts = any(numbers == [f"{first + at:03}" for at in range(len(values))] for first in (0, 1))
    is_named = bool(_TIME_WORD.search(name)) or (counts and part_named(name) is not None)
    is_spelled = all(map(_CLOCK_OR_DAY.match, values)) or (len(values) > 3 and set(values) <= _PART_WORDS)
    takes_turns = _divides(len(values), times) and (column != column.shift()).mean() > 0.5
    may_be_months = len(values) == 12 and values != sorted(values)  # lists of series tend to be in alphabetical order
    return is_named or is_spelled or (takes_turns and (counts or may_be_months))


def _divides(count: int, times: pd.Series) -> bool:
    if times.dtype.kind != "M":
        return False
    if count in _PARTS_OF_YEAR:
        return bool(times.dt.is_year_start.all())
    return count in _PARTS_OF_DAY and bool((times == times.dt.normalize()).all() and times.dt.day.nunique() > 2)
