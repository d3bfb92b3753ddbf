"""The series store: every series on its grid, end to end in flat arrays, found by offsets."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from informer_hf.data.frequency import Frequency

ROW_ARRAYS = ("values", "known_reals", "known_codes", "past_reals", "past_codes")
SERIES_ARRAYS = ("lengths", "first_steps", "shifts", "static_reals", "static_codes", "left_out")
BLOCK_ROWS = 2_000_000  # passes over the store take this many rows at a time, so that it can stay on disk


@dataclass
class SeriesStore:
    frequency: Frequency
    keys: pd.DataFrame
    offsets: np.ndarray  # (series + 1,); rows past a series' length hold its known future
    lengths: np.ndarray
    first_steps: np.ndarray
    shifts: np.ndarray
    values: np.ndarray  # (rows, targets), with NaN where unobserved
    known_reals: np.ndarray
    known_codes: np.ndarray
    past_reals: np.ndarray
    past_codes: np.ndarray
    static_reals: np.ndarray  # (series, width)
    static_codes: np.ndarray
    left_out: np.ndarray  # for each series, whether it has ended, and so gets no forecast from its end
    labels: pd.DataFrame | None = None  # further columns that describe each series, where some were asked for
    notes: list[str] = field(default_factory=list)  # how the rows were tidied
    cautions: list[str] = field(default_factory=list)  # sentences on what was guessed or left out, for users to check

    def __len__(self) -> int:
        return len(self.lengths)

    def until(self, lengths: np.ndarray) -> SeriesStore:
        """A view in which each series ends early."""
        return replace(self, lengths=np.clip(lengths, 0, self.lengths))

    def trimmed(self) -> SeriesStore:
        """A view in which each series ends with its last observed step."""
        ends = [
            np.maximum.reduceat(np.where(np.isnan(values), 0, positions + 1), starts).max(axis=1)
            for values, positions, starts in self._blocks()
        ]
        return self.until(np.concatenate(ends))

    @cached_property
    def end(self) -> int:
        """The step after the table's last. Where series end apart, empty rows at the end of some do not count."""
        ends = self.first_steps + self.lengths
        if ends.min() < ends.max() and (observed := self.trimmed().lengths).any():
            ends = (self.first_steps + observed)[observed > 0]
        return int(ends.max())

    def times(self, series: np.ndarray, positions: np.ndarray) -> pd.Index:
        """The timestamps at `positions` within each of `series`, flattened."""
        steps, shifts = np.broadcast_arrays(self.first_steps[series] + positions, self.shifts[series])
        if steps.size and not self.shifts.any() and np.ptp(steps) < steps.size:
            return self.frequency.times(np.arange(steps.min(), steps.max() + 1)).take(steps.ravel() - steps.min())
        return self.frequency.times(steps.ravel(), shifts.ravel())

    def every_time(self) -> pd.Index:
        """The timestamps from the table's first step to its last."""
        return self.frequency.times(np.arange(self.first_steps.min(), (self.first_steps + self.lengths).max()))

    def held_out(self, steps: int, align: str) -> np.ndarray:
        """Each series' length without the last `steps` of the whole table ("calendar"), or its own ("series")."""
        return lengths_before_holdout(self.first_steps, self.lengths, steps, align)

    def seasonal_error(self, season: int) -> np.ndarray:
        """MASE's denominator, (series, targets): the mean size of the change over one season, or NaN."""
        errors = []
        for values, positions, starts in self._blocks():
            changes = np.full_like(values, np.nan)
            changes[season:] = np.abs(values[season:] - values[:-season])
            counted = ~np.isnan(changes) & (positions >= season)
            errors.append(_means(changes, counted, starts))
        return np.concatenate(errors)

    def zero_share(self) -> float:
        counts = np.sum([((values == 0).sum(), (~np.isnan(values)).sum()) for values, _, _ in self._blocks()], axis=0)
        return float(counts[0] / max(1, counts[1]))

    def deviation(self) -> np.ndarray:
        """The standard deviation, (series, targets), or NaN."""
        variances = []
        for values, _, starts in self._blocks():
            observed = ~np.isnan(values)
            means = _means(values, observed, starts).repeat(np.diff([*starts, len(values)]), axis=0)
            variances.append(_means(np.square(values - means), observed, starts))
        return np.sqrt(np.concatenate(variances))

    @cached_property
    def first_negative_and_fraction(self) -> np.ndarray:
        """(2, series, targets): where each is first below zero, and first not whole; past the end if never."""
        never = np.iinfo(np.int64).max
        found = [
            [
                np.minimum.reduceat(np.where(cells, positions, never), starts)
                for cells in (values < 0, np.floor(values) < values)
            ]
            for values, positions, starts in self._blocks()
        ]
        return np.concatenate(found, axis=1)

    def _blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For runs of whole series: their values, each row's position in its series, and each series' first row."""
        cuts = np.unique([*np.searchsorted(self.offsets[:-1], range(0, self.offsets[-1], BLOCK_ROWS)), len(self)])
        for first, stop in pairwise(cuts):
            starts, sizes = self.offsets[first:stop] - self.offsets[first], np.diff(self.offsets[first : stop + 1])
            positions = (np.arange(sizes.sum()) - starts.repeat(sizes))[:, None]
            inside = positions < self.lengths[first:stop].repeat(sizes)[:, None]
            yield np.where(inside, self.values[self.offsets[first] : self.offsets[stop]], np.nan), positions, starts


def lengths_before_holdout(first_steps: np.ndarray, lengths: np.ndarray, steps: int, align: str) -> np.ndarray:
    """A length may be negative, or beyond the series' end."""
    check_align(align)
    return lengths - steps if align == "series" else (first_steps + lengths).max() - steps - first_steps


def check_align(align: str) -> None:
    if align not in ("calendar", "series"):
        raise ValueError(f"align must be 'calendar' or 'series', not {align!r}.")


def _means(cells: np.ndarray, counted: np.ndarray, starts: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.where(counted, cells, 0), starts) / np.add.reduceat(counted, starts, dtype=float)


def joined(pieces: Iterable[SeriesStore]) -> SeriesStore:
    """One store of many. Their rows go to temporary files as they come, and are mapped back into memory."""
    iterator = iter(pieces)
    first, second = next(iterator), next(iterator, None)
    if second is None:
        return first
    files, parts = {name: tempfile.TemporaryFile() for name in ROW_ARRAYS}, []  # noqa: SIM115
    for source in ([first, second], iterator):
        for piece in source:
            for name, file in files.items():
                file.write(getattr(piece, name).tobytes())
            emptied: dict[str, Any] = {name: getattr(piece, name)[:0].copy() for name in ROW_ARRAYS}
            parts.append(replace(piece, **emptied))
    offsets = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum()
    arrays: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in SERIES_ARRAYS}
    for name, file in files.items():
        with file:
            file.flush()
            like = getattr(first, name)
            shape = (offsets[-1], like.shape[1])
            arrays[name] = (
                np.asarray(np.memmap(file, like.dtype, "r", shape=shape)) if like.size else np.empty(shape, like.dtype)
            )
    keys = pd.concat([part.keys for part in parts], ignore_index=True)
    if keys.duplicated().any():
        raise ValueError(f"Several entries have the id {keys[keys.duplicated()].iloc[0].tolist()}. Give each its own.")
    labels = None if first.labels is None else pd.concat([part.labels for part in parts], ignore_index=True)
    return replace(first, keys=keys, labels=labels, offsets=offsets, **arrays)
