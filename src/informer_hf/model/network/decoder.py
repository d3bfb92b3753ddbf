"""The decoder: causal over the horizon, step by step or in one pass."""

from typing import Any, Unpack

from torch import Tensor, nn
from transformers.cache_utils import DynamicCache, EncoderDecoderCache

from ..configuration import InformerConfig
from ..inputs import IgnoredInputs
from ..outputs import DecoderOutput
from .dropout import is_dropped, skip, unless_dropped
from .layers import DecoderLayer
from .stack import EmbeddingStack, Trace, weights_of


class InformerDecoder(EmbeddingStack):
    """The decoder alone, which can be saved and loaded by itself.

    Args:
        config: Ours or transformers' own, with a `prediction_length`.
        standalone: False leaves the initial weights to the model that it is part of.
    """

    def __init__(self, config: InformerConfig, standalone: bool = True) -> None:
        super().__init__(config, is_decoder=True)
        config = self.config
        self.layerdrop = config.decoder_layerdrop
        self.layers = nn.ModuleList(DecoderLayer(config, index) for index in range(config.decoder_layers))
        if standalone:
            self.post_init()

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
        **ignored: Unpack[IgnoredInputs],
    ) -> Any:
        """Decode tokens. `InformerModel.forward` describes the cache and the switches.

        Args:
            attention_mask: (batch, tokens), with 0 for padding.
            encoder_hidden_states: The encoder's output. Without it there is no cross-attention.
            encoder_attention_mask: (batch, the encoder's output tokens), with 0 for padding.
            inputs_embeds: (batch, tokens, feature_size). With a cache, only the tokens after those already in it.
            **ignored: Accepted as in the built-in, and without effect.

        Returns:
            A `DecoderOutput`.
        """
        if inputs_embeds is None:
            raise ValueError("The decoder needs `inputs_embeds`, as `create_network_inputs` makes them.")
        cache = self._cache(past_key_values if cache is None else cache, use_cache)
        first = self.config.context_tokens - self.config.label_tokens + (0 if cache is None else cache.get_seq_length())
        hidden = self.embed(inputs_embeds, first)
        trace = Trace.asked_for(self.config, output_hidden_states, output_attentions)
        trace.record(hidden)
        layerdrop = self.layerdrop if self.training and cache is None else 0.0
        for layer in self.layers:
            if is_dropped(layerdrop):
                hidden = skip(layer, hidden, encoder_hidden_states)
                continue
            maps = (trace.maps, trace.cross_maps)
            decoded = layer(hidden, attention_mask, encoder_hidden_states, encoder_attention_mask, cache, *maps)
            hidden = unless_dropped(decoded, hidden, layerdrop)
            trace.record(hidden)
        output = DecoderOutput(hidden, cache, trace.hidden_states, weights_of(trace.maps), weights_of(trace.cross_maps))
        return self._as_asked(output, return_dict)

    def _cache(self, given: EncoderDecoderCache | None, use_cache: bool | None) -> EncoderDecoderCache | None:
        if given is not None:
            if self.config.generative:
                raise ValueError("The generative decoder emits the horizon in one pass, and takes no cache.")
            return given
        wanted = self.config.use_cache if use_cache is None else use_cache
        if wanted and not self.training and not self.config.generative:
            return EncoderDecoderCache(DynamicCache(), DynamicCache())
        return None
