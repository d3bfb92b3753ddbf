"""Parts of the time that were left out of the time column, and would be taken for ids or targets."""

import re
import warnings

import numpy as np
import pandas as pd

from informer_hf.dates.parts import part_named
from informer_hf.dates.spellings import MONTHS
from informer_hf.tables.columns import list_names, plain_name

SAMPLE_ROWS = 10_000
_TIME_WORDS = {"year", "season", "seas", "quarter", "qtr", "month", "week", "day", "hour", "period"}
_SEASONS = {"winter", "spring", "summer", "autumn", "fall"}
_NAMED_PARTS = (set(MONTHS), _SEASONS, {"q1", "q2", "q3", "q4"})
_NUMBERED_PART = re.compile(r"(h|he|hour|m|month|column|)\d\d?|[ivx]{1,4}")
_PARTS_OF_YEAR, _PARTS_OF_DAY = (12, 52, 53), (24, 48, 96)


def check_ids(frame: pd.DataFrame, time: str, ids: list[str]) -> None:
    """Years with a 'Season' beside them are one series, not four. Only the user can say otherwise."""
    for name in ids:
        distinct = frame[name].dropna().unique()
        if not 1 < len(distinct) <= max(_PARTS_OF_DAY):
            continue
        values = {str(value).strip(" .").lower() for value in distinct}
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", str(name))
        by_name = part_named(name) or (len(words) in (1, 2) and words[-1].lower() in _TIME_WORDS)
        by_values = len(values) > 3 and any(values <= names for names in _NAMED_PARTS)
        counts = {value.lstrip("0") for value in values} == {str(at + 1) for at in range(len(values))}
        divides_years = counts and len(values) in _PARTS_OF_YEAR and _are_years(frame[time])
        if by_name or by_values or divides_years:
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
    if times.dtype.kind != "M" or len(numbered) not in (*_PARTS_OF_YEAR, *_PARTS_OF_DAY):
        return
    are_days = bool((times == times.dt.normalize()).all())
    if _are_years(times) if len(numbered) in _PARTS_OF_YEAR else are_days:
        warnings.warn(
            f"The {len(numbered)} columns {list_names(numbered, 3)} are read as separate targets. If they are steps "
            "of one series, name them as months (Jan) or as times of day (01:00).",
            stacklevel=2,
        )


def _are_years(times: pd.Series) -> bool:
    return times.dtype.kind == "M" and bool(times.dt.is_year_start.all())
