"""Plots. Each returns a matplotlib Figure, and writes it if given a path. Users' text is never read as maths."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.evaluation.backtest import BacktestReport
from informer_hf.evaluation.diagnosis import Diagnosis
from informer_hf.files.write import PLOT_SUFFIXES, atomic_path, check_output, printable
from informer_hf.inference.forecasts import Forecasts

FORECAST, TRUTH, BASELINES = "#1f6fb2", "#222222", ("#d1741f", "#6b8e23", "#8a5fb0")
FAN_LEVELS = [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]
DRAWN_WINDOWS, DRAWN_TARGETS = 12, 8
SHORTEST_DRAWN_HISTORY = 30


def plot_fans(cutter: WindowCutter, windows: Windows, forecasts: Forecasts, path: str | Path | None = None) -> Figure:
    """History with a fan of `FAN_LEVELS`, one panel for each series and target."""
    panels = _panels(windows, forecasts)
    figure = Figure(figsize=(10, 0.6 + 2.2 * len(panels)), layout="constrained")
    for axes, (rows, column) in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
        _draw_series(axes, cutter, windows[rows], forecasts.quantiles[rows, ..., column], column, with_truth=False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=5, frameon=False)
    return _finished(figure, path)


def plot_backtest(report: BacktestReport, path: str | Path | None, max_series: int) -> Figure:
    cutter, windows = report.cutter, _apart(report.windows, report.cutter, max_series)
    forecasts = next(iter(report.methods.values()))(windows, FAN_LEVELS)
    panels = _panels(windows, forecasts)[:max_series]
    figure = Figure(figsize=(10, 3.2 + 2.2 * len(panels)), layout="constrained")
    grid = figure.add_gridspec(len(panels) + 1, 2)
    for at, (rows, column) in enumerate(panels):
        axes = figure.add_subplot(grid[at, :])
        _draw_series(axes, cutter, windows[rows], forecasts.quantiles[rows, ..., column], column, with_truth=True)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=5, frameon=False)
    error, coverage = figure.add_subplot(grid[-1, 0]), figure.add_subplot(grid[-1, 1])
    for (name, table), colour in zip(report.by_step.groupby("model", sort=False), (FORECAST, *BASELINES), strict=False):
        style = {"color": colour, "label": name.replace("_", " "), "marker": "." if len(table) < 30 else None}
        error.plot(table["step"], table["MASE"], **style)
        coverage.plot(table["step"], table["coverage"], **style)
    coverage.axhline(0.8, color=TRUTH, linestyle=":")
    error.set(title="Error by step", xlabel="steps ahead", ylabel="MASE", ylim=(0, None))
    coverage.set(title="Truth inside the 80% interval", xlabel="steps ahead", ylim=(0, 1.03))
    error.legend(frameon=False)
    return _finished(figure, path)


def plot_diagnosis(diagnosis: Diagnosis, path: str | Path | None) -> Figure:
    figure = Figure(figsize=(13, 4), layout="constrained")
    picture, tail, sweep = figure.subplots(1, 3)
    tokens = diagnosis.heads.loc[diagnosis.heads["output_error"].idxmax(), "tokens"]
    image = picture.imshow(diagnosis.attention_map, aspect="auto", cmap="magma", extent=(0, tokens, tokens, 0))
    figure.colorbar(image, label="weight over uniform")
    picture.set(title="Full attention, least faithful head", xlabel="key", ylabel="query")
    for (layer, head), scores in diagnosis.scores.items():
        tail.plot(np.linspace(0, 1, len(scores)), scores, label=f"layer {layer}, head {head}")
    tail.axvline(diagnosis.heads["active_share"].iloc[0], color=TRUTH, linestyle=":", label="active in layer 0")
    tail.set(title="Sparsity scores: is there a long tail?", xlabel="share of queries", ylabel="score")
    table = diagnosis.sweep
    measure = "error" if table["error"].notna().any() else "change_from_full"
    sparse, others = table.dropna(subset="sampling_factor"), table[table["sampling_factor"].isna()]
    sweep.plot(sparse["sampling_factor"], sparse[measure], "o-", color=FORECAST, label="ProbSparse")
    for name, level, colour in zip(others["method"], others[measure], BASELINES, strict=False):
        sweep.axhline(level, color=colour, linestyle="--", label=name)
    sweep.set(title="Forecast by sampling factor", xlabel="sampling factor", ylabel=measure.replace("_", " "))
    for axes in (tail, sweep):
        axes.legend(frameon=False, fontsize="small")
    return _finished(figure, path)


def _apart(windows: Windows, cutter: WindowCutter, max_series: int) -> Windows:
    """The last few windows of the first series, thinned until they do not overlap."""
    windows = windows[np.isin(windows.series, np.unique(windows.series)[:max_series]) & (windows.targets < max_series)]
    kept = []
    for _, origins in pd.Series(windows.origins).groupby([windows.series, windows.targets]):
        stride = origins.diff().min() if len(origins) > 1 else cutter.horizon
        kept += list(origins.index[:: -int(np.ceil(cutter.horizon / stride))][:DRAWN_WINDOWS])
    return windows[np.sort(kept)]


def _panels(windows: Windows, forecasts: Forecasts) -> list[tuple[np.ndarray, int]]:
    groups = pd.Series(windows.origins).groupby([windows.series, windows.targets]).indices.values()
    return [(rows, column) for rows in groups for column in range(min(forecasts.mean.shape[-1], DRAWN_TARGETS))]


def _draw_series(
    axes: Axes, cutter: WindowCutter, windows: Windows, fans: np.ndarray, column: int, with_truth: bool
) -> None:
    store, series, horizon = cutter.store, windows.series[:1], cutter.horizon

    def times(start: int, stop: int) -> Any:
        found = store.times(series, np.arange(start, stop))
        return found.tz_localize(None) if isinstance(found, pd.DatetimeIndex) else found

    first = windows.origins[0]
    history = horizon if len(windows) > 2 else max(3 * horizon, SHORTEST_DRAWN_HISTORY)
    back = min(first, history)
    ahead = windows.origins[-1] - first
    if with_truth:
        ahead += horizon
    axes.plot(
        times(first - back, first + ahead),
        cutter.values(windows[:1], -back, ahead)[0, :, column],
        color=TRUTH,
        lw=1,
        label="actual",
    )
    for at, (origin, fan) in enumerate(zip(windows.origins, fans, strict=True)):
        when, named = times(origin, origin + horizon), at == 0
        axes.plot(
            when,
            fan[len(fan) // 2],
            color=FORECAST,
            lw=1.4,
            marker="o" if horizon == 1 else None,
            label="median" if named else None,
        )
        for band in reversed(range(len(fan) // 2)):
            label = f"{1 - 2 * FAN_LEVELS[band]:.0%}" if named else None
            axes.fill_between(
                when,
                fan[band],
                fan[-1 - band],
                color=FORECAST,
                alpha=0.12 + 0.06 * band,
                lw=3 if horizon == 1 else 0,
                label=label,
            )
    names = [
        *store.keys.iloc[series].astype(str).to_numpy().ravel(),
        cutter.schema.roles.targets[windows.targets[0] + column],
    ]
    title = printable(", ".join(str(name) for name in names if name != ""))
    axes.set_title(title, loc="left", parse_math=False, fontsize="medium")
    if store.frequency.unit != "step":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))


def _finished(figure: Figure, path: str | Path | None) -> Figure:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    if path is not None:
        check_output(path, suffixes=PLOT_SUFFIXES)
        with atomic_path(path) as temporary:
            figure.savefig(temporary, dpi=110)
    return figure
