"""Forecasts for a batch of any size, a chunk at a time. `model` is an InformerForPrediction in eval mode."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ..configuration import InformerConfig
from ..forecast.forecast import within_support
from ..inputs import Inputs, without_autocast
from ..network.memory import keep_freed_memory
from ..plainness import is_overridden, is_plain, is_plain_itself
from ..scaling import Scaling
from ..tokens import Steps, context_tokens
from .step_by_step import sample_step_by_step

# A chunk holds about this many hidden numbers. A CPU is fastest when they stay in its cache.
CPU_CHUNK_CELLS, ACCELERATOR_CHUNK_CELLS = 2**22, 2**28
MIXING_CELLS_PER_PAST_STEP, MIXING_CELLS_PER_STEP = 16, 300


def sample_paths(
    model: Any, inputs: Inputs, samples: int, generator: torch.Generator | None, noise: Tensor | None = None
) -> Tensor:
    """(batch, samples, horizon, targets)"""
    config = model.config
    paths = inputs.past_values.new_empty(len(inputs), samples, inputs.horizon, config.input_size)
    for rows in _chunks(config, inputs, samples):
        own_noise = None if noise is None else noise[rows].transpose(0, 1)
        paths[rows] = _sample(model, inputs[rows], samples, generator, own_noise).transpose(0, 1)
    return paths


def summarize(
    model: Any, inputs: Inputs, levels: list[float], generator: torch.Generator | None
) -> tuple[Tensor, Tensor]:
    """The mean, (batch, horizon, targets), and the quantiles, (batch, levels, horizon, targets)."""
    exact = model.config.generative and model.parameter_projection.has_quantile_function
    samples = 1 if exact else model.config.num_parallel_samples
    means, quantiles = [], []
    for rows in _chunks(model.config, inputs, samples):
        if exact:
            with torch.inference_mode(is_plain(model)), torch.no_grad():
                forecast = model.forecast(inputs[rows])
                means.append(forecast.mean())
                quantiles.append(forecast.quantiles(levels))
        else:
            paths = _sample(model, inputs[rows], samples, generator)
            means.append(paths.mean(dim=0))
            quantiles.append(paths.sort(dim=0).values[[int(level * samples) for level in levels]])
    return torch.cat(means), torch.cat(quantiles, dim=1).transpose(0, 1)


def _sample(
    model: Any, inputs: Inputs, samples: int, generator: torch.Generator | None, noise: Tensor | None = None
) -> Tensor:
    """(samples, batch, horizon, targets)"""
    config, device = model.config, inputs.past_values.device
    if config.generative:
        forecast = model.forecast(inputs)
        like = forecast.params[0]
        if noise is None:
            noise = torch.randn(samples, *like.shape, generator=generator, device=device, dtype=like.dtype)
        with without_autocast(device):
            return forecast.values(forecast.coupling(noise.to(like.dtype)), generator)
    steps, memory = _encode(model, inputs)
    at_once = max(1, _chunk_cells(device) // (len(inputs) * _path_cells(config, inputs)))
    counts = [min(at_once, samples - done) for done in range(0, samples, at_once)]
    with without_autocast(device), torch.inference_mode(is_plain(model)), torch.no_grad():
        parts = [sample_step_by_step(model, steps, memory, count, generator) for count in counts]
    return within_support(torch.cat(parts), inputs)


def _encode(model: Any, inputs: Inputs) -> tuple[Steps, Tensor]:
    """The steps and the encoder's output. A hooked or subclassed model gives them by `forward`, as in the built-in."""
    config, steps = model.config, model.model.steps(inputs)
    has_own_tokens = any(
        is_overridden(model.model, name) for name in ("create_network_inputs", "get_lagged_subsequences")
    )
    if is_plain_itself(model) and is_plain_itself(model.model) and not has_own_tokens:
        return steps, model.model.encoder(inputs_embeds=context_tokens(steps, config), return_dict=True)[0]
    found = model(**inputs.as_batch(), return_dict=True)
    scaling = Scaling.given(found.loc, found.scale, config)
    values = pad(scaling.apply(inputs.past_values), (0, 0, 0, inputs.horizon)).to(steps.values.dtype)
    static = found.static_features.to(values.dtype)
    return replace(steps, values=values, static=static, scaling=scaling), found.encoder_last_hidden_state


def _chunks(config: InformerConfig, inputs: Inputs, samples: int) -> list[slice]:
    """Equal chunks, so that none is too small to be efficient."""
    keep_freed_memory()  # an unpickled model was not built in this process
    window = (config.context_tokens + config.horizon_tokens) * (config.d_model + config.feature_size)
    cells = window + config.past_length
    if config.mixes_drafts:
        cells = (
            window + MIXING_CELLS_PER_PAST_STEP * inputs.past_values.shape[1] + MIXING_CELLS_PER_STEP * inputs.horizon
        )
    cells = max(cells, samples * _path_cells(config, inputs))
    count = math.ceil(len(inputs) / max(1, _chunk_cells(inputs.past_values.device) // cells))
    return [slice(len(inputs) * at // count, len(inputs) * (at + 1) // count) for at in range(count)]


def _path_cells(config: InformerConfig, inputs: Inputs) -> int:
    per_step = 8 * config.input_size if config.generative else config.d_model * config.decoder_layers // 2
    return inputs.horizon * max(1, per_step)


def _chunk_cells(device: torch.device) -> int:
    return CPU_CHUNK_CELLS if device.type == "cpu" else ACCELERATOR_CHUNK_CELLS


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode, after which each module returns to the mode that it was in."""
    training = [module for module in model.modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True
