"""Give columns of text their types: numbers, booleans, ISO timestamps or labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from informer_hf.tables.columns import BOOLEAN_WORDS, MISSING_WORDS

_UNIT = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽%]|EUR|USD|GBP|CHF|kr\.?|zł)"
_SPACE = "[ '\u00a0\u202f\u2009\u2019]"
# Applied in order, these leave a sign, digits, dots and commas.
_UNDRESS = (
    ("\u2212|^\u2013", "-"),
    (rf"^'|{_SPACE}*{_UNIT}{_SPACE}*", ""),
    (r"^\((.*)\)$|^([\d.,]+)-$", r"-\1\2"),
    (rf"(\d){_SPACE}(\d{{3}})", r"\1\2"),
    (rf"(\d){_SPACE}(\d{{3}})", r"\1\2"),  # again, since matches cannot overlap
    (r"^\+", ""),
)
_NUMBER = {
    ".": r"^-?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?$",
    ",": r"^-?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:[eE][-+]?\d+)?$",
}
ANY_NUMBER = re.compile(rf"[-+\u2212(']?{_UNIT}?\s?-?[.,]?\d(?:[\d.,]|{_SPACE}\d)*(?:[eE][-+]?\d+)?\s?{_UNIT}?[-)]?")
_COULD_BE_GROUPED = r"(?i)^[-+]?(?:\d+|[1-9]\d{0,2}\.\d{3}|nan|inf)$"
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+(?P<utc>Z|\+00:00)?)?")
_ID_NAME = re.compile(r"(?i:(^|[\s_.])(id|sku|code|zip))$|[a-z]I[dD]$")
_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_SPACES = re.compile(r"[^\S\t\r\n]+")
_MISSING = pa.array(sorted(MISSING_WORDS))
_HEAD = 64
_EXACT_WHOLE = 2**53  # floats hold every whole number below this


def tidy_text(text: str) -> str:
    """One spelling of spaces and accents, without the marks that keep a spreadsheet from evaluating '=1 or ="007"."""
    text = _SPACES.sub(" ", unicodedata.normalize("NFC", _INVISIBLE.sub("", text))).strip()
    return re.sub(r"""^'(?='*[=+\-@])|^="(.*)"$""", r"\1", text) if text.startswith(("'", "=")) else text


def type_columns(
    table: pa.Table,
    as_typed: Collection[str],
    decimal: str | None,
    usual_decimal: str | None,
    missing: Sequence[str],
    iso_dates: bool,
) -> tuple[dict[str, object], str | None]:
    """Each column of text as an array of its own type, and the decimal mark if any number has one.

    A column's own values settle its decimal mark, else the other columns do, else `usual_decimal`.
    """
    typed: dict[str, object] = {}
    undecided: dict[str, _Numerals] = {}
    marks: set[str] = set()
    for name, raw in zip(table.column_names, table.columns, strict=True):
        if name in as_typed:
            typed[name] = _labels(raw, blank_is_label=True)
            continue
        text = _without(raw, ["", *missing])
        if _has_padded_digits(text) or (_ID_NAME.search(name) and pc.count_distinct(text).as_py() < len(text)):
            typed[name] = _labels(text)
        elif iso_dates and (times := _iso_times(text)) is not None:
            typed[name] = times
        elif (numbers := _plain_numbers(text, decimal)) is not None:
            typed[name] = numbers
            marks |= {"."} if numbers.dtype.kind == "f" and (numbers[np.isfinite(numbers)] % 1).any() else set()
        else:
            typed[name] = undecided[name] = _Numerals(text)
    marks |= {column.mark for column in undecided.values() if column.mark}
    common = None if len(marks) > 1 else next(iter(marks), usual_decimal)
    for name, column in undecided.items():
        mark = decimal or column.mark or common
        if column.doubtful and mark is None:
            raise ValueError(
                f"In column {name!r}, {column.doubtful!r} may have a decimal mark or a thousands mark, and nothing "
                "else in the file tells which. Pass decimal='.' (--decimal .) or decimal=',' (--decimal ,)."
            )
        typed[name] = column.convert(mark or ".")
        marks |= {mark} if mark and column.doubtful else set()
    return typed, decimal or " and ".join(sorted(marks)) or None


