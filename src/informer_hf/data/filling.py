"""Fills a series store from a table's rows, and from the rows that hold its future."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from informer_hf.data.future import FutureRows, check_known, is_missing, without_excused
from informer_hf.data.grid import Grid, series_name
from informer_hf.data.periods.binning import Binning
from informer_hf.data.periods.events import from_peers
from informer_hf.data.periods.repeats import merge_repeats
from informer_hf.data.schema import UNKNOWN, Schema
from informer_hf.data.store import SeriesStore
from informer_hf.tables.codes import ColumnCodes


@dataclass(frozen=True)
class Ahead:
    """What a forecast from the end of each series needs."""

    horizon: int = 0
    future: pd.DataFrame | None = None
    needs_every_series: bool = False  # otherwise one that stops before the table does may lack its known covariates


def has_value(targets: list[np.ndarray]) -> np.ndarray:
    empty = np.isnan(targets[0])
    for column in targets[1:]:
        empty &= np.isnan(column)
    return ~empty


def observed_lengths(grid: Grid, targets: list[np.ndarray]) -> np.ndarray:
    """Each series' length up to its last target value."""
    valued = has_value(targets)
    if valued.all() and len(valued) >= (grid.last - grid.first + 1).sum():
        return grid.last - grid.first + 1
    lengths = np.zeros(len(grid.keys), np.int64)
    series = grid.series[valued]
    np.maximum.at(lengths, series, grid.steps[valued] - grid.first[series] + 1)
    return lengths


def fill_store(
    frame: pd.DataFrame,
    targets: dict[str, np.ndarray],
    grid: Grid,
    schema: Schema,
    binning: Binning | None,
    ahead: Ahead,
) -> SeriesStore:
    """Each series ends where its forecast would start. Known covariates must go on from there over the horizon."""
    roles = schema.roles
    columns = targets | {name: schema.encode(name, frame[name]) for name in roles.covariates}
    grid, columns = _one_row_a_step(grid, columns, schema, binning)
    observed = observed_lengths(grid, [columns[name] for name in roles.targets])
    table_end = int((grid.first + observed)[observed > 0].max(initial=grid.first.min()))
    future = None if ahead.future is None else FutureRows.of(ahead.future, grid, schema)
    lengths = _origins(grid, observed, table_end, bool(roles.known), future)
    if binning is not None:
        lengths = binning.lengths(grid.first, lengths)
    sizes = np.maximum(grid.last - grid.first + 1, lengths)
    if roles.known:
        lags = np.maximum(table_end - grid.first - lengths, 0)
        caught_up = lengths + np.where(lags < ahead.horizon, lags, 0)  # totals start at the table's end
        sizes = np.maximum(sizes, caught_up + ahead.horizon)
    offsets = np.concatenate([[0], sizes.cumsum()])
    rows = (offsets[:-1] - grid.first)[grid.series] + grid.steps

    def spread(name: str) -> np.ndarray:
        cells = np.full(offsets[-1], np.nan if columns[name].dtype.kind == "f" else -1, columns[name].dtype)
        cells[rows] = columns[name]
        return cells

    cells = {name: spread(name) for name in columns}
    if binning is not None and binning.absent == "zero":
        _fill_absent_steps(cells, rows, offsets, lengths, grid, schema)
    if future is not None:
        future.write(cells, offsets, grid.first, lengths)
    lacks_future = np.zeros(len(lengths), bool)
    if roles.known and ahead.horizon:
        coming = (offsets[:-1] + lengths)[:, None] + np.arange(ahead.horizon)
        missing = {name: is_missing(cells[name][coming]) & (lengths > 0)[:, None] for name in roles.known}
        present = table_end + 1 if binning is not None and binning.is_unfinished else table_end
        if not ahead.needs_every_series:
            missing, lacks_future = without_excused(missing, grid.first + lengths, table_end, present)
        for name in roles.known:
            check_known(name, missing[name], grid, grid.first + lengths)
    for name in roles.static:
        cells[name] = _constant(name, cells[name], offsets, grid)
    for name in [*roles.known, *roles.past]:
        cells[name] = _carried_forward(cells[name], offsets)

    def table(names: list[str], dtype: type, count: int = offsets[-1]) -> np.ndarray:
        return np.stack([cells[name] for name in names], axis=1, dtype=dtype) if names else np.empty((count, 0), dtype)

    return SeriesStore(
        frequency=grid.frequency,
        keys=grid.keys,
        offsets=offsets,
        lengths=lengths,
        first_steps=grid.first,
        shifts=grid.shifts,
        values=table(roles.targets, np.float64),
        known_reals=table(schema.reals(roles.known), np.float32),
        known_codes=table(schema.categoricals(roles.known), np.int32),
        past_reals=table(schema.reals(roles.past), np.float32),
        past_codes=table(schema.categoricals(roles.past), np.int32),
        static_reals=table(schema.reals(roles.static), np.float32, len(lengths)),
        static_codes=table(schema.categoricals(roles.static), np.int64, len(lengths)),
        left_out=lacks_future,
        notes=grid.notes,
        cautions=list(binning.cautions) if binning else [],
    )


