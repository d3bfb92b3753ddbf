"""Turn tables that have time across the top into one row per series and time."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from informer_hf.dates.parts import holds_dates, part_named
from informer_hf.dates.spellings import MONTHS, looks_like_clock, looks_like_date
from informer_hf.dates.timestamps import DateOptions, clock_times, to_times
from informer_hf.tables.columns import is_mostly_numbers
from informer_hf.tables.table import FILE_ROW, Table

# The fewest columns that make a grid of months, or of times of day.
_FEWEST_MONTHS, _FEWEST_CLOCKS = 6, 12


def melt(frame: pd.DataFrame, ids: Sequence[str], options: DateOptions) -> Table | None:
    """The long form, with columns 'date' and 'value'. None if time does not run across."""
    labels = [label for label in frame.columns if label not in ids]
    across = [label for label in labels if looks_like_date(str(label))]
    years = [label for label in labels if re.fullmatch(r"(1[89]|20)\d\d(\d{4})?(\.0)?( \[YR\d+\])?", str(label))]
    if len(across) < 2 and len(years) > 2:
        across = years
    rest = [label for label in labels if label not in set(across)] if len(across) > 1 else labels
    # Beside a real time column, labels such as 2001 or Q1-2024 are the names of series.
    if len(across) > 1 and not (frame.index.dtype.kind == "M" or any(_is_time(frame[label]) for label in rest)):
        header = pd.Series([str(label).split(" [")[0] for label in across], name="header")
        times, how = to_times(header, options)
        kept = _with_names(frame.drop(columns=across), ids)
        tiled = pd.Index(times).take(np.tile(np.arange(len(across)), len(frame)))
        return _stack(frame[across], kept, tiled, ids, f"dates as columns ({how})")

    months = [label for label in labels if str(label).strip(" .").lower() in MONTHS]
    year = next((label for label in labels if part_named(label) == "year"), None)
    if len(months) >= _FEWEST_MONTHS and year is not None:
        starts = to_times(frame[year], options)[0]
        if starts.dtype.kind == "M":
            numbers = np.array([MONTHS[str(label).strip(" .").lower()] - 1 for label in months])
            grid = starts.to_numpy().astype("datetime64[M]")[:, None] + numbers
            kept = _labels(frame, [*months, year], ids)
            long = _stack(frame[months], kept, grid.ravel().astype("M8[ns]"), ids, "years down and months across")
            # The months that have not happened yet are blank.
            return replace(long, frame=long.frame.dropna(subset="value", ignore_index=True))

    clocks = [label for label in labels if looks_like_clock(str(label))]
    if len(clocks) < _FEWEST_CLOCKS:
        return None
    date = next((label for label in labels if holds_dates(frame[label])), None)
    if date is not None:
        days, how = to_times(frame[date], options)
        clock = clock_times(pa.array([str(label) for label in clocks]))
        times = pd.DatetimeIndex(days).repeat(len(clocks)) + np.tile(clock, len(frame))
        kept = _labels(frame, [*clocks, date], ids)
        return _stack(frame[clocks], kept, times, ids, f"days down ({how}) and times across")
    return None


def with_melted_roles(table: Table) -> Table:
    """Recognise what `melt` made earlier: labels with a row for every date, then 'date' and 'value'."""
    frame = table.frame
    if list(frame.columns[-2:]) != ["date", "value"] or table.time != "date":
        return table
    labels = [label for label in frame.columns[:-2] if not is_mostly_numbers(frame[label])]
    series = len(frame[labels].drop_duplicates()) if labels else 1
    if series * frame["date"].nunique() != len(frame):
        return table
    described = len(frame.iloc[:, :-2].drop_duplicates()) if frame.shape[1] > 2 else 1
    return replace(table, ids=labels, target="value") if described == series else table


def _is_time(column: pd.Series) -> bool:
    return holds_dates(column) and column.nunique() > 1 and not re.search(r"(?i)start|launch|open", str(column.name))


def _labels(frame: pd.DataFrame, used: list[str], ids: Sequence[str]) -> pd.DataFrame:
    """The columns that name a series. Other numbers beside such a grid are its totals and means."""
    rest = frame.drop(columns=used)
    return rest[[label for label in rest if label in ids or not is_mostly_numbers(rest[label])]]


def _with_names(kept: pd.DataFrame, ids: Sequence[str]) -> pd.DataFrame:
    """Each row is a series, so something has to tell the rows apart: text, the index, or the first column."""
    if ids or len(kept) == 1 or not all(is_mostly_numbers(kept[label]) for label in kept):
        return kept
    if len(kept.columns) and kept.iloc[:, 0].is_unique and kept.index.dtype.kind == "i":
        return kept.astype({kept.columns[0]: "category"})
    rows = np.arange(len(kept)) if kept.index.name == FILE_ROW else kept.index
    return kept.assign(series=pd.Categorical(rows))


def _stack(
    values: pd.DataFrame, kept: pd.DataFrame, times: pd.Index | np.ndarray, ids: Sequence[str], how: str
) -> Table:
    if clash := {"date", "value"} & set(kept.columns):
        raise ValueError(f"Time runs across this table, so the column name {clash.pop()!r} is needed. Rename it.")
    names = list(ids) or [label for label in kept if not is_mostly_numbers(kept[label])]
    kept = kept.copy()
    for label in names:
        if kept[label].hasnans:  # a country with no province is still a series
            kept[label] = kept[label].astype(object).where(kept[label].notna(), "").astype("category")
    long = kept.take(np.arange(len(kept)).repeat(values.shape[1])).reset_index(drop=True)
    long["date"] = times
    long["value"] = values.to_numpy().ravel()
    return Table(long, "date", names, "value", notes=(how,))
