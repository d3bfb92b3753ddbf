"""Find or build the one time column of a table."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from informer_hf.dates.melting import melt
from informer_hf.dates.parts import (
    calendar_parts,
    clock_parts,
    holds_clock,
    holds_dates,
    holds_digit_dates,
    is_steady,
    join_parts,
    named_parts,
    nameless_parts,
    part_named,
    rows_of_one_period,
    sample_text,
)
from informer_hf.dates.series_rows import melt_series_rows
from informer_hf.dates.spellings import YEAR_IN_TEXT
from informer_hf.dates.timestamps import LAST_YEAR, DateOptions, to_times
from informer_hf.tables.columns import counts_rows, is_mostly_numbers, list_names, match_columns, plain_name
from informer_hf.tables.table import FILE_ROW, Table, row_name

_TIME_NAME = re.compile(
    r"(unix|epoch|utc|local|observation)?(date|time|datetime|timestamp|epoch)s?(utc|local|key|id|m?s|\(.*\))?"
    r"|ds|ts|dt|unix|datum|zeit|zeitstempel|fecha|timeperiod|yearmonth|yearweek|yyyymm(dd)?"
)
_STEP_NAME = re.compile(r"(time)?(steps?|index|idx)|t|period|day|week|month|quarter|hour")
_START = re.compile(r"(?i)start|begin|from|anfang|\bvon\b|début")
_MADE_HERE = (["date"], ["step"], ["timestamp"])  # a saved model asks for these of a file that lacks them
_ADVICE = "Name the time column with timestamp_column (--timestamp)."


def with_time_column(
    table: Table,
    names: Sequence[str] = (),
    id_names: Sequence[str] = (),
    options: DateOptions | None = None,
    measured: Sequence[str] = (),
) -> Table:
    """The table with its time in one column, and a note on where that came from.

    `measured` names targets and covariates. The caller's frame is not changed, but the result may share its data.
    """
    if table.time is not None:
        return table
    frame, options = table.frame, options or DateOptions()
    if len(frame) == 0:
        raise ValueError("The table has no rows.")
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()].unique()
        raise ValueError(f"Several columns are named {list_names(twice)}. Give them distinct names.")
    frame = _index_as_columns(frame)
    ids = match_columns(frame, id_names)
    is_absent = any(plain_name(name) not in map(plain_name, frame.columns) for name in names)
    if is_absent and len(names) > 1 and "timestamp" in frame.columns:  # `read_table` has joined them
        names, is_absent = ["timestamp"], False
    if names and not (is_absent and list(names) in _MADE_HERE):
        timed = _build(frame, named_parts(frame, match_columns(frame, names)), options)
    elif (melted := melt(frame, ids, options)) is not None:
        timed = melted
    else:
        parts = _find_parts(frame, ids, options)
        only_starts = all(_START.search(str(label)) for label in parts.values())
        by_rows = melt_series_rows(frame, ids) if only_starts else None
        if by_rows is None and not parts and list(names) != ["step"]:
            _check_nothing_is_a_time(frame, [*ids, *measured])
        timed = by_rows or _build(frame, parts, options)
        match_columns(timed.frame, [name for name in names if name != "step"])
    return replace(timed, notes=(*table.notes[:1], *timed.notes, *table.notes[1:]))


def is_time_name(label: Hashable) -> bool:
    return bool(_TIME_NAME.fullmatch(plain_name(label)))


def _index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """A shallow copy with the index levels that hold more than row numbers as columns."""
    frame, index = frame.copy(deep=False), frame.index
    if index.nlevels == 1 and index.name in (None, FILE_ROW) and index.dtype.kind in "iu":
        return frame
    frame.index = pd.RangeIndex(len(frame))
    for level in reversed(range(index.nlevels)):
        values = pd.Series(index.get_level_values(level))
        name = values.name
        if name is None:
            name = "timestamp" if holds_dates(values) else "step" if values.dtype.kind in "iu" else "series"
        if name not in frame.columns:
            frame.insert(0, name, values)
    return frame


def _find_parts(frame: pd.DataFrame, ids: list[str], options: DateOptions) -> dict[str, str]:
    """The columns that hold the time, by part. Empty if the table has no time at all."""
    labels = [label for label in frame.columns if label not in ids]
    kinds = {label: dtype.kind for label, dtype in frame.dtypes.items()}
    text = [label for label in labels if kinds[label] not in "iufb"]
    dates = [label for label in text if holds_dates(frame[label])]
    calendar = calendar_parts(frame, labels) or nameless_parts(frame, labels)
    if not dates and len(calendar) > 1:
        return calendar
    if not dates:
        named = [label for label in labels if is_time_name(label)]
        dates = sorted(named, key=lambda label: part_named(label) == "clock")[:1]
        digits = [label for label in labels[:3] if holds_digit_dates(frame[label])]
        # A last column that rises through 2000 is more likely the values than the years.
        dates = dates or [label for label in digits if label != labels[-1] or frame[label].max() > LAST_YEAR][:1]
    if dates:
        date = dates[0] if len(dates) == 1 else _finest(frame, dates)
        others = [label for label in labels if label != date and (label in text or part_named(label))]
        clock = clock_parts(frame, others)
        series = [*ids, *(label for label in text if clock and label != date and not holds_clock(frame[label]))]
        series = [label for label in series if label not in clock.values()]
        return {"date": date} | (clock if clock and _needs_clock(frame, date, clock, series, options) else {})
    if calendar:
        return {"date": calendar["year"]}
    for label in sorted(labels, key=lambda label: kinds[label] == "O"):
        name = plain_name(label)
        is_saved_index = name in ("index", "idx") and text and counts_rows(frame[label])
        # A lone 't' whose values repeat within a series is a temperature.
        is_temperature = name == "t" and frame.duplicated([label, *ids, *text]).any()
        if _STEP_NAME.fullmatch(name) and kinds[label] in "iuO" and not is_saved_index and not is_temperature:
            # Text with digits that changes whenever the counter does is the time itself, to be read or refused.
            numbered = [other for other in text if all(re.search(r"\d", cell) for cell in sample_text(frame[other]))]
            return {"date": next((other for other in numbered if _one_to_one(frame[label], frame[other])), label)}
    return {"date": text[0]} if text and options.date_format else {}


def _one_to_one(column: pd.Series, other: pd.Series) -> bool:
    return not is_mostly_numbers(other) and np.array_equal(pd.factorize(column)[0], pd.factorize(other)[0])


def _check_nothing_is_a_time(frame: pd.DataFrame, declared: list[str]) -> None:
    """Numbering the rows would hide a time that was not understood, or run several series together."""
    way_out = "If the rows are steps in order, pass timestamp_column='step' (--timestamp step)."
    free = [label for label in frame.columns if plain_name(label) not in map(plain_name, declared)]
    if len(dated := [label for label in free if YEAR_IN_TEXT.search(str(label))]) > 2:
        raise ValueError(f"Time seems to run across {list_names(dated, 2)}. Name them by their dates alone. {way_out}")
    for label, column in frame[free].items() if frame.shape[1] > 1 else ():
        is_flag = column.nunique() < 2 or column.isin([0, 1]).all()
        if not is_flag and (not is_mostly_numbers(column) or (is_steady(column) and not counts_rows(column))):
            raise ValueError(
                f"No time was found, but {label!r} looks like a time or a label ({str(column.iloc[0])!r} in "
                f"{row_name(column, 0)}). {_ADVICE[:-1]} and any date_format (--date-format), or the series with "
                f"id_column (--id). {way_out}"
            )


def _finest(frame: pd.DataFrame, dates: list[str]) -> str:
    """Of several date columns, the one that the others follow from, as a local date follows from a timestamp."""
    if f"{dates[0]} (2)" in dates and not frame[dates[0]].equals(frame[f"{dates[0]} (2)"]):
        raise ValueError(f"Two tables stand side by side, each with its own {dates[0]!r}. Put one under the other.")
    counts = {label: frame[label].nunique() for label in dates}
    finest = [label for label in dates if counts[label] == max(counts.values())]
    if len(finest) > 1:
        finest = [label for label in finest if is_time_name(label) or _START.search(str(label))][:1]
    if len(finest) == 1 and len(frame[dates].drop_duplicates()) == counts[finest[0]]:
        return finest[0]
    if len(named := [label for label in dates if is_time_name(label)]) == 1:
        return named[0]  # 'date' beside 'launch_date'
    raise ValueError(f"Several columns hold dates: {list_names(dates)}. {_ADVICE}")


def _needs_clock(
    frame: pd.DataFrame, date: str, clock: dict[str, str], series: list[str], options: DateOptions
) -> bool:
    """Whether the dates are whole days that the clock divides. A 'sunrise' beside daily rows is not the time."""
    first = next(iter(clock.values()))
    named = part_named(first) or _START.search(str(first)) or re.search(r"(?i)time|interval", str(first))
    if not named or not frame.duplicated([date, *series]).any():
        return False
    if frame[first].dtype.kind == "f" and part_named(first) == "clock":
        return False
    times = to_times(frame[date].drop_duplicates(), options)[0]
    return times.dtype.kind == "M" and bool((times == times.dt.normalize()).all())


def _build(frame: pd.DataFrame, parts: dict[str, str], options: DateOptions) -> Table:
    if not parts:
        if "step" in frame.columns:
            raise ValueError(f"No column holds dates or whole-number steps. {_ADVICE}")
        steps = frame.index.to_numpy(np.int64)
        if frame.index.name == FILE_ROW:  # an empty line is a missing step in a file of one column, else only spacing
            steps = steps - steps[0] if frame.shape[1] == 1 else np.arange(len(frame))
        frame.insert(0, "step", steps)
        return Table(frame, "step", notes=("no time column, so rows are numbered as steps",))
    labels = list(parts.values())
    if len(labels) == 1:
        chosen = rows_of_one_period(frame[labels[0]], options.freq)
        frame = frame if chosen.all() else frame[chosen].copy()
        column = frame[labels[0]]
        times, how = to_times(column, options)
        how += "" if chosen.all() else f", without {(~chosen).sum()} rows of other periods"
        if times is not column:
            frame[labels[0]] = times
        return Table(frame, labels[0], notes=(f"time in {labels[0]!r} as {how}",))
    times, how = join_parts(frame, parts, options)
    position = min(frame.columns.get_loc(label) for label in labels)
    frame = frame.drop(columns=labels)
    if "timestamp" in frame.columns:
        raise ValueError(f"Joining {list_names(labels)} makes a column 'timestamp', but there is one. Rename it.")
    frame.insert(position, "timestamp", times)
    return Table(frame, "timestamp", notes=(f"time in {list_names(labels)} as {how}",))
