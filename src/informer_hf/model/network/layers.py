"""The Transformer layers of the encoder and the decoder."""

from torch import Tensor, nn
from transformers.activations import ACT2FN
from transformers.cache_utils import EncoderDecoderCache
from transformers.modeling_layers import GradientCheckpointingLayer

from ..configuration import InformerConfig
from ..plainness import is_plain
from .attention import AttentionMap, MultiHeadAttention
from .blended_attention import BlendedAttention
from .dropout import dropout
from .prob_sparse import ProbSparseAttention, active_count

Maps = list[AttentionMap] | None  # a list that takes a layer's attention map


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

    def add(self, hidden: Tensor, update: Tensor, source: nn.Module) -> Tensor:
        """The sum takes the place of `update`, unless someone else may hold what `source` returned."""
        thinned = dropout(update, self.dropout, self.training)
        is_ours = thinned is not update or is_plain(source)
        return thinned.add_(hidden) if is_ours and thinned.dtype == hidden.dtype else hidden + thinned

    def feed_forward(self, hidden: Tensor) -> Tensor:
        inner = dropout(self.activation_fn(self.fc1(hidden)), self.activation_dropout, self.training)
        return self.final_layer_norm(self.add(hidden, self.fc2(inner), self.fc2))


class EncoderLayer(Layer):
    def __init__(self, config: InformerConfig) -> None:
        attention = self_attention(config, config.attention_type, config.encoder_attention_heads, is_causal=False)
        super().__init__(config, attention, config.encoder_ffn_dim)

    def forward(self, hidden_states: Tensor, attention_mask: Tensor | None = None, maps: Maps = None) -> Tensor:
        update, _ = self.self_attn(hidden_states, attention_mask=attention_mask, maps=maps)
        return self.feed_forward(self.self_attn_layer_norm(self.add(hidden_states, update, self.self_attn)))


class DecoderLayer(Layer):
    def __init__(self, config: InformerConfig, index: int) -> None:
        heads = config.decoder_attention_heads
        super().__init__(config, _decoder_attention(config), config.decoder_ffn_dim)
        self.encoder_attn = MultiHeadAttention(config.d_model, heads, config.attention_dropout)
        self.encoder_attn_layer_norm = nn.LayerNorm(config.d_model)
        self.self_attn.layer_idx = self.encoder_attn.layer_idx = index

    def forward(
        self,
        hidden_states: Tensor,
        attention_mask: Tensor | None = None,
        encoder_hidden_states: Tensor | None = None,
        encoder_attention_mask: Tensor | None = None,
        cache: EncoderDecoderCache | None = None,
        maps: Maps = None,
        cross_maps: Maps = None,
    ) -> Tensor:
        cached = {} if cache is None else {"cache": cache}
        update, _ = self.self_attn(hidden_states, attention_mask=attention_mask, maps=maps, **cached)
        hidden = self.self_attn_layer_norm(self.add(hidden_states, update, self.self_attn))
        if encoder_hidden_states is not None:
            memory = {"key_value_states": encoder_hidden_states, "attention_mask": encoder_attention_mask}
            update, _ = self.encoder_attn(hidden, maps=cross_maps, **memory, **cached)
            hidden = self.encoder_attn_layer_norm(self.add(hidden, update, self.encoder_attn))
        return self.feed_forward(hidden)
