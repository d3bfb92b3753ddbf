"""Steps become tokens: lagged values, static features, time features and covariates, one patch of steps a token."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from .configuration import InformerConfig
from .inputs import Inputs
from .scaling import Scaling


@dataclass
class Steps:
    """One window as the network sees it. Tensors are (batch, past and any future, width)."""

    values: Tensor  # scaled; the future holds labels (step by step) or placeholders (generative)
    observed: Tensor  # the past only
    calendar: Tensor
    covariates: Tensor
    static: Tensor  # (batch, width)
    scaling: Scaling
    draft: Tensor | None  # (batch, horizon, targets)
    seasonal_scale: Tensor | float  # (batch, 1, targets): the unit of the network's corrections and spread
    inputs: Inputs  # what these were made from


def lagged(sequence: Tensor, lags: list[int], start: int, stop: int) -> Tensor:
    """For each step from `start` to `stop`, its lagged values: (batch, steps, width * lags)."""
    return torch.stack([sequence[:, start - lag : stop - lag] for lag in lags], dim=-1).flatten(2)


def context_tokens(steps: Steps, config: InformerConfig) -> Tensor:
    return _tokens(steps, config, config.past_length - config.context_length, config.past_length, pad_left=True)


def horizon_tokens(steps: Steps, config: InformerConfig) -> Tensor:
    return _tokens(steps, config, config.past_length, config.past_length + config.prediction_length, pad_left=False)


def _tokens(steps: Steps, config: InformerConfig, start: int, stop: int, pad_left: bool) -> Tensor:
    patch = config.patch_length
    spare = (start - stop) % patch

    def patched(sequence: Tensor) -> Tensor:
        if spare:
            sequence = pad(sequence, (0, 0, spare, 0) if pad_left else (0, 0, 0, spare))
        return sequence.reshape(sequence.shape[0], sequence.shape[1] // patch, patch * sequence.shape[2])

    values = patched(lagged(steps.values, config.token_lags, start, stop))
    static = steps.static[:, None].expand(-1, values.shape[1], -1)
    # A patch is stamped with the calendar of its step nearest the origin, which is never padding.
    stamped = start + (patch - 1 - spare if pad_left else 0)
    calendar = steps.calendar[:, stamped:stop:patch]
    return torch.cat([values, static, calendar, patched(steps.covariates[:, start:stop])], dim=-1)
