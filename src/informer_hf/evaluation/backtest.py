"""Rolling-origin backtests: the last windows of each series, scored beside the baselines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from informer_hf.data.grid import series_name, time_name
from informer_hf.data.store import SeriesStore
from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.evaluation.choosing import Chosen
from informer_hf.evaluation.metrics import WQL_LEVELS, cell_terms, scores
from informer_hf.inference.forecasts import Forecasts, check_table_size, forecast_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MODEL = "informer"
USUAL_WINDOWS = 5
SCORED_CELLS = 500_000
Method = Callable[[Windows, list[float]], Forecasts]


def holdout_for(horizon: int, windows: int, stride: int | None) -> int:
    """How many steps at the end of a series a backtest covers."""
    if windows < 1 or (stride is not None and stride < 1):
        raise ValueError(f"windows and stride must be 1 or more, but they are {windows} and {stride}.")
    return horizon + (windows - 1) * (stride or horizon)


def windows_that_fit(steps: int, horizon: int, stride: int | None) -> int:
    """The usual number, or as many as `steps` steps hold, but at least one."""
    holdout_for(horizon, 1, stride)
    return int(np.clip((steps - horizon) // (stride or horizon) + 1, 1, USUAL_WINDOWS))


def unseen_steps(store: SeriesStore, trained: np.ndarray, align: str, least_history: int) -> int:
    """How many of the table's last steps a backtest can cover: those not trained on, or else all but some history."""
    has_both = (trained > 0) & (trained < store.lengths)
    if has_both.any():
        return int((store.held_out(0, align) - trained)[has_both].min())
    return int(store.lengths.max()) - least_history


def check_windows_fit(store: SeriesStore, horizon: int, count: int, stride: int | None) -> None:
    holdout, longest = holdout_for(horizon, count, stride), int(store.lengths.max())
    if longest <= holdout:
        fewer = (
            "fewer windows (--windows)"
            if longest > horizon
            else "a shorter horizon: even 1 window (--windows) is too long"
        )
        raise ValueError(f"The backtest covers {holdout} steps, but the longest series has {longest}. Ask for {fewer}.")


def rolling_windows(cutter: WindowCutter, count: int, stride: int | None, trained: np.ndarray, align: str) -> Windows:
    """A series too short for all the windows gives those with some history; one that ended in training gives none."""
    store, holdout = cutter.store, holdout_for(cutter.horizon, count, stride)
    check_windows_fit(store, cutter.horizon, count, stride)
    origins = store.held_out(holdout, align)[:, None] + np.arange(count) * (stride or cutter.horizon)
    ends = store.first_steps + store.lengths
    discontinued = (store.lengths <= trained) & (ends < ends.max()) & (store.lengths > trained).any()
    series, numbers = np.nonzero((origins > 0) & (origins < store.lengths[:, None]) & ~discontinued[:, None])
    origins = origins[series, numbers]
    if not len(series):
        raise ValueError(
            f"No series has values both before and within the last {holdout} steps. Try align='series' (--align)."
        )
    if (seen := origins < trained[series]).any():
        at = seen.argmax()
        first, until = (
            time_name(store.times(series[at : at + 1], step)[0]) for step in (origins[at], trained[series[at]] - 1)
        )
        raise ValueError(
            f"The backtest would start at {first}{series_name(store.keys, series[at])}, but the model was trained on "
            f"data up to {until}. Fit with holdout={holdout} to keep those steps out of training, ask for fewer "
            "windows (--windows), or use newer data."
        )
    return cutter.every_target(series, origins)


@dataclass(repr=False)
class BacktestReport:
    """What `Forecaster.backtest` returns. Its tables are computed when first asked for.

    Args:
        cutter: Cuts windows from the series.
        windows: The windows to forecast.
        methods: The model, then the baselines, by name.
        units: (series, targets): the seasonal-naive error before the first window.
        levels: The quantile levels in `forecasts`.
    """

    cutter: WindowCutter
    windows: Windows
    methods: dict[str, Method]
    units: np.ndarray
    levels: list[float]

    def __repr__(self) -> str:
        return self.metrics.to_string(float_format="{:.4g}".format)

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """As `predict` gives them, with the last timestamp that each saw (`cutoff`) and the truth (`actual`)."""
        check_table_size(self.cutter, self.windows, self.levels)
        found = self.methods[MODEL](self.windows, self.levels)
        return forecast_table(self.cutter, self.windows, found, self.levels, with_truth=True)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """One row for each method. MASE and SQL are means over series; the rest pool all cells."""
        overall = scores(self._sums[0].groupby("model", sort=False).sum())
        return overall.assign(**scores(self._sums[0])[["MASE", "SQL"]].groupby("model").mean())

    @cached_property
    def by_series(self) -> pd.DataFrame:
        """The metrics, with a row for each method, series and target."""
        table, names = scores(self._sums[0]).reset_index(), self.cutter.schema.roles.targets
        series, targets = np.divmod(table.pop("group").to_numpy(), len(names))
        keys = self.cutter.store.keys.iloc[series].reset_index(drop=True)
        return pd.concat([keys.assign(target_name=np.array(names, dtype=object)[targets]), table], axis=1)

    @cached_property
    def by_step(self) -> pd.DataFrame:
        """The metrics, with a row for each method and step ahead."""
        return scores(self._sums[1]).reset_index()

    def plot(self, path: str | Path | None = None, max_series: int | None = None, *, series: Chosen = None) -> "Figure":
        """Draw the forecasts against the truth, the error by step, and the coverage by step.

        Args:
            path: An image file to write too.
            max_series, series: Which series get a panel, as in `Forecaster.plot`.

        Returns:
            The figure.
        """
        from informer_hf.evaluation.plots import plot_backtest  # matplotlib is slow to import

        return plot_backtest(self, path, max_series, series)

    @cached_property
    def _sums(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each method's sums by series and target, and by step."""
        pairs = {name: self._sums_of(method) for name, method in self.methods.items()}
        by_group, by_step = (
            pd.concat({name: pair[at] for name, pair in pairs.items()}, names=["model"]) for at in (0, 1)
        )
        return by_group, by_step

    def _sums_of(self, method: Method) -> tuple[pd.DataFrame, pd.DataFrame]:
        cutter, by_group, by_step = self.cutter, [], []
        for windows in self.windows.batches(max(1, SCORED_CELLS // cutter.horizon)):
            truth = cutter.truth(windows)
            terms = cell_terms(method(windows, WQL_LEVELS), WQL_LEVELS, truth, cutter.of_target(self.units, windows))
            groups = (windows.series * self.units.shape[1] + windows.targets)[:, None] + np.arange(truth.shape[2])
            by_group.append(
                pd.DataFrame({name: term.sum(axis=1).ravel() for name, term in terms.items()}, groups.ravel())
            )
            by_step.append(
                pd.DataFrame(
                    {name: term.sum(axis=(0, 2)) for name, term in terms.items()}, 1 + np.arange(cutter.horizon)
                )
            )
        return _added_up(by_group, "group"), _added_up(by_step, "step")


def _added_up(parts: list[pd.DataFrame], index_name: str) -> pd.DataFrame:
    return pd.concat(parts).rename_axis(index_name).groupby(index_name).sum()
