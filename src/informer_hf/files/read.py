"""Read a user's file into a tidy frame with one time column."""

import csv
import io
import lzma
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError

from informer_hf.dates.parts import holds_dates, holds_digit_dates
from informer_hf.dates.time_column import with_time_column
from informer_hf.dates.timestamps import DateOptions
from informer_hf.files.cells import type_columns
from informer_hf.files.decoding import COMPRESSED, read_text
from informer_hf.files.headers import NAMELESS, TOTAL
from informer_hf.files.text_tables import TextTable, read_delimited, read_sheet
from informer_hf.files.tsf import is_tsf, read_tsf
from informer_hf.tables.columns import as_list, counts_rows, is_mostly_numbers, list_names, plain_name
from informer_hf.tables.table import FILE_ROW, Table

_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREADABLE = (ValueError, EOFError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile, CalamineError)


@dataclass(frozen=True)
class ReadOptions:
    """`read_table`'s keywords, and the columns that are known to be targets or covariates, and so are no time."""

    timestamp_column: str | Sequence[str] | None = None
    id_column: str | Sequence[str] | None = None
    dates: DateOptions = field(default_factory=DateOptions)
    decimal: str | None = None
    missing_values: Sequence[str | float] = ()
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    measured: Sequence[str] = ()


def read_table(
    path: str | PathLike[str],
    *,
    timestamp_column: str | Sequence[str] | None = None,
    id_column: str | Sequence[str] | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    missing_values: Sequence[str | float] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    freq: str | None = None,
) -> pd.DataFrame:
    """Read delimited text, a spreadsheet, Parquet, JSON Lines or .tsf into a frame with one time column.

    Whatever is not given is decided from the whole file. Where two readings remain, the error names the option
    that settles it.

    Args:
        path: The file. Its suffix names the format, and any compression.
        timestamp_column: The column that holds the time, or the columns that hold its parts.
        id_column: The columns that tell series apart. Their values are kept as typed.
        dayfirst: Whether 01/02/2024 is 1 February.
        date_format: The `strptime` codes of the time column.
        decimal: The decimal mark, "." or ",".
        missing_values: Words or numbers that mean that there is no value, such as -200.
        sheet: The name or position of a workbook's sheet. By default, the first with a table on it.
        encoding: The encoding of text that is not UTF-8 and has no byte-order mark, such as "cp1252".
        separator: The character between cells.
        freq: Which rows to read where years, quarters and months are mixed: "YS", "QS" or "MS".

    Returns:
        The rows in file order, with the time as datetime64[ns] or as int64 steps. `attrs["reading"]` says how the
        file was read, and `attrs["timestamp_column"]` names the time column. Neither is ever read back.
    """
    dates = DateOptions(dayfirst, date_format, freq)
    options = ReadOptions(timestamp_column, id_column, dates, decimal, missing_values, sheet, encoding, separator)
    table = read_file(path, options)
    table.frame.index = pd.RangeIndex(len(table.frame))
    table.frame.attrs = {"reading": table.reading, "timestamp_column": table.time}
    return table.frame


def read_file(path: str | PathLike[str], options: ReadOptions) -> Table:
    """`read_table`, with what the layout showed and with the file's row numbers as the index."""
    path = Path(path).expanduser()
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"decimal (--decimal) must be '.' or ',', not {options.decimal!r}.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {str(path)!r}. Check the path.")
    names, ids = as_list(options.timestamp_column), as_list(options.id_column)
    missing = [str(value).strip() for value in as_list(options.missing_values)]
    try:
        table = _tidy(_read(path, options, ids, missing), [*names, *ids], missing)
        return _finish(with_time_column(table, names, ids, options.dates, options.measured), ids)
    except _UNREADABLE as error:
        raise ValueError(f"Cannot read {path.name}: {' '.join(str(error).split())}") from error
    except OSError as error:
        raise OSError(f"Cannot read {path.name}: {error.strerror or ' '.join(str(error).split())}") from error


