"""From the user's data to a series store, for training or for forecasting."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Protocol

import numpy as np
import pandas as pd

from informer_hf.data.calendars import holiday_dates
from informer_hf.data.filling import Ahead, fill_store, has_value, labels_by_series, observed_lengths
from informer_hf.data.frequency import Frequency
from informer_hf.data.future import stranger_cautions
from informer_hf.data.grid import Grid, lay_out, time_name
from informer_hf.data.periods.binning import ABSENT, Binning, binning_of
from informer_hf.data.periods.events import COUNT, with_counts
from informer_hf.data.periods.repeats import AGGREGATES
from informer_hf.data.roles import Roles
from informer_hf.data.schema import Schema
from informer_hf.data.sources import tables_of
from informer_hf.data.store import SeriesStore, joined, lengths_before_holdout
from informer_hf.dates.time_column import with_time_column
from informer_hf.dates.timestamps import DateOptions
from informer_hf.tables.arrow import from_arrow
from informer_hf.tables.codes import ColumnCodes
from informer_hf.tables.columns import as_list, as_numbers, list_names, look_alikes, match_columns, plain_name
from informer_hf.tables.table import Table

Columns = str | Sequence[str] | None
SAVED_HOLIDAY_YEARS = 10  # past the data's end; later years come from the library


class ArrowStream(Protocol):
    """An Arrow table, a polars frame, or anything else with Arrow's stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


# The iterables are a `datasets.Dataset` and a gluonts dataset.
type TableLike = pd.DataFrame | pd.Series | ArrowStream | str | PathLike[str] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Declared:
    """What the user said about the data, before any was seen."""

    roles: Roles
    frequency: Frequency | None = None
    aggregate: str | None = None
    holidays: str | None = None
    joint: bool = False
    absent: str | None = None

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
        absent: str | None = None,
        categorical: Columns = None,
    ) -> Declared:
        if aggregate not in (None, *AGGREGATES):
            raise ValueError(f"aggregate must be one of {', '.join(map(repr, AGGREGATES))}, not {aggregate!r}.")
        if absent not in (None, *ABSENT):
            raise ValueError(f"absent must be {' or '.join(map(repr, ABSENT))}, not {absent!r}.")
        covariates = map(as_list, (known_covariates, past_covariates, static_covariates, categorical))
        targets = as_list(target) or ([COUNT] if aggregate == "count" else [])
        ids = None if id_column is None else as_list(id_column)
        roles = Roles(targets, as_list(timestamp_column), ids, *covariates)
        if others := [name for name in roles.categorical if plain_name(name) not in map(plain_name, roles.covariates)]:
            raise ValueError(
                f"{others[0]!r} is declared categorical (--categorical), but it is no covariate. Name it in "
                "known_covariates (--known), past_covariates (--past) or static_covariates (--static) too."
            )
        return cls(roles, None if freq is None else Frequency.parse(freq), aggregate, holidays, joint, absent)

    @classmethod
    def like(cls, columns: Declared | Schema) -> Declared:
        return cls(columns.roles, columns.frequency, columns.aggregate, columns.holidays, columns.joint, columns.absent)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Declared:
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
    if schema.holidays:
        first, last = store.frequency.times(np.array([store.first_steps.min(), store.end])).year
        years = range(first - 1, last + SAVED_HOLIDAY_YEARS + 1)
        with warnings.catch_warnings(action="ignore"):  # some calendars warn of years that no forecast may ever reach
            schema.holiday_dates = holiday_dates(schema.holidays, years, schema.holiday_dates)
    return store, schema


def store_and_schema(
    data: Any, start: Declared | Schema, holdout: int = 0, align: str = "calendar", labels: Sequence[str] = ()
) -> tuple[SeriesStore, Schema]:
    """All of the data, and a schema that has learned from all but the last `holdout` steps."""
    schema = deepcopy(start) if isinstance(start, Schema) else None
    cautions: list[str] = []

    def piece(table: Table) -> SeriesStore:
        nonlocal schema
        if schema is None:
            is_aggregated = start.aggregate is not None
            roles, codes, time = start.roles.settled(table, start.frequency, is_aggregated, labels)
            grid = lay_out(codes, time, roles.ids or [], start.frequency, binned=is_aggregated)
            schema = Schema(roles, time, grid.frequency, start.aggregate, start.holidays, start.joint)
            schema.absent = start.absent
            rows = Rows.of(codes, grid, schema)
            if is_aggregated and start.roles.ids is None and not roles.ids:
                cautions.extend(_unused_label_cautions(codes.frame, roles))
        else:
            rows = Rows.read(table, schema, labels)
        if rows.binning is not None:
            schema.absent = rows.binning.absent or schema.absent
        training = rows.before_holdout(schema, holdout, align)
        if len(training):
            schema.learn(training)
        return rows.store(schema, Ahead(), labels)

    store = joined(map(piece, _tables(data, start)))
    assert schema is not None
    store.cautions += cautions
    if schema.holidays and schema.frequency.unit == "step":
        raise ValueError("Holidays need dates, but the time column holds integer steps.")
    return store, schema


