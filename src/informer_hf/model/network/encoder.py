"""The encoder: attention and distilling in turn, optionally in chunks, and with the paper's stacked replicas."""

from itertools import pairwise
from typing import Any, Unpack

import torch
from torch import Tensor, nn

from ..configuration import InformerConfig
from ..inputs import IgnoredInputs
from ..outputs import EncoderOutput
from .distilling import DistillingLayer
from .dropout import is_dropped, skip, unless_dropped
from .layers import EncoderLayer
from .stack import EmbeddingStack, Trace, weights_of


class Replica(nn.Module):
    """A shallower copy of the main stack, which reads only the end of the input."""

    def __init__(self, config: InformerConfig, depth: int) -> None:
        super().__init__()
        self.layers, self.conv_layers = _layers(config, depth)


class InformerEncoder(EmbeddingStack):
    """The encoder alone, which can be saved and loaded by itself.

    Args:
        config: Ours or transformers' own, with a `prediction_length`.
        standalone: False leaves the initial weights to the model that it is part of.
    """

    def __init__(self, config: InformerConfig, standalone: bool = True) -> None:
        super().__init__(config, is_decoder=False)
        config = self.config
        self.layerdrop = config.encoder_layerdrop
        self.layers, self.conv_layers = _layers(config, config.encoder_layers)
        # Each halving of a replica's input takes the place of a layer and its distilling.
        self.halvings = [config.encoder_replica_stride * (1 + index) for index in range(config.encoder_replicas)]
        self.replicas = nn.ModuleList(Replica(config, config.encoder_layers - count) for count in self.halvings)
        if standalone:
            self.post_init()

    def forward(
        self,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
        first_position: int = 0,
        **ignored: Unpack[IgnoredInputs],
    ) -> Any:
        """Encode tokens. `InformerModel.forward` describes the switches.

        Args:
            attention_mask: (batch, tokens), with 0 for padding.
            inputs_embeds: (batch, tokens, feature_size), as `create_network_inputs` makes them.
            first_position: The place of the first token in the context.
            **ignored: Accepted as in the built-in, and without effect.

        Returns:
            An `EncoderOutput`.
        """
        if inputs_embeds is None:
            raise ValueError("The encoder needs `inputs_embeds`, as `create_network_inputs` makes them.")
        trace = Trace.asked_for(self.config, output_hidden_states, output_attentions)
        embedded = self.embed(inputs_embeds, first_position)
        trace.record(embedded)
        encoded = [self._in_chunks(self, embedded, attention_mask, trace)]
        for replica, halvings in zip(self.replicas, self.halvings, strict=True):
            tail = slice(-max(1, embedded.shape[1] >> halvings), None)
            mask = None if attention_mask is None else attention_mask[:, tail]
            encoded.append(self._in_chunks(replica, embedded[:, tail], mask, trace))
        output = EncoderOutput(
            last_hidden_state=torch.cat(encoded, dim=1) if self.replicas else encoded[0],
            hidden_states=trace.hidden_states,
            attentions=weights_of(trace.maps),
            active_queries=tuple(found.active for found in trace.maps or () if found.active is not None) or None,
        )
        return self._as_asked(output, return_dict)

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
        layerdrop = self.layerdrop if self.training else 0.0
        for index, layer in enumerate(stack.layers):
            if is_dropped(layerdrop):
                hidden = skip(layer, hidden)
            else:
                hidden = unless_dropped(layer(hidden, mask, trace.maps), hidden, layerdrop)
                trace.record(hidden)
            if index < len(stack.conv_layers):  # a dropped layer still distils, so the length never varies
                hidden = stack.conv_layers[index](hidden)
                mask = None if mask is None else mask[:, ::2]
        return hidden


def _layers(config: InformerConfig, depth: int) -> tuple[nn.ModuleList, nn.ModuleList]:
    layers = nn.ModuleList(EncoderLayer(config) for _ in range(depth))
    return layers, nn.ModuleList(DistillingLayer(config.d_model) for _ in range(depth - 1) if config.distil)