def _read(path: Path, options: ReadOptions, ids: list[str], missing: list[str]) -> Table:
    suffix = (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()
    if path.is_file() and not path.stat().st_size:
        raise ValueError("The file is empty.")
    if suffix in (".parquet", ".pq"):
        return Table(pd.read_parquet(path), notes=("Parquet",))
    if suffix in _SPREADSHEETS:
        return _typed(read_sheet(path, options.sheet), options, ids, missing)
    text, encoding = read_text(path, options.encoding)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _read_json(text)
    if is_tsf(text):
        return read_tsf(text)
    return _typed(read_delimited(text, encoding, options.separator), options, ids, missing)


def _read_json(text: str) -> Table:
    lines = not text.lstrip().startswith("[")
    frame = pd.read_json(io.StringIO(text), lines=lines, dtype=False, convert_dates=False, precise_float=True)
    if nested := [name for name in frame if isinstance(frame[name].iloc[0], list | dict)]:
        raise ValueError(f"{list_names(nested, 3)} holds lists or objects. Give a flat record for each row.")
    return Table(frame, notes=("JSON",))


def _typed(text: TextTable, options: ReadOptions, ids: list[str], missing: list[str]) -> Table:
    as_typed = {name for name in text.cells.column_names if plain_name(name) in map(plain_name, ids)}
    iso_dates = options.dates.date_format is None
    columns, mark = type_columns(text.cells, as_typed, options.decimal, text.usual_decimal, missing, iso_dates)
    frame = pd.DataFrame(columns).set_axis(pd.Index(text.rows, name=FILE_ROW), copy=False)
    return Table(frame, notes=(*text.notes, f"decimal mark {mark!r}") if mark else tuple(text.notes))


def _tidy(table: Table, named: list[str], missing: list[str]) -> Table:
    """Blank the declared missing values, then drop the rows and columns that hold nothing."""
    frame, notes = table.frame, list(table.notes)
    frame.columns = [str(label).strip() for label in frame.columns]
    free = [label for label in frame.columns if plain_name(label) not in map(plain_name, named)]
    if missing:
        numbers = pd.to_numeric(pd.Series(missing).str.replace(",", "."), errors="coerce").dropna().tolist()
        for label in free:
            if frame[label].dtype.kind in "iufO" and (found := frame[label].isin([*numbers, *missing])).any():
                frame[label] = frame[label].mask(found)
    present = frame.notna()
    empty = [label for label in frame.columns[~present.any()] if label in free]
    if named_empty := [label for label in empty if not label.startswith(NAMELESS)]:
        notes.append(f"dropped empty {list_names(named_empty, 3)}")
    frame = frame.drop(columns=empty) if empty else frame
    rows = present.to_numpy().any(axis=1)
    # With no time column a row's place is its time, so a missing value in a lone column keeps its row.
    frame = frame if rows.all() or frame.shape[1] == 1 else frame[rows]
    frame = _name_or_drop(frame, notes)
    return replace(table, frame=frame, notes=tuple(notes))


def _name_or_drop(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Nameless columns on the left are an index of times or labels. Other nameless ones go."""
    nameless = [label for label in frame.columns if label.startswith(NAMELESS)]
    index = [label for label, place in zip(nameless, frame.columns, strict=False) if label == place]
    index = [label for label in index if not counts_rows(frame[label])]
    names = {}  # other numbers stay nameless, until `_finish` knows that they are not the time
    if len(index) > 1 and not frame[index[0]].is_unique:
        names = {label: f"column {at + 1}" for at, label in enumerate(index)}
    elif index and (holds_dates(frame[index[0]]) or holds_digit_dates(frame[index[0]])):
        names = {index[0]: "timestamp"}
    elif index and not is_mostly_numbers(frame[index[0]]):
        names = {index[0]: "series"}
    if dropped := [label for label in nameless if label not in index]:
        notes.append(f"dropped {len(dropped)} nameless column{'s' if len(dropped) > 1 else ''}")
    frame.columns = [label if names.get(label) in frame else names.get(label, label) for label in frame.columns]
    return frame.drop(columns=dropped) if dropped else frame


def _finish(table: Table, ids: list[str]) -> Table:
    """Leave one time column, and point out labels that may not be series of their own."""
    frame, notes = table.frame, list(table.notes)
    kept = {plain_name(name) for name in (table.time, *ids, *(table.ids or ()))}
    if nameless := [label for label in frame if label.startswith(NAMELESS) and plain_name(label) not in kept]:
        notes.append("dropped the nameless index")
        frame = frame.drop(columns=nameless)
    others = [label for label, dtype in frame.dtypes.items() if dtype.kind in "MO"]
    if dates := [label for label in others if plain_name(label) not in kept and holds_dates(frame[label])]:
        notes.append(f"dropped the other dates in {list_names(dates, 3)}")
        frame = frame.drop(columns=dates)
    for label in frame.columns[(frame.dtypes == "category") | frame.columns.isin(table.ids or [])]:
        names = frame[label].astype("category").cat.categories.astype(str)
        if totals := [name for name in names if TOTAL.search(name)]:
            notes.append(f"kept {list_names(totals, 3)} in {label!r}, which may sum up other rows")
    return replace(table, frame=frame, notes=tuple(notes))
