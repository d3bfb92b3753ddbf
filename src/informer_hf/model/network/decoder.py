"""The decoder: causal over the horizon, step by step or in one pass."""

from typing import Any

from torch import Tensor, nn
from transformers.cache_utils import DynamicCache, EncoderDecoderCache

from ..configuration import InformerConfig
from ..outputs import DecoderOutput
from .dropout import is_dropped, skip
from .embeddings import EmbeddingStack
from .encoder import Trace
from .layers import DecoderLayer


class InformerDecoder(EmbeddingStack):
    def __init__(self, config: InformerConfig) -> None:
        # Step by step, a token's right neighbour holds its label, so only the one-pass decoder may convolve.
        super().__init__(config, convolve=config.value_embedding == "conv" and config.generative)
        self.layerdrop = config.decoder_layerdrop
        self.layers = nn.ModuleList(DecoderLayer(config, index) for index in range(config.decoder_layers))

    def forward(
        self,
        attention_mask: Tensor | None = None,
        encoder_hidden_states: Tensor | None = None,
        encoder_attention_mask: Tensor | None = None,
        cache: EncoderDecoderCache | None = None,
        inputs_embeds: Tensor | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
        past_key_values: EncoderDecoderCache | None = None,
    ) -> Any:
        """With a cache, `inputs_embeds` holds only the tokens after those already in it."""
        if inputs_embeds is None or encoder_hidden_states is None:
            raise ValueError("The decoder needs `inputs_embeds` and `encoder_hidden_states`.")
        cache = self._cache(past_key_values if cache is None else cache, use_cache)
        first = self.config.context_tokens - self.config.label_tokens + (0 if cache is None else cache.get_seq_length())
        hidden = self.embed(inputs_embeds, first)
        trace = Trace.asked_for(self.config, output_hidden_states, output_attentions)
        cross = Trace(keep_states=False, keep_maps=trace.keep_maps)
        trace.record(hidden)
        for layer in self.layers:
            if cache is None and is_dropped(self.layerdrop, self.training):
                hidden = skip(layer, hidden, encoder_hidden_states)
                continue
            hidden, own_map, cross_map = layer(
                hidden, encoder_hidden_states, attention_mask, encoder_attention_mask, trace.keep_maps, cache
            )
            trace.record(hidden, own_map)
            cross.record(hidden, cross_map)
        output = DecoderOutput(hidden, cache, tuple(trace.states) or None, trace.weights, cross.weights)
        return output.to_tuple() if return_dict is False else output

    def _cache(self, given: EncoderDecoderCache | None, use_cache: bool | None) -> EncoderDecoderCache | None:
        if given is not None:
            if self.config.generative:
                raise ValueError("The generative decoder emits the horizon in one pass, and takes no cache.")
            return given
        wanted = self.config.use_cache if use_cache is None else use_cache
        if wanted and not self.training and not self.config.generative:
            return EncoderDecoderCache(DynamicCache(), DynamicCache())
        return None
