"""Accuracy at the defaults, through the package's own backtest: python benchmarks/accuracy.py FOLDER PART..."""

import argparse
from pathlib import Path

from datasets_used import SCRATCH, TASKS, ett_metrics, load
from timing import print_row

PLAIN = {
    **{"draft_length": 0, "season_length": 0, "observed_mask_input": False, "loss": "mse"},
    **{"patch_length": 1, "value_embedding": "conv", "time_embedding": "continuous", "lags_sequence": [1]},
}
STEPWISE = {"decoding": "autoregressive"}


def tasks(folder: Path) -> None:
    print_row("task", "MASE", "WQL", "coverage", "pretrained MASE", "pretrained WQL", "seasonal naive MASE", "fit, s")
    for name in TASKS:
        task = load(folder, name)
        forecaster = task.fit()
        table = task.metrics(forecaster)
        ours, plain = table.loc["informer", ["MASE", "WQL", "coverage"]], table.loc["pretrained", ["MASE", "WQL"]]
        print_row(name, *ours, *plain, table.MASE["seasonal_naive"], round(forecaster.fit_report.seconds))


def ett(folder: Path) -> None:
    """Every 61st window, which reaches each hour of the day."""
    print_row("data", "horizon", "MSE", "pretrained")
    for name in ("ETTh1", "ETTh2"):
        for horizon in (96, 192, 336, 720):
            print_row(name, horizon, *ett_metrics(folder, name, horizon, stride=61).MSE[["informer", "pretrained"]])


def scratch_ett(folder: Path) -> None:
    print_row("data", "horizon", "MSE", "draft alone")
    for name in ("ETTh1", "ETTh2"):
        for horizon in (96, 192, 336, 720):
            print_row(name, horizon, *ett_metrics(folder, name, horizon, config=SCRATCH).MSE[["informer", "linear"]])


def paper(folder: Path) -> None:
    print_row("columns", "horizon", "MSE", "seasonal naive")
    for only in (None, "OT"):
        for horizon in (24, 48, 168, 336, 720):
            errors = ett_metrics(folder, "ETTh1", horizon, only).MSE
            print_row(only or "all", horizon, *errors[["informer", "seasonal_naive"]])


def seeds(folder: Path) -> None:
    print_row("task", "seed", "MASE", "WQL", "coverage")
    for name in ("tourism_monthly", "car_parts", "bike_sharing"):
        task = load(folder, name)
        for seed in range(3):
            print_row(name, seed, *task.metrics(task.fit(seed=seed)).loc["informer", ["MASE", "WQL", "coverage"]])


def ablation(folder: Path) -> None:
    """Each variant gets 200 steps of 32 windows, and a context that one token a step can afford."""
    variants = {
        "the paper's Informer: one pass, ProbSparse": PLAIN,
        "with full attention": PLAIN | {"attention_type": "full"},
        "step by step": STEPWISE | {"lags_sequence": [1, 2, 3, 12, 24], "num_parallel_samples": 10},
        "patches and readout, no draft": {"draft_length": 0},
        "with the draft": {},
    }
    print_row("variant", "ETTh1 96, MSE", "tourism_monthly, MASE", "bike_sharing, MASE")
    budget, others = (
        {"max_steps": 200, "batch_size": 32},
        [load(folder, name) for name in ("tourism_monthly", "bike_sharing")],
    )
    for label, config in variants.items():
        columns = [ett_metrics(folder, "ETTh1", 96, config=config | {"context_length": 96}, stride=49, **budget).MSE]
        columns += [task.metrics(task.fit(config | {"context_length": 96}, **budget)).MASE for task in others]
        print_row(label, *(column["informer"] for column in columns))
    print_row("the draft alone", *(column["linear"] for column in columns))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tasks, seeds, ett, paper, scratch_ett, ablation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.folder)
