"""Step-by-step sampling on a preallocated cache. Rows are (series, sample) pairs, series by series."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .decoder import InformerDecoder
from .heads import NO_ANCHOR, Head
from .layers import DecoderLayer
from .scaling import Scaling
from .tokens import Steps, horizon_tokens


class CachedLayer:
    """A decoder layer that advances by one step.

    The cache holds the layer's inputs, not their keys and values. That halves what each step reads and lets all
    heads read it at once, since the key and value projections fold into the query and output ones.
    """

    def __init__(self, layer: DecoderLayer, memory: Tensor, samples: int, horizon: int) -> None:
        self.layer, own = layer, layer.self_attn
        series, _, width = memory.shape
        self.cache = memory.new_empty(series * samples, horizon, width)
        self.series = series
        key = own.by_head(own.k_proj.weight) * (width // own.num_heads) ** -0.5
        self.probe_weight = torch.einsum("hed,hef->dhf", own.by_head(own.q_proj.weight), key).flatten(1)
        self.probe_bias = torch.einsum("he,hef->hf", own.by_head(own.q_proj.bias), key).flatten()
        self.out_weight = (own.by_head(own.v_proj.weight).mT @ own.by_head(own.out_proj.weight.T)).flatten(0, 1)
        self.out_bias = own.out_proj(own.v_proj.bias)
        self.memory_keys, self.memory_values = (part.contiguous() for part in layer.encoder_attn.project(memory))

    def step(self, hidden: Tensor, position: int) -> Tensor:
        hidden = self.layer.self_attn_layer_norm(self._attend_to_own_past(hidden, position))
        hidden = self.layer.encoder_attn_layer_norm(self._attend_to_memory(hidden))
        return self.layer.feed_forward(hidden)

    def _attend_to_own_past(self, hidden: Tensor, position: int) -> Tensor:
        self.cache[:, position] = hidden
        so_far = self.cache[:, : position + 1]
        probes = torch.addmm(self.probe_bias, hidden, self.probe_weight).view(len(hidden), -1, hidden.shape[1])
        pooled = torch.bmm(torch.bmm(probes, so_far.mT).softmax(dim=-1), so_far)
        return (hidden + self.out_bias).addmm_(pooled.flatten(1), self.out_weight)

    def _attend_to_memory(self, hidden: Tensor) -> Tensor:
        """A series' samples share its encoder output, so they form the query axis."""
        cross = self.layer.encoder_attn
        query = cross.split_heads(cross.q_proj(hidden).unflatten(0, (self.series, -1)))
        attended = scaled_dot_product_attention(query, self.memory_keys, self.memory_values)
        return cross.out_proj(attended.transpose(1, 2).reshape(hidden.shape)).add_(hidden)


def sample_step_by_step(
    decoder: InformerDecoder, head: Head, steps: Steps, memory: Tensor, samples: int, generator: torch.Generator | None
) -> Tensor:
    """(samples, series, horizon, targets), in the data's own units. The future of `steps.values` must be zero."""
    config, series = decoder.config, len(memory)
    horizon, reach, rows = config.prediction_length, max(config.lags_sequence), series * samples
    lag_weight = decoder.value_embedding.value_projection.weight[:, : config.lagged_size].T
    # The embedding is linear, so all of it but the sampled lags is known in advance.
    known = decoder.positioned(horizon_tokens(steps, config), config.context_tokens)[:, None]
    layers = [CachedLayer(layer, memory.to(known.dtype), samples, horizon) for layer in decoder.layers]

    scaling = Scaling(*(part.repeat_interleave(samples, dim=0) for part in (steps.scaling.loc, steps.scaling.scale)))
    lags = reach - torch.tensor(config.lags_sequence, device=known.device)
    fed_back = known.new_zeros(reach + horizon, rows, config.input_size)
    shape = (horizon, 1, rows, 1, config.input_size)
    scores = torch.randn(shape, generator=generator, device=known.device)
    draws = []
    for position in range(horizon):
        recent = fed_back[position:].index_select(0, lags).permute(1, 2, 0).flatten(1)
        hidden = (recent @ lag_weight).view(series, samples, -1).add_(known[:, :, position])
        hidden = decoder.layernorm_embedding(hidden.flatten(0, 1))
        for layer in layers:
            hidden = layer.step(hidden, position)
        params = head.params(head.raw(hidden[:, None]), NO_ANCHOR, scaling)
        draws.append(head.values(params, scaling, scores[position], generator)[0])
        fed_back[reach + position] = scaling.apply(draws[-1])[:, 0]
    return torch.cat(draws, dim=1).unflatten(0, (series, samples)).transpose(0, 1)
