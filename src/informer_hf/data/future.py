"""The known covariates over the horizon: joins their rows to the series, and checks that none is missing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from informer_hf.data.grid import Grid, number_series, series_name, series_names, steps_of, time_name, times_of
from informer_hf.data.periods.repeats import merge_repeats
from informer_hf.data.schema import Schema, series_labels
from informer_hf.tables.codes import ColumnCodes


class MissingFutureError(ValueError):
    """A known covariate has no value at some step of the horizon."""


@dataclass
class FutureRows:
    series: np.ndarray
    steps: np.ndarray
    columns: dict[str, np.ndarray]  # the known covariates

    @classmethod
    def of(cls, future: pd.DataFrame, grid: Grid, schema: Schema) -> FutureRows:
        """Without id columns, each row of `future` holds for every series."""
        column, ids = future[schema.time_name], [name for name in schema.ids if name in future]
        series, keys = number_series(ColumnCodes(future), ids)
        times = times_of(column, grid.frequency)
        steps, _ = steps_of(column, times, grid.frequency, binned=schema.aggregate is not None)
        first, last = np.full(len(keys), steps.min()), np.full(len(keys), steps.max())
        own = Grid(grid.frequency, keys, series, steps, times, first, last, np.zeros(len(keys), np.int64))
        columns = {name: schema.encode(name, future[name]) for name in schema.roles.known}
        own, columns = merge_repeats(own, columns, [], schema.aggregate)
        # Join each series to the future rows that share its values in the id columns that `future` has.
        match = pd.Index(series_labels(keys)).get_indexer(series_labels(grid.keys[ids])) * np.ones(len(grid.keys), int)
        pairs = pd.DataFrame({"key": match, "series": np.arange(len(match))}).merge(
            pd.DataFrame({"key": own.series, "row": np.arange(len(own.series))})
        )
        rows = pairs["row"].to_numpy()
        return cls(pairs["series"].to_numpy(), own.steps[rows], {name: cells[rows] for name, cells in columns.items()})

    def origins(self, first: np.ndarray, observed: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """A forecast follows a series' last row, unless the future takes up among its trailing rows with no target."""
        positions, origins = self.steps - first[self.series], sizes.copy()
        later = positions >= observed[self.series]
        np.minimum.at(origins, self.series[later], positions[later])
        return origins

    def write(self, cells: dict[str, np.ndarray], offsets: np.ndarray, first: np.ndarray, lengths: np.ndarray) -> None:
        positions = self.steps - first[self.series]
        wanted = (positions >= lengths[self.series]) & (positions < np.diff(offsets)[self.series])
        for name, column in self.columns.items():
            given = wanted & ~is_missing(column)
            cells[name][(offsets[self.series] + positions)[given]] = column[given]


def is_missing(cells: np.ndarray) -> np.ndarray:
    return np.isnan(cells) if cells.dtype.kind == "f" else cells < 0


def without_excused(
    missing: dict[str, np.ndarray], origins: np.ndarray, table_end: int, present: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Of each known covariate's `missing` steps, (series, horizon): those that are an error. And the series that ended.

    Steps before `present` are already in the past, where a gap takes the value before it. A series that stops before
    the table does, and has no future either, has ended.
    """
    lacking = np.any(list(missing.values()), axis=0)
    is_to_come = origins[:, None] + np.arange(lacking.shape[1]) >= present
    is_long_gone = origins + lacking.shape[1] <= table_end
    has_ended = (origins < table_end) & (lacking & (is_to_come | is_long_gone[:, None])).any(axis=1)
    return {name: steps & is_to_come & ~has_ended[:, None] for name, steps in missing.items()}, has_ended


def check_known(name: str, missing: np.ndarray, grid: Grid, origins: np.ndarray) -> None:
    """`missing` is (series, horizon), from each series' step in `origins` on."""
    series, steps = np.nonzero(missing)
    if len(series):
        first = series[0]
        times = grid.frequency.times(origins[first] + steps[series == first][:3], grid.shifts[first])
        more = f" (and {len(series) - len(times):,} more steps)" if len(series) > len(times) else ""
        raise MissingFutureError(
            f"{name!r} is a known covariate, but `future` (--future) has no value{series_name(grid.keys, first)} on "
            f"{', '.join(map(time_name, times))}{more}. Add those rows, or declare it in past_covariates (--past)."
        )


def stranger_cautions(future: pd.DataFrame, keys: pd.DataFrame) -> list[str]:
    """Names the series that `future` has and the history lacks."""
    ids = [name for name in keys if name in future]
    own = number_series(ColumnCodes(future), ids)[1]
    strangers = np.flatnonzero(~pd.Index(series_labels(own)).isin(series_labels(keys[ids])))
    if not len(strangers):
        return []
    return [f"`future` (--future) has series with no history, which get no forecast: {series_names(own, strangers)}."]
