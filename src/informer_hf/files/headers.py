"""Find the table among the rows of a file: its header, and the titles, totals and footnotes that are not data."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from informer_hf.dates.parts import part_named
from informer_hf.dates.spellings import PERIOD_LABEL, looks_like_clock, looks_like_date
from informer_hf.dates.time_column import is_time_name
from informer_hf.files.cells import ANY_NUMBER, tidy_text
from informer_hf.tables.columns import MISSING_WORDS

SAMPLE_ROWS = 300
SAMPLE_COLUMNS = 40
NAMELESS = "Unnamed: "
_FOOTER_ROWS, _LABEL_COLUMNS = 50, 8
_SURE_RUN = 5  # a shorter run of numbers, such as 1, 2, 3, could be data
TOTAL = re.compile(r"(?i)\b((sub|grand)?totale?s?|sum|summe|gesamt|insgesamt|average|avg|mean|min|max|count)\b")
_NOTE = re.compile(r"(?i)(sources?|notes?|generated|exported|created|printed|(last )?updated|rows|records)\b|[©*]|.*:$")
_COMMENT = re.compile(r"\s*(#(?![A-Z/0]+!|N/?A$)|%|//)")
_UNIT = re.compile(r"[\[(].*[\])]|(?i:units?|yyyy.*|dd.*yy.*)|[kMG]?Wh?|°.*|%|kg|mm|m/s|EUR|USD|pcs")


@dataclass(frozen=True)
class Header:
    names: list[str]
    row: int  # -1 if the file has no header
    body: int  # the first row below the header and its units
    key: int | None  # a column that holds a date or a number in nearly every data row
    key_is_time: bool = False


def cell_kind(cell: str) -> str:
    """'d' for a date, 'n' for a number or a time of day, 't' for text and '' for nothing."""
    cell = cell.strip()
    if cell.lower() in MISSING_WORDS:
        return ""
    if looks_like_date(cell):
        return "d"
    return "n" if ANY_NUMBER.fullmatch(cell) or looks_like_clock(cell) else "t"


def find_header(rows: list[list[str]]) -> Header:
    """Learn what a data row looks like from the sample, then look for the names above the first one."""
    first = next((at for at, row in enumerate(rows) if "".join(row).strip()), None)
    if first is None:
        raise ValueError("The file is empty.")
    width = min(SAMPLE_COLUMNS, max(map(len, rows)))
    kinds = np.array([[cell_kind(cell) for cell in (row + [""] * width)[:width]] for row in rows], dtype="U1")
    date, number, text = kinds == "d", kinds == "n", kinds == "t"
    valued = np.flatnonzero((date | number).any(axis=1))
    if not len(valued):
        return Header(_names(rows[first]), first, first + 1, None)
    typical = valued[(len(valued) + 1) // 3 :]  # without a header that has numbers among its names
    dates = np.flatnonzero((date[typical].mean(axis=0) > 0.5) | (date[valued].mean(axis=0) > 0.5))
    numbers = np.flatnonzero(number[typical].sum(axis=0) > text[typical].sum(axis=0))
    key = next(map(int, (*dates, *numbers)), None)
    filled = (kinds != "").sum(axis=1)
    usual = float(np.median(filled[typical]))
    if len(dates):
        is_data = date[:, dates[0]] & (filled >= min(2, usual))
    else:
        below_names = np.maximum.accumulate(text.sum(axis=1) >= usual)
        near_top = np.flatnonzero(number.sum(axis=1).cumsum() - number.sum(axis=1) <= 2 * len(numbers))
        across = next((int(at) for at in near_top if _time_runs_across(rows[at], below_names[at])), None)
        if across is not None and not any(_time_runs_across(row, False) for row in rows[across + 1 : across + 2]):
            return Header(_names(rows[across]), across, across + 1, key)
        is_data = number[:, numbers].sum(axis=1) * 2 > np.median(number[typical].sum(axis=1))
    start = int(is_data.argmax()) if is_data.any() else int(valued[0])
    # A row of numbers above the first date is a header of numbered columns, or data whose date cannot be read.
    has_values = number[:, numbers].any(axis=1) & ~text[:, numbers].any(axis=1) & (filled >= usual - 1)
    undated = [at for at in range(start) if has_values[at]] if len(dates) else []
    broken = [at for at in undated if not _names_numbered_columns(rows[at], int(dates[0]), is_alone=len(undated) == 1)]
    may_name = [at for at in range(start) if (text[at].any() or at in undated) and at not in broken]

    def merit(at: int) -> tuple[bool, bool, int, int]:
        cells = {cell.strip() for cell in rows[at][:width]} - {""}
        heads = rows[at][dates[0] : dates[0] + 1] if len(dates) else cells
        timed = any(is_time_name(cell) or part_named(cell) or cell == "Title" for cell in heads) and not date[at].any()
        units = any(_UNIT.fullmatch(cell) for cell in cells)
        # Of two rows that name the time, the lower one gives units. Otherwise the upper one is about the file.
        return timed, not units, len(cells) - int(number[at].sum() + date[at].sum()), -at if timed else at

    # Comments are prose, apart from a last run of them that has a word for each column.
    comments = [at for at in range(start) if rows[at] and _COMMENT.match(rows[at][0])]
    last_prose = max((at for at in comments if len(rows[at]) < usual or filled[at] > len(rows[start])), default=-1)
    above = [at for at in may_name if at > last_prose or at not in comments]
    # A title fills one cell. So does the header of two columns whose first is a nameless index.
    fewest_names = usual if usual < 2 else max(2, usual / 2)
    wide = [at for at in above if filled[at] >= fewest_names or (len(rows[at]) == 2 and not rows[at][0])]
    wide = wide or [at for at in above if len(rows[at]) == len(rows[start]) and all(rows[at])][-1:]
    if not wide:
        wordless = [int(at) for at in valued if len(rows[at]) == len(rows[start]) and not text[at].any()]
        start = min([start, *broken, *wordless])
        named_rows = text[start, 0] and not len(dates)  # series, which may differ in length
        width = max(map(len, rows[start:])) if named_rows else len(rows[start])
        return Header([f"column {at + 1}" for at in range(width)], -1, start, key, not named_rows)
    row = max(wide, key=merit)
    body = next((at for at in range(row + 1, start) if number[at].any() or date[at, dates].any()), start)
    names = _names(rows[row])
    times = [*dates, *(at for at in numbers if at < len(names) and (is_time_name(names[at]) or part_named(names[at])))]
    return Header(names, row, body, int(times[0]) if times else key, bool(times))


def data_rows(table: pa.Table, header: Header) -> tuple[np.ndarray, list[str]]:
    """Which rows below the header are data, and a note on each kind of row that is left out."""
    if header.key is None or header.key >= table.num_columns:
        return np.any([pc.not_equal(column, "").to_numpy() for column in table.columns], axis=0), []
    key = table.column(header.key)
    # A key that starts with a digit is data, except among the last rows, where footnotes are numbered.
    suspect = ~pc.ascii_is_decimal(pc.utf8_slice_codeunits(key, 0, 1)).to_numpy()
    suspect[-_FOOTER_ROWS:] = True
    odd = [cell for cell in pc.unique(key.filter(suspect)).to_pylist() if cell_kind(cell) in ("", "t")]
    suspect[suspect] = pc.is_in(key.filter(suspect), pa.array(odd, pa.string())).to_numpy()
    last_data = len(table) - 1 - int((~suspect)[::-1].argmax())
    keep = ~suspect
    skipped: dict[str, list[str]] = {}
    columns = [column.to_pylist() for column in table.filter(suspect).columns]
    labels: set[str] = set()  # the first cells of suspect rows that rows of data have too
    for column in table.columns[:_LABEL_COLUMNS] if suspect.any() else ():
        shared = pc.is_in(column, pc.unique(column.filter(suspect))).to_numpy() & ~suspect
        labels.update(map(str.strip, pc.unique(column.filter(shared)).to_pylist()))
    for at, row in zip(np.flatnonzero(suspect), zip(*columns, strict=True), strict=True):
        cells = [cell.strip() for cell in row if cell.strip()]
        kind = _non_data(cells, header, labels, bool(at > last_data)) if cells else "empty"
        keep[at] = kind is None
        if kind and cells:
            skipped.setdefault(kind, []).append(cells[0])
    return keep, [f"skipped {count_rows(len(found), kind)} ({found[0][:40]!r})" for kind, found in skipped.items()]


def count_rows(count: int, kind: str) -> str:
    return f"{count} {kind} row{'' if count == 1 else 's'}"


def _non_data(cells: list[str], header: Header, labels: set[str], at_end: bool) -> str | None:
    """What a row with no date or number in its key column is. None keeps it, to be read or refused as data.

    A word explains a row only where rows have times and this one has none, and never if it names a series.
    """
    if cells == [name for name in header.names if not name.startswith(NAMELESS)]:
        return "repeated header"
    has_numbers = any(cell_kind(cell) == "n" for cell in cells)
    if has_numbers and not header.key_is_time:
        return None
    words = ["" if cell in labels else cell for cell in cells[:3]]
    if _COMMENT.match(words[0]):
        return "comment"
    if has_numbers and any(map(TOTAL.search, words)):
        return "total"
    return "footer" if at_end and (_NOTE.match(words[0]) or not has_numbers) else None


def _names_numbered_columns(row: list[str], date: int, is_alone: bool) -> bool:
    """Whether a row such as `day,101,102` or `,0,1,2` is a header, and not data with a broken or missing date."""
    if name := "".join(row[date : date + 1]).strip():
        return is_time_name(name) or (is_alone and cell_kind(name) == "t" and not re.search(r"\d\d|^\d", name))
    labels = [int(cell) for cell in row if cell.isdecimal()]
    return labels == [0] or (len(labels) == len(row) - 1 > 1 and labels == sorted(set(labels)))


def _time_runs_across(row: list[str], below_names: bool) -> bool:
    """Whether a row holds dates, or its numbers are periods in order, or they count up from 0 or 1."""
    cells = [cell.strip() for cell in row[:SAMPLE_COLUMNS]]
    numbers = [cell for cell in cells if cell_kind(cell) == "n"]
    if len(numbers) >= (_SURE_RUN if below_names else 3) and all(map(PERIOD_LABEL.fullmatch, numbers)):
        return sorted(set(numbers)) in (numbers, numbers[::-1])
    counts = any(numbers == [str(first + at) for at in range(len(numbers))] for first in (0, 1))
    dated = sum(cell_kind(cell) == "d" for cell in cells)
    return (counts and len(numbers) >= _SURE_RUN and not below_names) or dated > 2 or (dated == 2 and len(cells) <= 4)


def _names(row: list[str]) -> list[str]:
    names = [" ".join(tidy_text(cell).split()) or f"{NAMELESS}{at}" for at, cell in enumerate(row)]
    names[0] = re.sub(r"^(#\s*|%)(?=\w)(?!of\b)", "", names[0])
    repeats = pd.Series(names).groupby(names).cumcount()
    return [f"{name} ({earlier + 1})" if earlier else name for name, earlier in zip(names, repeats, strict=True)]
