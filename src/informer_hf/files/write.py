"""Write tables atomically as CSV, TSV, Parquet or xlsx."""

import csv
import gzip
import io
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xlsxwriter

from informer_hf.files.durable import replace_durably

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_DIGITS = 1_048_575, 16_384, 15
# Text that a spreadsheet would evaluate. A plain negative number is harmless.
_FORMULA = re.compile(r"(?!-[\d.]+$)\s*'*[=+\-@]")


def check_output(path: str | Path, inputs: Sequence[str | Path] = (), suffixes: Sequence[str] = TABLE_SUFFIXES) -> None:
    """Refuse, before any work is done, a path that cannot be written or that would overwrite an input."""
    path = Path(path)
    if not path.name.lower().endswith(tuple(suffixes)):
        raise ValueError(f"Cannot tell the format of {str(path)!r}. End its name with one of {', '.join(suffixes)}.")
    folder = path.resolve().parent
    if path.is_dir():
        raise IsADirectoryError(f"{str(path)!r} is a folder. Give the name of a file.")
    if not folder.is_dir():
        raise FileNotFoundError(f"The folder {str(path.parent)!r} does not exist. Create it or choose another.")
    if not os.access(folder, os.W_OK | os.X_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise PermissionError(f"There is no permission to write {str(path)!r}. Choose another place.")
    for source in inputs:
        if path.exists() and Path(source).exists() and path.samefile(source):
            raise ValueError(
                f"The output {str(path)!r} would overwrite the input {str(source)!r}. Choose another name."
            )


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """A temporary sibling with the same suffix, which replaces `path` if the block succeeds."""
    target = Path(path).resolve()  # write through a link, as a plain open() does
    temporary = target.with_name(f".{uuid.uuid4().hex[:12]}{''.join(Path(path).suffixes[-2:])}")
    try:
        yield temporary
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        replace_durably(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the frame, without its index, in the format that the suffix names."""
    check_output(path)
    name = Path(path).name.lower()
    with atomic_path(path) as temporary:
        if name.endswith(".parquet"):
            frame.rename(columns=str, copy=False).to_parquet(temporary, index=False)
        elif name.endswith(".xlsx"):
            _write_sheet(frame, temporary)
        else:
            separator = "\t" if name.endswith((".tsv", ".tsv.gz")) else ","
            with temporary.open("wb") as file:
                if name.endswith(".gz"):
                    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as packed:
                        _write_text(frame, packed, separator)
                else:
                    _write_text(frame, file, separator)


def csv_text(frame: pd.DataFrame) -> str:
    """The frame as `write_table` writes it to a .csv file."""
    buffer = io.BytesIO()
    _write_text(frame, buffer, ",")
    return buffer.getvalue().decode()


def printable(text: str) -> str:
    """Text for a terminal or a plot, with control characters other than tabs and line ends spelled out."""
    return re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]", lambda match: ascii(match[0])[1:-1], text)


def _write_text(frame: pd.DataFrame, file: io.BufferedIOBase, separator: str) -> None:
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(_guard(str(name)) for name in frame.columns)
    file.write(header.getvalue().encode())
    columns, needs_quotes = [], False
    for _, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            columns.append(pa.array(column, from_pandas=True))
            continue
        codes, distinct = pd.factorize(column)
        text = [_guard(value) for value in distinct.astype(str)]
        needs_quotes |= bool(re.search(f'["\r\n{separator}]', "".join(text)))
        columns.append(pa.array(text, pa.large_string()).take(pa.array(codes, mask=codes < 0)))
    # Arrow quotes all text or none of it.
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        delimiter=separator,
        batch_size=1 << 16,
        quoting_style="needed" if needs_quotes else "none",
    )
    pyarrow.csv.write_csv(pa.table(columns, names=[str(at) for at in range(len(columns))]), file, options)


def _guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. `read_table` takes it off again."""
    return "'" + text if _FORMULA.match(text) else text


def _write_sheet(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) > _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise ValueError(
            f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns, but this table has {len(frame):,} "
            f"and {frame.shape[1]:,}. Write .csv or .parquet instead."
        )
    with xlsxwriter.Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        columns = []
        for at, (name, column) in enumerate(frame.items()):
            sheet.write_string(0, at, str(name))
            values, number_format = _sheet_values(column)
            style = book.add_format({"num_format": number_format}) if number_format else None
            sheet.set_column(at, at, 25 if column.dtype.kind == "M" else max(12, len(str(name)) + 2))
            columns.append((values, style))
        for row in range(len(frame)):
            for at, (values, style) in enumerate(columns):
                if isinstance(values[row], str):
                    sheet.write_string(row + 1, at, values[row])  # never a formula or a link
                elif values[row] is not None:
                    sheet.write(row + 1, at, values[row], style)


def _sheet_values(column: pd.Series) -> tuple[list, str | None]:
    """A column's cells and their number format."""
    number_format = None
    # Sheets have no time zones and no dates before March 1900, so those go in as text.
    if column.dtype.kind == "M" and column.dt.tz is None and not (column < "1900-03-01").any():
        known = column.dropna()
        clock = " hh:mm:ss.000" if known.dt.microsecond.any() else " hh:mm:ss"
        number_format = "yyyy-mm-dd" + (clock if (known != known.dt.normalize()).any() else "")
        values = column
    elif column.dtype == np.float32:
        values = column.astype(str).astype(float)  # 0.1, not 0.10000000149
    else:
        is_rounded = column.dtype.kind in "iu" and (column.abs() >= 10**_SHEET_DIGITS).any()
        values = column if pd.api.types.is_numeric_dtype(column) and not is_rounded else column.astype(str)
    return values.astype(object).where(column.notna(), None).tolist(), number_format
