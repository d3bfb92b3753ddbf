"""Every accepted form of data becomes long or wide tables: one, or for lists of series, one for each batch."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from informer_hf.data.frequency import Frequency, zone_name
from informer_hf.data.roles import Roles
from informer_hf.dates.timestamps import DateOptions, to_times
from informer_hf.files.read import ReadOptions, read_file
from informer_hf.tables.table import Table

BATCH_CELLS = 500_000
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
    elif hasattr(data, "column_names") and hasattr(data, "with_format"):  # datasets, which is slow to import
        if isinstance(data, Mapping):
            raise ValueError(
                f"The data has the splits {list(data)}. Pass one of them, such as data[{next(iter(data))!r}]."
            )
        if {"start", "target"} <= set(data.column_names):
            yield from _entry_tables(_arrow_entries(data), roles, frequency)
        else:
            yield Table(data.with_format(None).to_pandas())
    elif isinstance(data, Iterable) and not isinstance(data, np.ndarray | Mapping):
        yield from _entry_tables(data, roles, frequency)
    else:
        raise ValueError(
            f"Cannot take a {type(data).__name__} as data. Pass a DataFrame, a file's path, a datasets.Dataset "
            "or a gluonts dataset."
        )


def _arrow_entries(dataset: Any) -> Iterator[dict[str, Any]]:
    for batch in dataset.with_format("arrow").iter(batch_size=64):
        yield from batch.to_pandas().to_dict("records")


def _entry_tables(entries: Iterable[Any], roles: Roles, frequency: Frequency | None) -> Iterator[Table]:
    batch: list[Mapping[str, Any]] = []
    cells = done = 0
    for entry in entries:
        if not isinstance(entry, Mapping) or not {"start", "target"} <= entry.keys():
            raise ValueError("Each entry of a dataset needs a 'start' and a 'target'.")
        batch.append(entry)
        cells += np.size(entry["target"])
        if cells >= BATCH_CELLS:
            yield entries_as_table(batch, roles, frequency, done)
            batch, cells, done = [], 0, done + len(batch)
    if batch:
        yield entries_as_table(batch, roles, frequency, done)
    elif not done:
        raise ValueError("The dataset has no entries.")


def entries_as_table(
    entries: Sequence[Mapping[str, Any]], roles: Roles, frequency: Frequency | None, first_number: int = 0
) -> Table:
    """Long rows from gluonts-style entries. A field with several rows gives the columns `name_0`, `name_1`..."""
    head, (id_name,) = entries[0], roles.ids or ["item_id"]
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


def _times(
    entries: Sequence[Mapping[str, Any]], frequency: Frequency | None, series: np.ndarray, positions: np.ndarray
) -> pd.Index:
    starts = [entry["start"] for entry in entries]
    if frequency is None:
        alias = starts[0].freq if isinstance(starts[0], pd.Period) else entries[0].get("freq")
        if alias is None:
            raise ValueError("The dataset gives each series a start but no frequency. Pass freq, such as freq='h'.")
        frequency = Frequency.parse(alias)
    if frequency.unit == "step":
        return pd.Index(np.asarray(starts)[series] + positions * frequency.size)
    times = pd.DatetimeIndex([start.start_time if isinstance(start, pd.Period) else start for start in starts]).as_unit(
        "ns"
    )
    frequency = replace(frequency.following(times), zone=zone_name(times), phase=0)
    return frequency.times(positions, frequency.positions(times)[series])