def forecasting_store(
    data: Any,
    schema: Schema,
    horizon: int = 0,
    future: Any = None,
    labels: Sequence[str] = (),
    needs_every_series: bool = False,
) -> SeriesStore:
    """With a `horizon`, the store is ready to forecast from each series' end; without, from inside it."""
    is_of_use = future is not None and schema.roles.known
    ahead = Ahead(horizon, _future_frame(future, schema) if is_of_use else None, needs_every_series)
    store = joined(Rows.read(table, schema, labels).store(schema, ahead, labels) for table in _tables(data, schema))
    if ahead.future is not None:
        store.cautions += stranger_cautions(ahead.future, store.keys)
    elif future is not None:
        store.cautions.append("`future` is not used: the model has no known covariates. Name them in known_covariates.")
    return store


@dataclass
class Rows:
    """A table's rows, each with its series and its step."""

    codes: ColumnCodes
    grid: Grid
    targets: dict[str, np.ndarray]
    binning: Binning | None

    @classmethod
    def of(cls, codes: ColumnCodes, grid: Grid, schema: Schema) -> Rows:
        targets = {name: as_numbers(codes.frame[name]) for name in schema.roles.targets}
        if schema.aggregate is None and schema.absent != "zero":
            return cls(codes, grid, targets, None)
        times, valued = codes.frame[schema.time_name], has_value(list(targets.values()))
        return cls(codes, grid, targets, binning_of(grid, times, valued, schema.aggregate, schema.absent))

    @classmethod
    def read(cls, table: Table, schema: Schema, labels: Sequence[str]) -> Rows:
        names = dict.fromkeys([*schema.ids, *schema.roles.targets, *schema.roles.covariates, *labels])
        codes = ColumnCodes(_with_known_names(table, schema, list(names)))
        grid = lay_out(codes, schema.time_name, schema.ids, schema.frequency, binned=schema.aggregate is not None)
        return cls.of(codes, grid, schema)

    def before_holdout(self, schema: Schema, holdout: int, align: str) -> pd.DataFrame:
        """The rows from which a schema may learn its covariates."""
        if not holdout or not schema.roles.covariates:
            return self.codes.frame
        grid = self.grid
        lengths = grid.last - grid.first + 1
        if schema.roles.known:
            lengths = observed_lengths(grid, list(self.targets.values()))
        if self.binning is not None:
            lengths = self.binning.lengths(grid.first, lengths)
        cutoffs = grid.first + lengths_before_holdout(grid.first, lengths, holdout, align)
        return self.codes.frame[grid.steps < cutoffs[grid.series]]

    def store(self, schema: Schema, ahead: Ahead, labels: Sequence[str]) -> SeriesStore:
        frame = self.codes.frame
        store = fill_store(frame, self.targets, self.grid, schema, self.binning, ahead)
        if labels:
            store.labels = labels_by_series(self.codes, self.grid, match_columns(frame, labels))
        for name in dict.fromkeys([*schema.ids, *schema.vocabularies]):
            if twins := look_alikes(self.codes[name][1]):
                store.cautions.append(
                    f"{list_names(twins)} in {name!r} are taken as different labels. If they are one, spell them alike."
                )
        return store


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


def _unused_label_cautions(frame: pd.DataFrame, roles: Roles) -> list[str]:
    used = {*roles.targets, *roles.covariates}
    labels = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O" and name not in used]
    advice = "To forecast their values apart, name them in id_column (--id)."
    return [f"All rows are joined into one series, whatever their {list_names(labels, 4)}. {advice}"] if labels else []


def _tables(data: Any, columns: Declared | Schema) -> Iterator[Table]:
    for table in tables_of(from_arrow(data), columns.roles, columns.frequency):
        yield with_counts(table, columns.roles.targets) if columns.aggregate == "count" else table


def _future_frame(future: Any, schema: Schema) -> pd.DataFrame:
    table = next(tables_of(from_arrow(future), replace(schema.roles, ids=None), schema.frequency))
    present = {plain_name(name) for name in [*table.frame.columns, *table.frame.index.names]}
    ids = [name for name in schema.ids if plain_name(name) in present]
    return _with_known_names(table, schema, [*ids, *schema.roles.known], "`future`")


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
