"""Find the table among the rows of a file: its header, and the titles, totals and footnotes that are not data."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from informer_hf.dates.parts import part_named
from informer_hf.dates.spellings import looks_like_clock, looks_like_date
from informer_hf.dates.time_column import is_time_name
from informer_hf.files.cells import looks_like_number, unguard
from informer_hf.tables.columns import MISSING_WORDS

SAMPLE_ROWS = 300
SAMPLE_COLUMNS = 40
NAMELESS = "Unnamed: "
_FOOTER_ROWS = 50
_TOTAL = re.compile(r"(?i)\b((sub|grand)?totale?s?|sum|summe|gesamt|insgesamt|average|avg|mean|min|max|count)\b")
_NOTE = re.compile(r"(?i)(source|note|generated|exported|created|printed|updated|last|rows|records|©|\*)|.*:$")
_UNIT = re.compile(r"[\[(].*[\])]|(?i:units?|yyyy.*|dd.*yy.*)|[kMG]?Wh?|°.*|%|kg|mm|m/s|EUR|USD|pcs")


@dataclass(frozen=True)
class Header:
    names: list[str]
    row: int  # -1 if the file has no header
    body: int  # the first row below the header and its units
    key: int | None  # a column that holds a date or a number in every data row


def cell_kind(cell: str) -> str:
    """'d' for a date, 'n' for a number or a time of day, 't' for text and '' for nothing."""
    cell = cell.strip()
    if cell.lower() in MISSING_WORDS:
        return ""
    if looks_like_date(cell):
        return "d"
    return "n" if looks_like_number(cell) or looks_like_clock(cell) else "t"


def find_header(rows: list[list[str]]) -> Header:
    """Learn what a data row looks like from the sample, then look for the names above the first one."""
    if not any(cell.strip() for row in rows for cell in row):
        raise ValueError("The file is empty.")
    width = min(SAMPLE_COLUMNS, max(map(len, rows)))
    kinds = np.array([[cell_kind(cell) for cell in (row + [""] * width)[:width]] for row in rows], dtype="U1")
    date, number, text = kinds == "d", kinds == "n", kinds == "t"
    valued = np.flatnonzero((date | number).any(axis=1))
    if not len(valued):
        first = next(at for at, row in enumerate(rows) if any(cell.strip() for cell in row))
        return Header(_names(rows[first]), first, first + 1, None)
    typical = valued[len(valued) // 3 :]
    dates = np.flatnonzero((date[typical].mean(axis=0) > 0.5) | (date[valued].mean(axis=0) > 0.5))
    numbers = np.flatnonzero(number[typical].sum(axis=0) > text[typical].sum(axis=0))
    key = next(map(int, (*dates, *numbers)), None)
    filled = (kinds != "").sum(axis=1)
    usual = float(np.median(filled[typical]))
    if len(dates):
        is_data = date[:, dates[0]] & (filled >= min(2, usual))
    else:
        across = next((at for at, row in enumerate(rows) if _time_runs_across(row)), None)
        alone = across is not None and not any(map(_time_runs_across, rows[across + 1 : across + 2]))
        if across is not None and alone and number[:across].sum() <= 2 * len(numbers):
            return Header(_names(rows[across]), across, across + 1, key)
        is_data = number[:, numbers].sum(axis=1) * 2 > np.median(number[typical].sum(axis=1))
    start = int(is_data.argmax()) if is_data.any() else int(valued[0])

    def merit(at: int) -> tuple[bool, bool, int, int]:
        cells = {cell.strip() for cell in rows[at][:width]} - {""}
        timed = any(is_time_name(cell) or part_named(cell) or cell == "Title" for cell in cells) and not date[at].any()
        units = any(_UNIT.fullmatch(cell) for cell in cells)
        # Of two rows that name the time, the lower one gives units. Otherwise the upper one is about the file.
        return timed, not units, len(cells) - int(number[at].sum() + date[at].sum()), -at if timed else at

    # A title fills one cell. So does the header of two columns whose first is a nameless index.
    fewest_names = usual if usual < 2 else max(2, usual / 2)
    wide = [at for at in range(start) if filled[at] >= fewest_names or _is_index_header(rows[at])]
    if not wide:
        wide = [at for at in range(start) if len(rows[at]) == len(rows[start]) and filled[at]][-1:]
    if not wide:
        return Header([f"column {at + 1}" for at in range(len(rows[start]))], -1, start, key)
    row = max(wide, key=merit)
    body = next((at for at in range(row + 1, start) if number[at].any() or date[at, dates].any()), start)
    commented = rows[row][0] == "#" and len(rows[row]) > len(rows[start])
    return Header(_names(rows[row][1:] if commented else rows[row]), row, body, key)


def data_rows(table: pa.Table, header: Header) -> tuple[np.ndarray, list[str]]:
    """Which rows below the header are data, and a note on each kind of row that is left out."""
    keep = np.ones(len(table), bool)
    if header.key is None or header.key >= table.num_columns:
        return np.any([pc.not_equal(column, "").to_numpy() for column in table.columns], axis=0), []
    key = table.column(header.key)
    # A key that starts with a digit is data, except among the last rows, where footnotes are numbered.
    suspect = ~pc.ascii_is_decimal(pc.utf8_slice_codeunits(key, 0, 1)).to_numpy()
    suspect[-_FOOTER_ROWS:] = True
    odd = [cell for cell in pc.unique(key.filter(suspect)).to_pylist() if cell_kind(cell) in ("", "t")]
    suspect[suspect] = pc.is_in(key.filter(suspect), pa.array(odd, pa.string())).to_numpy()
    last_data = len(table) - 1 - int((~suspect)[::-1].argmax())
    skipped: dict[str, list[str]] = {}
    columns = [column.to_pylist() for column in table.filter(suspect).columns]
    for at, row in zip(np.flatnonzero(suspect), zip(*columns, strict=True), strict=True):
        cells = [cell.strip() for cell in row if cell.strip()]
        kind = _non_data(cells, header, bool(at > last_data)) if cells else "empty"
        keep[at] = kind is None
        if kind and cells:
            skipped.setdefault(kind, []).append(cells[0])
    return keep, [f"skipped {count_rows(len(found), kind)} ({found[0][:40]!r})" for kind, found in skipped.items()]


def count_rows(count: int, kind: str) -> str:
    return f"{count} {kind} row{'' if count == 1 else 's'}"


def _non_data(cells: list[str], header: Header, at_end: bool) -> str | None:
    """What a row with no date or number in its key column is. None keeps it, to be read or refused as data."""
    kinds = [cell_kind(cell) for cell in cells[:SAMPLE_COLUMNS]]
    if cells == [name for name in header.names if not name.startswith(NAMELESS)]:
        return "repeated header"
    if re.match(r"#(?!\w+$|N/A|[A-Z/0]+!)|//", cells[0]):
        return "comment"
    if kinds[0] == "t" and "n" in kinds and any(_TOTAL.search(cell) for cell in cells[:3]):
        return "total"
    if at_end and (_NOTE.match(cells[0]) or not {"n", "d"} & set(kinds)):
        return "footer"
    return None


def _time_runs_across(row: list[str]) -> bool:
    cells = [cell.strip() for cell in row]
    years = [int(cell) for cell in cells if re.fullmatch(r"(1[89]|20)\d\d", cell)]
    in_order = len(years) > 2 and {after - before for before, after in pairwise(years)} in ({1}, {-1}, {5}, {10})
    dated = sum(cell_kind(cell) == "d" for cell in cells[:SAMPLE_COLUMNS])
    return in_order or dated > 2 or (dated == 2 and len(cells) <= 4)


def _is_index_header(row: list[str]) -> bool:
    return len(row) == 2 and not row[0] and bool(row[1])


def _names(row: list[str]) -> list[str]:
    names = [unguard(" ".join(cell.split())) or f"{NAMELESS}{at}" for at, cell in enumerate(row)]
    names[0] = re.sub(r"^#\s*(?=\w)(?!of\b)", "", names[0])
    seen: dict[str, int] = {}
    for at, name in enumerate(names):
        seen[name] = seen.get(name, 0) + 1
        names[at] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return names
