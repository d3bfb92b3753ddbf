"""Columns of labels as codes. Hashing text is the dearest part of reading a table, so each column is hashed once."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

PROBED_ROWS = 64


@dataclass
class ColumnCodes:
    """For a column's name: each row's code, and the values that the codes stand for, a missing one among them."""

    frame: pd.DataFrame
    _known: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        if name not in self._known:
            self._known[name] = _encode(self.frame[name])
        return self._known[name]

    def count(self, name: str) -> int:
        """How many values the column has, other than a missing one."""
        return int(pd.notna(self[name][1]).sum())

    def combined(self, names: list[str]) -> tuple[np.ndarray, int]:
        """A code for each row's combination of these columns' values, and how many combinations there are."""
        combined, count = self[names[0]][0], len(self[names[0]][1])
        for codes, values in map(self.__getitem__, names[1:]):
            combined, distinct = pd.factorize(combined * len(values) + codes)
            count = len(distinct)
        return combined, count

    def repeated_share(self, names: list[str]) -> float:
        """The share of rows that repeat an earlier one in these columns."""
        return 1 - self.combined(names)[1] / len(self.frame)


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts."""
    return np.flatnonzero(np.append(True, values[1:] != values[:-1]))


def _encode(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    if column.dtype == object and (starts := _long_run_starts(column.to_numpy())) is not None:
        codes, distinct = pd.factorize(column.to_numpy()[starts], use_na_sentinel=False)
        return codes.repeat(np.diff(starts, append=len(column))), distinct
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return codes, np.asarray(distinct)


def _long_run_starts(values: np.ndarray) -> np.ndarray | None:
    """None unless the values seem to come in runs, where comparing neighbours is cheaper than hashing."""
    with suppress(TypeError):  # pd.NA is neither equal nor unequal
        head = values[:PROBED_ROWS]
        if 2 * (head[1:] != head[:-1]).sum() < len(head):
            return run_starts(values)
    return None
