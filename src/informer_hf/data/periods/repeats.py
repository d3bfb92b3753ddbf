"""Rows that share a series and a step: exact copies, a doubled autumn hour, or rows to combine."""

from dataclasses import replace

import numpy as np
import pandas as pd

from informer_hf.data.grid import Grid, series_name, time_name
from informer_hf.data.spacing import numbers_of

AGGREGATES = ("sum", "count", "mean", "last")


def merge_repeats(
    grid: Grid, columns: dict[str, np.ndarray], targets: list[str], aggregate: str | None
) -> tuple[Grid, dict[str, np.ndarray]]:
    """Leave one row for each series and step. Targets are combined by `aggregate`, covariates by mean or last code."""
    lengths = grid.last - grid.first + 1
    cells = (lengths.cumsum() - lengths - grid.first)[grid.series] + grid.steps
    taken = np.zeros(int(lengths.sum()), dtype=bool)
    taken[cells] = True
    if np.count_nonzero(taken) == len(cells):
        return grid, columns
    note = _check_repeats(grid, columns, cells) if aggregate is None else f"rows of one step combined by {aggregate}"
    groups = (taken.cumsum() - 1)[cells]
    merged = {
        name: _merged(column, groups, grid.times, aggregate if aggregate and name in targets else None)
        for name, column in columns.items()
    }
    kept = np.empty(np.count_nonzero(taken), np.int64)
    kept[groups] = np.arange(len(groups))
    return replace(grid, series=grid.series[kept], steps=grid.steps[kept], notes=[*grid.notes, note]), merged


def _merged(column: np.ndarray, groups: np.ndarray, times: pd.Index, aggregate: str | None) -> np.ndarray:
    if aggregate == "last" or column.dtype.kind != "f":
        order = np.argsort(numbers_of(times), kind="stable")
        return pd.Series(column[order]).groupby(groups[order]).last().to_numpy()
    present = ~np.isnan(column)
    sums, counts = np.bincount(groups, np.where(present, column, 0)), np.bincount(groups, present)
    values = sums if aggregate in ("sum", "count") else sums / np.maximum(counts, 1)
    return np.where(counts > 0, values, np.nan).astype(column.dtype)


def _check_repeats(grid: Grid, columns: dict[str, np.ndarray], cells: np.ndarray) -> str:
    """Without `aggregate`, only harmless repeats may be merged. Returns a note on them."""
    rows = pd.DataFrame(dict(enumerate(columns.values()))).assign(cell=cells)
    shared = rows[rows.duplicated("cell", keep=False)].drop_duplicates()
    clashing = shared.index[shared.duplicated("cell")].to_numpy()
    if not len(clashing):
        return "exact duplicate rows dropped"
    if _is_a_clock_change(grid, clashing, cells):
        return "the hour that clock changes repeat is averaged"
    raise ValueError(
        f"There are several different rows{series_name(grid.keys, grid.series[clashing[0]])} at "
        f"{time_name(grid.times[clashing[0]])} ({len(clashing):,} repeats in all). Name the columns that tell the "
        "series apart with id_column (--id), or combine the rows with aggregate='sum', 'count', 'mean' or 'last' "
        "(--aggregate)."
    )


def _is_a_clock_change(grid: Grid, clashing: np.ndarray, cells: np.ndarray) -> bool:
    """Local stamps with no zone repeat one night-time hour, on one weekend a year, in one hemisphere's autumn."""
    if grid.frequency.unit != "ns" or grid.times.tz is not None or len(np.unique(cells[clashing])) < len(clashing):
        return False
    stamps = grid.times[clashing]
    at_night = stamps.hour.isin([23, 0, 1, 2, 3]) & (stamps.dayofweek >= 5) & stamps.month.isin([2, 3, 4, 9, 10, 11])
    return bool(at_night.all()) and stamps.floor("h").nunique() == stamps.year.nunique()
