"""Step-by-step sampling: all samples of all series advance together, on preallocated caches."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..forecast.heads import NO_ANCHOR
from ..network.decoder import InformerDecoder
from ..network.layers import DecoderLayer
from ..plainness import is_overridden, is_plain
from ..tokens import Steps, horizon_tokens
from .cached_attention import Affine, LongMemory, OwnLags, OwnPast, ShortMemory
from .called import CalledDecoder, called_draw


class CachedLayer:
    def __init__(self, layer: DecoderLayer, own_past: OwnPast | OwnLags, memory: Tensor) -> None:
        series, steps, width = memory.shape
        is_short = steps * (layer.encoder_attn.num_heads - 1) <= width
        self.own_past, self.memory = own_past, (ShortMemory if is_short else LongMemory)(layer.encoder_attn, memory)
        self.fc1, self.fc2, self.activation = (
            Affine.of(layer.fc1, series),
            Affine.of(layer.fc2, series),
            layer.activation_fn,
        )
        norms = (layer.self_attn_layer_norm, layer.encoder_attn_layer_norm, layer.final_layer_norm)
        self.norms = [_arguments(norm) for norm in norms]

    def step(self, state: Tensor, position: int) -> Tensor:
        state = torch.layer_norm(self.own_past(state, position), *self.norms[0])
        state = torch.layer_norm(self.memory(state), *self.norms[1])
        return torch.layer_norm(self.fc2.add_to(state, self.activation(self.fc1(state))), *self.norms[2])


class CachedDecoder:
    """Decodes one step at a time. The future of `steps.values` must be zero: `feed` supplies it."""

    def __init__(self, decoder: InformerDecoder, steps: Steps, memory: Tensor, samples: int) -> None:
        config = decoder.config
        # The embedding is linear, so all of it but the sampled lags is known in advance.
        self.known = known = decoder.positioned(horizon_tokens(steps, config), config.context_tokens)
        lag_weight = decoder.value_embedding.value_projection.weight[:, : config.lagged_size].T
        self.lag_weight, self.norm = lag_weight.expand(len(known), -1, -1), _arguments(decoder.layernorm_embedding)
        self.reach = max(config.lags_sequence)
        self.lags = self.reach - torch.tensor(config.lags_sequence, device=known.device)
        self.fed = known.new_zeros(self.reach + config.prediction_length, len(known), samples, config.input_size)
        layers = [layer for layer in decoder.layers if isinstance(layer, DecoderLayer)]
        self.own_lags = None
        if config.lagged_size * 4 <= config.d_model:
            self.own_lags = OwnLags(layers[0].self_attn, known, lag_weight, decoder.layernorm_embedding, samples)
        self.layers = []
        for index, layer in enumerate(layers):
            own_past = self.own_lags if index == 0 and self.own_lags else OwnPast(layer.self_attn, known, samples)
            self.layers.append(CachedLayer(layer, own_past, memory.to(known.dtype)))

    def step(self, position: int) -> Tensor:
        """The last hidden state at `position`, (series, samples, width)."""
        recent = self.fed[position:].index_select(0, self.lags).movedim(0, -1).flatten(2).contiguous()
        embedded = torch.baddbmm(self.known[:, position, None], recent, self.lag_weight)
        state, _, factor = torch.native_layer_norm(embedded, *self.norm)
        if self.own_lags:
            self.own_lags.remember(recent, factor, position)
        for layer in self.layers:
            state = layer.step(state, position)
        return state

    def feed(self, scaled: Tensor, position: int) -> None:
        self.fed[self.reach + position] = scaled


def sample_step_by_step(
    model: Any, steps: Steps, memory: Tensor, samples: int, generator: torch.Generator | None
) -> Tensor:
    """(samples, series, horizon, targets), in the data's own units. `model` is an InformerForPrediction.

    Every route takes the same draws, so a seed gives the same paths with an adapter as with its merged weights.
    """
    config, scaling, head = model.config, steps.scaling, model.parameter_projection
    can_fold = is_plain(model.model.decoder, head) and not is_overridden(model.model, "get_lagged_subsequences")
    decoder: CachedDecoder | CalledDecoder
    if can_fold and model.has_own_distribution and not memory.is_meta:
        decoder, project = CachedDecoder(model.model.decoder, steps, memory, samples), head.projection()

        def draw(state: Tensor, scores: Tensor, generator: torch.Generator | None) -> Tensor:
            return head.values(head.params(project(state), NO_ANCHOR, scaling), scaling, scores, generator)
    else:
        decoder = CalledDecoder(model.model, steps, memory, samples)
        draw = partial(called_draw, model, scaling)
    shape = (config.prediction_length, len(memory), samples, config.input_size)
    draws = []
    for position, scores in enumerate(torch.randn(shape, generator=generator, device=memory.device)):
        draws.append(draw(decoder.step(position), scores, generator))
        decoder.feed(scaling.apply(draws[-1]), position)
    return torch.stack(draws, dim=2).transpose(0, 1)


def _arguments(norm: nn.LayerNorm) -> tuple[tuple[int, ...], Tensor, Tensor, float]:
    return norm.normalized_shape, norm.weight, norm.bias, norm.eps
