"""Forecasts of sums over series and over time. Means are sums of means, and quantiles come from summed sample paths."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from informer_hf.data.grid import number_series, time_name
from informer_hf.data.roles import OUTPUT_NAMES
from informer_hf.data.windows import WindowCutter
from informer_hf.inference.batching import Batching, by_series
from informer_hf.inference.forecasts import Forecasts, model_forecasts, warn_of
from informer_hf.inference.paths import sample_chunks
from informer_hf.inference.total_periods import Periods
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.tables.codes import ColumnCodes, run_starts

AFFORDABLE_DRAWS, FEWEST_SAMPLES, MOST_SAMPLES = 20_000_000, 250, 4000
TAIL_SAMPLES = 5  # paths beyond the outermost quantile
MAX_PATH_CELLS = 50_000_000  # of one series: samples times steps
HISTORY_CELLS = 1_000_000
MOST_MISSING = 0.02  # of a past period's values, if its sum is to be shown


@dataclass
class Totals:
    """Sums by group of series, target and period."""

    cutter: WindowCutter
    keys: pd.DataFrame  # a row for each group
    groups: np.ndarray  # each series' group, or -1 if that has nothing to forecast
    periods: Periods  # past and coming

    @classmethod
    def of(cls, cutter: WindowCutter, period: str | int | None) -> Totals:
        """The groups are those of the store's `labels`. One whose series all ended before these periods is left out."""
        store = cutter.store
        periods = Periods.around_end(store, cutter.horizon, period)
        labels = pd.DataFrame(index=pd.RangeIndex(len(store))) if store.labels is None else store.labels
        groups, keys = number_series(ColumnCodes(labels), list(labels))
        reaches_period = store.first_steps + store.lengths > store.end + periods.coming().edges[0]
        is_kept = np.bincount(groups, ~store.left_out | (reaches_period & (store.lengths > 0))) > 0
        numbers = np.where(is_kept, is_kept.cumsum() - 1, -1)
        if clashes := [name for name in labels if name in OUTPUT_NAMES]:
            raise ValueError(f"Totals have a column {clashes[0]!r} of their own, so `by` (--total-by) cannot name it.")
        return cls(cutter, keys[is_kept].reset_index(drop=True), numbers[groups], periods)

    def forecasts(
        self, model: InformerForPrediction, levels: list[float], samples: int | None, **batching: Unpack[Batching]
    ) -> Forecasts:
        """With groups for windows, and periods for steps."""
        cutter, store, edges = self.cutter, self.cutter.store, self.periods.coming().edges
        series = np.flatnonzero(~store.left_out & (store.first_steps < store.end))
        series = series[self.groups[series].argsort(kind="stable")]
        samples = _sample_count(samples, len(series) * store.values.shape[1], cutter.horizon, levels)
        windows = cutter.every_target(series, store.end - store.first_steps[series])
        means = by_series(model_forecasts(model, cutter, windows, [0.5], **batching).mean, cutter)

        found = Forecasts(
            np.zeros((len(self.keys), len(edges) - 1, means.shape[-1])),
            np.zeros((len(self.keys), len(levels), len(edges) - 1, means.shape[-1])),
        )
        np.add.at(found.mean, self.groups[series], _period_sums(means, edges))
        ranks = [math.ceil(level * samples) - 1 for level in levels]
        chunks = sample_chunks(model, cutter, windows, samples, **batching)
        for groups, paths in _group_sums(self.groups[series], (_period_sums(paths, edges) for paths in chunks)):
            ordered = np.sort(np.moveaxis(paths, 1, -1).copy())  # sorting is far faster along the last axis
            found.quantiles[groups] = np.moveaxis(ordered[..., ranks], -1, 1)

        so_far, cautions = self._so_far(series, means.mean(axis=1))
        found.mean[:, 0] += so_far
        found.quantiles[:, :, 0] += so_far[:, None]
        warn_of([*cautions, *self._cautions(model)])
        return found

    def table(self, forecasts: Forecasts, levels: list[float]) -> pd.DataFrame:
        """One row for each group, target and period, in that order."""
        schema, stamps = self.cutter.schema, self.periods.coming().stamps
        groups, targets, periods = np.indices((len(self.keys), len(schema.roles.targets), len(stamps))).reshape(3, -1)
        columns = {name: column.array.take(groups) for name, column in self.keys.items()}
        columns[schema.time_name] = stamps.take(periods)
        columns["target_name"] = np.array(schema.roles.targets, dtype=object)[targets]
        columns["mean"] = forecasts.mean[groups, periods, targets]
        columns |= {str(level): forecasts.quantiles[groups, at, periods, targets] for at, level in enumerate(levels)}
        return pd.DataFrame(columns, copy=False)

    def history(self, group: int, periods: Periods) -> np.ndarray:
        """A group's actual totals, (periods, targets), with NaN where gaps would make one too low."""
        series, edges = np.flatnonzero(self.groups == group), periods.edges
        sums, gaps = (part.sum(axis=0) for part in self._actual_sums(series, edges))
        return np.where(gaps <= MOST_MISSING * len(series) * np.diff(edges)[:, None], sums, np.nan)

    def _so_far(self, forecast_series: np.ndarray, mean_steps: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """(groups, targets): the actual values of a period that has begun. A gap takes its series' mean forecast."""
        totals, coming = np.zeros((len(self.keys), mean_steps.shape[-1])), self.periods.coming()
        if coming.edges[0] == 0:
            return totals, []
        series = np.flatnonzero(self.groups >= 0)
        sums, gaps = (part[:, 0] for part in self._actual_sums(series, np.array([coming.edges[0], 0])))
        gaps = gaps[np.searchsorted(series, forecast_series)]
        np.add.at(totals, self.groups[series], sums)
        np.add.at(totals, self.groups[forecast_series], gaps * mean_steps)
        if not gaps.any():
            return totals, []
        return totals, [
            f"The period {time_name(coming.stamps[0])} has begun, and {gaps.sum():,} of its values so far are missing. "
            "Each counts as its series' mean forecast, so the period's intervals are somewhat too narrow."
        ]

    def _actual_sums(self, series: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sums and counts of gaps, (series, periods, targets). Steps outside a series' life are no gaps."""
        cutter, store, parts = self.cutter, self.cutter.store, []
        steps, starts = np.arange(edges[0], edges[-1]), edges[:-1] - edges[0]
        for own in np.array_split(series, math.ceil(len(series) / max(1, HISTORY_CELLS // len(steps)))):
            origins = store.end - store.first_steps[own]
            values = by_series(cutter.values(cutter.every_target(own, origins), edges[0], edges[-1]), cutter)
            positions, stops = origins[:, None] + steps, np.where(store.left_out[own], store.lengths[own], origins)
            is_gap = np.isnan(values) & ((positions >= 0) & (positions < stops[:, None]))[..., None]
            parts.append([np.add.reduceat(cells, starts, axis=1) for cells in (np.nan_to_num(values), 1 * is_gap)])
        sums, gaps = (np.concatenate(pieces) for pieces in zip(*parts, strict=True))
        return sums, gaps

    def _cautions(self, model: InformerForPrediction) -> list[str]:
        store, horizon, end, cautions = self.cutter.store, self.cutter.horizon, self.periods.edges[-1], []
        if end < horizon:
            (first,) = store.frequency.times(np.array([store.end + end]))
            cautions.append(
                f"The period from {time_name(first)} is left out, since the horizon covers only {horizon - end} of "
                "its steps."
            )
        if not model.config.generative and len(self.keys) < len(store):
            cautions.append("This model samples each series on its own, so totals over series may be too narrow.")
        return cautions


def _sample_count(asked: int | None, series: int, horizon: int, levels: Sequence[float]) -> int:
    affordable = int(np.clip(AFFORDABLE_DRAWS // (series * horizon), FEWEST_SAMPLES, MOST_SAMPLES))
    for_the_tails = math.ceil(TAIL_SAMPLES / min(levels[0], 1 - levels[-1]))
    samples = max(affordable, for_the_tails) if asked is None else asked
    if not 1 <= samples <= MAX_PATH_CELLS // horizon:
        raise ValueError(
            f"Totals over {horizon} steps take from 1 to {MAX_PATH_CELLS // horizon:,} paths, not {samples:,}. Change "
            "num_samples, or ask for levels that are less extreme."
        )
    return samples


def _period_sums(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """From (..., horizon, targets) to (..., periods, targets)."""
    values, starts = values[..., : edges[-1], :], np.maximum(edges[:-1], 0)
    return values if len(starts) == edges[-1] else np.add.reduceat(values, starts, axis=-2)


def _group_sums(groups: np.ndarray, chunks: Iterator[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups with their sums, each as soon as its last series has come, so that only one is ever kept waiting.

    `groups` is sorted, and the chunks hold a row for each of its entries in turn.
    """
    done, waiting = 0, 0.0
    for chunk in chunks:
        own, done = groups[done : done + len(chunk)], done + len(chunk)
        starts = run_starts(own)
        sums = (
            chunk if len(starts) == len(chunk) else np.stack([part.sum(axis=0) for part in np.split(chunk, starts[1:])])
        )
        sums[0] += waiting
        goes_on = done < len(groups) and groups[done] == own[-1]
        waiting, finished = (sums[-1], len(sums) - 1) if goes_on else (0.0, len(sums))
        yield own[starts[:finished]], sums[:finished]
