"""Sample paths over windows, drawn a few million numbers at a time so that only the result grows with the job."""

import math
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
import torch
from tqdm.auto import tqdm

from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.inference.batching import Batching, by_series, check_size, in_batches
from informer_hf.inference.shared_noise import MOST_SHARED_CELLS, RECENT_STEPS, SharedNoise
from informer_hf.model.prediction import InformerForPrediction

CHUNK_CELLS = 4_000_000
FEWEST_SAMPLES_AT_ONCE = 250  # the network runs once for each round of samples


def model_samples(
    model: InformerForPrediction, cutter: WindowCutter, windows: Windows, samples: int, **batching: Unpack[Batching]
) -> np.ndarray:
    """(series, samples, horizon[, targets]), for windows that hold every target of each series."""
    shape = (len(windows) // cutter.separate_targets, samples, cutter.horizon, cutter.store.values.shape[1])
    check_size(math.prod(shape))
    paths = np.empty(shape)
    at_once = max(FEWEST_SAMPLES_AT_ONCE, MOST_SHARED_CELLS // (RECENT_STEPS * cutter.horizon))
    rounds = np.array_split(paths, math.ceil(samples / at_once), axis=1)
    for number, to_fill in enumerate(rounds):
        own_seed: Batching = {"seed": batching.get("seed", 0) * len(rounds) + number}
        done = 0
        for chunk in sample_chunks(model, cutter, windows, to_fill.shape[1], **batching | own_seed):
            to_fill[done : done + len(chunk)] = chunk
            done += len(chunk)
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

    (paths,) = in_batches(run, [(samples,)], model, cutter, windows, **batching)
    return by_series(paths, cutter)
