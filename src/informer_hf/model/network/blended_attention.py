"""Causal attention for weights that transformers' own Informer trained with ProbSparse in its decoder.

There, only `active` queries attend, and the others take the running sum of the values. The weights come to rely on
both. Choosing the queries reads later labels, so here each step gets the two in the proportions that it could expect.
"""

from torch import Tensor

from .attention import MultiHeadAttention


class BlendedAttention(MultiHeadAttention):
    def __init__(self, embed_dim: int, num_heads: int, dropout: float, active: int) -> None:
        super().__init__(embed_dim, num_heads, dropout, is_causal=True)
        self.active = active

    def idle_shares(self, steps: int) -> list[float]:
        return [max(0.0, 1 - self.active / seen) for seen in range(1, steps + 1)]

    def mix(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, keep: bool
    ) -> tuple[Tensor, Tensor | None]:
        attended, weights = super().mix(query, key, value, mask, keep)
        if mask is not None:
            value = value * mask.bool()[:, None, :, None]
        new = slice(-query.shape[2], None)
        shares = attended.new_tensor(self.idle_shares(value.shape[2])[new])[:, None]
        return attended.lerp(value.cumsum(dim=2)[:, :, new].to(attended.dtype), shares), weights
