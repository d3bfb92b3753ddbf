"""Full multi-head attention."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers.cache_utils import EncoderDecoderCache

from ..plainness import is_watched
from .dropout import dropout


class AttentionMap(NamedTuple):
    weights: Tensor  # (batch, heads, queries, keys)
    active: Tensor | None = None  # (batch, heads, queries): where ProbSparse's queries sit


def attend(
    query: Tensor, key: Tensor, value: Tensor, scale: float, allowed: Tensor | None, dropout_rate: float, keep: bool
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Softmax attention over (batch, heads, steps, width), where `allowed` says which keys each query may see.

    Returns the output, the weights if asked to `keep` them, and the weights after dropout if there is any.
    """
    if not keep and not dropout_rate:
        return scaled_dot_product_attention(query, key, value, allowed, scale=scale), None, None
    scores = (query * scale) @ key.mT
    if allowed is not None:
        scores = scores.add_(torch.where(allowed, 0, -1e4 if scores.dtype == torch.float16 else -1e30))
    weights = scores.softmax(dim=-1)
    thinned = dropout(weights, dropout_rate, training=True)
    return thinned @ value, weights if keep else None, thinned if dropout_rate else None


def causal_mask(queries: Tensor, keys: int) -> Tensor:
    """True where a key is no later than the query at each of the positions `queries`."""
    return torch.arange(keys, device=queries.device) <= queries[..., None]


class MultiHeadAttention(nn.Module):
    def __init__(
        self, embed_dim: int, num_heads: int, dropout: float = 0.0, is_causal: bool = False, bias: bool = True
    ) -> None:
        super().__init__()
        if embed_dim % num_heads:
            raise ValueError(f"`num_heads` ({num_heads}) must divide `embed_dim` ({embed_dim}).")
        self.num_heads, self.dropout, self.is_causal = num_heads, dropout, is_causal
        self.scale = (embed_dim // num_heads) ** -0.5
        self.layer_idx = 0  # its place in a cache
        self.k_proj, self.v_proj, self.q_proj, self.out_proj = (nn.Linear(embed_dim, embed_dim, bias) for _ in range(4))

    def forward(
        self,
        hidden_states: Tensor,
        attention_mask: Tensor | None = None,
        output_attentions: bool = False,
        maps: list[AttentionMap] | None = None,
        key_value_states: Tensor | None = None,
        cache: EncoderDecoderCache | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, and the weights if the caller, a list of `maps` or a hook is there to take them.

        `attention_mask` is (batch, keys), with 0 for padding. `key_value_states` make it cross-attention. Each of
        their rows may serve a run of rows of `hidden_states`, as a series' memory serves all its samples.
        """
        query = self.q_proj(hidden_states)
        if key_value_states is not None and key_value_states.shape[0] != query.shape[0]:
            query = query.reshape(key_value_states.shape[0], -1, query.shape[-1])
        key, value = self._keys_and_values(hidden_states, key_value_states, cache)
        keep = self.keeps_weights(output_attentions, maps)
        attended, weights = self.mix(self.split_heads(query), key, value, attention_mask, keep)
        if maps is not None and weights is not None:
            maps.append(AttentionMap(weights))
        return self.out_proj(attended.transpose(1, 2).reshape(hidden_states.shape)), weights

    def mix(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, keep: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Each query's mixture of the values, (batch, heads, queries, head width), and its weights if kept."""
        allowed = None if mask is None else mask.bool()[:, None, None]
        if self.is_causal:
            steps = key.shape[-2]
            earlier = causal_mask(torch.arange(steps - query.shape[-2], steps, device=key.device), steps)
            allowed = earlier if allowed is None else earlier & allowed
        rate = self.dropout_rate
        if rate and not keep and query.is_cuda:  # only there does the fused kernel take dropout
            return scaled_dot_product_attention(query, key, value, allowed, rate), None
        return attend(query, key, value, self.scale, allowed, rate, keep)[:2]

    def keeps_weights(self, output_attentions: bool, maps: list[AttentionMap] | None) -> bool:
        return output_attentions or maps is not None or is_watched(self)

    def _keys_and_values(
        self, hidden_states: Tensor, memory: Tensor | None, cache: EncoderDecoderCache | None
    ) -> tuple[Tensor, Tensor]:
        if cache is None:
            return self.project(hidden_states if memory is None else memory)
        if memory is None:
            return cache.self_attention_cache.update(*self.project(hidden_states), self.layer_idx)
        if not cache.cross_attention_cache.get_seq_length(self.layer_idx):
            return cache.cross_attention_cache.update(*self.project(memory), self.layer_idx)
        stored: Any = cache.cross_attention_cache.layers[self.layer_idx]
        return stored.keys, stored.values

    @property
    def dropout_rate(self) -> float:
        return self.dropout if self.training else 0.0

    def project(self, hidden_states: Tensor) -> tuple[Tensor, Tensor]:
        return self.split_heads(self.k_proj(hidden_states)), self.split_heads(self.v_proj(hidden_states))

    def split_heads(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.num_heads, -1)).transpose(1, 2)

    def by_head(self, weight: Tensor) -> Tensor:
        """A projection's (width, width) weight as (heads, head width, width)."""
        return weight.unflatten(0, (self.num_heads, -1))
