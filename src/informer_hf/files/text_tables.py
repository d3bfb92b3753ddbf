"""Split delimited text and spreadsheets into columns of text under their header."""

import csv
import datetime
import io
import re
import zipfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from python_calamine import CalamineWorkbook

from informer_hf.dates.spellings import looks_like_date
from informer_hf.files.decoding import ENCODING_ADVICE, check_unpacked_size
from informer_hf.files.headers import SAMPLE_COLUMNS, SAMPLE_ROWS, Header, cell_kind, count_rows, data_rows, find_header
from informer_hf.tables.columns import list_names, plain_name

_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}
_SAMPLE_CHARACTERS = 2_000_000
_COVER_ROWS = 10  # a sheet with fewer rows of values may be a cover page


@dataclass(frozen=True)
class TextTable:
    cells: pa.Table
    rows: np.ndarray  # the row of the file, counted from 1, that each row of `cells` came from
    usual_decimal: str | None  # the decimal mark that the format implies
    notes: list[str]


def read_delimited(text: str, encoding: str, separator: str | None) -> TextTable:
    if "\0" in text[:4096].lstrip().partition("\n")[0]:
        raise ValueError(f"It has NUL bytes, so its suffix may be wrong. {ENCODING_ADVICE}")
    if text[:4096].lstrip().lower().startswith(("<!doctype", "<html", "<?xml")):
        raise ValueError("It is a web page or XML, not a table. Download the data as CSV or as a workbook.")
    declared = re.match(r'"?sep=(.)"?\s*$', text[:16].partition("\n")[0])
    separator = {"\\t": "\t", **{name: mark for mark, name in _SEPARATORS.items()}}.get(separator or "", separator)
    separator = separator or (declared[1] if declared else _find_separator(_first_lines(text)))
    if len(separator) != 1:
        raise ValueError(f"separator (--separator) must be one character, not {separator!r}.")
    name = _SEPARATORS.get(separator, repr(separator))
    if separator == " ":  # aligned columns, where a comment's mark is not a cell of its own
        text = re.sub(r'(?m)("[^"\n]*")|^ *([#%]) +|^ +| +(?=\r?$)|( ) +', r"\1\2\3", text)
    lines = _first_lines(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    sample: list[list[str]] = []
    ends = [0]  # the line on which each row ends
    for row in reader:
        sample.append([] if declared and not sample else row)
        ends.append(reader.line_num)
    header = find_header(sample)
    start = len("".join(lines[: ends[header.body]]).encode())
    cells, ragged = _split(pa.py_buffer(text.encode())[start:], separator, header.names)
    first_row = ends[header.body] + 1
    table = _trim(cells, header, first_row, "." if separator == "," else None, f"{name}-separated {encoding} text")
    width = len(header.names)
    for at in table.rows[np.isin(table.rows - first_row, list(ragged))]:
        if extra := separator.join(ragged[at - first_row][width:]).strip(separator + " "):
            raise ValueError(
                f"Row {at} has more cells than the header's {width}: {extra[:40]!r} is left over. Remove it or name "
                f"its column if it is a remark, put quotes around a value with a {name} in it, or pass the right "
                "separator (--separator)."
            )
        if separator == " ":
            raise ValueError(f"Row {at} has fewer than {width} cells, and spaces do not show which. Write NA there.")
    return table


def read_sheet(path: Path, sheet: str | int | None) -> TextTable:
    """The named sheet, or the first that has a table on it."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(sum(member.file_size for member in archive.infolist()))
    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        chosen = names if sheet is None else [name for name in names if plain_name(name) == plain_name(sheet)]
        chosen = chosen or [name for at, name in enumerate(names) if str(at) == str(sheet)]
        if not chosen:
            raise ValueError(f"There is no sheet {sheet!r}. Choose sheet (--sheet) from {list_names(names)}.")
        best: tuple[int, str, list[list[str]]] = (-1, "", [])
        for name in chosen:
            rows = _sheet_rows(book, name, has_merges=path.suffix.lower() != ".ods")
            size = sum(_count_values([row]) > 1 for row in rows[:SAMPLE_ROWS])
            best = max(best, (size, name, rows), key=lambda entry: entry[0])
            if size >= _COVER_ROWS:
                break
    _, name, rows = best
    header = find_header(rows[:SAMPLE_ROWS])
    note = f"sheet {name!r}" + (f" of {list_names(names, 5)}" if len(names) > 1 else "")
    return _trim(_from_rows(rows[header.body :], header.names), header, header.body + 1, ".", note)


def _sheet_rows(book: CalamineWorkbook, name: str, has_merges: bool) -> list[list[str]]:
    """The cells as text. A cell that is merged down several rows stands in each of them."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = [[_cell_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _first_lines(text: str) -> list[str]:
    lines = list(islice(io.StringIO(text[:_SAMPLE_CHARACTERS], newline=""), SAMPLE_ROWS))
    if lines and len(lines[0]) == _SAMPLE_CHARACTERS:
        raise ValueError(f"Its first line is longer than the limit of {_SAMPLE_CHARACTERS:,} characters.")
    return lines


def _count_values(rows: list[list[str]]) -> int:
    return sum(cell_kind(cell) in ("d", "n") for row in rows for cell in row[:SAMPLE_COLUMNS])


def _find_separator(lines: list[str]) -> str:
    """The separator that leaves the most dates and numbers whole. Counting marks is fooled by decimal commas."""
    lines = [line[:2000] for line in lines if line.strip()]
    has_one_name = bool(lines) and bool(re.fullmatch(r"\w+", lines[0].strip()))
    lines = lines[len(lines) // 3 :][-60:]
    if has_one_name and all(map(looks_like_date, lines)):  # times of events, where a space is only before the clock
        return ","
    scores: dict[str, int] = {}
    for mark in _SEPARATORS:
        rows = [row for row in csv.reader(lines, delimiter=mark, skipinitialspace=True) if len(row) > 1]
        if len(rows) * 2 > len(lines) and (mark != " " or not scores):
            scores[mark] = _count_values(rows)
    return max(scores, key=lambda mark: scores[mark], default=",")


def _split(data: pa.Buffer, separator: str, names: list[str]) -> tuple[pa.Table, dict[int, list[str]]]:
    """All cells as text, with short rows padded, and by position the rows with too few or too many cells."""
    if not data.size:
        return _from_rows([], names), {}
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    table = pyarrow.csv.read_csv(
        data,
        # Arrow numbers the rows only on one thread.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 25),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in ragged.values()]
    if ragged:
        positions = np.concatenate([np.delete(np.arange(len(table) + len(rows)), list(ragged)), list(ragged)])
        table = pa.concat_tables([table, _from_rows(rows, names)]).take(np.argsort(positions, kind="stable"))
    if len(table) and any(re.search(r"\n.*\d.*\n", column[-1].as_py()) for column in table.columns):
        raise ValueError(f"A quotation mark in data row {len(table)} is never closed. Close or remove it.")
    return table, dict(zip(ragged, rows, strict=True))


def _from_rows(rows: list[list[str]], names: list[str]) -> pa.Table:
    columns = [pa.array([row[at] if at < len(row) else "" for row in rows], pa.string()) for at in range(len(names))]
    return pa.table(columns, names=names)


def _trim(cells: pa.Table, header: Header, first_row: int, decimal: str | None, source: str) -> TextTable:
    keep, skipped = data_rows(cells, header) if len(cells) else (np.zeros(0, bool), [])
    if not keep.any():
        raise ValueError("It has a header but no rows of data.")
    notes = [source, "no header"] if header.row < 0 else [source]
    if above := (header.row if header.row >= 0 else header.body):
        notes.append(f"skipped {count_rows(above, 'title')}")
    if header.row >= 0 and (below := header.body - header.row - 1):
        notes.append(f"skipped {count_rows(below, 'units or empty')} under the header")
    cells = cells if keep.all() else cells.filter(keep)
    return TextTable(cells, np.flatnonzero(keep) + first_row, decimal, notes + skipped)


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        text = str(int(value)) if value.is_integer() else repr(value)
        # A fourth decimal keeps a real 13.718 from being taken for text with a thousands mark.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(value, str):
        return re.sub(r"^'+[=+\-@]", r"'\g<0>", value)  # in a sheet this apostrophe is no guard, so keep it
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
