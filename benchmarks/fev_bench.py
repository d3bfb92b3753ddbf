"""Runs a list of tasks for fev, the harness of the fev-bench leaderboard.

    pip install fev -e .
    python benchmarks/fev_bench.py TASKS.yaml SUMMARIES.csv [--fit]

fev needs an older `datasets`. Naming this package too makes pip find releases that suit both.
"""

import argparse
import warnings

import datasets
import fev
import pandas as pd

from informer_hf import Forecaster

LEADERBOARD_NAMES = {False: "informer-small", True: "informer-small-fitted"}


class InformerModel(fev.ForecastingModel):
    """With `fit`, it is fitted once, on the past of a task's first window. Without, it uses no covariates."""

    model_name = "informer_hf"

    def __init__(self, fit: bool = False) -> None:
        super().__init__()
        self.fit = fit

    def _fit_predict(self, task: fev.Task) -> list[datasets.DatasetDict]:
        forecaster, predictions = None, []
        for window in task.iter_windows():
            past, future = (long_table(part, task) for part in window.get_input_data())
            if not self.fit:
                past = past[[task.id_column, task.timestamp_column, *task.target_columns]]
            if forecaster is None:
                with self._record_training_time():
                    forecaster = self._forecaster(task, past)
            levels = task.quantile_levels or [0.5]
            known = future if self.fit and task.known_dynamic_columns else None
            with self._record_inference_time():
                forecast = forecaster.predict(past, known, [*levels, 0.5], align="series")
            predictions.append(as_predictions(forecast, past[task.id_column].unique(), task))
        return predictions

    def _forecaster(self, task: fev.Task, past: pd.DataFrame) -> Forecaster:
        columns = (task.horizon, task.target_columns, task.timestamp_column, task.id_column)
        if not self.fit:
            return Forecaster.pretrained(*columns, task.freq)
        covariates = (task.known_dynamic_columns, task.past_dynamic_columns, task.static_columns)
        return Forecaster(*columns, task.freq, *covariates).fit(past, align="series", verbose=False)


def long_table(rows: datasets.Dataset, task: fev.Task) -> pd.DataFrame:
    """fev has a row for each series, with lists of its times and values."""
    table = rows.with_format("arrow")[:]
    lists = [name for name in table.column_names if name not in (task.id_column, *task.static_columns)]
    steps = table[task.timestamp_column].combine_chunks().value_lengths().to_numpy()
    constants = table.drop_columns(lists).to_pandas()
    frame = constants.loc[constants.index.repeat(steps)].reset_index(drop=True)
    return frame.assign(**{name: table[name].combine_chunks().flatten().to_pandas() for name in lists})


def as_predictions(forecast: pd.DataFrame, ids: list[str], task: fev.Task) -> datasets.DatasetDict:
    """The point forecast is the one that the task's metric asks for: the mean for squared errors, else the median."""
    metric = task.eval_metric if isinstance(task.eval_metric, str) else task.eval_metric["name"]
    point = "mean" if metric.upper() in ("MSE", "RMSE", "RMSSE") else "0.5"
    sources = {"predictions": point} | {str(level): str(level) for level in task.quantile_levels}
    by_target = {}
    for target, rows in forecast.groupby("target_name"):
        rows = rows.set_index(task.id_column).loc[ids]
        columns = {name: rows[source].to_numpy().reshape(-1, task.horizon) for name, source in sources.items()}
        by_target[target] = datasets.Dataset.from_dict(columns)
    return datasets.DatasetDict(by_target)


def summary(task: fev.Task, fit: bool = False) -> dict:
    model = InformerModel(fit)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        predictions = model.fit_predict(task)
    times = {"training_time_s": model.training_time, "inference_time_s": model.inference_time}
    return task.evaluation_summary(predictions, LEADERBOARD_NAMES[fit], **times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", help="the path or address of a YAML file of tasks")
    parser.add_argument("output", help="a CSV file of summaries, as fev's leaderboard takes them")
    parser.add_argument("--fit", action="store_true", help="fit on each task, with its covariates")
    arguments, summaries = parser.parse_args(), []
    for task in fev.Benchmark.from_yaml(arguments.tasks).tasks:
        summaries.append(summary(task, arguments.fit))
        pd.DataFrame(summaries).to_csv(arguments.output, index=False)
        print(task.task_name, summaries[-1]["test_error"], flush=True)
