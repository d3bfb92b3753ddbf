"""How often the 80% intervals of totals hold the truth in a backtest, from coupled paths and from independent ones.

    python benchmarks/totals.py FOLDER [--no-fit]

FOLDER holds a Parquet file for each task, with the columns item_id, timestamp and target.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_row

from informer_hf import Forecaster

HORIZON, SAMPLES = 8, 1000
# The columns to sum by, the known covariates, how many origins, and the steps between them.
TASKS = {
    "aus_tourism": (["purpose", "region"], [], 9, 2),
    "orange_juice": (["brand", "store"], ["price", "rival_price", "deal", "feat"], 9, 4),
    "hospital": ([], [], 9, 3),
    "electricity_weekly": ([], [], 9, 6),
    "nn5_daily": ([], [], 9, 30),
    "covid_deaths": ([], [], 9, 8),
}


def load(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    if path.stem == "aus_tourism":
        frame[["region", "purpose"]] = frame["item_id"].str.split("|", expand=True)
    return frame


def windows(frame: pd.DataFrame, origins: int, stride: int) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each history and its truth, for the series that have all of that: a total with a gap cannot be scored."""
    dates = np.sort(frame["timestamp"].unique())
    for start in len(dates) - HORIZON - stride * np.arange(origins):
        truth = frame[frame["timestamp"].isin(dates[start : start + HORIZON])]
        truth = truth[truth.groupby("item_id")["target"].transform("count") == HORIZON]
        history = frame[(frame["timestamp"] < dates[start]) & frame["item_id"].isin(truth["item_id"])]
        yield history, truth.sort_values(["item_id", "timestamp"])


def held(forecaster: Forecaster, history: pd.DataFrame, truth: pd.DataFrame, levels: list[list[str]]) -> Iterator[dict]:
    future = truth.drop(columns="target")
    paths = forecaster.sample(history, future, SAMPLES)
    shuffled = np.random.default_rng(0).permuted(np.tile(np.arange(SAMPLES), (len(paths), 1)), axis=1)
    independent = np.take_along_axis(paths, shuffled[..., None], axis=1)
    series = truth.drop_duplicates("item_id").assign(all="all")
    for by in levels:
        members = pd.get_dummies(series[by[0] if by else "all"]).to_numpy(float).T
        for period, steps in ((None, 1), ("horizon", HORIZON)):
            actual = (members @ truth["target"].to_numpy().reshape(-1, HORIZON)).reshape(-1, steps).sum(axis=1)
            totals = forecaster.predict_totals(history, future, by, period, num_samples=SAMPLES)
            sums = np.einsum("gs,snh->ngh", members, independent, optimize=True).reshape(SAMPLES, -1, steps).sum(axis=2)
            low, high = np.quantile(sums, [0.1, 0.9], axis=0)
            yield {
                "by": by[0] if by else "all series",
                "period": period or "step",
                "totals": len(actual),
                "coupled": ((totals["0.1"] <= actual) & (actual <= totals["0.9"])).sum(),
                "excess": (totals["mean"] - actual).sum(),
                "size": actual.sum(),
                "independent": ((low <= actual) & (actual <= high)).sum(),
            }


def report(folder: Path, name: str, fits: bool) -> None:
    frame, (groups, known, origins, stride) = load(folder / f"{name}.parquet"), TASKS[name]
    columns = {"target": "target", "timestamp_column": "timestamp", "id_column": "item_id", "known_covariates": known}
    forecaster = Forecaster.pretrained(HORIZON, **columns)
    if fits:
        forecaster.fit(frame, holdout=HORIZON + (origins - 1) * stride, verbose=False)
    levels = [[], *([group] for group in groups), ["item_id"]]
    rows = [row for pair in windows(frame, origins, stride) for row in held(forecaster, *pair, levels)]
    for (by, period), sums in pd.DataFrame(rows).groupby(["by", "period"], sort=False).sum().iterrows():
        shares = (f"{sums[kind] / sums['totals']:.2f}" for kind in ("coupled", "independent"))
        print_row(name, by, period, int(sums["totals"]), *shares, f"{sums['excess'] / sums['size']:+.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-fit", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    print_row("data", "summed by", "over", "totals", "coupled", "independent", "bias")
    for task in TASKS:
        report(options.folder, task, not options.no_fit)
