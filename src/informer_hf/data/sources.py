"""Every accepted form of data becomes long or wide tables: one, or for lists of series, one for each batch."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from informer_hf.data.frequency import Frequency, zone_name
from informer_hf.data.roles import ID_NAME, Roles
from informer_hf.dates.timestamps import DateOptions, to_times
from informer_hf.files.read import ReadOptions, read_file
from informer_hf.tables.arrow import is_dataset
from informer_hf.tables.columns import plain_name
from informer_hf.tables.table import Table

BATCH_CELLS, ROWS_AT_ONCE = 500_000, 64
NUMBERED_ID = "item_id"
TIME_TYPES, TIME_NAMES = (date, np.datetime64, pd.Period), ("timestamp", "timestamps", "time", "date", "dates", "ds")
GLUONTS_ROLES = {
    "feat_dynamic_real": "known",
    "feat_dynamic_cat": "known",
    "past_feat_dynamic_real": "past",
    "past_feat_dynamic_cat": "past",
    "feat_static_real": "static",
    "feat_static_cat": "static",
}


def tables_of(data: Any, roles: Roles, frequency: Frequency | None) -> Iterator[Table]:
    if isinstance(data, Table):
        yield data
    elif isinstance(data, str | os.PathLike):
        dates, measured = DateOptions(freq=str(frequency or "")), [*roles.targets, *roles.covariates]
        yield read_file(data, ReadOptions(roles.time, roles.ids, dates, measured=measured))
    elif isinstance(data, pd.DataFrame):
        yield Table(data)
    elif isinstance(data, pd.Series):
        yield Table(data.to_frame("target" if data.name is None else data.name))
    elif is_dataset(data):
        yield from _dataset_tables(data, roles, frequency)
    elif isinstance(data, Iterable) and not isinstance(data, np.ndarray | Mapping):
        yield from _row_tables(data, roles, frequency)
    else:
        raise ValueError(
            f"Cannot take a {type(data).__name__} as data. Pass a DataFrame, a file's path, a datasets.Dataset "
            "or a gluonts dataset."
        )


def _dataset_tables(dataset: Any, roles: Roles, frequency: Frequency | None) -> Iterator[Table]:
    """The rows as indexing gives them: after any transform, and with the columns that a format chose."""
    if isinstance(dataset, Mapping):
        raise ValueError(
            f"The data has the splits {list(dataset)}. Pass one of them, such as data[{next(iter(dataset))!r}]."
        )
    layout = getattr(dataset, "format", None)
    if layout is None:  # a stream, whose columns are not known until it is read
        yield from _row_tables(dataset.with_format(None), roles, frequency)
        return
    if layout["type"] == "custom":
        batches = dataset.iter(batch_size=ROWS_AT_ONCE)
        rows = (dict(zip(batch, row, strict=True)) for batch in batches for row in zip(*batch.values(), strict=True))
        yield from _row_tables(rows, roles, frequency)
        return
    chosen = dataset.column_names if layout["output_all_columns"] else layout["columns"]
    dataset = dataset.with_format("arrow").select_columns(chosen)
    if any(pa.types.is_nested(field.type) for field in dataset.features.arrow_schema):
        batches = dataset.iter(batch_size=ROWS_AT_ONCE)
        yield from _row_tables((row for batch in batches for row in _arrow_rows(batch)), roles, frequency)
    else:
        yield Table(dataset.to_pandas())


def _arrow_rows(batch: pa.Table) -> list[dict[str, Any]]:
    rows = batch.to_pandas().to_dict("records")
    for field in batch.schema:
        zone = getattr(getattr(field.type, "value_type", None), "tz", None)
        for row in rows if zone else ():  # NumPy has dropped it from each list of times
            row[field.name] = pd.DatetimeIndex(row[field.name], tz="UTC").tz_convert(zone)
    return rows


def _row_tables(data: Iterable[Any], roles: Roles, frequency: Frequency | None) -> Iterator[Table]:
    """A row is a gluonts entry, a series with a list of its times, or one step of a long or wide table."""
    rest = iter(data)
    first = next(rest, None)
    if first is None:
        raise ValueError("The dataset has no entries.")
    rows = chain([first], rest)
    if isinstance(first, Mapping) and not any(map(_is_list, first.values())):
        yield Table(pd.DataFrame([{name: _scalar(value) for name, value in row.items()} for row in rows]))
        return
    is_entry = isinstance(first, Mapping) and "start" in first and "target" in first
    time = None if is_entry or not isinstance(first, Mapping) else _time_list(first, roles)
    needed = {"start", "target"} if time is None else {time}
    done = 0
    for batch in _batches(rows, needed):
        if time is None:
            yield entries_as_table(batch, roles, frequency, done)
        else:
            roles = replace(roles, ids=roles.ids or [_id_of(batch)])
            yield _listed_table(batch, roles, time, done)
        done += len(batch)


def _batches(rows: Iterable[Any], needed: set[str]) -> Iterator[list[Mapping[str, Any]]]:
    batch: list[Mapping[str, Any]] = []
    cells = 0
    for row in rows:
        if not isinstance(row, Mapping) or not needed <= row.keys():
            raise ValueError(
                "Each entry of a dataset needs a 'start' and a 'target', or a list of timestamps beside its lists of "
                "values. Name that list with timestamp_column."
            )
        batch.append(row)
        cells += np.size(np.asarray(row["target"])) if "target" in needed else len(row[min(needed)])
        if cells >= BATCH_CELLS:
            yield batch
            batch, cells = [], 0
    if batch:
        yield batch


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _scalar(value: Any) -> Any:
    """A transform may give a tensor for each number."""
    return value.item() if hasattr(value, "item") and not isinstance(value, np.generic) else value


def _time_list(row: Mapping[str, Any], roles: Roles) -> str | None:
    """The column that lists a series' times: the declared one, one that holds times, or one named for them."""
    lists = [name for name, value in row.items() if _is_list(value)]
    declared = [name for name in lists if [plain_name(name)] == [plain_name(time) for time in roles.time]]
    typed = [name for name in lists if len(row[name]) and isinstance(next(iter(row[name])), TIME_TYPES)]
    named = [name for name in lists if plain_name(name) in TIME_NAMES]
    return next(iter(declared + typed + named), None)


