"""Rows that are events: counting them, and the covariates of the steps that have none."""

from dataclasses import replace

import numpy as np
import pandas as pd

from informer_hf.tables.columns import match_columns, plain_name
from informer_hf.tables.table import Table

COUNT = "count"  # the target, where rows are counted and no column was named
FEWEST_AGREEMENTS = 10
SAME_VALUE = 1e-5  # in standard deviations; a mean of equal values may be rounded


def with_counts(table: Table, targets: list[str]) -> Table:
    """Each target as 1 where it has a value, so that its sum counts the rows."""
    frame = table.frame.copy(deep=False)
    if targets == [COUNT] and COUNT not in map(plain_name, frame.columns):
        frame[COUNT] = 1.0
    for name in match_columns(frame, targets):
        frame[name] = np.where(frame[name].notna(), 1.0, np.nan)
    return replace(table, frame=frame)


def from_peers(numbers: np.ndarray, series: np.ndarray, steps: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
    """A covariate with its NaN filled from other series at the same step, if it is the same for all that have it.

    A day with no order has no row to say whether a promotion ran. Peers are all series, or those with one id in common.
    """
    groupings = [np.zeros(len(keys), np.int64)]
    if keys.shape[1] > 1:
        groupings += [pd.factorize(column, use_na_sentinel=False)[0] for _, column in keys.items()]
    present, steps = ~np.isnan(numbers), steps - steps.min()
    for groups in groupings:
        places, distinct = pd.factorize(groups[series] * (steps.max() + 1) + steps)
        shared = np.full(len(distinct), np.nan)
        shared[places[present]] = numbers[present]
        agreements = present.sum() - np.count_nonzero(~np.isnan(shared))
        if agreements >= FEWEST_AGREEMENTS and (np.abs(shared[places] - numbers)[present] < SAME_VALUE).all():
            return np.where(present, numbers, shared[places])
    return numbers
