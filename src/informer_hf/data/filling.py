"""Fills a series store from a table's rows, and from the rows that hold its future."""

import numpy as np
import pandas as pd

from informer_hf.data.grid import Grid, number_series, series_name, steps_of, time_name, times_of
from informer_hf.data.repeats import merge_repeats
from informer_hf.data.schema import UNKNOWN, Schema, series_labels
from informer_hf.data.store import SeriesStore
from informer_hf.tables.codes import ColumnCodes
from informer_hf.tables.columns import as_numbers


def observed_lengths(grid: Grid, targets: list[np.ndarray]) -> np.ndarray:
    """Each series' length up to its last target value."""
    empty = np.isnan(targets[0])
    for column in targets[1:]:
        empty &= np.isnan(column)
    if not empty.any():
        return grid.last - grid.first + 1
    lengths = np.zeros(len(grid.keys), np.int64)
    series = grid.series[~empty]
    np.maximum.at(lengths, series, grid.steps[~empty] - grid.first[series] + 1)
    return lengths


def fill_store(
    frame: pd.DataFrame, grid: Grid, schema: Schema, horizon: int = 0, future: pd.DataFrame | None = None
) -> SeriesStore:
    """Each series ends where its forecast would start. Known covariates must go on from there for `horizon` steps."""
    roles = schema.roles
    columns = {name: as_numbers(frame[name]) for name in roles.targets}
    columns |= {name: schema.encode(name, frame[name]) for name in roles.covariates}
    grid, columns = merge_repeats(grid, frame[schema.time_name], columns, roles.targets, schema.aggregate)
    lengths, sizes = observed_lengths(grid, [columns[name] for name in roles.targets]), grid.last - grid.first + 1
    ahead = None if future is None or not roles.known else _future_rows(future, grid, schema)
    lengths = _origins(grid, lengths, sizes, bool(roles.known), ahead)
    if roles.known:
        sizes = np.maximum(sizes, lengths + horizon)
    offsets = np.concatenate([[0], sizes.cumsum()])
    rows = (offsets[:-1] - grid.first)[grid.series] + grid.steps

    def spread(name: str) -> np.ndarray:
        cells = np.full(offsets[-1], np.nan if columns[name].dtype.kind == "f" else -1, columns[name].dtype)
        cells[rows] = columns[name]
        return cells

    cells = {name: spread(name) for name in columns}
    if ahead is not None:
        _add_future(cells, ahead, offsets, grid.first, lengths)
    if horizon:
        for name in roles.known:
            _check_known(name, cells[name], offsets[:-1] + lengths, horizon, grid, lengths)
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
        notes=grid.notes,
    )


FutureRows = tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]  # series, steps, known covariates


def _future_rows(future: pd.DataFrame, grid: Grid, schema: Schema) -> FutureRows:
    """Without id columns, each row of `future` holds for every series."""
    times, ids = future[schema.time_name], [name for name in schema.ids if name in future]
    series, keys = number_series(ColumnCodes(future), ids)
    steps, _ = steps_of(times, times_of(times, grid.frequency), grid.frequency, binned=schema.aggregate is not None)
    first, last = np.full(len(keys), steps.min()), np.full(len(keys), steps.max())
    own = Grid(grid.frequency, keys, series, steps, first, last, np.zeros(len(keys), np.int64))
    columns = {name: schema.encode(name, future[name]) for name in schema.roles.known}
    own, columns = merge_repeats(own, times, columns, [], schema.aggregate)
    # Join each series to the future rows that share its values in the id columns that `future` has.
    match = pd.Index(series_labels(keys)).get_indexer(series_labels(grid.keys[ids])) * np.ones(len(grid.keys), int)
    pairs = pd.DataFrame({"key": match, "series": np.arange(len(match))}).merge(
        pd.DataFrame({"key": own.series, "row": np.arange(len(own.series))})
    )
    rows = pairs["row"].to_numpy()
    return pairs["series"].to_numpy(), own.steps[rows], {name: column[rows] for name, column in columns.items()}


def _origins(
    grid: Grid, observed: np.ndarray, sizes: np.ndarray, has_known: bool, ahead: FutureRows | None
) -> np.ndarray:
    """A forecast follows the last row, unless trailing rows with no target are there to carry known covariates."""
    if ahead is None:
        return np.where(observed > 0, observed, sizes) if has_known else sizes
    series, steps, _ = ahead
    positions, origins = steps - grid.first[series], sizes.copy()
    later = positions >= observed[series]
    np.minimum.at(origins, series[later], positions[later])
    return origins


def _add_future(cells: dict, ahead: FutureRows, offsets: np.ndarray, first: np.ndarray, lengths: np.ndarray) -> None:
    series, steps, columns = ahead
    positions = steps - first[series]
    wanted = (positions >= lengths[series]) & (positions < np.diff(offsets)[series])
    for name, column in columns.items():
        given = wanted & ~_missing(column)
        cells[name][(offsets[series] + positions)[given]] = column[given]


def _missing(cells: np.ndarray) -> np.ndarray:
    return np.isnan(cells) if cells.dtype.kind == "f" else cells < 0


def _check_known(
    name: str, cells: np.ndarray, starts: np.ndarray, horizon: int, grid: Grid, lengths: np.ndarray
) -> None:
    series, steps = np.nonzero(_missing(cells[starts[:, None] + np.arange(horizon)]))
    if len(series):
        first = series[0]
        times = grid.frequency.times(
            grid.first[first] + lengths[first] + steps[series == first][:3], grid.shifts[first]
        )
        more = f" (and {len(series) - len(times):,} more steps)" if len(series) > len(times) else ""
        raise ValueError(
            f"{name!r} is a known covariate, but `future` (--future) has no value{series_name(grid.keys, first)} on "
            f"{', '.join(map(time_name, times))}{more}. Add those rows, or declare it in past_covariates (--past)."
        )


def _carried_forward(cells: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """A gap takes the series' value before it. With none, it takes the mean or the unknown category, both 0."""
    missing = _missing(cells)
    if not missing.any():
        return cells
    cells[missing] = UNKNOWN
    missing[offsets[:-1]] = False
    return cells[np.maximum.accumulate(np.where(missing, 0, np.arange(len(cells))))]


def _constant(name: str, cells: np.ndarray, offsets: np.ndarray, grid: Grid) -> np.ndarray:
    numbers = np.where(_missing(cells), np.nan, cells)
    low, high = np.fmin.reduceat(numbers, offsets[:-1]), np.fmax.reduceat(numbers, offsets[:-1])
    if (high > low).any():
        raise ValueError(
            f"{name!r} is a static covariate, but it changes{series_name(grid.keys, int((high > low).argmax()))}. "
            "Declare it in known_covariates (--known) or past_covariates (--past)."
        )
    return np.nan_to_num(low).astype(cells.dtype)