def _id_of(rows: Sequence[Mapping[str, Any]]) -> str:
    """The column named as an id, else text that tells these series apart, else one to be made of their numbers."""
    named = [name for name, value in rows[0].items() if not _is_list(value) and ID_NAME.fullmatch(plain_name(name))]
    texts = [name for name, value in rows[0].items() if isinstance(value, str)]
    distinct = [name for name in texts if len({row[name] for row in rows}) == len(rows)]
    return [*named, *distinct, NUMBERED_ID][0]


def _listed_table(rows: Sequence[Mapping[str, Any]], roles: Roles, time: str, first_number: int) -> Table:
    """Long rows from series that list their times. A single value is kept if it is the id, or was given a role."""
    head, sizes = rows[0], np.array([len(row[time]) for row in rows])
    singles, ids = [name for name, value in head.items() if not _is_list(value)], roles.ids or []
    wanted = {plain_name(name) for name in (*ids, *roles.covariates)}
    series = np.arange(len(rows)).repeat(sizes)
    columns = {
        name: pd.Series([_scalar(row[name]) for row in rows]).array.take(series)
        for name in singles
        if plain_name(name) in wanted
    }
    if ids == [NUMBERED_ID] and NUMBERED_ID not in head:
        columns[NUMBERED_ID] = first_number + series
    for name in (name for name in head if name not in singles):
        columns |= _joined_lists(name, [row[name] for row in rows], sizes, time, first_number)
    frame = pd.DataFrame(columns)
    frame[time] = to_times(frame[time], DateOptions())[0]
    return Table(frame, time, ids)


