"""Recognise the many spellings of a date, and reduce each to a few fields that strptime can read."""

import re
from functools import lru_cache

_MONTH_NAMES = (
    "jan january januar jänner janvier janv enero ene gennaio gen janeiro januari",
    "feb february februar février févr fév febrero febbraio fevereiro fev februari",
    "mar march märz mär mrz mars marzo março maart mrt",
    "apr april avril avr abril abr aprile",
    "may mai mayo maggio mag maio mei",
    "jun june juni juin junio giugno giu junho",
    "jul july juli juillet juil julio luglio lug julho",
    "aug august août agosto ago augustus",
    "sep sept september septembre septiembre settembre set setembro",
    "oct october oktober okt octobre octubre ottobre ott outubro out",
    "nov november novembre noviembre novembro",
    "dec december dezember dez décembre déc diciembre dic dicembre dezembro",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_FILLER = re.compile(r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|st|nd|rd|th|of|de|at|[年月日년월일]")

# Both patterns run in Python and in Arrow, so they keep to the syntax that RE2 shares.
CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"\s*(?P<half>[ap]\.?m\.?)?(?:\s*uhr)?"
)
STAMP = (
    r"(?i)^(?P<date>.*?\d)(?:(?:,?\s+(?:at\s+)?|[t_])"
    r"(?P<clock>\d{1,2}(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d|h\d\d)(?:\s*[ap]\.?m\.?)?|\d{1,2}\s*[ap]m)"
    r"\s*(?P<zone>[a-z]{0,4}\s*(?:[+-]\d{1,2}(?::?\d\d)?)?))?(?:\s+-\s+\d.*)?$"
)

YEAR_IN_TEXT = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
# A column's name that is a year, yyyymm or yyyymmdd, as 2024, FY2024 and "2024 [YR2024]" are.
PERIOD_LABEL = re.compile(r"(?:FY ?|YR|[FXY])?((?:1[89]|20)\d\d(?:(?:0[1-9]|1[0-2])(?:\d\d)?)?)(?:\.0| \[YR\d+\])?")

# A date's shape has one letter a field: Y a full year, n one or two, b a month's name, D eight digits, W a week.
FORMATS = {
    "Ynn": ("%Y %m %d",),
    "nnY": ("%d %m %Y", "%m %d %Y"),
    "nnn": ("%d %m %y", "%m %d %y", "%y %m %d"),
    "nbY": ("%d %m %Y",),
    "bnY": ("%m %d %Y",),
    "Ybn": ("%Y %m %d",),
    "nbn": ("%d %m %y",),
    "bnn": ("%m %d %y",),
    "Yn": ("%Y %m",),
    "nY": ("%m %Y",),
    "Yb": ("%Y %m",),
    "bY": ("%m %Y",),
    "bn": ("%m %y",),
    "YWn": ("%G w%V %u",),
    "D": ("%Y%m%d",),
    "Y": ("%Y",),
}
_MONTHS_PER_UNIT = {"q": 3, "qtr": 3, "quarter": 3, "t": 3, "k": 3, "h": 6, "s": 6, "m": 1, "mm": 1}


@lru_cache(maxsize=1 << 16)
def date_fields(text: str) -> tuple[str, str]:
    """The shape of a date and its fields as numbers: '3rd Feb 2024' gives ('nbY', '3 2 2024')."""
    words = [word for word in re.findall(r"\d+|[^\W\d_]+", text.lower()) if not _FILLER.fullmatch(word)]
    units = [word for word in words if word in _MONTHS_PER_UNIT or word in ("w", "wk", "week", "kw", "cw")]
    if len(units) == 1:
        return _period_fields(units[0], [word for word in words if word != units[0]])
    shape = "".join(map(_field_letter, words))
    if shape == "bn" and len(words[1]) == 1:  # 'Set 1' and 'Gen 2' are labels
        return "?", ""
    return shape, " ".join(str(MONTHS.get(word, word)) for word in words)


def _field_letter(word: str) -> str:
    if not word.isdecimal():
        return "b" if word in MONTHS else "?"
    if len(word) in (4, 8) and "1600" <= word[:4] < "2300":
        return "Y" if len(word) == 4 else "D"
    return "n" if len(word) <= 2 else "?"


def _period_fields(unit: str, numbers: list[str]) -> tuple[str, str]:
    """The first day of a period such as 2024-Q1, Q1 24, 2024M01 or 2024-W05."""
    if len(numbers) not in (2, 3) or not all(number.isdecimal() for number in numbers):
        return "?", ""
    year, count = sorted(numbers[:2], key=len, reverse=True)
    if unit not in _MONTHS_PER_UNIT and len(year) == 4:
        return "YWn", f"{year} w{count} {numbers[2] if len(numbers) == 3 else 1}"
    if len(numbers) == 2 and len(count) <= 2 and (len(year) == 4 or (len(year), len(count), unit) == (2, 1, "q")):
        return "bY" if len(year) == 4 else "bn", f"{(int(count) - 1) * _MONTHS_PER_UNIT[unit] + 1} {year}"
    return "?", ""


def months_in(text: str) -> int:
    """The length of a period such as 2024, 2024-Q1 or Jan 2024, and 0 for anything shorter or unknown."""
    shape = date_fields(text)[0]
    if shape not in FORMATS or len(shape) != 2:
        return 12 if shape == "Y" else 0
    return max((_MONTHS_PER_UNIT.get(word, 1) for word in re.findall("[a-z]+", text.lower())), default=1)


def looks_like_date(text: str) -> bool:
    """Whether this has the shape of a date, valid or not. Bare numbers such as 2024 or 2024.5 do not count."""
    text = text.strip()
    if len(text) > 64 or re.fullmatch(r"[-+]?\d*[.,]?\d*", text):
        return False
    match = re.match(STAMP, text)
    date = match["date"] if match else text
    if re.search(r"[:;|\t]|^#|^\d[^a-z]*,", date, re.IGNORECASE):  # a clock, a comment, or cells not yet split
        return False
    shape = date_fields(date)[0]
    return shape in FORMATS and (len(shape) > 1 or bool(match and match["clock"]))


def looks_like_clock(text: str) -> bool:
    """Whether this is a time of day, such as 18:00, 18.00.00 or 6 PM, or an interval that starts with one."""
    return bool(re.match(r"(?i)\s*\d{1,2}(:\d\d|\.\d\d\.\d\d|h\d\d|\s*[ap]m$)", text))
