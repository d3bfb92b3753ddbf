"""Runs a model over windows in batches, and lays its forecasts out as a dated table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

import numpy as np
import pandas as pd
import torch
from tqdm.auto import tqdm

from informer_hf.data.loading import forecasting_store
from informer_hf.data.schema import Schema
from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.model.prediction import InformerForPrediction

if TYPE_CHECKING:
    from accelerate import Accelerator

CPU_BATCH_CELLS, GPU_BATCH_CELLS = 250_000, 4_000_000
MAX_FORECAST_CELLS = 2_000_000_000
# The iterables are a `datasets.Dataset` and a gluonts dataset.
TableLike: TypeAlias = pd.DataFrame | pd.Series | str | PathLike[str] | Iterable[Mapping[str, Any]]


class Batching(TypedDict, total=False):
    """How windows go through the model. `Forecaster.predict` describes each."""

    batch_size: int | None
    seed: int
    accelerator: "Accelerator | None"


@dataclass
class Forecasts:
    mean: np.ndarray  # (windows, horizon, the model's targets)
    quantiles: np.ndarray  # (windows, levels, horizon, the model's targets)


def checked_levels(levels: Sequence[float]) -> list[float]:
    if not len(levels) or not all(isinstance(level, float | np.floating) and 0 < level < 1 for level in levels):
        raise ValueError(
            f"quantile_levels (--quantiles) must lie between 0 and 1, such as 0.1, but are {list(levels)}."
        )
    return sorted({round(float(level), 10) for level in levels})


def last_windows(
    model: InformerForPrediction, schema: Schema, data: TableLike, future: TableLike | None
) -> tuple[WindowCutter, Windows]:
    """The windows that forecast from the end of each series."""
    store = forecasting_store(data, schema, model.config.prediction_length, future)
    cutter = WindowCutter.for_config(store, schema, model.config)
    return cutter, cutter.every_target(np.arange(len(store)), store.lengths)


def predict_table(
    model: InformerForPrediction,
    schema: Schema,
    data: TableLike,
    future: TableLike | None,
    levels: Sequence[float],
    **batching: Unpack[Batching],
) -> pd.DataFrame:
    levels, (cutter, windows) = checked_levels(levels), last_windows(model, schema, data, future)
    return forecast_table(cutter, windows, model_forecasts(model, cutter, windows, levels, **batching), levels)


def model_forecasts(
    model: InformerForPrediction,
    cutter: WindowCutter,
    windows: Windows,
    levels: list[float],
    **batching: Unpack[Batching],
) -> Forecasts:
    def run(batch: dict[str, Any], generator: torch.Generator) -> tuple[torch.Tensor, ...]:
        return model.predict_quantiles(levels, generator, **batch).to_tuple()

    return Forecasts(*_in_batches(run, [(), (len(levels),)], model, cutter, windows, **batching))


def model_samples(
    model: InformerForPrediction, cutter: WindowCutter, windows: Windows, samples: int, **batching: Unpack[Batching]
) -> np.ndarray:
    """(series, samples, horizon[, targets]), for windows that hold every target of each series."""

    def run(batch: dict[str, Any], generator: torch.Generator) -> tuple[torch.Tensor, ...]:
        return model.generate(**batch, num_parallel_samples=samples, generator=generator).to_tuple()

    (paths,) = _in_batches(run, [(samples,)], model, cutter, windows, **batching)
    if cutter.separate_targets > 1:
        paths = np.moveaxis(paths.reshape(-1, cutter.separate_targets, samples, cutter.horizon), 1, -1)
    return paths[..., 0] if paths.shape[-1] == 1 else paths


def _in_batches(
    run: Callable[[dict[str, Any], torch.Generator], tuple[torch.Tensor, ...]],
    leading_shapes: list[tuple[int, ...]],
    model: InformerForPrediction,
    cutter: WindowCutter,
    windows: Windows,
    batch_size: int | None = None,
    seed: int = 0,
    accelerator: "Accelerator | None" = None,
) -> list[np.ndarray]:
    """With an accelerator, each process takes a run of the series, and all get the whole result."""
    shapes = [(*shape, cutter.horizon, model.config.input_size) for shape in leading_shapes]
    if (cells := len(windows) * sum(map(np.prod, shapes))) > MAX_FORECAST_CELLS:
        raise ValueError(
            f"The result would hold {cells:,} numbers, over the limit of {MAX_FORECAST_CELLS:,}. Ask for it in parts."
        )
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"batch_size must be 1 or more, not {batch_size}.")
    rank, ranks = (0, 1) if accelerator is None else (accelerator.process_index, accelerator.num_processes)
    own = windows[len(windows) * rank // ranks : len(windows) * (rank + 1) // ranks]
    device = model.device
    batch_cells = CPU_BATCH_CELLS if device.type == "cpu" else GPU_BATCH_CELLS
    size = batch_size or max(1, batch_cells // (cutter.past_length + cutter.horizon))
    generator = torch.Generator(device).manual_seed(seed * ranks + rank)
    results = [np.empty((len(own), *shape)) for shape in shapes]
    for start in tqdm(range(0, len(own), size), desc="forecasting", leave=False, delay=2, disable=rank > 0 or None):
        batch = {name: tensor.to(device) for name, tensor in cutter.cut(own[start : start + size]).items()}
        for result, part in zip(results, run(batch, generator), strict=True):
            result[start : start + size] = part.cpu().numpy().reshape(-1, *result.shape[1:])
    if ranks == 1:
        return results
    from accelerate.utils import gather_object

    return [np.concatenate(parts) for parts in zip(*gather_object([results]), strict=True)]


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
