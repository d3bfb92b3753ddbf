"""From a table to the windows to forecast, and from a model's forecasts of them to a dated table."""

import warnings
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd
import torch

from informer_hf.data.loading import Declared, TableLike, forecasting_store, store_and_schema
from informer_hf.data.schema import Schema
from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.inference.batching import Batching, check_size, in_batches
from informer_hf.inference.ended import without_ended
from informer_hf.inference.notes import forecast_notes
from informer_hf.inference.quantiles import Forecasts, checked_levels
from informer_hf.model.prediction import InformerForPrediction

MAX_HORIZON = 10_000
ROW_NUMBERS = 5  # that a table's row takes for its time and its target's name, and while they are made


def check_horizon(horizon: int) -> None:
    if isinstance(horizon, bool) or not isinstance(horizon, int | np.integer) or not 1 <= horizon <= MAX_HORIZON:
        raise ValueError(
            f"prediction_length (--horizon) must be a whole number from 1 to {MAX_HORIZON:,}, not {horizon!r}."
        )


def cutter_of(
    model: InformerForPrediction,
    columns: Schema | Declared,
    data: TableLike,
    future: TableLike | None = None,
    horizon: int | None = None,
    from_the_end: bool = True,
    align: str | None = None,
    labels: Sequence[str] = (),
) -> WindowCutter:
    """A model that was not fitted to a table has only what the user declared, and reads each table afresh.

    `labels` are further columns to keep for each series.
    """
    config, labels = model.config, list(dict.fromkeys(labels))
    if horizon is not None:
        check_horizon(horizon)
    if isinstance(columns, Schema):
        if (horizon or 0) > config.prediction_length:
            raise ValueError(
                f"The model was fitted for {config.prediction_length} steps, so it cannot forecast {horizon}. "
                "Fit with that prediction_length (--horizon)."
            )
        steps = config.prediction_length if from_the_end else 0
        store, schema = forecasting_store(data, columns, steps, future, labels, align == "series"), columns
    else:
        store, schema = store_and_schema(data, columns, labels=labels)
        if schema.roles.covariates or schema.holidays or future is not None:
            store.cautions.append("The pretrained model uses no covariates or holidays. `fit` learns their effects.")
    if from_the_end:
        store = without_ended(store, horizon or config.prediction_length, align)
    cutter = WindowCutter.for_config(store, schema, config, horizon)
    is_fitted = isinstance(columns, Schema)
    notes = forecast_notes(model, cutter, coming_windows(cutter)) if from_the_end and is_fitted else []
    warn_of([*store.cautions, *notes])
    return cutter


def warn_of(cautions: list[str]) -> None:
    """Blames the caller of a Forecaster's method, which calls the function that calls this."""
    for caution in cautions:
        warnings.warn(caution, stacklevel=4)


def last_windows(cutter: WindowCutter) -> Windows:
    """The windows that forecast from the end of each series."""
    return cutter.every_target(np.arange(len(cutter.store)), cutter.store.lengths)


def coming_windows(cutter: WindowCutter) -> Windows:
    """Those of `last_windows` whose series have begun and have not ended."""
    windows = last_windows(cutter)
    return windows[~cutter.store.left_out[windows.series]]


def predict_table(
    model: InformerForPrediction, cutter: WindowCutter, levels: Sequence[float], **batching: Unpack[Batching]
) -> pd.DataFrame:
    levels, windows = checked_levels(levels), coming_windows(cutter)
    check_table_size(cutter, windows, levels)
    return forecast_table(cutter, windows, model_forecasts(model, cutter, windows, levels, **batching), levels)


def check_table_size(cutter: WindowCutter, windows: Windows, levels: Sequence[float]) -> None:
    rows = len(windows) * cutter.horizon * cutter.store.values.shape[1] // cutter.separate_targets
    forecast_numbers = 2 * (1 + len(levels))  # each is copied into its column
    check_size(rows * (ROW_NUMBERS + cutter.store.keys.shape[1] + forecast_numbers))


def model_forecasts(
    model: InformerForPrediction,
    cutter: WindowCutter,
    windows: Windows,
    levels: list[float],
    **batching: Unpack[Batching],
) -> Forecasts:
    def run(part: Windows, batch: dict[str, Any], generator: torch.Generator) -> tuple[torch.Tensor, ...]:
        return model.predict_quantiles(levels, generator, **batch).to_tuple()

    return Forecasts(*in_batches(run, [(), (len(levels),)], model, cutter, windows, **batching))


def forecast_table(
    cutter: WindowCutter, windows: Windows, forecasts: Forecasts, levels: list[float], with_truth: bool = False
) -> pd.DataFrame:
    """One row for each window, target and step, in that order."""
    store, schema, horizon = cutter.store, cutter.schema, cutter.horizon
    width = forecasts.mean.shape[-1]
    series, origins = windows.series.repeat(width), windows.origins.repeat(width)
    targets = (windows.targets[:, None] + np.arange(width)).ravel()

    def flat(array: np.ndarray) -> np.ndarray:
        return array.swapaxes(1, 2).ravel()

    columns = {name: column.array.take(series.repeat(horizon)) for name, column in store.keys.items()}
    columns[schema.time_name] = store.times(series[:, None], origins[:, None] + np.arange(horizon))
    columns["target_name"] = np.array(schema.roles.targets, dtype=object)[targets].repeat(horizon)
    columns["mean"] = flat(forecasts.mean)
    columns |= {str(level): flat(forecasts.quantiles[:, at]) for at, level in enumerate(levels)}
    if with_truth:
        columns["cutoff"] = store.times(series, origins - 1).repeat(horizon)
        columns["actual"] = flat(cutter.truth(windows))
    return pd.DataFrame(columns, copy=False)
