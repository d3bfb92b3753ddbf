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
    rows = pd.DataFrame(dict(enumerate(columns.values()))).assign(cell=cells)
    if aggregate is None:
        shared = rows[rows.duplicated("cell", keep=False)].drop_duplicates()
        clashing = shared.index[shared.duplicated("cell")].to_numpy()
        if len(clashing) and not _is_a_clock_change(grid, clashing, cells):
            row = clashing[0]
            raise ValueError(
                f"There are several different rows{series_name(grid.keys, grid.series[row])} at "
                f"{time_name(grid.times[row])} ({len(clashing):,} repeats in all). Name the columns that tell the "
                "series apart with id_column (--id), or combine the rows with aggregate='sum', 'count', 'mean' or "
                "'last' (--aggregate)."
            )
        note = "the hour that clock changes repeat is averaged" if len(clashing) else "exact duplicate rows dropped"
    else:
        rows = rows.iloc[np.argsort(numbers_of(grid.times), kind="stable")]
        note = f"rows of one step combined by {aggregate}"
    groups, merged = rows.groupby("cell"), {}
    for at, (name, column) in enumerate(columns.items()):
        by_type = "mean" if column.dtype.kind == "f" else "last"
        how = aggregate if aggregate and name in targets else by_type
        merged[name] = (groups[at].sum(min_count=1) if how in ("sum", "count") else groups[at].agg(how)).to_numpy()
    some_row = np.empty(len(taken), np.int64)
    some_row[cells] = np.arange(len(cells))
    kept = some_row[taken]
    return replace(grid, series=grid.series[kept], steps=grid.steps[kept], notes=[*grid.notes, note]), merged


def _is_a_clock_change(grid: Grid, clashing: np.ndarray, cells: np.ndarray) -> bool:
    """Local stamps with no zone repeat one night-time hour, on one weekend a year, in one hemisphere's autumn."""
    if grid.frequency.unit != "ns" or grid.times.tz is not None or len(np.unique(cells[clashing])) < len(clashing):
        return False
    stamps = grid.times[clashing]
    at_night = stamps.hour.isin([23, 0, 1, 2, 3]) & (stamps.dayofweek >= 5) & stamps.month.isin([2, 3, 4, 9, 10, 11])
    return bool(at_night.all()) and stamps.floor("h").nunique() == stamps.year.nunique()