def _joined_lists(name: str, lists: list[Any], sizes: np.ndarray, time: str, first_number: int) -> dict[str, Any]:
    """One column, or `name_0`, `name_1`... for lists of lists."""
    parts = [_as_rows(part, is_static=False) for part in lists]
    for at, part in enumerate(parts):
        if part.shape[1] != sizes[at]:
            raise ValueError(
                f"Entry {first_number + at} has {sizes[at]} values of {time!r}, but {part.shape[1]} of {name!r}. "
                "Each of its lists needs one value for each time."
            )
    joined = np.concatenate([part for part in parts if part.size] or parts, axis=1)
    labels = [name] if len(joined) == 1 else [f"{name}_{row}" for row in range(len(joined))]
    return {label: pd.Series(values).infer_objects() for label, values in zip(labels, joined, strict=True)}


def entries_as_table(
    entries: Sequence[Mapping[str, Any]], roles: Roles, frequency: Frequency | None, first_number: int = 0
) -> Table:
    """Long rows from gluonts-style entries. A field with several rows gives the columns `name_0`, `name_1`..."""
    head, (id_name,) = entries[0], roles.ids or [NUMBERED_ID]
    names = [name for name in head if name in ("target", *GLUONTS_ROLES, *roles.covariates) and head[name] is not None]
    static = [name for name in names if GLUONTS_ROLES.get(name) == "static" or name in roles.static]
    fields = {name: [_as_rows(entry[name], name in static) for entry in entries] for name in names}
    for name in names:
        if GLUONTS_ROLES.get(name) == "past" or name in roles.past:  # gluonts shortens the target alone
            fields[name] = [
                rows[:, : target.shape[1]] for rows, target in zip(fields[name], fields["target"], strict=True)
            ]
    sizes = np.max([[rows.shape[1] for rows in fields[name]] for name in names if name not in static], axis=0)
    series = np.arange(len(entries)).repeat(sizes)
    positions = np.arange(len(series)) - (sizes.cumsum() - sizes)[series]

    ids = [first_number + at if entry.get(id_name) is None else entry[id_name] for at, entry in enumerate(entries)]
    if len(set(ids)) < len(ids):
        raise ValueError(f"Several entries have the same {id_name!r}. Give each its own.")
    time_name = roles.time[0] if len(roles.time) == 1 else "timestamp"
    columns = {id_name: pd.Series(ids).array.take(series), time_name: _times(entries, frequency, series, positions)}
    covariates: dict[str, list[str]] = {"known": [], "past": [], "static": []}
    own_names = _own_names(fields, roles)
    for name, parts in fields.items():
        labels = own_names.get(name) or (
            [name] if len(parts[0]) == 1 else [f"{name}_{row}" for row in range(len(parts[0]))]
        )
        given = np.array([rows.shape[1] for rows in parts])
        cells = (given.cumsum() - given)[series]
        if name not in static:
            cells = np.where(positions < given[series], cells + positions, -1)
        for label, values in zip(labels, np.concatenate(parts, axis=1), strict=True):
            taken = pd.Series(pd.api.extensions.take(values, cells, allow_fill=True))
            columns[label] = taken.astype("category") if name.endswith("_cat") else taken
        if name in GLUONTS_ROLES:
            covariates[GLUONTS_ROLES[name]] += labels
    frame = pd.DataFrame(columns)
    if frame[time_name].dtype.kind == "M":  # refuses dates that nanoseconds cannot count
        frame[time_name] = to_times(frame[time_name], DateOptions())[0]
    return Table(frame, time_name, [id_name], covariates=covariates)


