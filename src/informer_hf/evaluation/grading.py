"""Grades a forecast that was written earlier against what came to pass."""

from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from informer_hf.data.frequency import MONTH_END, Frequency
from informer_hf.data.grid import lay_out, number_series, steps_of, time_name, times_of
from informer_hf.data.loading import Declared, TableLike, store_and_schema
from informer_hf.data.schema import Schema, series_labels
from informer_hf.data.spacing import NoSpacingError
from informer_hf.data.store import SeriesStore
from informer_hf.dates.timestamps import DateOptions, to_times
from informer_hf.evaluation.metrics import cell_terms, interval_of, scores
from informer_hf.files.read import ReadOptions, read_file
from informer_hf.files.write import printable
from informer_hf.inference.quantiles import Forecasts
from informer_hf.tables.arrow import from_arrow
from informer_hf.tables.codes import ColumnCodes
from informer_hf.tables.columns import as_numbers, list_names
from informer_hf.tables.table import Table

METRICS = ["WAPE", "bias", "coverage", "MAE", "WQL"]
SHOWN_SERIES = 10


@dataclass(repr=False)
class ScoreReport:
    """What `score_forecast` returns. Printing it gives the overall scores and the worst series.

    Attributes:
        metrics: Over all rows that have an actual value: `WAPE`, `bias`, `coverage`, `MAE`, `WQL`, and how many `rows`.
        by_series: The same for each series and target, the largest WAPE first.
        interval: The two quantile levels between which `coverage` counts, or None if the forecast has no two.
        notes: On rows that could not be scored, and on how the actuals were read.
    """

    metrics: pd.Series
    by_series: pd.DataFrame
    interval: tuple[float, float] | None
    notes: list[str]

    def __repr__(self) -> str:
        lines = [", ".join(f"{name} {value:.4g}" for name, value in self.metrics[METRICS].dropna().items())]
        if self.interval:
            low, high = self.interval
            lines.append(f"Coverage should be about {high - low:.4g}: it counts from the {low} to the {high} quantile.")
        worst = self.by_series[:SHOWN_SERIES].to_string(index=False, float_format="{:.4g}".format, na_rep="")
        title = f"{self.metrics['rows']:,.0f} rows of {len(self.by_series):,} series were scored. The worst:"
        return printable("\n".join([*lines, *self.notes, "", title, worst]))


@dataclass
class WrittenForecast:
    """A table from `predict` or `predict_totals`: ids, the time, `target_name`, `mean`, and a column for each level."""

    frame: pd.DataFrame
    ids: list[str]
    time: str
    levels: dict[float, str]

    @classmethod
    def of(cls, source: TableLike) -> WrittenForecast:
        if not isinstance(source, str | PathLike):
            return cls._of_frame(from_arrow(source))
        guessed = cls._of_frame(read_file(source, ReadOptions()).frame)
        if not guessed.ids:
            return guessed
        # Only now are the ids known, which must be read as they were typed.
        return cls._of_frame(read_file(source, ReadOptions(guessed.time, guessed.ids)).frame)

    @classmethod
    def _of_frame(cls, frame: Any) -> WrittenForecast:
        names = list(frame.columns) if isinstance(frame, pd.DataFrame) else []
        if "mean" not in names or "target_name" not in names[1:] or frame.empty:
            raise ValueError(
                "The forecast must come first, and have rows with the columns that `predict` writes: any ids, the "
                f"time, 'target_name' and 'mean'. It has {list_names(names) or 'no columns'}."
            )
        *ids, time = names[: names.index("target_name")]
        numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce")
        levels = {float(level): name for level, name in zip(numbers, names, strict=True) if 0 < level < 1}
        frame = frame.copy(deep=False)
        frame[time] = to_times(frame[time], DateOptions())[0]
        return cls(frame, ids, time, dict(sorted(levels.items())))

    def declared(self, freq: str | int | None, aggregate: str | None, absent: str | None) -> Declared:
        """How to read the actuals, so that they fall on this forecast's series and steps."""
        targets = list(self.frame["target_name"].unique())
        declared = Declared.of(targets, self.time, self.ids, None, None, None, freq, aggregate, None, absent=absent)
        frequency = declared.frequency or self._frequency()
        if frequency is None and aggregate is not None:
            raise ValueError("The forecast has too few dates to show its frequency. Give it as freq (--freq).")
        if frequency is not None and frequency.unit != "ns":  # "14D" counts from the forecast's first date
            first = frequency.positions(times_of(self.frame[self.time], frequency)).min()
            frequency = replace(frequency, phase=int(first % frequency.size))
        return replace(declared, frequency=frequency)

    def _frequency(self) -> Frequency | None:
        with suppress(ValueError):
            found = lay_out(ColumnCodes(self.frame), self.time, self.ids, None).frequency
            is_weekly = found.unit == "day" and found.size % 7 == 0
            return replace(found, labels_end=is_weekly or found.month_day == MONTH_END)  # as pandas names them
        return None


