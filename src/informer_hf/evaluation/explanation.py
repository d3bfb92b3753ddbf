"""What drives a forecast: how much each covariate helps, and what each does to the coming steps."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from informer_hf.data.calendars import DAYS_IN_YEAR
from informer_hf.data.windows import OriginRanges, WindowCutter, Windows
from informer_hf.evaluation.metrics import WQL_LEVELS, cell_terms
from informer_hf.files.write import printable
from informer_hf.inference.batching import Batching
from informer_hf.inference.forecasts import Forecasts, coming_windows, forecast_table, model_forecasts
from informer_hf.inference.what_if import WhatIf
from informer_hf.model.prediction import InformerForPrediction

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RECENT_HORIZONS, FEWEST_RECENT_STEPS = 8, 120
LEAST_MOVE = 0.05  # of a series' seasonal-naive error; what never moves a forecast by more is ignored
LEAST_HELP = 0.01


@dataclass(repr=False)
class Explanation:
    """What `Forecaster.explain` returns. Printing it gives a line for each covariate.

    Attributes:
        importance: By covariate, and for "holidays", the largest first: the share by which the quantile loss of recent
            forecasts grows when it is held at its usual value.
        ignored: Those that the model pays no heed to, so that a what-if with them changes nothing.
        effects: The rows of `predict`, with `mean` and a column for each known covariate and for holidays: what it adds
            to the mean, beside holding it at its usual value. It has no rows if the covariates' future was not given.
    """

    importance: pd.Series
    ignored: list[str]
    effects: pd.DataFrame

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each covariate: its `importance`, its `effect` as a share of the coming total, and a `verdict`."""
        verdicts = np.where(self.importance < LEAST_HELP, "used, but of no clear help", "helps").astype(object)
        verdicts[self.importance.index.isin(self.ignored)] = "ignored: a what-if with it changes nothing"
        shares = {}
        if len(self.effects):
            numbers, names = self.effects.iloc[:, self.effects.columns.get_loc("mean") :], self.effects["target_name"]
            sizes = numbers["mean"].abs().groupby(names).sum()
            shares = numbers.iloc[:, 1:].groupby(names).sum().div(sizes.where(sizes > 0), axis=0).mean()
        return self.importance.to_frame().assign(effect=pd.Series(shares, dtype=float), verdict=verdicts)

    def __repr__(self) -> str:
        if self.importance.empty:
            return "The model has no covariates and no holidays: its forecasts rest on each series' history and dates."
        lines = [
            self.summary.reset_index().to_string(index=False, float_format="{:+.1%}".format, na_rep=""),
            "importance: how much worse recent forecasts get without it. effect: what it adds to the coming total.",
        ]
        if self.effects.empty:
            lines.append("For the effects, give the known covariates over the horizon as `future` (--future).")
        return printable("\n".join(lines))

    def plot(self, path: str | Path | None = None) -> "Figure":
        """Draw the importances, and the effects on the coming forecast summed over all series.

        Args:
            path: An image file to write too.

        Returns:
            The figure.
        """
        from informer_hf.evaluation.plots import plot_explanation  # matplotlib is slow to import

        return plot_explanation(self, path)


def explain_forecasts(
    model: InformerForPrediction,
    cutter: WindowCutter,
    units: np.ndarray,
    count: int,
    has_future: bool,
    **batching: Unpack[Batching],
) -> Explanation:
    """`units` is each series' seasonal-naive error, and `count` the most recent windows to forecast."""
    schema, what_if, recent = cutter.schema, WhatIf(cutter), _recent_windows(cutter, count)
    holidays = ["public holidays" if "holidays" in schema.roles.covariates else "holidays"] if schema.holidays else []
    truth, scales = cutter.truth(recent), cutter.of_target(units, recent)

    def without(name: str, only_ahead: bool = False) -> AbstractContextManager[WindowCutter]:
        return (
            nullcontext(what_if.without_holidays(only_ahead)) if name in holidays else what_if.usual(name, only_ahead)
        )

    def forecasts(change: AbstractContextManager[WindowCutter], windows: Windows, levels: list[float]) -> Forecasts:
        with change as changed:
            return model_forecasts(model, changed, windows, levels, **batching)

    def loss(found: Forecasts) -> float:
        return float(cell_terms(found, WQL_LEVELS, truth, scales)["scaled_pinball"].sum())

    def moves(found: Forecasts) -> bool:
        return bool((np.abs(found.mean - actual.mean) > LEAST_MOVE * scales[:, None]).any())

    actual, importance, ignored = forecasts(nullcontext(cutter), recent, WQL_LEVELS), {}, []
    for name in [*schema.roles.covariates, *holidays]:
        found = forecasts(without(name), recent, WQL_LEVELS)
        importance[name] = (loss(found) - loss(actual)) / max(loss(actual), np.finfo(float).eps)
        # A covariate that has not changed of late moves nothing, though the model may well heed it.
        if not moves(found) and (name in holidays or not moves(forecasts(what_if.scrambled(name), recent, [0.5]))):
            ignored.append(name)

    coming = coming_windows(cutter)[: None if has_future else 0]
    effects = forecast_table(cutter, coming, forecasts(nullcontext(cutter), coming, [0.5]), [])
    means = effects["mean"].to_numpy()
    for name in [*schema.roles.known, *holidays]:
        rest = forecast_table(cutter, coming, forecasts(without(name, only_ahead=True), coming, [0.5]), [])
        effects.insert(effects.shape[1], name, means - rest["mean"].to_numpy())
    ranked = pd.Series(importance, name="importance", dtype=float).sort_values(ascending=False, kind="stable")
    return Explanation(ranked.rename_axis("covariate"), ignored, effects)


def _recent_windows(cutter: WindowCutter, count: int) -> Windows:
    """From the last few horizons or, so that every holiday comes once, the last year."""
    store, steps = cutter.store, max(RECENT_HORIZONS * cutter.horizon, FEWEST_RECENT_STEPS)
    if count < 1:
        raise ValueError(f"windows (--windows) must be 1 or more, not {count}.")
    if cutter.schema.holidays:
        steps = max(steps, math.ceil(DAYS_IN_YEAR / store.frequency.days_per_step) + cutter.horizon)
    starts = np.maximum(store.lengths - steps, np.maximum(store.lengths // 3, 1))
    stops = np.minimum(np.maximum(store.lengths - cutter.horizon, starts) + 1, store.lengths)
    windows = OriginRanges(starts, stops, cutter.separate_targets).at_most(count)
    if not len(windows):
        raise ValueError("No series has two steps of history, so there are no recent forecasts to explain.")
    return windows
