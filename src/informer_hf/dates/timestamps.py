"""Turn one column of text, numbers or periods into timestamps, deciding its format from all of its values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from informer_hf.dates.order import read_dates
from informer_hf.dates.spellings import CLOCK, STAMP
from informer_hf.dates.zones import in_zone, offset_minutes
from informer_hf.tables.columns import plain_name
from informer_hf.tables.table import row_name

_DIGIT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EPOCH_UNITS = {"s": 1e8, "ms": 1e11, "us": 1e14, "ns": 1e17}  # early 1973 in each unit
_EPOCH_SPAN = 92  # that many times as much is the year 2261
FIRST_YEAR, LAST_YEAR = 1678, 2261  # what datetime64[ns] can hold
_STEP_NAMES = ("step", "steps", "timestep", "t", "index", "idx", "timeidx")


@dataclass(frozen=True)
class DateOptions:
    dayfirst: bool | None = None
    date_format: str | None = None
    freq: str | None = None  # picks the rows of a table that mixes years, quarters and months


def to_times(column: pd.Series, options: DateOptions) -> tuple[pd.Series, str]:
    """The column as datetime64[ns], or as int64 for plain steps, and a few words on how it was read."""
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pa.array(column).to_pandas(date_as_object=False).set_axis(column.index).rename(column.name)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    refuse_rows(column, pd.isna(column.array))
    if column.dtype.kind == "M":
        if column.array.unit != "ns":
            refuse_rows(column, ~column.dt.year.between(FIRST_YEAR, LAST_YEAR).to_numpy())
            column = column.dt.as_unit("ns")
        return column, f"dates in {column.array.tz}" if column.array.tz else "dates"
    codes, distinct = pd.factorize(column)
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.astype(distinct.categories.dtype)
    times, how = _parse_distinct(distinct, str(column.name), options)
    refuse_rows(column, times.isna()[codes], how)
    return pd.Series(times.take(codes), index=column.index, name=column.name), how


def refuse_rows(column: pd.Series, wrong: np.ndarray, how: str = "", what: str = "") -> None:
    """Raise an error that names the first row whose time cannot be read."""
    if not wrong.any():
        return
    position = int(wrong.argmax())
    value, where = column.iloc[position], row_name(column, position)
    if pd.isna(value):
        raise ValueError(f"Column {column.name!r} has no time in {where}. Fill it in or remove the row.")
    what = what or f"time between the years {FIRST_YEAR} and {LAST_YEAR}{f' (read as {how})' if how else ''}"
    raise ValueError(
        f"Column {column.name!r} has {str(value)!r} in {where}, which is not a valid {what}. Correct it, give the "
        "format with date_format (--date-format), or name the time's columns with timestamp_column (--timestamp)."
    )


def clock_times(text: pa.Array) -> pd.TimedeltaIndex:
    """Times of day as the time since midnight, so that 24:00 falls on the next day. NaT where there is none."""
    encoded = text.dictionary_encode()
    fields = encoded.dictionary.to_pandas().str.extract(rf"(?i)^\s*{CLOCK}\s*(?:-\s*\d+:\d\d.*)?$").astype(object)
    hour, minute = fields["hour"].astype(float), fields["minute"].astype(float).fillna(0)
    second = fields["second"].map(lambda cell: float(str(cell).replace(",", "."))).astype(float).fillna(0)
    half = fields["half"].map(lambda cell: {"a": 0, "p": 12}.get(str(cell)[0].lower())).astype(float)
    hour = hour.where(half.isna() | (hour > 12), hour % 12 + half)
    seconds = hour * 3600 + minute * 60 + second
    seconds = seconds.where((minute < 60) & (second < 60) & (seconds <= 86400))
    return pd.TimedeltaIndex(pd.to_timedelta((seconds * 1e9).round())).take(encoded.indices.to_numpy())


def _parse_distinct(values: pd.Index, name: str, options: DateOptions) -> tuple[pd.Index, str]:
    if values.dtype.kind in "iuf" and not options.date_format:
        return _from_numbers(pd.Index(values.to_numpy()), name)
    text = values.astype(str).str.strip()
    if options.date_format:
        zoned = "%z" in options.date_format
        times = pd.to_datetime(text, format=options.date_format, errors="coerce", utc=zoned)
        if zoned:
            zones = text.str.extract(r"([+-]\d\d:?\d\d)$", expand=False).fillna("Z")
            times = in_zone(times.tz_localize(None), zones.map(offset_minutes).to_numpy(float))
        return times, options.date_format
    head = text[:100].str
    are_numbers = head.fullmatch(r"-?\d+(\.\d+)?").all() or head.fullmatch(r"\d{1,3}").mean() > 0.5
    if are_numbers and not head.fullmatch(r"\d\d?\.\d{4}|(19|20)\d\d\.(0[1-9]|1[0-2])").all():
        numbers = pd.to_numeric(text, errors="coerce")
        return (numbers, "numbers") if numbers.hasnans else _from_numbers(numbers, name)
    return _from_text(pa.array(text, pa.string()), name, options.dayfirst)


def _from_numbers(numbers: pd.Index, name: str) -> tuple[pd.Index, str]:
    """Years, yyyymmdd and its kin, epoch numbers, spreadsheet day numbers, or plain steps."""
    name, low, high = plain_name(name), numbers.min(), numbers.max()
    middle = float(np.median(numbers)) if len(numbers) else 0.0
    whole = (numbers.to_numpy() % 1 == 0) if np.isfinite(numbers).all() else np.isfinite(numbers)
    if name not in _STEP_NAMES:
        if (low >= FIRST_YEAR and high <= LAST_YEAR) or ("year" in name and FIRST_YEAR <= middle <= LAST_YEAR):
            months = numbers.to_numpy(float) * 12  # R writes February 1949 as 1949.083
            valid = (abs(months - months.round()) < 0.1) & (numbers >= FIRST_YEAR) & (numbers < LAST_YEAR + 1)
            starts = (np.where(valid, months.round(), 1970 * 12) - 1970 * 12).astype(int).astype("datetime64[M]")
            return pd.DatetimeIndex(starts.astype("datetime64[ns]")).where(valid), "years"
        digits = str(int(middle)) if np.isfinite(middle) else ""
        if whole.all() and len(digits) in _DIGIT_FORMATS and digits[:2] in ("18", "19", "20"):
            text = numbers.astype(np.int64).astype(str)
            if len(digits) == 6 and ("week" in name or (numbers % 100).max() in (52, 53)):
                return pd.to_datetime(text + "1", format="%G%V%u", errors="coerce"), "year and ISO week"
            times = pd.to_datetime(text, format=_DIGIT_FORMATS[len(digits)], errors="coerce")
            times = times.where(text.str.len() == len(digits))
            if not times.hasnans or times.notna().mean() > 0.8:
                return times, _DIGIT_FORMATS[len(digits)]
        for unit, start in _EPOCH_UNITS.items():
            if start <= middle < start * _EPOCH_SPAN:
                times = pd.to_datetime(numbers.where(abs(numbers) < start * _EPOCH_SPAN), unit=unit, errors="coerce")
                return (times if whole.all() else times.round("us")), f"epoch {unit} in UTC"
        if low > 10_000 and high < 80_000 and ("dat" in name or not whole.all() or name in ("timestamp", "month")):
            return pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s"), "spreadsheet day numbers"
    return (numbers.astype(np.int64) if whole.all() else numbers.where(whole)), "whole-number steps"


def _from_text(text: pa.Array, name: str, dayfirst: bool | None) -> tuple[pd.Index, str]:
    """Read the date, the clock and the offset apart: each has few distinct values, even in a long file."""
    text = pc.replace_substring_regex(text, r"^(\d{8})T(\d\d)(\d\d)(\d\d)", r"\1T\2:\3:\4")
    parts = pc.extract_regex(text, STAMP)
    date = pc.coalesce(pc.struct_field(parts, "date"), text).dictionary_encode()
    clock, zone = (pc.struct_field(parts, field).fill_null("") for field in ("clock", "zone"))
    days, how = read_dates(date.dictionary.to_pylist(), name, dayfirst)
    times = days.take(date.indices.to_numpy()) + clock_times(pc.if_else(pc.equal(clock, ""), "0", clock))
    naive = pc.equal(zone, "").to_numpy(zero_copy_only=False)
    if naive.mean() >= 0.5:
        return times.where(naive), how if naive.all() else f"{how} without UTC offsets"
    zone = zone.dictionary_encode()
    offsets = np.array([offset_minutes(each) for each in zone.dictionary.to_pylist()])[zone.indices.to_numpy()]
    times = in_zone(times - pd.to_timedelta(offsets, unit="min"), offsets)
    changing = "changing " if len(set(offsets[~np.isnan(offsets)])) > 1 else ""
    return times, f"{how} with {changing}UTC offsets, kept in {times.tz}"
