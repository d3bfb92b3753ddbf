"""Accuracy and time on the broad suite, beside the peers in one run: pip install chronos-forecasting statsforecast.

    python benchmarks/suite.py FOLDER SCORES.csv [METHOD...] [--tasks NAME...] [--plot FILE]

FOLDER holds tasks.csv and a Parquet file for each task. Scores that SCORES.csv already has are kept, so a run resumes.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from attention import VARIANTS
from datasets_used import SCRATCH
from matplotlib.figure import Figure
from timing import print_row

from informer_hf import PRETRAINED, Forecaster

LEVELS = np.arange(1, 10) / 10
QUANTILES = [str(level) for level in LEVELS]
KEYS = ["item_id", "timestamp"]
CONTEXT = 2048
LONGEST_ETS_SEASON = 24  # statsforecast fits no longer one
Predict = Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]  # from the history and the future's known columns


@dataclass
class Task:
    frame: pd.DataFrame
    group: str  # in "alone", each series is fitted without the others
    freq: str
    horizon: int
    origins: int
    season: int
    known: list[str]
    past: list[str]
    static: list[str]

    def splits(self) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Histories and their truths, the earliest first."""
        horizons_left = self.frame.groupby("item_id").cumcount(ascending=False) // self.horizon
        for left in reversed(range(self.origins)):
            yield self.frame[horizons_left > left], self.frame[horizons_left == left]

    @property
    def training(self) -> pd.DataFrame:
        return next(self.splits())[0]


def read_tasks(folder: Path) -> dict[str, Task]:
    tasks = {}
    for row in pd.read_csv(folder / "tasks.csv", keep_default_na=False).itertuples():
        covariates = (row.known.split(), row.past.split(), row.static.split())
        frame = pd.read_parquet(folder / f"{row.task}.parquet")
        tasks[row.task] = Task(frame, row.group, row.freq, row.horizon, row.origins, row.season, *covariates)
    return tasks


def forecaster_for(task: Task, source: str = PRETRAINED, config: dict | None = None) -> Forecaster:
    columns = {"target": "target", "timestamp_column": "timestamp", "id_column": "item_id"}
    columns |= {"known_covariates": task.known, "past_covariates": task.past, "static_covariates": task.static}
    if config is not None:
        return Forecaster(task.horizon, **columns, config=config)
    return Forecaster.from_pretrained(source, prediction_length=task.horizon, **columns)


def pretrained(task: Task, source: str = PRETRAINED) -> Predict:
    forecaster = forecaster_for(replace(task, known=[], past=[], static=[]), source)
    return lambda history, future: forecaster.predict(history[[*KEYS, "target"]], None, LEVELS, align="series")


def fitted(task: Task, **start) -> Predict:
    if task.group == "alone":
        by_series = task.frame.groupby("item_id")
        each = {item: fitted(replace(task, frame=rows, group=""), **start) for item, rows in by_series}
        return lambda history, future: pd.concat(each[item](rows, future) for item, rows in history.groupby("item_id"))
    forecaster = forecaster_for(task, **start).fit(task.training, verbose=False)
    return lambda history, future: forecaster.predict(history, future if task.known else None, LEVELS, align="series")


@cache
def chronos_pipeline():
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def chronos(task: Task) -> Predict:
    def predict(history: pd.DataFrame, future: pd.DataFrame) -> pd.DataFrame:
        recent = history.groupby("item_id").tail(CONTEXT).drop(columns=task.static)
        known = future if task.known else None
        return chronos_pipeline().predict_df(
            recent, known, prediction_length=task.horizon, quantile_levels=list(LEVELS)
        )

    return predict


def ets(task: Task) -> Predict:
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS, Naive

    season = task.season if task.season <= LONGEST_ETS_SEASON else 1
    model = StatsForecast([AutoETS(season_length=season, alias="ets")], task.freq, -1, fallback_model=Naive())
    widths = [80, 60, 40, 20]
    columns = [*(f"ets-lo-{width}" for width in widths), "ets", *(f"ets-hi-{width}" for width in reversed(widths))]

    def predict(history: pd.DataFrame, future: pd.DataFrame) -> pd.DataFrame:
        filled = history[KEYS].assign(y=history.groupby("item_id")["target"].ffill()).dropna()
        recent = filled.groupby("item_id").tail(CONTEXT)
        rows = model.forecast(task.horizon, recent, level=widths, id_col="item_id", time_col="timestamp")
        return rows.rename(columns=dict(zip(columns, QUANTILES, strict=True)))

    return predict


