"""Find columns by name and turn them into numbers."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from informer_hf.tables.table import row_name

# Spellings of "no value", in lower case. They apply to numbers only: `NA` is also a country and a sales region.
MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "none", "nil", "missing", "<na>", "\\n", "nd"}
    | {"n.d.", "n/d", "k.a.", "[x]", "[z]", "[c]", "#n/a", "#na", "#nv", "#div/0!", "#value!", "#num!", "#ref!"}
    | {"#null!", ".", "..", "...", "\u2026", ":", "?", "-", "--", "---", "\u2013", "\u2014", "*", "**", "***", "****"}
)
LARGEST_NUMBER = 1e100  # sums of squares of larger ones would overflow
BOOLEAN_WORDS = {"true": True, "false": False, "yes": True, "no": False, "wahr": True, "falsch": False}
_SAMPLE_CELLS = 1000
_MOST_NUMBERED_CATEGORIES = 10


def plain_name(name: Hashable) -> str:
    """A column name without its case and spacing."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def look_alikes(values: Iterable[object]) -> list[str]:
    """The first two of these distinct labels that differ only in case, spacing or a final full stop, if any do."""
    seen: dict[str, str] = {}
    for label in values:
        if isinstance(label, str):
            words = unicodedata.normalize("NFKC", label).casefold().rstrip(".").split()
            first = seen.setdefault(" ".join(words), label)
            if first != label:
                return [first, label]
    return []


def as_list(value: str | float | Sequence | None) -> list:
    if value is None:
        return []
    return [value] if isinstance(value, str | int | float) else list(value)


def list_names(names: Sequence[Hashable] | pd.Index, limit: int = 20) -> str:
    shown = ", ".join(repr(str(name)) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def match_columns(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """The frame's own labels for `names`: an exact match first, else one that ignores case and spacing."""
    matched = []
    for name in names:
        found = [name] * len(frame.columns.get_indexer_for([name])) if name in frame.columns else []
        found = found or [label for label in frame.columns if plain_name(label) == plain_name(name)]
        if not found:
            raise ValueError(f"There is no column {name!r}. The columns are {list_names(frame.columns)}.")
        if len(found) > 1:
            raise ValueError(f"{name!r} matches several columns: {list_names(found)}. Give them distinct names.")
        matched.append(found[0])
    return matched


def as_numbers(column: pd.Series) -> np.ndarray:
    """The column as float64 with NaN for missing values. Stray text and infinities are errors."""
    if column.dtype.kind in "mMc":
        raise ValueError(f"Column {column.name!r} holds {column.dtype} values, not numbers. Choose another column.")
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        wrong = np.isinf(numbers)
    else:
        codes, distinct = pd.factorize(column)
        parsed, stray = _parse(pd.Series(distinct.astype(str)))
        # Missing cells have code -1, which picks the appended entry.
        numbers = np.append(parsed, np.nan)[codes]
        wrong = np.append(stray, False)[codes] | np.isinf(numbers)
    wrong |= np.abs(numbers) > LARGEST_NUMBER
    if wrong.any():
        position, others = int(wrong.argmax()), int(wrong.sum()) - 1
        value = str(column.iloc[position])
        raise ValueError(
            f"Column {column.name!r} has {value!r} in {row_name(column, position)}, which is not a finite number"
            f"{f' below {LARGEST_NUMBER:g}' if np.isfinite(numbers[position]) else ''}"
            f"{f' (and {others} more)' if others else ''}. Correct it, or read the file with "
            f"missing_values=[{value!r}] (--missing) if it means that there is no value."
        )
    return numbers


def is_mostly_numbers(column: pd.Series) -> bool:
    """True for numbers and booleans, and for text that is numbers apart from a few stray words."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "mM":
        return False
    present = column.dropna()
    sample = present.iloc[:: max(1, len(present) // _SAMPLE_CELLS)].astype(str)
    parsed, stray = _parse(sample)
    return bool((~np.isnan(parsed)).sum() > stray.sum() and not sample.str.match(r"0\d").any())


def mixes_digits_and_words(column: pd.Series) -> bool:
    """Whether text is categories such as 0, a, b and c, and not measurements with a stray word among them."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    counts = column.value_counts()
    parsed, is_word = _parse(pd.Series(counts.index.astype(str)))
    numbers = len(np.unique(parsed[~np.isnan(parsed)]))
    words_recur = (counts.to_numpy()[is_word] > 2).any()
    return bool(
        is_word.sum() > 0 and numbers <= _MOST_NUMBERED_CATEGORIES and (is_word.sum() >= numbers or words_recur)
    )


def counts_rows(column: pd.Series) -> bool:
    return column.dtype.kind in "iu" and column.iloc[0] in (0, 1) and bool((np.diff(column.to_numpy()) == 1).all())


def _parse(text: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The numbers in `text`, and which entries are neither a number nor a word for a missing one."""
    words = text.str.strip().str.lower()
    numbers = pd.to_numeric(words, errors="coerce").astype(np.float64)
    numbers = numbers.fillna(words.map(BOOLEAN_WORDS).astype(np.float64))
    return numbers.to_numpy(), (numbers.isna() & ~words.isin(MISSING_WORDS)).to_numpy()
