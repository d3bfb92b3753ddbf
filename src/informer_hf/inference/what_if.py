"""The same series with one covariate, or the holidays, set otherwise."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from informer_hf.data.windows import WindowCutter

ROLES, KINDS = ("known", "past", "static"), ("reals", "codes")
RECENT_STEPS = 365
FLAG_TOLERANCE, FLAG_SHARE = 1e-4, 0.9  # a flag is 0 or 1, except where rows were averaged or there was none


class WhatIf:
    """Changes one column at a time in its own copy of the covariates, so that many covariates cost one copy."""

    def __init__(self, cutter: WindowCutter) -> None:
        arrays = [f"{role}_{kind}" for role in ROLES for kind in KINDS]
        copies: dict[str, Any] = {name: getattr(cutter.store, name).copy() for name in arrays}
        store, self.schema = replace(cutter.store, **copies), cutter.schema
        self.cutter = replace(cutter, store=store)
        self._series = np.arange(len(store)).repeat(np.diff(store.offsets))
        self._steps_ahead = np.arange(len(self._series)) - (store.offsets[:-1] + store.lengths)[self._series]

    @contextmanager
    def usual(self, name: str, only_ahead: bool = False) -> Iterator[WindowCutter]:
        """With a flag off, a category at its commonest, and any other number at its series' recent median."""
        column = self._column(name)
        if name in self.schema.roles.static:  # which has no recent values, and is judged among the series
            usual = self._usual_of(name, column, np.zeros(len(column), np.int64), 1)[0]
        else:
            recent = (self._steps_ahead < 0) & (self._steps_ahead >= -RECENT_STEPS)
            by_series = self._usual_of(name, column[recent], self._series[recent], len(self.cutter.store))
            usual = by_series[self._series]
        with _set_to(column, np.where(self._steps_ahead >= 0, usual, column) if only_ahead else usual):
            yield self.cutter

    @contextmanager
    def scrambled(self, name: str) -> Iterator[WindowCutter]:
        """With values drawn at random from all that the model was fitted on, to see whether it heeds them at all."""
        column, rng = self._column(name), np.random.default_rng(0)
        if name in self.schema.vocabularies:
            values = 1 + rng.integers(max(1, len(self.schema.vocabularies[name])), size=len(column))
        else:
            values = rng.choice([min(column.min(), -1), max(column.max(), 1)], len(column))
        with _set_to(column, values):
            yield self.cutter

    def without_holidays(self, only_ahead: bool = False) -> WindowCutter:
        return replace(self.cutter, holidays_until=self.cutter.store.end if only_ahead else -np.inf)

    def _column(self, name: str) -> np.ndarray:
        role = next(role for role in ROLES if name in getattr(self.schema.roles, role))
        names, is_category = getattr(self.schema.roles, role), name in self.schema.vocabularies
        kin = self.schema.categoricals(names) if is_category else self.schema.reals(names)
        return getattr(self.cutter.store, f"{role}_{'codes' if is_category else 'reals'}")[:, kin.index(name)]

    def _usual_of(self, name: str, values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        """For each of `count` groups, in the store's encoding."""
        if name in self.schema.vocabularies:
            usual = np.zeros(count, values.dtype)
            tally = pd.DataFrame({"group": groups, "code": values}).value_counts().index.to_frame()
            commonest = tally.drop_duplicates("group")
            usual[commonest["group"]] = commonest["code"]
            return usual
        mean, deviation = self.schema.moments[name]
        raw = self._column(name) * deviation + mean
        is_off, is_on = np.abs(raw) < FLAG_TOLERANCE, np.abs(raw - 1) < FLAG_TOLERANCE
        if np.mean(is_off | is_on) > FLAG_SHARE and is_off.any():
            return np.full(count, -mean / deviation)
        return pd.Series(values).groupby(groups).median().reindex(range(count), fill_value=0).to_numpy()


@contextmanager
def _set_to(column: np.ndarray, values: np.ndarray) -> Iterator[None]:
    before = column.copy()
    column[:] = values
    yield
    column[:] = before
