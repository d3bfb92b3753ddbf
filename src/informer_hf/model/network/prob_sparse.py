"""ProbSparse attention: exact attention for the most peaked queries, the mean of the values for the rest.

Only about `factor * ln L` steps are ever projected. The projections of the other steps are moved across the matrix
products instead, as in q . (W x) = (W' q) . x, so an idle step costs little and needs no gradient of its own.
"""

import math

import torch
from torch import Tensor, nn

from .attention import AttentionMap, MultiHeadAttention, attend, causal_mask

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
SHORT_INPUT_RATIO = 1.5  # of steps to all heads' active queries, up to which picking those out does not pay


def active_count(steps: int, factor: int) -> int:
    return min(steps, factor * math.ceil(math.log1p(steps)))


def sampled_positions(steps: int, count: int, random: bool, device: torch.device) -> Tensor:
    """Golden-ratio spacing covers the input evenly and, unlike a fixed stride, cannot alias with a season."""
    fractions = torch.arange(count, device=device) * GOLDEN_RATIO
    if random:
        fractions = fractions + torch.rand((), device=device)
    return (fractions % 1 * steps).long().clamp(max=steps - 1)


class ProbSparseAttention(MultiHeadAttention):
    """Self-attention in O(L log L) time and memory.

    Args:
        embed_dim: The width of a step.
        num_heads: Must divide `embed_dim`.
        dropout: The rate on the attention weights.
        is_causal: A step's output mixes only earlier steps, but every step has a say in which queries are active.
        sampling_factor: `u = sampling_factor * ceil(ln(1 + L))` queries are active in each head.
        bias: Whether the four projections have one.
        sparsity_measure: "max" or "logsumexp" of a query's scores, less their mean.
        exact_scoring_length: Up to this many steps, queries are scored against all keys and not a sample.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        is_causal: bool = False,
        sampling_factor: int = 5,
        bias: bool = True,
        sparsity_measure: str = "max",
        exact_scoring_length: int = 128,
    ) -> None:
        super().__init__(embed_dim, num_heads, dropout, is_causal, bias)
        if sampling_factor < 1 or sparsity_measure not in ("max", "logsumexp"):
            raise ValueError("`sampling_factor` must be 1 or more, and `sparsity_measure` 'max' or 'logsumexp'.")
        self.sampling_factor, self.sparsity_measure = sampling_factor, sparsity_measure
        self.exact_scoring_length = exact_scoring_length

    def forward(  # type: ignore[override]
        self, hidden_states: Tensor, attention_mask: Tensor | None = None, output_attentions: bool = False
    ) -> tuple[Tensor, AttentionMap | None]:
        """Attend from each step to all steps.

        Args:
            hidden_states: (batch, steps, embed_dim).
            attention_mask: (batch, steps), with 0 for padding.
            output_attentions: Whether to return the attention map.

        Returns:
            The output, (batch, steps, embed_dim), and the map or None. The map holds the active queries' `weights`,
            (batch, heads, u, steps), and their positions, `active`, (batch, heads, u).
        """
        steps = hidden_states.shape[1]
        count = active_count(steps, self.sampling_factor)
        if count == steps and not output_attentions:
            return super().forward(hidden_states, attention_mask)
        is_plain = attention_mask is None and not (self.is_causal or output_attentions)
        if is_plain and steps <= min(self.exact_scoring_length, SHORT_INPUT_RATIO * count * self.num_heads):
            return self._on_short_input(hidden_states, count), None
        present = None if attention_mask is None else attention_mask.bool()
        means = self._means(hidden_states, present)
        active = self.sparsity(hidden_states, present).topk(count, sorted=False).indices  # (batch, heads, u)
        attended, weights = self._attend_from(active, hidden_states, present, output_attentions)

        idle = self.v_proj(means)
        idle_there = self.split_heads(idle)
        if self.is_causal:
            idle_there = idle_there.gather(2, active[..., None].expand_as(attended))
        change = torch.einsum("bhue,hed->bhud", attended - idle_there, self.by_head(self.out_proj.weight.T))
        output = self.out_proj(idle).flatten(0, 1).repeat_interleave(steps // idle.shape[1], dim=0)
        output.index_add_(0, _flat_rows(active, steps), change.flatten(0, 2))
        return output.view_as(hidden_states), None if weights is None else AttentionMap(weights, active)

    @torch.no_grad()
    def sparsity(self, hidden_states: Tensor, present: Tensor | None = None) -> Tensor:
        """How far each query's attention is from uniform, judged on one shared set of keys.

        Args:
            hidden_states: (batch, steps, embed_dim).
            present: (batch, steps), False for padding.

        Returns:
            (batch, heads, steps). The largest become the active queries.
        """
        steps, keys = hidden_states.shape[1], hidden_states
        if present is not None:
            keys = torch.where(present[..., None], keys, _mean_step(hidden_states, present))
        centre = keys.mean(dim=1, keepdim=True)  # centred keys take the mean score off
        if steps > self.exact_scoring_length:
            count = min(steps, math.ceil(self.sampling_factor * math.log1p(steps)))
            keys = keys[:, sampled_positions(steps, count, self.training, keys.device)]
        keys = self.split_heads(nn.functional.linear(keys - centre, self.k_proj.weight))
        probes = torch.einsum("bhke,hed->bhkd", keys, self.by_head(self.q_proj.weight)).flatten(1, 2)
        bias = self.by_head(keys.new_zeros(centre.shape[-1]) if self.q_proj.bias is None else self.q_proj.bias)
        scores = torch.baddbmm((keys @ bias[..., None]).flatten(1, 2), probes, hidden_states.mT)
        scores = scores.unflatten(1, keys.shape[1:3])  # (batch, heads, keys, steps)
        peak = self._peak(scores)
        return peak if present is None else peak.masked_fill(~present[:, None], -math.inf)

    def _peak(self, scores: Tensor) -> Tensor:
        """`scores` are (batch, heads, keys, steps), against centred keys."""
        return scores.amax(dim=2) if self.sparsity_measure == "max" else (scores * self.scale).logsumexp(dim=2)

    def _on_short_input(self, hidden_states: Tensor, count: int) -> Tensor:
        """Where most queries are active in some head, attending with all is cheaper than picking them out."""
        query, key, value = (
            self.split_heads(layer(hidden_states)).contiguous() for layer in (self.q_proj, self.k_proj, self.v_proj)
        )
        with torch.no_grad():
            peak = self._peak((key - key.mean(dim=2, keepdim=True)) @ query.mT)
            is_active = torch.zeros_like(peak).scatter_(2, peak.topk(count, sorted=False).indices, 1)[..., None]
        attended, _, _ = attend(query, key, value, self.scale, None, self.dropout_rate, False)
        idle = value.mean(dim=2, keepdim=True)
        return self.out_proj(torch.addcmul(idle, attended - idle, is_active).transpose(1, 2).flatten(2))

    def _means(self, hidden_states: Tensor, present: Tensor | None) -> Tensor:
        """What an idle query sees: the mean step, or with `is_causal` the running mean."""
        if not self.is_causal:
            return _mean_step(hidden_states, present)
        counted = torch.ones_like(hidden_states[..., :1]) if present is None else present[..., None]
        return (hidden_states * counted).cumsum(dim=1) / counted.cumsum(dim=1).clamp(min=1)

    def _attend_from(
        self, active: Tensor, hidden_states: Tensor, present: Tensor | None, keep_weights: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Exact attention of the active queries, (batch, heads, u, head width)."""
        steps, width = hidden_states.shape[1:]
        chosen = hidden_states.flatten(0, 1).index_select(0, _flat_rows(active, steps)).view(*active.shape, width)
        query = torch.einsum("bhud,hed->bhue", chosen, self.by_head(self.q_proj.weight))
        if self.q_proj.bias is not None:
            query = query + self.by_head(self.q_proj.bias)[:, None]
        allowed = None if present is None else present[:, None, None]
        if self.is_causal:
            earlier = causal_mask(active.flatten(1)[:, None], steps)
            allowed = earlier if allowed is None else earlier & allowed
        # Every head reads the same unprojected steps, so the heads join the query axis.
        probes = torch.einsum("bhue,hed->bhud", query, self.by_head(self.k_proj.weight)).flatten(1, 2)[:, None]
        shared, rate = hidden_states[:, None], self.dropout_rate
        pooled, weights, thinned = attend(probes, shared, shared, self.scale, allowed, rate, keep_weights)
        attended = torch.einsum("bhud,hed->bhue", pooled.reshape(chosen.shape), self.by_head(self.v_proj.weight))
        if self.v_proj.bias is not None:
            mass = 1 if thinned is None else thinned.sum(dim=-1).view(*active.shape, 1)
            # A key's bias cannot change a softmax, but DistributedDataParallel waits for its gradient.
            attended = attended + mass * self.by_head(self.v_proj.bias + 0 * self.k_proj.bias)[:, None]
        return attended, None if weights is None else weights.view(*active.shape, steps)


def set_sampling_factor(model: nn.Module, factor: int) -> None:
    for module in model.modules():
        if isinstance(module, ProbSparseAttention):
            module.sampling_factor = factor


def _mean_step(hidden_states: Tensor, present: Tensor | None) -> Tensor:
    if present is None:
        return hidden_states.mean(dim=1, keepdim=True)
    counts = present.sum(dim=1).clamp(min=1)
    return (hidden_states * present[..., None]).sum(dim=1, keepdim=True) / counts[:, None, None]


def _flat_rows(active: Tensor, steps: int) -> Tensor:
    """Positions (batch, heads, u) as rows of the (batch * steps, width) view."""
    return (active + steps * torch.arange(active.shape[0], device=active.device)[:, None, None]).flatten()
