"""The Transformer layers of the encoder and the decoder."""

from typing import Any

from torch import Tensor, nn
from transformers.activations import ACT2FN
from transformers.cache_utils import EncoderDecoderCache
from transformers.modeling_layers import GradientCheckpointingLayer

from ..configuration import InformerConfig
from .attention import AttentionMap, MultiHeadAttention
from .blended_attention import BlendedAttention
from .dropout import dropout
from .prob_sparse import ProbSparseAttention, active_count


def self_attention(config: InformerConfig, kind: str, heads: int, is_causal: bool) -> MultiHeadAttention:
    if kind == "full":
        return MultiHeadAttention(config.d_model, heads, config.attention_dropout, is_causal)
    return ProbSparseAttention(
        config.d_model,
        heads,
        config.attention_dropout,
        is_causal,
        sampling_factor=config.sampling_factor,
        sparsity_measure=config.sparsity_measure,
        exact_scoring_length=config.exact_scoring_length,
    )


def _decoder_attention(config: InformerConfig) -> MultiHeadAttention:
    heads, active = config.decoder_attention_heads, active_count(config.prediction_length, config.sampling_factor)
    was_sparse = config.attention_type == "prob" and active < config.prediction_length and not config.generative
    if config.blend_idle_queries and was_sparse:
        return BlendedAttention(config.d_model, heads, config.attention_dropout, active)
    return self_attention(config, config.decoder_attention_type, heads, is_causal=True)


class Layer(GradientCheckpointingLayer):
    """Self-attention and a feed-forward block, each added back and then normalised."""

    def __init__(self, config: InformerConfig, attention: MultiHeadAttention, ffn_dim: int) -> None:
        super().__init__()
        self.dropout, self.activation_dropout = config.dropout, config.activation_dropout
        self.self_attn = attention
        self.self_attn_layer_norm = nn.LayerNorm(config.d_model)
        self.activation_fn = ACT2FN[config.activation_function]
        self.fc1 = nn.Linear(config.d_model, ffn_dim)
        self.fc2 = nn.Linear(ffn_dim, config.d_model)
        self.final_layer_norm = nn.LayerNorm(config.d_model)

    def add(self, hidden: Tensor, update: Tensor) -> Tensor:
        update = dropout(update, self.dropout, self.training)
        return update.add_(hidden) if update.dtype == hidden.dtype else hidden + update

    def feed_forward(self, hidden: Tensor) -> Tensor:
        inner = dropout(self.activation_fn(self.fc1(hidden)), self.activation_dropout, self.training)
        return self.final_layer_norm(self.add(hidden, self.fc2(inner)))


class EncoderLayer(Layer):
    def __init__(self, config: InformerConfig) -> None:
        attention = self_attention(config, config.attention_type, config.encoder_attention_heads, is_causal=False)
        super().__init__(config, attention, config.encoder_ffn_dim)

    def forward(self, hidden: Tensor, mask: Tensor | None, keep_maps: bool) -> tuple[Tensor, AttentionMap | None]:
        update, attention_map = self.self_attn(hidden, mask, keep_maps)
        return self.feed_forward(self.self_attn_layer_norm(self.add(hidden, update))), attention_map


class DecoderLayer(Layer):
    def __init__(self, config: InformerConfig, index: int) -> None:
        heads = config.decoder_attention_heads
        super().__init__(config, _decoder_attention(config), config.decoder_ffn_dim)
        self.index = index
        self.encoder_attn = MultiHeadAttention(config.d_model, heads, config.attention_dropout)
        self.encoder_attn_layer_norm = nn.LayerNorm(config.d_model)

    def forward(
        self,
        hidden: Tensor,
        memory: Tensor,
        mask: Tensor | None,
        memory_mask: Tensor | None,
        keep_maps: bool,
        decoded: EncoderDecoderCache | None,
    ) -> tuple[Tensor, AttentionMap | None, AttentionMap | None]:
        if decoded is None:
            update, own_map = self.self_attn(hidden, mask, keep_maps)
        else:
            so_far = decoded.self_attention_cache.update(*self.self_attn.project(hidden), self.index)
            update, own_map = self.self_attn(hidden, mask, keep_maps, so_far)
        hidden = self.self_attn_layer_norm(self.add(hidden, update))
        update, cross_map = self.encoder_attn(hidden, memory_mask, keep_maps, self._project_memory(memory, decoded))
        return self.feed_forward(self.encoder_attn_layer_norm(self.add(hidden, update))), own_map, cross_map

    def _project_memory(self, memory: Tensor, decoded: EncoderDecoderCache | None) -> tuple[Tensor, Tensor]:
        if decoded is None:
            return self.encoder_attn.project(memory)
        cache = decoded.cross_attention_cache
        if not cache.get_seq_length(self.index):
            return cache.update(*self.encoder_attn.project(memory), self.index)
        stored: Any = cache.layers[self.index]
        return stored.keys, stored.values
