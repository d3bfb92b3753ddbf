"""Plots. Each returns a matplotlib Figure, and writes it if given a path. Users' text is never read as maths."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.evaluation.backtest import BacktestReport
from informer_hf.evaluation.choosing import Chosen, chosen_rows
from informer_hf.evaluation.diagnosis import Diagnosis
from informer_hf.evaluation.explanation import Explanation
from informer_hf.files.write import PLOT_SUFFIXES, atomic_path, check_output, printable
from informer_hf.inference.forecasts import Forecasts
from informer_hf.inference.totals import Totals

FORECAST, TRUTH, BASELINES = "#1f6fb2", "#222222", ("#d1741f", "#6b8e23", "#8a5fb0")
FAN_LEVELS = [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]
DRAWN_WINDOWS, DRAWN_TARGETS = 12, 8
DRAWN_COVARIATES, DRAWN_EFFECTS = 20, 6
SHORTEST_DRAWN_HISTORY = MOST_MARKED_STEPS = 30


def chosen_windows(cutter: WindowCutter, windows: Windows, series: Chosen, most: int | None) -> Windows:
    """Those of the chosen series and targets, in the order of their panels."""
    panels, distinct = pd.factorize(windows.series * cutter.separate_targets + windows.targets)
    own, targets = np.divmod(distinct, cutter.separate_targets)
    names = [str(cutter.schema.roles.targets[target]) for target in targets]
    rows = chosen_rows(cutter.store.keys.iloc[own], names, series, most)
    return windows[np.concatenate([np.flatnonzero(panels == row) for row in rows])]


def plot_fans(cutter: WindowCutter, windows: Windows, forecasts: Forecasts, path: str | Path | None = None) -> Figure:
    """History with a fan of `FAN_LEVELS`, one panel for each series and target."""
    panels = _panels(windows, forecasts)
    figure, all_axes = _stacked(len(panels))
    for axes, (rows, column) in zip(all_axes, panels, strict=True):
        _draw_series(axes, cutter, windows[rows], forecasts.quantiles[rows, ..., column], column, with_truth=False)
    _add_legend(figure)
    return _finished(figure, path)


def plot_totals(
    totals: Totals, forecasts: Forecasts, series: Chosen, most: int | None, path: str | Path | None
) -> Figure:
    """Likewise for each group and target."""
    names, coming = list(map(str, totals.cutter.schema.roles.targets)), totals.periods.coming()
    groups, targets = np.indices((len(totals.keys), len(names))).reshape(2, -1)
    rows = chosen_rows(totals.keys.iloc[groups], [names[target] for target in targets], series, most)
    past = totals.periods.past(max(3 * len(coming.stamps), SHORTEST_DRAWN_HISTORY))
    figure, all_axes = _stacked(len(rows))
    for axes, group, target in zip(all_axes, groups[rows], targets[rows], strict=True):
        if len(past.stamps):
            _draw_actual(axes, past.stamps, totals.history(group, past)[:, target])
        _draw_fan(axes, coming.stamps, forecasts.quantiles[group, ..., target], is_named=True)
        _name_axes(axes, [*totals.keys.iloc[group], f"total {names[target]}"], coming.stamps)
    _add_legend(figure)
    return _finished(figure, path)


def plot_explanation(explanation: Explanation, path: str | Path | None) -> Figure:
    importance, effects = explanation.importance[:DRAWN_COVARIATES], explanation.effects
    if importance.empty:
        raise ValueError("The model has no covariates and no holidays, so there is nothing to draw.")
    ahead = list(effects.columns[effects.columns.get_loc("mean") + 1 :]) if len(effects) else []
    ahead = [name for name in importance.index if name in ahead and name not in explanation.ignored][:DRAWN_EFFECTS]
    targets = effects["target_name"].unique()[:DRAWN_TARGETS] if ahead else []
    heights = [1 + 0.3 * len(importance), *[2.6] * len(targets)]
    figure = Figure(figsize=(10, sum(heights)), layout="constrained")
    bars, *panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    words = ["ignored" if name in explanation.ignored else f"{share:+.1%}" for name, share in importance.items()]
    bars.bar_label(bars.barh(range(len(importance)), importance, color=FORECAST), words, padding=4)
    bars.set_yticks(range(len(importance)), [printable(str(name)) for name in importance.index], parse_math=False)
    bars.set_title("How much worse recent forecasts get without it", loc="left", fontsize="medium")
    bars.set(
        xlim=(min(0, 1.5 * importance.min()), max(0.05, 1.12 * importance.max())), ylim=(len(importance) - 0.5, -0.5)
    )
    bars.xaxis.set_major_formatter(PercentFormatter(1))
    time = effects.columns[effects.columns.get_loc("target_name") - 1]
    for axes, target in zip(panels, targets, strict=True):
        sums = effects[effects["target_name"] == target].groupby(time)[ahead].sum()
        marker = "." if len(sums) < MOST_MARKED_STEPS else None
        lines = axes.plot(_naive(sums.index), sums.to_numpy(), marker=marker, drawstyle="steps-mid")
        axes.axhline(0, color=TRUTH, lw=0.5)
        for text in axes.legend(lines, [printable(str(name)) for name in ahead], frameon=False).get_texts():
            text.set_parse_math(False)
        _name_axes(axes, [f"What it adds to the coming {target}, over all series"], sums.index)
    return _finished(figure, path)


def plot_backtest(report: BacktestReport, path: str | Path | None, most: int | None, series: Chosen) -> Figure:
    cutter = report.cutter
    windows = _apart(chosen_windows(cutter, report.windows, series, most), cutter)
    forecasts = next(iter(report.methods.values()))(windows, FAN_LEVELS)
    panels = _panels(windows, forecasts)[:most]
    figure = Figure(figsize=(10, 3.2 + 2.2 * len(panels)), layout="constrained")
    grid = figure.add_gridspec(len(panels) + 1, 2)
    for at, (rows, column) in enumerate(panels):
        axes = figure.add_subplot(grid[at, :])
        _draw_series(axes, cutter, windows[rows], forecasts.quantiles[rows, ..., column], column, with_truth=True)
    _add_legend(figure)
    error, coverage = figure.add_subplot(grid[-1, 0]), figure.add_subplot(grid[-1, 1])
    for (name, table), colour in zip(report.by_step.groupby("model", sort=False), (FORECAST, *BASELINES), strict=False):
        style = {
            "color": colour,
            "label": name.replace("_", " "),
            "marker": "." if len(table) < MOST_MARKED_STEPS else None,
        }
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


def _apart(windows: Windows, cutter: WindowCutter) -> Windows:
    """The last few windows of each series, thinned until they do not overlap."""
    kept = []
    for _, origins in pd.Series(windows.origins).groupby([windows.series, windows.targets]):
        stride = origins.diff().min() if len(origins) > 1 else cutter.horizon
        kept += list(origins.index[:: -int(np.ceil(cutter.horizon / stride))][:DRAWN_WINDOWS])
    return windows[np.sort(kept)]


def _panels(windows: Windows, forecasts: Forecasts) -> list[tuple[np.ndarray, int]]:
    groups = pd.Series(windows.origins).groupby([windows.series, windows.targets]).indices.values()
    columns = range(min(forecasts.mean.shape[-1], DRAWN_TARGETS))
    return [(rows, column) for rows in sorted(groups, key=min) for column in columns]


def _stacked(count: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(10, 0.6 + 2.2 * count), layout="constrained")
    return figure, figure.subplots(count, squeeze=False)[:, 0]


def _draw_series(
    axes: Axes, cutter: WindowCutter, windows: Windows, fans: np.ndarray, column: int, with_truth: bool
) -> None:
    store, series, horizon = cutter.store, windows.series[:1], cutter.horizon
    first = windows.origins[0]
    history = horizon if len(windows) > 2 else max(3 * horizon, SHORTEST_DRAWN_HISTORY)
    back = min(first, history)
    ahead = windows.origins[-1] - first
    if with_truth:
        ahead += horizon
    times = store.times(series, np.arange(first - back, first + ahead))
    _draw_actual(axes, times, cutter.values(windows[:1], -back, ahead)[0, :, column])
    for at, (origin, fan) in enumerate(zip(windows.origins, fans, strict=True)):
        _draw_fan(axes, store.times(series, np.arange(origin, origin + horizon)), fan, is_named=at == 0)
    target = cutter.schema.roles.targets[windows.targets[0] + column]
    _name_axes(axes, [*store.keys.iloc[series].astype(str).to_numpy().ravel(), target], times)


def _draw_actual(axes: Axes, times: pd.Index, values: np.ndarray) -> None:
    """A value between two gaps has no line to it, so it gets a dot."""
    seen = np.pad(~np.isnan(values), 1)
    isolated = seen[1:-1] & ~seen[:-2] & ~seen[2:]
    dots: dict[str, Any] = {"marker": ".", "markevery": isolated.tolist()} if isolated.any() else {}
    axes.plot(_naive(times), values, color=TRUTH, lw=1, label="actual", **dots)


def _draw_fan(axes: Axes, times: pd.Index, fan: np.ndarray, is_named: bool) -> None:
    when, is_one_step = _naive(times), len(times) == 1
    marker = "o" if is_one_step else None
    axes.plot(when, fan[len(fan) // 2], color=FORECAST, lw=1.4, marker=marker, label="median" if is_named else None)
    for band in reversed(range(len(fan) // 2)):
        label = f"{1 - 2 * FAN_LEVELS[band]:.0%}" if is_named else None
        style: dict[str, Any] = {"color": FORECAST, "alpha": 0.12 + 0.06 * band, "lw": 8 if is_one_step else 0}
        axes.fill_between(when, fan[band], fan[-1 - band], label=label, **style)


def _name_axes(axes: Axes, names: list[Any], times: pd.Index) -> None:
    title = printable(", ".join(str(name) for name in names if name != ""))
    axes.set_title(title, loc="left", parse_math=False, fontsize="medium")
    if isinstance(times, pd.DatetimeIndex):
        axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))


def _naive(times: pd.Index) -> pd.Index:
    return times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times


def _add_legend(figure: Figure) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=5, frameon=False)


def _finished(figure: Figure, path: str | Path | None) -> Figure:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    if path is not None:
        check_output(path, suffixes=PLOT_SUFFIXES)
        with atomic_path(path) as temporary:
            figure.savefig(temporary, dpi=110)
    return figure
