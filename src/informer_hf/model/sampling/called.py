"""Step-by-step sampling by calling the modules, for a decoder or a head that is not plain."""

from typing import Any

import torch
from torch import Tensor

from ..forecast.heads import UnscaledParams, without_single_target
from ..scaling import Scaling
from ..tokens import Steps, horizon_tokens


class CalledDecoder:
    """As `CachedDecoder`, with a row for each sample of each series. `model` is an InformerModel."""

    def __init__(self, model: Any, steps: Steps, memory: Tensor, samples: int) -> None:
        config = model.config
        self.model, self.samples, self.memory, self.cache = model, samples, memory.to(steps.values.dtype), None
        self.features = horizon_tokens(steps, config)[..., config.lagged_size :]
        self.reach = max(config.lags_sequence)
        self.values = steps.values[:, config.past_length - self.reach :].repeat_interleave(samples, dim=0)

    def step(self, position: int) -> Tensor:
        """The last hidden state at `position`, (series, samples, width)."""
        so_far = without_single_target(self.values[:, : self.reach + position])
        lags = self.model.get_lagged_subsequences(sequence=so_far, subsequences_length=1, shift=1).flatten(2)
        features = self.features[:, position, None].repeat_interleave(self.samples, dim=0)
        decoded = self.model.decoder(
            inputs_embeds=torch.cat([lags, features], dim=2),
            encoder_hidden_states=self.memory,
            cache=self.cache,
            use_cache=True,
            return_dict=True,
        )
        self.cache = decoded.cache
        return decoded.last_hidden_state.reshape(len(self.memory), self.samples, -1)

    def feed(self, scaled: Tensor, position: int) -> None:
        self.values[:, self.reach + position] = scaled.flatten(0, 1)


def called_draw(
    model: Any, scaling: Scaling, state: Tensor, scores: Tensor, generator: torch.Generator | None
) -> Tensor:
    """One step's values, shaped like its normal `scores`: (series, samples, targets)."""
    head, samples = model.parameter_projection, state.shape[1]
    params = head(state.flatten(0, 1)[:, None])
    if model.has_own_distribution:
        params = head.with_scale(tuple(part.reshape(scores.shape) for part in params), scaling.scale)
        return head.values(params, scaling, scores, generator)
    loc, scale = (
        without_single_target(part.repeat_interleave(samples, dim=0)) for part in (scaling.loc, scaling.scale)
    )
    distribution = model.output_distribution(UnscaledParams(params), loc=loc, scale=scale)
    if generator is None:
        return distribution.sample().reshape(scores.shape)
    device = scores.device
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        seed_device(device, int(torch.randint(2**62, (), generator=generator, device=device)))
        return distribution.sample().reshape(scores.shape)  # which takes no generator


def seed_device(device: torch.device, seed: int) -> None:
    """Unlike `torch.manual_seed`, it leaves other devices alone."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)