def _own_names(fields: dict[str, list[np.ndarray]], roles: Roles) -> dict[str, list[str]]:
    """Where gluonts' fields have as many rows as the user has columns in that role, they take those names in order."""
    names = {}
    for role in ("targets", "known", "past", "static"):
        filling = [name for name in fields if GLUONTS_ROLES.get(name, "targets" if name == "target" else None) == role]
        declared = [name for name in getattr(roles, role) if name not in fields or name in filling]
        if sum(len(fields[name][0]) for name in filling) == len(declared) and not any(
            name.startswith(tuple(filling)) for name in map(str, declared)
        ):
            for name in filling:
                names[name], declared = declared[: len(fields[name][0])], declared[len(fields[name][0]) :]
    return names


def _as_rows(field: Any, is_static: bool) -> np.ndarray:
    array = np.asarray(field)
    if array.dtype == object and array.size and np.ndim(array.flat[0]):
        array = np.stack(list(array))  # Arrow's lists of lists
    array = array.astype(object) if array.dtype.kind == "U" else array
    return array.reshape(-1, 1) if is_static else np.atleast_2d(array)


def check_periods(entries: Sequence[Mapping[str, Any]], frequency: Frequency | None) -> None:
    """Refuses entries that state another frequency than this one."""
    own = _own_frequency(entries)
    if own is not None and frequency is not None and not _has_same_steps(own, frequency):
        raise ValueError(f"The entries have the frequency {own}, but the model's is {frequency}.")


def _own_frequency(entries: Sequence[Mapping[str, Any]]) -> Frequency | None:
    aliases = {entry["start"].freq if isinstance(entry["start"], pd.Period) else entry.get("freq") for entry in entries}
    found = []
    for alias in sorted(aliases - {None}, key=str):
        with suppress(ValueError):  # a label that pandas does not know says nothing
            found.append(Frequency.parse(alias))
    for other in found[1:]:
        if not _has_same_steps(found[0], other):
            raise ValueError(f"Some entries have the frequency {found[0]}, and others {other}. A model takes one.")
    return next(iter(found), None)


def _has_same_steps(one: Frequency, other: Frequency) -> bool:
    return (one.unit, one.size) == (other.unit, other.size) and (one.size % 7 == 0 or one.weekmask == other.weekmask)


def _times(
    entries: Sequence[Mapping[str, Any]], frequency: Frequency | None, series: np.ndarray, positions: np.ndarray
) -> pd.Index:
    starts, own = [entry["start"] for entry in entries], _own_frequency(entries)
    is_finer = own is not None and frequency is not None and 0 < own.days_per_step < frequency.days_per_step
    if is_finer:  # such rows are aggregated or refused, as a table's are
        frequency = None
    check_periods(entries, frequency)
    grid = frequency or own
    if grid is None:
        raise ValueError("The dataset gives each series a start but no frequency. Pass freq, such as freq='h'.")
    if grid.unit == "step":
        return pd.Index(np.asarray(starts)[series] + positions * grid.size)
    dating = grid if frequency is not None or grid.unit == "day" else None  # pandas dates a week by its last day
    stamps = [_stamp(start, dating) if isinstance(start, pd.Period) else start for start in starts]
    times = pd.DatetimeIndex(stamps).as_unit("ns")
    knows_its_day = frequency is not None and frequency.unit == "month" and isinstance(starts[0], pd.Period)
    grid = replace(grid if knows_its_day else grid.following(times), zone=zone_name(times), phase=0)
    return grid.times(positions, grid.positions(times)[series])


def _stamp(period: pd.Period, frequency: Frequency | None) -> pd.Timestamp:
    """A period names its whole span. A table of this frequency dates it by the grid's point within that span."""
    start = period.start_time
    if frequency is None or frequency.unit == "ns":
        return start
    span = frequency.size // period.freq.n
    if frequency.unit == "month":
        return start + pd.DateOffset(months=(frequency.phase - (start.month - 1)) % span)
    days = (start - pd.Timestamp(0)).days
    return start + pd.Timedelta(days=(frequency.phase - days) % 7) if span == 7 else start