METHODS = {
    "pretrained": pretrained,
    "fitted": fitted,
    "from scratch": partial(fitted, config=SCRATCH),
    "Chronos-2": chronos,
    "AutoETS": ets,
}


def score(task: Task, method: Callable[[Task], Predict]) -> dict[str, float]:
    """Each series' errors are divided by its seasonal-naive error in training, and then averaged."""
    splits, started = list(task.splits()), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        predict = method(task)
        forecasts = pd.concat(predict(history, truth[[*KEYS, *task.known]]) for history, truth in splits)
    seconds = time.perf_counter() - started

    truths = pd.concat(truth for _, truth in splits).dropna(subset="target")
    rows = truths[[*KEYS, "target"]].merge(forecasts[[*KEYS, *QUANTILES]], on=KEYS, how="left")
    misses = rows[["target"]].to_numpy() - rows[QUANTILES].to_numpy()
    if np.isnan(misses).any():
        raise ValueError("Some steps have no forecast.")
    pinball = misses * (LEVELS - (misses < 0))
    errors = pd.DataFrame({"MASE": np.abs(misses[:, len(LEVELS) // 2]), "SQL": 2 * pinball.mean(axis=1)})
    changes = task.training.groupby("item_id")["target"].diff(task.season).abs()
    units = changes.groupby(task.training["item_id"]).mean()
    scaled = errors.groupby(rows["item_id"]).mean().div(units.where(units > 0), axis=0).mean()
    return {**scaled, "coverage": rows["target"].between(rows["0.1"], rows["0.9"]).mean(), "seconds": seconds}


def score_named(task: Task, method: str) -> dict[str, float]:
    if method not in VARIANTS:
        return score(task, METHODS[method])
    variant, use = VARIANTS[method], fitted if method.startswith("fitted") else pretrained
    source = variant.checkpoint.name
    with variant.in_force():
        return score(task, partial(use, source=source))


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """By method: geometric means of the ratios to Chronos-2, the mean coverage, and the time in all."""
    peer = scores[scores["method"] == "Chronos-2"].set_index("task")
    ratios = scores[["MASE", "SQL"]] / peer.loc[scores["task"], ["MASE", "SQL"]].to_numpy()
    by_method = scores.groupby("method")
    means = np.exp(np.log(ratios).groupby(scores["method"]).mean())
    return means.assign(
        coverage=by_method["coverage"].mean(), seconds=by_method["seconds"].sum(), tasks=by_method.size()
    )


def plot(table: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for method, row in table.iterrows():
        is_peer = method in ("Chronos-2", "AutoETS")
        axes.scatter(row["seconds"], row["MASE"], color="tab:gray" if is_peer else "tab:blue")
        axes.annotate(method, (row["seconds"], row["MASE"]), (6, 4), textcoords="offset points")
    axes.set(xscale="log", xlabel="seconds for all tasks, fits included", ylabel="MASE over Chronos-2's")
    axes.margins(0.2)
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scores", type=Path)
    parser.add_argument("methods", nargs="*", default=list(METHODS), help=f"of {[*METHODS, *VARIANTS]}")
    parser.add_argument("--tasks", nargs="+", help="names of tasks or of groups")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    done = pd.read_csv(arguments.scores).to_dict("records") if arguments.scores.exists() else []
    if "Chronos-2" in arguments.methods:
        chronos_pipeline()  # loading is not timed
    for name, task in read_tasks(arguments.folder).items():
        if arguments.tasks and not {name, task.group} & set(arguments.tasks):
            continue
        for method in arguments.methods:
            if not any((row["task"], row["method"]) == (name, method) for row in done):
                done.append({"task": name, "group": task.group, "method": method, **score_named(task, method)})
                print_row(*done[-1].values())
                pd.DataFrame(done).to_csv(arguments.scores, index=False)
    scores = pd.DataFrame(done)
    if set(scores["task"]) != set(scores["task"][scores["method"] == "Chronos-2"]):
        parser.exit(message=f"The scores are in {arguments.scores}. For ratios and the plot, run Chronos-2 too.\n")
    for group, rows in [*scores.groupby("group"), ("all", scores)]:
        print(f"\n{group}\n{summary(rows).round(3).to_string()}")
    if arguments.plot:
        plot(summary(scores), arguments.plot)
