"""Splits each series in time: windows to train on, then a validation tail that is shared out between two jobs."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore
from informer_hf.data.windows import Batch, OriginRanges, WindowCutter, Windows
from informer_hf.model.configuration import InformerConfig

WANTED_HORIZONS = 240  # a validation tail holds about this many whole horizons, over all series
VALIDATION_WINDOWS, VALIDATION_CELLS = 4000, 4_000_000
FEWEST_VALIDATION_WINDOWS = 16
HORIZON_STEP_COST = 6  # in steps of the past
SHORTEST_HISTORY = 4


def steps_needed(horizon: int) -> int:
    """To train from scratch."""
    return horizon + max(horizon, 2 * SHORTEST_HISTORY)


def is_long_enough(store: SeriesStore, horizon: int) -> bool:
    return bool(store.lengths.max() >= steps_needed(horizon))


def check_long_enough(store: SeriesStore, horizon: int, holdout: int) -> None:
    needed, longest = steps_needed(horizon), int(store.lengths.max())
    if longest < needed:
        held = f", and {holdout} more that are held out" if holdout else ""
        before = " before those" if holdout else ""
        raise ValueError(
            f"From scratch, a horizon of {horizon} needs a series of at least {needed} rows with values{held}, "
            f"but the longest has {longest}{before}. Shorten the horizon, or bring more history."
        )


def training_lengths(store: SeriesStore, schema: Schema, horizon: int, validation_length: int | None) -> np.ndarray:
    """Where each series' validation tail starts. Steps that an earlier fit saw cannot validate."""
    if validation_length is None:
        tail = horizon * math.ceil(WANTED_HORIZONS / (len(store) * store.values.shape[1]))
        wanted = np.clip(store.lengths // 6, horizon, tail)
        affordable = store.lengths * 4 // 9  # training keeps the larger part
        tails = np.minimum(wanted, affordable)
    elif not 0 < validation_length <= store.lengths.max() - horizon - SHORTEST_HISTORY:
        most = store.lengths.max() - horizon - SHORTEST_HISTORY
        raise ValueError(f"validation_length must be from 1 to {most} for this data, but it is {validation_length}.")
    else:
        tails = np.where(store.lengths >= validation_length + SHORTEST_HISTORY, validation_length, 0)
    return np.maximum(store.lengths - tails, trained_lengths(store, schema))


def trained_lengths(store: SeriesStore, schema: Schema) -> np.ndarray:
    """How many steps of each series lie before the end of what the model was trained on."""
    return np.minimum(schema.trained_lengths(store.keys, store.first_steps), store.lengths)


@dataclass
class Examples:
    """Labelled windows of one store, with each series' unit of error."""

    cutter: WindowCutter
    units: np.ndarray  # (series, targets)
    context: int

    @classmethod
    def of(
        cls, store: SeriesStore, schema: Schema, config: InformerConfig, splits: np.ndarray | None = None
    ) -> Examples:
        """The units of error come from the steps before `splits`."""
        history = store if splits is None else store.until(splits)
        units = error_units(history)
        if units.shape[1] > 1:  # columns are different quantities, which losses usually standardise
            deviations = history.deviation()
            units = np.where(deviations > 1e-6 * units, deviations, units)
        return cls(WindowCutter.for_config(store, schema, config), units, config.context_length)

    def origins_from(self, starts: np.ndarray) -> OriginRanges:
        """Whole horizons from `starts` on or, where a series ends too soon, what there is of one."""
        cutter, lengths = self.cutter, self.cutter.store.lengths
        stops = np.where((starts > 0) & (starts < lengths), np.maximum(lengths - cutter.horizon, starts) + 1, 0)
        return OriginRanges(starts, stops, cutter.separate_targets)

    def origins(self, whole_horizon: bool = False) -> OriginRanges:
        """Early origins see a padded context, which short series cannot do without."""
        lengths, horizon = self.cutter.store.lengths, self.cutter.horizon
        latest_start = lengths - horizon - SHORTEST_HISTORY
        history = np.minimum(lengths // 3, latest_start)
        starts = np.clip(history, 1, self.context)
        stops = lengths - horizon + 1 if whole_horizon else lengths
        return OriginRanges(starts, stops, self.cutter.separate_targets)

    def leaning_late(self, count: int) -> Windows:
        """All windows or, if there are more than `count`, a fixed choice that leans toward each series' end."""
        origins = self.origins()
        return origins.at_most(count) if len(origins) <= count else origins.drawn(count, np.random.default_rng(0))

    def batch(self, windows: Windows) -> Batch:
        units = torch.from_numpy(self.cutter.of_target(self.units, windows))
        return self.cutter.cut(windows, labelled=True) | {"loss_scale": units}

    def places(self, windows: Windows) -> np.ndarray:
        """Each origin's place in time, counted in steps alike for all series."""
        return self.cutter.store.first_steps[windows.series] + windows.origins

    def until(self, lengths: np.ndarray) -> Examples:
        return replace(self, cutter=replace(self.cutter, store=self.cutter.store.until(lengths)))

    def independent_horizons(self, windows: Windows) -> float:
        """How many windows that do not overlap these amount to: their effective sample size."""
        order = np.lexsort((windows.origins, windows.targets, windows.series))
        series, targets, origins = windows.series[order], windows.targets[order], windows.origins[order]
        same = (np.diff(series) == 0) & (np.diff(targets) == 0)
        new_share = np.minimum(np.diff(origins) / self.cutter.horizon, 1)
        count = 1 + float(np.where(same, new_share, 1).sum())
        return count / math.sqrt(len(np.unique(targets)))  # the targets of one series move together


def error_units(store: SeriesStore) -> np.ndarray:
    """Each series' seasonal-naive error. Where that is zero or unknown, its error over one step, or its level."""
    units = store.seasonal_error(store.frequency.season)
    if not (units > 0).all():
        last = np.abs(store.values[store.offsets[:-1] + np.maximum(store.lengths - 1, 0)])
        for fallback in (store.seasonal_error(1), last):
            units = np.where(units > 0, units, fallback)
        units = np.where(units > 0, units, np.median(units[units > 0]) if (units > 0).any() else 1.0)
    return units


def validation_windows(examples: Examples, starts: np.ndarray) -> tuple[Windows, Windows]:
    """Windows to select on, and windows to calibrate on: alternate series, or alternate stretches of time."""
    cutter, origins = examples.cutter, examples.origins_from(starts)
    cells = cutter.past_length + HORIZON_STEP_COST * cutter.horizon
    most = int(np.clip(VALIDATION_CELLS // cells, FEWEST_VALIDATION_WINDOWS, VALIDATION_WINDOWS))
    windows = origins.at_most(most)
    stretch = np.maximum(4 * cutter.horizon, (origins.stops - starts) // 12)[windows.series]
    turns = windows.series + windows.targets + (windows.origins - starts[windows.series]) // stretch
    second = turns % 2 == 1
    if second.all() or not second.any():
        second = np.arange(len(windows)) >= len(windows) // 2
    return (windows[~second], windows[second]) if len(windows) > 1 else (windows, windows)
