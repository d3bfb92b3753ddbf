"""Runs a model over windows in batches, and lays its forecasts out as a dated table."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
import pandas as pd
import torch
from tqdm.auto import tqdm

from informer_hf.data.loading import Declared, TableLike, forecasting_store, store_and_schema
from informer_hf.data.schema import Schema
from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.inference.ended import without_ended
from informer_hf.inference.notes import forecast_notes
from informer_hf.inference.quantiles import Forecasts, checked_levels
from informer_hf.inference.shared_noise import SharedNoise
from informer_hf.model.inputs import on_device
from informer_hf.model.prediction import InformerForPrediction

if TYPE_CHECKING:
    from accelerate import Accelerator

CPU_BATCH_CELLS, GPU_BATCH_CELLS = 250_000, 4_000_000
RESULT_CELLS_PER_STEP = 8  # this many numbers of the result take the memory of one step of the past
MAX_HORIZON, MAX_FORECAST_CELLS = 10_000, 2_000_000_000
CHUNK_CELLS = 4_000_000  # of sample paths that are summed as they come


class Batching(TypedDict, total=False):
    """How windows go through the model. `Forecaster.predict` describes each."""

    batch_size: int | None
    seed: int
    accelerator: "Accelerator | None"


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
    return forecast_table(cutter, windows, model_forecasts(model, cutter, windows, levels, **batching), levels)


def model_forecasts(
    model: InformerForPrediction,
    cutter: WindowCutter,
    windows: Windows,
    levels: list[float],
    **batching: Unpack[Batching],
) -> Forecasts:
    def run(part: Windows, batch: dict[str, Any], generator: torch.Generator) -> tuple[torch.Tensor, ...]:
        return model.predict_quantiles(levels, generator, **batch).to_tuple()

    return Forecasts(*_in_batches(run, [(), (len(levels),)], model, cutter, windows, **batching))


def model_samples(
    model: InformerForPrediction, cutter: WindowCutter, windows: Windows, samples: int, **batching: Unpack[Batching]
) -> np.ndarray:
    """(series, samples, horizon[, targets]), for windows that hold every target of each series."""
    _check_size(len(windows) * samples * cutter.horizon * model.config.input_size)
    shared = _shared_noise(model, cutter, windows, samples, batching.get("seed", 0))
    paths = _paths(model, cutter, windows, samples, shared, **batching)
    return paths[..., 0] if paths.shape[-1] == 1 else paths


def sample_chunks(
    model: InformerForPrediction, cutter: WindowCutter, windows: Windows, samples: int, **batching: Unpack[Batching]
) -> Iterator[np.ndarray]:
    """Paths for a few series at a time, (series, samples, horizon, targets), coupled with those of all the others."""
    seed, accelerator = batching.get("seed", 0), batching.get("accelerator")
    shared = _shared_noise(model, cutter, windows, samples, seed)
    series_at_once = max(1, CHUNK_CELLS // (samples * cutter.horizon * cutter.store.values.shape[1]))
    chunks = windows.batches(series_at_once * cutter.separate_targets)
    is_quiet = accelerator is not None and not accelerator.is_main_process
    for number, chunk in enumerate(tqdm(chunks, desc="sampling", leave=False, delay=2, disable=is_quiet or None)):
        own_seed: Batching = {"seed": seed * len(chunks) + number}
        yield _paths(model, cutter, chunk, samples, shared, **batching | own_seed)


def by_series(cells: np.ndarray, cutter: WindowCutter) -> np.ndarray:
    """From (windows, ..., the model's targets) to (series, ..., targets), for windows that hold every target."""
    if cutter.separate_targets == 1:
        return cells
    return np.moveaxis(cells.reshape(-1, cutter.separate_targets, *cells.shape[1:-1]), 1, -1)


def _shared_noise(
    model: InformerForPrediction, cutter: WindowCutter, windows: Windows, samples: int, seed: int
) -> SharedNoise | None:
    are_several = len(windows) > 1 or model.config.input_size > 1
    return SharedNoise.of(cutter, samples, seed) if model.config.generative and are_several else None


def _paths(
    model: InformerForPrediction,
    cutter: WindowCutter,
    windows: Windows,
    samples: int,
    shared: SharedNoise | None,
    **batching: Unpack[Batching],
) -> np.ndarray:
    def run(part: Windows, batch: dict[str, Any], generator: torch.Generator) -> tuple[torch.Tensor, ...]:
        noise = None if shared is None else shared(part, generator)
        return model.generate(**batch, num_parallel_samples=samples, generator=generator, noise=noise).to_tuple()

    (paths,) = _in_batches(run, [(samples,)], model, cutter, windows, **batching)
    return by_series(paths, cutter)


def _in_batches(
    run: Callable[[Windows, dict[str, Any], torch.Generator], tuple[torch.Tensor, ...]],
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
    cells = sum(map(math.prod, shapes))
    _check_size(len(windows) * cells)
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"batch_size must be 1 or more, not {batch_size}.")
    rank, ranks = (0, 1) if accelerator is None else (accelerator.process_index, accelerator.num_processes)
    own = windows[len(windows) * rank // ranks : len(windows) * (rank + 1) // ranks]
    device = model.device
    batch_cells = CPU_BATCH_CELLS if device.type == "cpu" else GPU_BATCH_CELLS
    generator = torch.Generator(device).manual_seed(seed * ranks + rank)
    results = [np.empty((len(own), *shape)) for shape in shapes]
    with tqdm(total=len(own), desc="forecasting", leave=False, delay=2, disable=rank > 0 or None) as bar:
        for rows in _batches(
            cutter.past_lengths(own) + cutter.horizon + cells // RESULT_CELLS_PER_STEP, batch_cells, batch_size
        ):
            batch = on_device(cutter.cut(own[rows]), device)
            for result, part in zip(results, run(own[rows], batch, generator), strict=True):
                whole = part.cpu().numpy().reshape(len(rows), *result.shape[1:-2], -1, result.shape[-1])
                result[rows] = whole[..., : cutter.horizon, :]
            bar.update(len(rows))
    if ranks == 1:
        return results
    from accelerate.utils import gather_object

    return [np.concatenate(parts) for parts in zip(*gather_object([results]), strict=True)]


def _check_size(cells: int) -> None:
    if cells > MAX_FORECAST_CELLS:
        raise ValueError(
            f"The result would hold {cells:,} numbers, over the limit of {MAX_FORECAST_CELLS:,}. Ask for it in parts."
        )


def _batches(cells: np.ndarray, batch_cells: int, batch_size: int | None) -> Iterator[np.ndarray]:
    """Windows of like lengths go together, the longest first, so that little of a batch is padding."""
    order, done = np.argsort(-cells, kind="stable"), 0
    while done < len(order):
        size = batch_size or max(1, batch_cells // int(cells[order[done]]))
        yield order[done : done + size]
        done += size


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