class _Numerals:
    """The distinct values of a column that is not plainly numbers, and what they say about the decimal mark."""

    def __init__(self, text: pa.ChunkedArray) -> None:
        self.text = text
        encoded = text.combine_chunks().dictionary_encode()
        self.values = pc.utf8_trim_whitespace(encoded.dictionary)
        self.codes = encoded.indices.fill_null(len(self.values)).to_numpy()
        self.words = pc.utf8_lower(self.values)
        self.blank = np.asarray(pc.is_in(self.words, _MISSING))
        self.bare = pc.utf8_normalize(self.values, "NFKC")  # full-width digits, no-break spaces
        for pattern, replacement in _UNDRESS:
            self.bare = pc.replace_substring_regex(self.bare, pattern, replacement)
        self.fits = {mark: np.asarray(pc.match_substring_regex(self.bare, number)) for mark, number in _NUMBER.items()}
        counts = np.bincount(self.codes, minlength=len(self.values) + 1)[:-1]
        either = self.fits["."] | self.fits[","]
        self.is_numbers = counts[either].sum() >= counts[~either & ~self.blank].sum()
        self.is_numbers &= not _all_match(text, r"^\d{17,}$")  # ids, which floats would round
        votes = Counter({mark: counts[self.fits[mark] & ~self.fits[other]].sum() for mark, other in (".,", ",.")})
        self.mark = votes.most_common(1)[0][0] if self.is_numbers and votes.total() else None
        both = self.fits["."] & self.fits[","] & np.asarray(pc.match_substring_regex(self.bare, "[.,]"))
        self.doubtful = self.values[int(both.argmax())].as_py() if self.is_numbers and both.any() else None

    def convert(self, mark: str) -> object:
        present = self.words.filter(~self.blank)
        if len(present) and pc.all(pc.is_in(present, pa.array(list(BOOLEAN_WORDS)))).as_py():
            flags = pd.array([*map(BOOLEAN_WORDS.get, self.words.to_pylist()), None], dtype="boolean")[self.codes]
            return flags if flags.isna().any() else flags.to_numpy(bool)
        if not self.is_numbers:
            return _labels(self.text)
        plain = pc.replace_substring(pc.replace_substring(self.bare, "," if mark == "." else ".", ""), ",", ".")
        fits = self.fits[mark]
        if not (fits | self.blank).all():
            # Stray words stay in place, to be reported only if the column is used.
            mixed = pc.if_else(self.blank, None, pc.if_else(fits, plain, self.values))
            return np.append(mixed.to_numpy(zero_copy_only=False), [None])[self.codes]
        numbers = pc.if_else(fits, plain, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
        column = np.append(numbers, np.nan)[self.codes]
        whole = not np.isnan(column).any() and not pc.any(pc.match_substring_regex(plain, "[.eE]")).as_py()
        return column.astype(np.int64) if whole and abs(column).max() < _EXACT_WHOLE else column


def _plain_numbers(text: pa.ChunkedArray, decimal: str | None) -> np.ndarray | None:
    """The fast path: Arrow's own parser, where a dot cannot be a thousands mark."""
    if (integers := _cast(text, pa.int64())) is not None:
        return integers.to_numpy()
    floats = None if decimal == "," else _cast(text, pa.float64())
    return None if floats is None or _all_match(text, _COULD_BE_GROUPED) else floats.to_numpy()


def _iso_times(text: pa.ChunkedArray) -> pd.Series | None:
    """The fast path for ISO timestamps that are naive or all in UTC."""
    match = _ISO.fullmatch(text[0].as_py() or "")
    if not match or (match["utc"] and not pc.all(pc.ends_with(text, match["utc"])).as_py()):
        return None
    times = _cast(text, pa.timestamp("ns", "UTC" if match["utc"] else None))
    return None if times is None else times.to_pandas()


def _labels(text: pa.ChunkedArray, blank_is_label: bool = False) -> pd.Categorical:
    encoded = text.combine_chunks().dictionary_encode()
    names = [tidy_text(value) for value in encoded.dictionary.to_pylist()]
    codes, distinct = pd.factorize(np.array([name if name or blank_is_label else None for name in names], object))
    return pd.Categorical.from_codes(np.append(codes, -1)[encoded.indices.fill_null(-1).to_numpy()], distinct)


def _has_padded_digits(text: pa.ChunkedArray) -> bool:
    """Whether numbers here are really labels or dates, as 007, 01.2024 and 2024.10 are."""
    if _all_match(text, r"^(?:19|20)\d\d\.(?:0[1-9]|1[0-2])$"):
        return True
    zeros = text.filter(pc.starts_with(text, "0"))
    return bool(pc.any(pc.match_substring_regex(zeros, r"^0\d+$|^0\d\.(?:19|20)\d\d$")).as_py())


def _without(text: pa.ChunkedArray, words: Sequence[str]) -> pa.ChunkedArray:
    if len(words) == 1 and pc.min(pc.binary_length(text)).as_py():
        return text
    return pc.if_else(pc.is_in(text, pa.array(words)), None, text)


def _cast(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        text[:_HEAD].cast(kind)  # a cast that fails is slow, so find that out on a few values
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    # A few values nearly always say no, which matters in files with many rows or many columns.
    if not all(re.match(pattern, value) for value in text[:16].to_pylist() if value):
        return False
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())
