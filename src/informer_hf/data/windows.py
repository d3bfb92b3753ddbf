"""Cuts batches of windows from a series store. Training, forecasts and backtests all use this one function."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from informer_hf.data.calendars import AGE, HOLIDAY, calendar_values, holiday_labels, holiday_values, season_lengths
from informer_hf.data.grid import series_name
from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore

RECENCY = 2
Batch = dict[str, Tensor]


@dataclass
class Windows:
    """Which windows to cut. A window forecasts from `origins`, a position in its series."""

    series: np.ndarray
    origins: np.ndarray
    targets: np.ndarray  # which target column; unused where targets are modelled jointly

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, rows: Any) -> Windows:
        return Windows(self.series[rows], self.origins[rows], self.targets[rows])

    def batches(self, size: int) -> list[Windows]:
        return [self[start : start + size] for start in range(0, len(self), size)]


@dataclass
class OriginRanges:
    """All windows whose origins lie from `starts` to before `stops` in each series, numbered without being listed."""

    starts: np.ndarray
    stops: np.ndarray
    targets: int

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.maximum(self.stops - self.starts, 0).cumsum()

    def __len__(self) -> int:
        return int(self._ends[-1]) * self.targets

    def numbered(self, numbers: np.ndarray) -> Windows:
        places, targets = np.divmod(numbers, self.targets)
        series = np.searchsorted(self._ends, places, side="right")
        return Windows(series, self.stops[series] - (self._ends[series] - places), targets)

    def drawn(self, count: int, rng: np.random.Generator) -> Windows:
        """At random. Half of the windows lean toward the end of their series, which is most like what comes next."""
        windows = self.numbered(rng.integers(len(self), size=count))
        starts, stops = self.starts[windows.series], self.stops[windows.series]
        leaning = rng.uniform(size=count) ** np.where(rng.uniform(size=count) < 0.5, 1, RECENCY)
        windows.origins = stops - 1 - (leaning * (stops - starts)).astype(np.int64)
        return windows

    def at_most(self, count: int) -> Windows:
        """All windows, or a fixed random choice of them, in order."""
        if len(self) <= count:
            return self.numbered(np.arange(len(self)))
        return self.numbered(np.sort(np.random.default_rng(0).choice(len(self), count, replace=False)))


@dataclass
class WindowCutter:
    store: SeriesStore
    schema: Schema
    past_length: int
    horizon: int
    calendar_codes: bool  # whether calendar fields are codes for tables, or numbers
    context: int = 0  # the last steps of the past, by which a window is scaled; 0 for all
    model_horizon: int = 0  # the steps that the model always forecasts, of which `horizon` are wanted; 0 for the same
    shortest_past: int = 0  # for a model that mixes drafts, which takes the seasons, and any past from this length up
    takes_features: bool = True  # such a model may take none, and then any horizon
    holidays_until: float = np.inf  # the step from which the model is told of no holiday, to see what they do

    @classmethod
    def for_config(cls, store: SeriesStore, schema: Schema, config: Any, horizon: int | None = None) -> WindowCutter:
        horizon = horizon or config.prediction_length
        if not config.mixes_drafts:
            as_codes = config.time_embedding != "continuous"
            return cls(
                store, schema, config.past_length, horizon, as_codes, config.context_length, config.prediction_length
            )
        past = int(np.clip(store.lengths.max(), config.shortest_past, config.past_length))
        model_horizon = 0 if config.takes_any_horizon else config.prediction_length
        return cls(
            store, schema, past, horizon, True, past, model_horizon, config.shortest_past, not config.takes_any_horizon
        )

    def past_lengths(self, windows: Windows) -> np.ndarray:
        """The past steps that the model needs of each window."""
        return windows.origins.clip(self.shortest_past or self.past_length, self.past_length)

    @property
    def separate_targets(self) -> int:
        """How many windows share a series and an origin."""
        return 1 if self.schema.joint else self.store.values.shape[1]

    def every_target(self, series: np.ndarray, origins: np.ndarray) -> Windows:
        count = self.separate_targets
        return Windows(series.repeat(count), origins.repeat(count), np.tile(np.arange(count), len(series)))

    def of_target(self, table: np.ndarray, windows: Windows) -> np.ndarray:
        """From (series, targets), each window's entries: (windows, the model's targets)."""
        return table[windows.series] if self.schema.joint else table[windows.series, windows.targets][:, None]

    def values(self, windows: Windows, start: int, stop: int) -> np.ndarray:
        """(windows, steps, the model's targets), `start` to `stop` steps after each origin; NaN where unobserved."""
        low = self.store.offsets[windows.series]
        bounds = (low + windows.origins + start, stop - start, low, low + self.store.lengths[windows.series])
        return _runs(self.store.values, *bounds, None if self.separate_targets == 1 else windows.targets, np.nan)

    def truth(self, windows: Windows) -> np.ndarray:
        return self.values(windows, 0, self.horizon)

    def cut(self, windows: Windows, labelled: bool = False) -> Batch:
        """The model's arguments. A labelled window reads nothing past its series' length, covariates included."""
        past = self.past_length if labelled else int(self.past_lengths(windows).max())
        ahead = self.model_horizon or self.horizon
        values = self.values(windows, -past, ahead if labelled else 0)
        if not labelled:
            self._revive(values, windows)
        nonnegative, whole = (self.of_target(first, windows) >= windows.origins[:, None] for first in self._support)
        arrays = {
            "past_values": values[:, :past],
            "future_values": values[:, past:],
            "nonnegative": nonnegative,
            "whole_numbers": whole,
        }
        if self.shortest_past:
            seasons = np.array(season_lengths(self.store.frequency), np.float32)
            arrays["season_lengths"] = np.tile(seasons, (len(windows), 1))
        if self.takes_features:
            arrays |= self._features(windows, past, ahead, labelled)
        else:
            arrays["future_steps"] = np.tile(np.arange(1, ahead + 1), (len(windows), 1))
        return {name: torch.from_numpy(array) for name, array in arrays.items() if array.size}

    def _features(self, windows: Windows, past: int, ahead: int, labelled: bool) -> dict[str, np.ndarray]:
        store, series = self.store, windows.series
        first, whole_span, low = windows.origins - past, past + ahead, store.offsets[series]
        high = low + np.maximum(store.lengths[series], 1) if labelled else store.offsets[series + 1]

        def rows(array: np.ndarray, steps: int) -> np.ndarray:
            return _runs(array, low + first, steps, low, high)

        table, starts = self._dated_features
        time = [
            _runs(table, starts[series] + first, whole_span, np.zeros_like(low), np.full_like(low, len(table))),
            rows(store.known_reals, whole_span),
        ]
        if AGE in self.schema.calendar:
            positions = first[:, None] + np.arange(whole_span)
            time.insert(1, np.where(positions < 0, 0, np.log10(2.0 + np.maximum(positions, 0)))[..., None])
        filled = [part for part in time if part.size] or time[:1]
        features = torch.cat([torch.from_numpy(part).float() for part in filled], dim=2).numpy()
        return {
            "past_time_features": features[:, :past],
            "future_time_features": features[:, past:],
            "dynamic_categorical_features": rows(store.known_codes, whole_span),
            "past_real_features": rows(store.past_reals, past),
            "past_categorical_features": rows(store.past_codes, past),
            "static_real_features": store.static_reals[series],
            "static_categorical_features": self._static_codes(windows),
        }

    def _revive(self, past: np.ndarray, windows: Windows) -> None:
        """A context with no value says nothing of a series' level, so it takes its last values, whole seasons later."""
        store, season = self.store, self.store.frequency.season
        last_missing = np.flatnonzero(np.isnan(past[:, -1]).any(axis=1))
        rows, columns = np.nonzero(np.isnan(past[last_missing, -self.context :]).all(axis=1))
        for row, column in zip(last_missing[rows], columns, strict=True):
            window = windows[[row]]
            seen = np.flatnonzero(~np.isnan(self.values(window, -window.origins[0], 0)[0, :, column]))
            if len(seen):
                window.origins -= (window.origins - seen[-1] - 1) // season * season
                past[row, :, column] = self.values(window, -past.shape[1], 0)[0, :, column]
        if len(rows):
            first = windows[last_missing[rows[:1]]]
            name = self.schema.roles.targets[first.targets[0] + columns[0]]
            warnings.warn(
                f"{name!r}{series_name(store.keys, first.series[0])} has no value in its last {self.context} steps "
                f"({len(rows)} such forecasts). They rest on older values, if any, and their intervals are too narrow.",
                stacklevel=2,
            )

    def _static_codes(self, windows: Windows) -> np.ndarray:
        series = [self._series_codes[windows.series]] if self.schema.embeds_series else []
        target = [windows.targets + 1] if self.schema.embeds_target else []
        return np.column_stack([*series, self.store.static_codes[windows.series], *target])

    @cached_property
    def _series_codes(self) -> np.ndarray:
        return self.schema.series_codes(self.store.keys)

    @cached_property
    def _support(self) -> list[np.ndarray]:
        """Where each series stops being non-negative, and whole. Training or the user may have settled that."""
        schema, found = self.schema, []
        ruled_out = {"nonnegative": schema.signed_targets, "whole_numbers": schema.fractional_targets}
        for first, (kind, names) in zip(self.store.first_negative_and_fraction, ruled_out.items(), strict=True):
            if kind in schema.support:
                found.append(np.full_like(first, np.iinfo(np.int64).max if schema.support[kind] else -1))
            else:
                found.append(np.where([name in names for name in schema.roles.targets], -1, first))
        return found

    @cached_property
    def _dated_features(self) -> tuple[np.ndarray, np.ndarray]:
        """Calendar and holiday features of every step that a window can reach, and each series' row of position 0."""
        store, schema = self.store, self.schema
        order = np.argsort(store.first_steps)
        lows = store.first_steps[order] - self.past_length
        ends = store.first_steps + np.diff(store.offsets) + (self.model_horizon or self.horizon)
        highs = np.maximum.accumulate(ends[order])
        # Series that overlap in time share rows; the stretches between them get none.
        skipped = np.concatenate([[lows[0]], np.maximum(lows[1:] - highs[:-1], 0)]).cumsum()
        starts = np.empty_like(order)
        starts[order] = store.first_steps[order] - skipped
        rows = np.arange(highs[-1] - skipped[-1])
        if not schema.calendar and not schema.holidays:
            return np.empty((len(rows), 0), np.float32), starts
        steps = rows + skipped[np.searchsorted(lows - skipped, rows, side="right") - 1]
        times, holidays = store.frequency.times(steps), []
        if schema.holidays and HOLIDAY in schema.calendar:
            labels = holiday_labels(times, store.frequency, schema.holidays, schema.holiday_dates)
            holidays.append(pd.Index(schema.holiday_names, dtype=object).get_indexer(labels) + 1)
        if schema.holidays:
            holidays += holiday_values(times, store.frequency, schema.holidays, schema.holiday_dates)
        columns = calendar_values(times, schema.calendar, self.calendar_codes)
        columns += [np.where(steps < self.holidays_until, column, 0) for column in holidays]
        return np.array(columns, np.float32).reshape(-1, len(rows)).T.copy(), starts


def _runs(
    array: np.ndarray,
    starts: np.ndarray,
    steps: int,
    low: np.ndarray,
    high: np.ndarray,
    columns: np.ndarray | None = None,
    outside: float | None = None,
) -> np.ndarray:
    """Runs of rows, (runs, steps, width). Rows beyond `low` and `high` take `outside`, or else the nearest row."""
    if not array.shape[1]:
        return np.empty((len(starts), steps, 0), array.dtype)
    whole = (starts >= low) & (starts + steps <= high)
    if whole.any():  # most runs are plain slices, which copy far faster than single rows
        slices, at = sliding_window_view(array, steps, axis=0).swapaxes(1, 2), np.where(whole, starts, 0)
        runs = slices[at] if columns is None else slices[at, :, columns][..., None]
    else:
        runs = np.empty((len(starts), steps, array.shape[1] if columns is None else 1), array.dtype)
    if len(cut := np.flatnonzero(~whole)):
        wanted = starts[cut, None] + np.arange(steps)
        before_end = np.minimum(wanted, high[cut, None] - 1)
        rows = np.maximum(before_end, low[cut, None])
        found = array.take(rows, axis=0) if columns is None else array[rows, columns[cut, None]][..., None]
        if outside is not None:
            found[(wanted < low[cut, None]) | (wanted >= high[cut, None])] = outside
        runs[cut] = found
    return runs
