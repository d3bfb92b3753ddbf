"""Causal attention for weights that transformers' own Informer trained with ProbSparse in its decoder.

There, only `active` queries attend, and the others take the running sum of the values. The weights come to rely on
both. Choosing the queries reads later labels, so here each step gets the two in the proportions that it could expect.
"""

from torch import Tensor

from .attention import AttentionMap, MultiHeadAttention


class BlendedAttention(MultiHeadAttention):
    def __init__(self, embed_dim: int, num_heads: int, dropout: float, active: int) -> None:
        super().__init__(embed_dim, num_heads, dropout, is_causal=True)
        self.active = active

    def idle_shares(self, steps: int) -> list[float]:
        return [max(0.0, 1 - self.active / seen) for seen in range(1, steps + 1)]

    def forward(
        self,
        hidden_states: Tensor,
        attention_mask: Tensor | None = None,
        output_attentions: bool = False,
        keys_values: tuple[Tensor, Tensor] | None = None,
    ) -> tuple[Tensor, AttentionMap | None]:
        keys_values = keys_values or self.project(hidden_states)
        attended, attention_map = super().forward(hidden_states, attention_mask, output_attentions, keys_values)
        values, new = keys_values[1].transpose(1, 2).flatten(2), slice(-hidden_states.shape[1], None)
        if attention_mask is not None:
            values = values * attention_mask.bool()[..., None]
        idle = self.out_proj(values.cumsum(dim=1)[:, new])
        return attended.lerp(idle, idle.new_tensor(self.idle_shares(values.shape[1])[new])[:, None]), attention_map