def labels_by_series(codes: ColumnCodes, grid: Grid, names: list[str]) -> pd.DataFrame:
    """Each series' one value in each of these columns. Empty cells do not count."""
    labels = {}
    for name in names:
        numbers, values = codes[name]
        rows = np.flatnonzero(pd.notna(values)[numbers])
        some_row = np.full(len(grid.keys), -1)
        some_row[grid.series[rows]] = rows
        differs = numbers[rows] != numbers[some_row[grid.series[rows]]]
        if differs.any():
            where = series_name(grid.keys, grid.series[rows][differs][0]) or " within the one series"
            raise ValueError(
                f"Series cannot be grouped by {name!r}: it changes{where}. Name it in id_column (--id), so that each "
                "of its values has series of its own."
            )
        labels[name] = codes.frame[name].iloc[some_row].reset_index(drop=True).where(some_row >= 0)
    return pd.DataFrame(labels, pd.RangeIndex(len(grid.keys)))


def _one_row_a_step(
    grid: Grid, columns: dict[str, np.ndarray], schema: Schema, binning: Binning | None
) -> tuple[Grid, dict[str, np.ndarray]]:
    targets = schema.roles.targets
    if binning is None:
        return merge_repeats(grid, columns, targets, schema.aggregate)
    columns = columns | {name: binning.without_outages(grid, columns[name]) for name in targets}
    return binning.whole_rows(*merge_repeats(grid, columns, targets, schema.aggregate), targets)


def _origins(
    grid: Grid, observed: np.ndarray, table_end: int, has_known: bool, future: FutureRows | None
) -> np.ndarray:
    """A forecast follows the last row, unless trailing rows with no target are there to carry known covariates."""
    sizes = grid.last - grid.first + 1
    if future is not None:
        return future.origins(grid.first, observed, sizes)
    is_yet_to_start = grid.first >= table_end
    return np.where((observed > 0) | is_yet_to_start, observed, sizes) if has_known else sizes


def _fill_absent_steps(
    cells: dict[str, np.ndarray], rows: np.ndarray, offsets: np.ndarray, lengths: np.ndarray, grid: Grid, schema: Schema
) -> None:
    """A step with no row has targets of zero, and the covariates that other series show for it."""
    series = np.arange(len(lengths)).repeat(np.diff(offsets))
    positions = np.arange(offsets[-1]) - offsets[series]
    is_absent = positions < lengths[series]
    is_absent[rows] = False
    for name in schema.roles.targets:
        cells[name][is_absent] = 0
    for name in [*schema.roles.known, *schema.roles.past]:
        numbers = np.where(is_missing(cells[name]), np.nan, cells[name])
        numbers = from_peers(numbers, series, grid.first[series] + positions, grid.keys)
        found = ~np.isnan(numbers)
        cells[name][found] = numbers[found]


def _carried_forward(cells: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """A gap takes the series' value before it. With none, it takes the mean or the unknown category, both 0."""
    missing = is_missing(cells)
    if not missing.any():
        return cells
    cells[missing] = UNKNOWN
    missing[offsets[:-1]] = False
    return cells[np.maximum.accumulate(np.where(missing, 0, np.arange(len(cells))))]


def _constant(name: str, cells: np.ndarray, offsets: np.ndarray, grid: Grid) -> np.ndarray:
    numbers = np.where(is_missing(cells), np.nan, cells)
    low, high = np.fmin.reduceat(numbers, offsets[:-1]), np.fmax.reduceat(numbers, offsets[:-1])
    if (high > low).any():
        raise ValueError(
            f"{name!r} is a static covariate, but it changes{series_name(grid.keys, int((high > low).argmax()))}. "
            "Declare it in known_covariates (--known) or past_covariates (--past)."
        )
    return np.nan_to_num(low).astype(cells.dtype)
