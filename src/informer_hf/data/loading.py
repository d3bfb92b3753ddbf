"""From the user's data to a series store, for training or for forecasting."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from informer_hf.data.filling import fill_store, observed_lengths
from informer_hf.data.frequency import Frequency
from informer_hf.data.grid import lay_out, time_name
from informer_hf.data.repeats import AGGREGATES
from informer_hf.data.roles import Roles
from informer_hf.data.schema import Schema
from informer_hf.data.sources import tables_of
from informer_hf.data.store import SeriesStore, joined, lengths_before_holdout
from informer_hf.dates.time_column import with_time_column
from informer_hf.dates.timestamps import DateOptions
from informer_hf.tables.codes import ColumnCodes
from informer_hf.tables.columns import as_list, as_numbers, list_names, match_columns, plain_name
from informer_hf.tables.table import Table

Columns = str | Sequence[str] | None


@dataclass(frozen=True)
class Declared:
    """What the user said about the data, before any was seen."""

    roles: Roles
    frequency: Frequency | None = None
    aggregate: str | None = None
    holidays: str | None = None
    joint: bool = False

    @classmethod
    def of(
        cls,
        target: Columns,
        timestamp_column: Columns,
        id_column: Columns,
        known_covariates: Columns,
        past_covariates: Columns,
        static_covariates: Columns,
        freq: str | int | None,
        aggregate: str | None,
        holidays: str | None,
        joint: bool = False,
    ) -> "Declared":
        if aggregate not in (None, *AGGREGATES):
            raise ValueError(f"aggregate must be one of {', '.join(map(repr, AGGREGATES))}, not {aggregate!r}.")
        covariates = map(as_list, (known_covariates, past_covariates, static_covariates))
        ids = None if id_column is None else as_list(id_column)
        roles = Roles(as_list(target), as_list(timestamp_column), ids, *covariates)
        return cls(roles, None if freq is None else Frequency.parse(freq), aggregate, holidays, joint)

    @classmethod
    def like(cls, columns: "Declared | Schema") -> "Declared":
        return cls(columns.roles, columns.frequency, columns.aggregate, columns.holidays, columns.joint)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Declared":
        frequency = fields["frequency"] and Frequency(**fields["frequency"])
        parts: dict[str, Any] = {"roles": Roles(**fields["roles"]), "frequency": frequency}
        return cls(**fields | parts)


def training_store(
    data: Any, start: Declared | Schema, holdout: int = 0, align: str = "calendar"
) -> tuple[SeriesStore, Schema]:
    """The store without the last `holdout` steps, and a schema that has learned from it alone."""
    store, schema = store_and_schema(data, start, holdout, align)
    store = store.until(store.held_out(holdout, align)).trimmed()
    if not store.lengths.any():
        held = f" before the {holdout} steps that are held out" if holdout else ""
        raise ValueError(f"There is no value of {list_names(schema.roles.targets)} to fit on{held}.")
    negative, fractional = store.first_negative_and_fraction < store.lengths[:, None]
    for at, name in enumerate(schema.roles.targets):
        for names, found in (
            (schema.signed_targets, negative[:, at].all()),
            (schema.fractional_targets, fractional[:, at].any()),
        ):
            if found and name not in names:
                names.append(name)
    return store, schema


def store_and_schema(
    data: Any, start: Declared | Schema, holdout: int = 0, align: str = "calendar"
) -> tuple[SeriesStore, Schema]:
    """All of the data, and a schema that has learned from all but the last `holdout` steps."""
    schema = deepcopy(start) if isinstance(start, Schema) else None

    def piece(table: Table) -> SeriesStore:
        nonlocal schema
        if schema is None:
            roles, codes, time = start.roles.settled(table, start.frequency)
            frame = codes.frame
            grid = lay_out(codes, time, roles.ids or [], start.frequency, binned=start.aggregate is not None)
            schema = Schema(roles, time, grid.frequency, start.aggregate, start.holidays, start.joint)
        else:
            frame = _with_known_names(table, schema, _needed(schema))
            grid = lay_out(
                ColumnCodes(frame), schema.time_name, schema.ids, schema.frequency, binned=schema.aggregate is not None
            )
        training = frame
        if holdout and schema.roles.covariates:
            lengths = grid.last - grid.first + 1
            if schema.roles.known:
                lengths = observed_lengths(grid, [as_numbers(frame[name]) for name in schema.roles.targets])
            training = frame[
                grid.steps < (grid.first + lengths_before_holdout(grid.first, lengths, holdout, align))[grid.series]
            ]
        if len(training):
            schema.learn(training)
        return fill_store(frame, grid, schema)

    store = joined(map(piece, tables_of(data, start.roles, start.frequency)))
    assert schema is not None
    if schema.holidays and schema.frequency.unit == "step":
        raise ValueError("Holidays need dates, but the time column holds integer steps.")
    return store, schema


def forecasting_store(data: Any, schema: Schema, horizon: int = 0, future: Any = None) -> SeriesStore:
    """With a `horizon`, the store is ready to forecast from each series' end; without, from inside it."""
    if future is not None and schema.roles.known:
        future = next(tables_of(future, replace(schema.roles, ids=None), schema.frequency))
        present = {plain_name(name) for name in [*future.frame.columns, *future.frame.index.names]}
        ids = [name for name in schema.ids if plain_name(name) in present]
        future = _with_known_names(future, schema, [*ids, *schema.roles.known], "`future`")

    def piece(table: Table) -> SeriesStore:
        frame = _with_known_names(table, schema, _needed(schema))
        grid = lay_out(
            ColumnCodes(frame), schema.time_name, schema.ids, schema.frequency, binned=schema.aggregate is not None
        )
        return fill_store(frame, grid, schema, horizon, future)

    return joined(map(piece, tables_of(data, schema.roles, schema.frequency)))


def span(store: SeriesStore) -> list[str]:
    """The first and the last timestamp."""
    series = np.array([store.first_steps.argmin(), (store.first_steps + store.lengths).argmax()])
    return list(map(time_name, store.times(series, np.array([0, store.lengths[series[1]] - 1]))))


def describe(store: SeriesStore, schema: Schema) -> str:
    """One line on how the rows became series."""
    by = f" by {list_names(schema.ids)}" if schema.ids else ""
    facts = [
        f"{len(store):,} series{by}",
        f"target {list_names(schema.roles.targets, 6)}",
        f"frequency {store.frequency}",
    ]
    return "; ".join([*facts, " to ".join(span(store)), *store.notes])


def _needed(schema: Schema) -> list[str]:
    return list(dict.fromkeys([*schema.ids, *schema.roles.targets, *schema.roles.covariates]))


def _with_known_names(table: Table, schema: Schema, names: list[str], what: str = "the data") -> pd.DataFrame:
    """The frame with one time column, and with its columns spelled as they were in training."""
    present = {plain_name(name) for name in [*table.frame.columns, *table.frame.index.names]}
    present.add("step")  # which stands for the rows' numbers
    time = schema.roles.time if all(plain_name(name) in present for name in schema.roles.time) else []
    ids = [name for name in schema.ids if name in names]
    try:
        table = with_time_column(table, time, ids, DateOptions(freq=str(schema.frequency)), measured=names)
        found = match_columns(table.frame, names)
    except ValueError as error:
        raise ValueError(f"In {what}: {error}") from error
    pairs = zip([table.time, *found], [schema.time_name, *names], strict=True)
    return pd.DataFrame({new: table.frame[old] for old, new in pairs}, copy=False)
