"""The encoder: attention and distilling in turn, optionally in chunks, and with the paper's stacked replicas."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from ..configuration import InformerConfig
from ..outputs import EncoderOutput
from .attention import AttentionMap
from .distilling import DistillingLayer
from .dropout import is_dropped, skip
from .embeddings import EmbeddingStack
from .layers import EncoderLayer


@dataclass
class Trace:
    """The hidden states and attention maps that a caller asked for."""

    keep_states: bool
    keep_maps: bool
    states: list[Tensor] = field(default_factory=list)
    maps: list[AttentionMap] = field(default_factory=list)

    @classmethod
    def asked_for(cls, config: InformerConfig, states: bool | None, maps: bool | None) -> "Trace":
        return cls(
            bool(config.output_hidden_states if states is None else states),
            bool(config.output_attentions if maps is None else maps),
        )

    def record(self, hidden: Tensor, attention_map: AttentionMap | None = None) -> None:
        if self.keep_states:
            self.states.append(hidden)
        if attention_map is not None:
            self.maps.append(attention_map)

    @property
    def weights(self) -> tuple[Tensor, ...] | None:
        return tuple(attention_map.weights for attention_map in self.maps) or None


class Replica(nn.Module):
    """A shallower copy of the main stack, which reads only the end of the input."""

    def __init__(self, config: InformerConfig, depth: int) -> None:
        super().__init__()
        self.layers, self.conv_layers = _layers(config, depth)


class InformerEncoder(EmbeddingStack):
    def __init__(self, config: InformerConfig) -> None:
        super().__init__(config, convolve=config.value_embedding == "conv")
        self.layerdrop = config.encoder_layerdrop
        self.layers, self.conv_layers = _layers(config, config.encoder_layers)
        depths = range(config.encoder_layers - 1, config.encoder_layers - 1 - config.encoder_replicas, -1)
        self.replicas = nn.ModuleList(Replica(config, depth) for depth in depths)

    def forward(
        self,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
    ) -> Any:
        """`inputs_embeds` is (batch, tokens, feature_size). A short input takes the last positions of the context."""
        if inputs_embeds is None:
            raise ValueError("The encoder needs `inputs_embeds`, as `create_network_inputs` makes them.")
        trace = Trace.asked_for(self.config, output_hidden_states, output_attentions)
        embedded = self.embed(inputs_embeds, max(0, self.config.context_tokens - inputs_embeds.shape[1]))
        trace.record(embedded)
        encoded = [self._in_chunks(self, embedded, attention_mask, trace)]
        for halvings, replica in enumerate(self.replicas, start=1):
            tail = slice(-max(1, embedded.shape[1] >> halvings), None)
            mask = None if attention_mask is None else attention_mask[:, tail]
            encoded.append(self._in_chunks(replica, embedded[:, tail], mask, trace))
        output = EncoderOutput(
            last_hidden_state=torch.cat(encoded, dim=1) if self.replicas else encoded[0],
            hidden_states=tuple(trace.states) or None,
            attentions=trace.weights,
            active_queries=tuple(found.active for found in trace.maps if found.active is not None) or None,
        )
        return output.to_tuple() if return_dict is False else output

    def _in_chunks(self, stack: Any, hidden: Tensor, mask: Tensor | None, trace: Trace) -> Tensor:
        """Encode overlapping chunks as one batch, and join them with each overlap kept once."""
        steps, length = hidden.shape[1], self.config.encoder_chunk_length
        if not 0 < length < steps:
            return self._through(stack, hidden, mask, trace)
        starts = [0, *reversed(range(steps - length, 0, self.config.encoder_chunk_overlap - length))]

        def cut(whole: Tensor) -> Tensor:
            return torch.stack([whole[:, start : start + length] for start in starts], dim=1).flatten(0, 1)

        encoded = self._through(stack, cut(hidden), None if mask is None else cut(mask), trace)
        chunks = encoded.unflatten(0, (-1, len(starts))).unbind(dim=1)
        overlaps = [0, *(before + length - start for before, start in pairwise(starts))]
        halvings = len(stack.conv_layers)
        return torch.cat([chunk[:, seen >> halvings :] for chunk, seen in zip(chunks, overlaps, strict=True)], dim=1)

    def _through(self, stack: Any, hidden: Tensor, mask: Tensor | None, trace: Trace) -> Tensor:
        for index, layer in enumerate(stack.layers):
            if is_dropped(self.layerdrop, self.training):
                hidden = skip(layer, hidden)
            else:
                hidden, attention_map = layer(hidden, mask, trace.keep_maps)
                trace.record(hidden, attention_map)
            if index < len(stack.conv_layers):  # a dropped layer still distils, so the length never varies
                hidden = stack.conv_layers[index](hidden)
                mask = None if mask is None else mask[:, ::2]
        return hidden


def _layers(config: InformerConfig, depth: int) -> tuple[nn.ModuleList, nn.ModuleList]:
    layers = nn.ModuleList(EncoderLayer(config) for _ in range(depth))
    return layers, nn.ModuleList(DistillingLayer(config.d_model) for _ in range(depth - 1) if config.distil)
