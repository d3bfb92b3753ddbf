"""The Monash archive's .tsf: a header of @ lines, then a line `name:start:1,2,?,4` for each series."""

import re

import numpy as np
import pandas as pd

from informer_hf.dates.timestamps import FIRST_YEAR, LAST_YEAR
from informer_hf.tables.table import FILE_ROW, Table

_HEADER = re.compile(r"(?:\s*#[^\r\n]*+)*+\s*@(?:relation|attribute)\s")
# The archive's names for frequencies, as numpy's unit and a count of it. Others are spelled like "10_minutes".
_STEPS = {"yearly": (12, "M"), "quarterly": (3, "M"), "monthly": (1, "M"), "weekly": (7, "D"), "daily": (1, "D")}
_STEPS |= {"hourly": (1, "h"), "half_hourly": (30, "m"), "minutely": (1, "m")}
_UNITS = {"second": "s", "minute": "m", "hour": "h", "day": "D"}


def is_tsf(text: str) -> bool:
    return bool(_HEADER.match(text))


def read_tsf(text: str) -> Table:
    """Long rows: the series' attributes, then 'date' (or 'step') and 'value'."""
    kinds: dict[str, str] = {}
    frequency, rows = "", {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if declared := re.fullmatch(r"@attribute\s+(\S+)\s+(\w+)", line):
            kinds[declared[1]] = declared[2]
        elif line.startswith("@frequency"):
            frequency = line.split()[-1]
        elif line and not line.startswith(("@", "#")):
            rows[number] = _split(line, number, len(kinds))
    if not rows:
        raise ValueError("It has a header but no series.")
    series = pd.DataFrame([row[0] for row in rows.values()], pd.Index(rows, name=FILE_ROW), list(kinds))
    lengths = np.array([len(row[1]) for row in rows.values()])
    ids = [name for name, kind in kinds.items() if kind == "string"]
    starts = [name for name, kind in kinds.items() if kind == "date"]
    kept = series.drop(columns=starts).astype(dict.fromkeys(ids, "category"))
    kept = kept.astype({name: float for name, kind in kinds.items() if kind == "numeric"})
    if not ids or kept.duplicated(ids).any():
        kept.insert(0, "series", pd.Categorical(range(len(kept))))
        ids = ["series", *ids]

    owners = np.arange(len(kept)).repeat(lengths)
    positions = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]
    dates = _dates(series[starts[0]], frequency, owners, positions) if starts and frequency else None
    time, times = ("step", positions + 1) if dates is None else ("date", dates)
    long = kept.take(owners).assign(**{time: times, "value": np.concatenate([row[1] for row in rows.values()])})
    how = f"{frequency} dates" if dates is not None else f"no dates between {FIRST_YEAR} and {LAST_YEAR}, so steps"
    return Table(long, time, ids, "value", notes=("Monash .tsf", f"a row for each series; {how}"))


def _split(line: str, number: int, attributes: int) -> tuple[list[str], np.ndarray]:
    *fields, values = line.split(":")
    if len(fields) != attributes:
        raise ValueError(f"Row {number} has {len(fields)} fields before its values, but the header has {attributes}.")
    try:
        return fields, np.array(values.replace("?", "nan").split(","), float)
    except ValueError as error:
        raise ValueError(f"Row {number} has a value that is neither a number nor '?' ({error}).") from error


def _dates(starts: pd.Series, frequency: str, owners: np.ndarray, positions: np.ndarray) -> np.ndarray | None:
    """Months and longer periods fall on their first day. None where nanoseconds cannot count the dates."""
    if counted := re.fullmatch(rf"([1-9]\d*)_({'|'.join(_UNITS)})s?", frequency):
        count, unit = int(counted[1]), _UNITS[counted[2]]
    elif frequency in _STEPS:
        count, unit = _STEPS[frequency]
    else:
        raise ValueError(f"@frequency {frequency} is not one of {', '.join(_STEPS)}, or a count such as 10_minutes.")
    stamps = starts.str.replace(r" (\d\d)-(\d\d)-", r"T\1:\2:", regex=True).to_list()
    first = np.array(stamps, "datetime64[s]").astype("datetime64[M]" if unit == "M" else "datetime64[s]")
    dates = first[owners] + (positions * count).astype(f"timedelta64[{unit}]")
    fit = (dates >= np.datetime64(str(FIRST_YEAR))) & (dates < np.datetime64(str(LAST_YEAR + 1)))
    return dates.astype("datetime64[ns]") if fit.all() else None
