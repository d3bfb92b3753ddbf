"""Tables with a row for each series and numbered steps across, as the M competitions publish theirs."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from informer_hf.dates.melting import stack
from informer_hf.dates.parts import part_named, sample_text
from informer_hf.dates.spellings import YEAR_IN_TEXT
from informer_hf.tables.columns import counts_rows, is_mostly_numbers, list_names, plain_name
from informer_hf.tables.table import Table

_NUMBERED = re.compile(r"(column|[dfmptvwxy]|obs|val|value|step|time|period|hour|day|week|wk|month|)\.?(\d+)")
_PLACES = ("column", "v")  # these number a row's cells, its name among them, and not its steps
_VARIABLES = ("f", "p", "v", "x", "y")  # beside a count of the rows, these are features and not steps
_FEWEST_STEPS = 4
_FEWEST_NAMELESS_STEPS = 8
_SERIES_NAME = re.compile(r"(id|sku|code)$|^(series|item|product|store)")


def melt_series_rows(frame: pd.DataFrame, ids: Sequence[str]) -> Table | None:
    """The long form, with columns 'step' and 'value'. None unless labels name the rows and numbers the columns."""
    prefix, steps = _numbered_columns(frame, ids)
    if len(steps) < (_FEWEST_NAMELESS_STEPS if prefix == "column" else _FEWEST_STEPS):
        return None
    kept = frame.drop(columns=list(steps))
    names = list(ids) or [label for label in kept if _names_series(kept[label])]
    if not names or kept.duplicated(names).any() or (not ids and any(_may_be_time(kept[label]) for label in names)):
        return None
    if not ids and prefix in _VARIABLES and all(counts_rows(kept[label]) for label in names):
        return None
    numbers = np.array(list(steps.values()))
    if prefix in _PLACES:
        numbers += 1 - numbers[0]
    first, *_, last = steps
    how = f"a row for each series, with steps from {list_names([first])} to {list_names([last])}"
    table = stack(frame[list(steps)], kept, np.tile(numbers, len(frame)), names, how, "step")
    # Short series leave the rest of their row empty.
    filled = frame[list(steps)].notna().to_numpy()
    until_last = np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1]
    return replace(table, frame=table.frame[until_last.ravel()])


def _numbered_columns(frame: pd.DataFrame, ids: Sequence[str]) -> tuple[str, dict[str, int]]:
    """The largest family of columns of numbers such as d_1, d_2 and d_3: its prefix, and each column's number."""
    families: dict[str, dict[str, int]] = {}
    for label in frame.columns:
        match = _NUMBERED.fullmatch(plain_name(label))
        if match and label not in ids and is_mostly_numbers(frame[label]):
            families.setdefault(match[1], {})[label] = int(match[2])
    prefix = max(families, key=lambda prefix: len(families[prefix]), default="")
    steps = families.get(prefix, {})
    return prefix, steps if (np.diff(list(steps.values())) > 0).all() else {}


def _names_series(column: pd.Series) -> bool:
    if column.dtype.kind in "iu":
        return bool(_SERIES_NAME.search(plain_name(column.name)))
    return column.dtype.kind != "M" and not is_mostly_numbers(column)


def _may_be_time(column: pd.Series) -> bool:
    """Whether these could be times in a spelling that is not known, with a series in each column."""
    return bool(part_named(column.name)) or all(YEAR_IN_TEXT.search(text) for text in sample_text(column))
