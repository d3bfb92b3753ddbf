"""Fills a series store from a table's rows, and from the rows that hold its future."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from informer_hf.data.future import FutureRows, check_known, is_missing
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
    observed, sizes = observed_lengths(grid, [columns[name] for name in roles.targets]), grid.last - grid.first + 1
    table_end = int((grid.first + observed)[observed > 0].max(initial=grid.first.min()))
    future = None if ahead.future is None else FutureRows.of(ahead.future, grid, schema)
    lengths = sizes
    if future is not None:
        lengths = future.origins(grid.first, observed, sizes)
    elif roles.known:  # trailing rows with no target carry them, also for a series that is yet to start
        lengths = np.where((observed > 0) | (grid.first >= table_end), observed, sizes)
    if binning is not None:
        lengths = binning.lengths(grid.first, lengths)
    sizes = np.maximum(sizes, lengths)
    if roles.known:  # totals forecast a series that stops a little early from the table's end
        lags = table_end - grid.first - lengths
        sizes = np.maximum(sizes, lengths + np.where(lags < ahead.horizon, np.maximum(lags, 0), 0) + ahead.horizon)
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
    present = table_end + 1 if binning is not None and binning.is_unfinished else table_end
    for name in roles.known if ahead.horizon else ():
        missing = is_missing(cells[name][(offsets[:-1] + lengths)[:, None] + np.arange(ahead.horizon)])
        if not ahead.needs_every_series:
            missing, lacking = _excused(missing, grid.first + lengths, table_end, present)
            lacks_future |= lacking
        check_known(name, missing & (lengths > 0)[:, None], grid, grid.first + lengths)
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


def _excused(missing: np.ndarray, origins: np.ndarray, table_end: int, present: int) -> tuple[np.ndarray, np.ndarray]:
    """Of a known covariate's `missing` steps, (series, horizon): those that are an error, and the series that ended.

    Steps before `present` are already in the past, where a gap takes the value before it. A series that stops before
    the table does, and has no future either, has ended.
    """
    horizon = missing.shape[1]
    is_to_come = origins[:, None] + np.arange(horizon) >= present
    is_long_gone = origins + horizon <= table_end
    has_ended = (origins < table_end) & (missing & (is_to_come | is_long_gone[:, None])).any(axis=1)
    return missing & is_to_come & ~has_ended[:, None], has_ended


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
