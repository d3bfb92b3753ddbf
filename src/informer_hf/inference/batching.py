"""Runs a model over windows in batches, and refuses a result that would be too large to hold."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
import torch
from tqdm.auto import tqdm

from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.model.inputs import on_device
from informer_hf.model.prediction import InformerForPrediction

if TYPE_CHECKING:
    from accelerate import Accelerator

CPU_BATCH_CELLS, GPU_BATCH_CELLS = 250_000, 4_000_000
RESULT_CELLS_PER_STEP = 8  # this many numbers of the result take the memory of one step of the past
MAX_RESULT_BYTES, NUMBER_BYTES = 16e9, 8


class Batching(TypedDict, total=False):
    """How windows go through the model. `Forecaster.predict` describes each."""

    batch_size: int | None
    seed: int
    accelerator: Accelerator | None


def in_batches(
    run: Callable[[Windows, dict[str, Any], torch.Generator], tuple[torch.Tensor, ...]],
    leading_shapes: list[tuple[int, ...]],
    model: InformerForPrediction,
    cutter: WindowCutter,
    windows: Windows,
    batch_size: int | None = None,
    seed: int = 0,
    accelerator: Accelerator | None = None,
) -> list[np.ndarray]:
    """With an accelerator, each process takes a run of the series, and all get the whole result."""
    shapes = [(*shape, cutter.horizon, model.config.input_size) for shape in leading_shapes]
    cells = sum(map(math.prod, shapes))
    check_size(len(windows) * cells)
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


def check_size(numbers: int) -> None:
    """`numbers` is how many are held at once on the way to a result."""
    if numbers * NUMBER_BYTES > MAX_RESULT_BYTES:
        raise ValueError(
            f"The result would need {numbers * NUMBER_BYTES / 1e9:,.0f} GB of memory, over the limit of "
            f"{MAX_RESULT_BYTES / 1e9:.0f} GB. Ask for it in parts."
        )


def _batches(cells: np.ndarray, batch_cells: int, batch_size: int | None) -> Iterator[np.ndarray]:
    """Windows of like lengths go together, the longest first, so that little of a batch is padding."""
    order, done = np.argsort(-cells, kind="stable"), 0
    while done < len(order):
        size = batch_size or max(1, batch_cells // int(cells[order[done]]))
        yield order[done : done + size]
        done += size


def by_series(cells: np.ndarray, cutter: WindowCutter) -> np.ndarray:
    """From (windows, ..., the model's targets) to (series, ..., targets), for windows that hold every target."""
    if cutter.separate_targets == 1:
        return cells
    return np.moveaxis(cells.reshape(-1, cutter.separate_targets, *cells.shape[1:-1]), 1, -1)
