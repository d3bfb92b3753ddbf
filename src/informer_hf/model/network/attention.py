"""Full multi-head attention."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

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
        self.k_proj, self.v_proj, self.q_proj, self.out_proj = (nn.Linear(embed_dim, embed_dim, bias) for _ in range(4))

    def forward(
        self,
        hidden_states: Tensor,
        attention_mask: Tensor | None = None,
        output_attentions: bool = False,
        keys_values: tuple[Tensor, Tensor] | None = None,
    ) -> tuple[Tensor, AttentionMap | None]:
        """`attention_mask` is (batch, keys), with 0 for padding. `keys_values` come from `project`."""
        query = self.split_heads(self.q_proj(hidden_states))
        key, value = keys_values or self.project(hidden_states)
        allowed = None if attention_mask is None else attention_mask.bool()[:, None, None]
        if self.is_causal:
            steps = key.shape[-2]
            earlier = causal_mask(torch.arange(steps - query.shape[-2], steps, device=key.device), steps)
            allowed = earlier if allowed is None else earlier & allowed
        rate = self.dropout_rate
        if rate and not output_attentions and query.is_cuda:  # only there does the fused kernel take dropout
            attended, weights = scaled_dot_product_attention(query, key, value, allowed, rate), None
        else:
            attended, weights, _ = attend(query, key, value, self.scale, allowed, rate, output_attentions)
        return self.out_proj(attended.transpose(1, 2).flatten(2)), None if weights is None else AttentionMap(weights)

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