def score_forecast(
    forecast: TableLike,
    actuals: TableLike,
    *,
    freq: str | int | None = None,
    aggregate: str | None = None,
    absent: str | None = None,
) -> ScoreReport:
    """Grade a forecast that was written earlier: error, bias and coverage, overall and by series.

    Args:
        forecast: What `predict` or `predict_totals` gave, as a table or a file.
        actuals: What came to pass, with the forecast's id and time columns and its targets. Other dates are ignored.
        freq: The forecast's frequency. By default it is inferred from its dates.
        aggregate: How actual rows that fall in one of the forecast's series and steps are joined, such as "sum".
        absent: What a step with no actual row is: "zero", or a "gap", which is not scored.

    Returns:
        The scores of the rows that have an actual value.
    """
    written = WrittenForecast.of(forecast)
    return grade(written, actuals, written.declared(freq, aggregate, absent))


def grade(written: WrittenForecast, actuals: TableLike | Table, declared: Declared) -> ScoreReport:
    frame, levels = written.frame, list(written.levels)
    try:
        store, schema = store_and_schema(actuals, declared)
    except NoSpacingError:  # one date on each side, and the two must be the same
        finest = Frequency("ns" if frame[written.time].dtype.kind == "M" else "step")
        store, schema = store_and_schema(actuals, replace(declared, frequency=finest))
    series, keys = number_series(ColumnCodes(frame), [*written.ids, "target_name"])
    truth = _actual_values(written, series, keys, store, schema)
    if np.isnan(truth).all():
        first, last = (time_name(time) for time in frame[written.time].agg(["min", "max"]))
        raise ValueError(f"The actuals have no value for any series and date of the forecast, from {first} to {last}.")
    numbers = np.stack([as_numbers(frame[name]) for name in ["mean", *written.levels.values()]], axis=1)
    if np.isnan(numbers).any():
        raise ValueError(f"The forecast has empty cells, in {np.isnan(numbers).any(axis=1).sum():,} rows.")

    cells = numbers[:, :, None, None]  # each row is a window of one step and one target
    terms = cell_terms(Forecasts(cells[:, 0], cells[:, 1:]), levels, truth[:, None, None], np.ones((len(truth), 1)))
    sums = pd.DataFrame({name: np.bincount(series, term.ravel()) for name, term in terms.items()})
    overall, by_series = (
        scores(table)[METRICS].assign(rows=table["cells"]) for table in (sums.sum(skipna=False).to_frame().T, sums)
    )
    by_series = pd.concat([keys, by_series.astype({"rows": int})], axis=1)[sums["cells"] > 0]
    # A series that sold nothing has no WAPE. It is the worst of all if something was forecast.
    badness = by_series["WAPE"].fillna(by_series["MAE"].gt(0).map({True: np.inf, False: 0.0}))
    by_series = by_series.iloc[np.lexsort((-by_series["MAE"], -badness))].reset_index(drop=True)

    notes = list(store.cautions)
    if unscored := int(np.isnan(truth).sum()):
        notes.append(f"{unscored:,} of the forecast's {len(truth):,} rows have no actual value, and are not scored.")
    return ScoreReport(overall.iloc[0].rename(None), by_series, interval_of(levels), notes)


def _actual_values(
    written: WrittenForecast, series: np.ndarray, keys: pd.DataFrame, store: SeriesStore, schema: Schema
) -> np.ndarray:
    """For each row of the forecast, or NaN. `series` numbers its rows by `keys`, which has the ids and the target."""
    column = written.frame[written.time]
    steps, _ = steps_of(column, times_of(column, store.frequency), store.frequency, binned=False)
    own = pd.Index(series_labels(store.keys)).get_indexer(series_labels(keys[written.ids])) * np.ones(len(keys), int)
    targets = pd.Index(written.frame["target_name"].unique()).get_indexer(keys["target_name"])
    own, targets = own[series], targets[series]
    positions = steps - store.first_steps[own]
    is_inside = (own >= 0) & (positions >= 0) & (positions < store.lengths[own])
    truth = np.full(len(steps), np.nan)
    if schema.absent == "zero":  # an item with no order in the actuals sold nothing, on the dates that they cover
        truth[(steps >= store.first_steps.min()) & (steps < store.end)] = 0
    truth[is_inside] = store.values[(store.offsets[own] + positions)[is_inside], targets[is_inside]]
    return truth
