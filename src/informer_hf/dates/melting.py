"""Turn tables that have time across the top into one row per series and time."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from informer_hf.dates.parts import holds_dates, is_steady, part_named, rows_of_one_period
from informer_hf.dates.spellings import MONTHS, PERIOD_LABEL, looks_like_clock, looks_like_date
from informer_hf.dates.timestamps import DateOptions, clock_times, to_times
from informer_hf.tables.columns import is_mostly_numbers, plain_name
from informer_hf.tables.table import FILE_ROW, Table

# Each kind of column, the month that each name starts with, and the fewest that make a grid.
_PARTS_OF_YEAR = (("months", MONTHS, 6), ("quarters", {"q1": 1, "q2": 4, "q3": 7, "q4": 10}, 4))
_FEWEST_CLOCKS = 12


def melt(frame: pd.DataFrame, ids: Sequence[str], options: DateOptions) -> Table | None:
    """The long form, with columns 'date' and 'value'. None if time does not run across."""
    labels = [label for label in frame.columns if label not in ids]
    across = {label: str(label) for label in labels if looks_like_date(str(label))}
    years = {label: match[1] for label in labels if (match := PERIOD_LABEL.fullmatch(str(label)))}
    if len(years) > 2:
        across = years | across if len(across) > 1 else years
    # Beside a real time column, labels such as 2001 or Q1-2024 are the names of series.
    if len(across) > 1 and not any(_is_time(frame[label]) for label in labels if label not in across):
        header = pd.Series([text.split(" [")[0] for text in across.values()], list(across), name="The header")
        header = header[rows_of_one_period(header, options.freq)]
        times, how = to_times(header.reset_index(drop=True), options)
        kept = _with_names(frame.drop(columns=list(across)), ids)
        tiled = pd.Index(times).take(np.tile(np.arange(len(header)), len(frame)))
        return stack(frame[header.index], kept, tiled, ids, f"dates as columns ({how})")

    year = next((label for label in labels if part_named(label) == "year"), None)
    for kind, known, fewest in _PARTS_OF_YEAR if year is not None else ():
        months = {label: known[word] - 1 for label in labels if (word := str(label).strip(" .").lower()) in known}
        is_grid = len(months) >= fewest and not any(_is_time(frame[label]) for label in labels if label != year)
        if is_grid and (starts := to_times(frame[year], options)[0]).dtype.kind == "M":
            grid = starts.to_numpy().astype("datetime64[M]")[:, None] + np.array(list(months.values()), "m8[M]")
            kept, how = _labels(frame, [*months, year], ids), f"years down and {kind} across"
            long = stack(frame[list(months)], kept, grid.ravel().astype("M8[ns]"), ids, how)
            return replace(long, frame=long.frame.dropna(subset="value"))  # months to come are blank

    clocks = [label for label in labels if looks_like_clock(str(label))]
    dates = [label for label in labels if holds_dates(frame[label])] if len(clocks) >= _FEWEST_CLOCKS else []
    if not dates:
        return None
    days, how = to_times(frame[dates[0]], options)
    clock = clock_times(pa.array([str(label) for label in clocks]))
    times = pd.DatetimeIndex(days).repeat(len(clocks)) + np.tile(clock, len(frame))
    kept = _labels(frame, [*clocks, dates[0]], ids)
    return stack(frame[clocks], kept, times, ids, f"days down ({how}) and times across")


def _is_time(column: pd.Series) -> bool:
    if part_named(column.name) == "year" or plain_name(column.name) in ("t", "step"):
        return holds_dates(column) or is_steady(column)
    return holds_dates(column) and column.nunique() > 1 and not re.search(r"(?i)start|launch|open", str(column.name))


def _labels(frame: pd.DataFrame, used: list, ids: Sequence[str]) -> pd.DataFrame:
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


def stack(
    values: pd.DataFrame, kept: pd.DataFrame, times: ArrayLike, ids: Sequence[str], how: str, time: str = "date"
) -> Table:
    """A row for each cell of `values`, beside its row of `kept`, whose index it keeps for errors to name."""
    if clash := {time, "value"} & set(kept.columns):
        raise ValueError(f"Time runs across this table, so the column name {clash.pop()!r} is needed. Rename it.")
    names = list(ids) or [label for label in kept if not is_mostly_numbers(kept[label])]
    kept = kept.copy()
    for label in names:
        if kept[label].hasnans:  # a country with no province is still a series
            kept[label] = kept[label].astype(object).where(kept[label].notna(), "").astype("category")
    long = kept.take(np.arange(len(kept)).repeat(values.shape[1]))
    long[time] = times
    long["value"] = values.to_numpy().ravel()
    return Table(long, time, names, "value", notes=(how,))
