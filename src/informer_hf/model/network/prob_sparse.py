"""ProbSparse attention: exact attention for the most peaked queries, the mean of the values for the rest.

Only about `factor * ln L` steps are ever projected. The projections of the other steps are moved across the matrix
products instead, as in q . (W x) = (W' q) . x, so an idle step costs little and needs no gradient of its own.
Projections that are not plain have to be called, on every step.
"""

import math

import torch
from torch import Tensor, nn

from ..plainness import is_plain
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
        self,
        hidden_states: Tensor,
        attention_mask: Tensor | None = None,
        output_attentions: bool = False,
        maps: list[AttentionMap] | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Attend from each step to all steps.

        Args:
            hidden_states: (batch, steps, embed_dim).
            attention_mask: (batch, steps), with 0 for padding.
            output_attentions: Whether to return the weights. A forward hook gets them in any case.
            maps: A list, which gains a pair of those `weights` and the positions of their rows, `active`.

        Returns:
            The output, (batch, steps, embed_dim), and None or the active queries' weights, (batch, heads, u, steps).
        """
        steps = hidden_states.shape[1]
        count, keep = active_count(steps, self.sampling_factor), self.keeps_weights(output_attentions, maps)
        if count == steps and not keep:
            return super().forward(hidden_states, attention_mask)
        present = None if attention_mask is None else attention_mask.bool()
        is_short = steps <= min(self.exact_scoring_length, SHORT_INPUT_RATIO * count * self.num_heads)
        if is_short and present is None and not (self.is_causal or keep):
            return self._on_short_input(hidden_states, count), None
        if not keep and is_plain(self.q_proj, self.k_proj, self.v_proj, self.out_proj):
            return self._folded(hidden_states, present, count), None
        output, weights, active = self._called(hidden_states, present, count, keep)
        if maps is not None and weights is not None:
            maps.append(AttentionMap(weights, active))
        return output, weights

    @torch.no_grad()
    def sparsity(self, hidden_states: Tensor, present: Tensor | None = None) -> Tensor:
        """How far each query's attention is from uniform, judged on one shared set of keys.

        Args:
            hidden_states: (batch, steps, embed_dim).
            present: (batch, steps), False for padding.

        Returns:
            (batch, heads, steps). The largest become the active queries.
        """
        if not is_plain(self.q_proj, self.k_proj):
            return self._sparsity_of(self.split_heads(self.q_proj(hidden_states)), self.k_proj(hidden_states), present)
        keys = self.split_heads(nn.functional.linear(self._sampled(hidden_states, present), self.k_proj.weight))
        probes = torch.einsum("bhke,hed->bhkd", keys, self.by_head(self.q_proj.weight)).flatten(1, 2)
        bias = self.by_head(keys.new_zeros(probes.shape[-1]) if self.q_proj.bias is None else self.q_proj.bias)
        scores = torch.baddbmm((keys @ bias[..., None]).flatten(1, 2), probes, hidden_states.mT)
        return self._peak(scores.unflatten(1, keys.shape[1:3]), present)

    @torch.no_grad()
    def _sparsity_of(self, query: Tensor, keys: Tensor, present: Tensor | None) -> Tensor:
        """`query` is split into heads, and `keys` are (batch, steps, embed_dim)."""
        return self._peak(self.split_heads(self._sampled(keys, present)) @ query.mT, present)

    def _sampled(self, keys: Tensor, present: Tensor | None) -> Tensor:
        """The steps to score against, before or after their projection. Centring them takes the mean score off."""
        steps = keys.shape[1]
        if present is not None:
            keys = torch.where(present[..., None], keys, _mean_step(keys, present))
        centre = keys.mean(dim=1, keepdim=True)
        if steps > self.exact_scoring_length:
            count = min(steps, math.ceil(self.sampling_factor * math.log1p(steps)))
            keys = keys[:, sampled_positions(steps, count, self.training, keys.device)]
        return keys - centre

    def _called(
        self, hidden_states: Tensor, present: Tensor | None, count: int, keep: bool
    ) -> tuple[Tensor, Tensor | None, Tensor]:
        """The output, the weights if kept, and the active queries, with one call of each projection."""
        query = self.split_heads(self.q_proj(hidden_states))
        keys, values = self.k_proj(hidden_states), self.v_proj(hidden_states)
        active = self._sparsity_of(query, keys, present).topk(count, sorted=False).indices  # (batch, heads, u)
        rows = active[..., None].expand(-1, -1, -1, query.shape[-1])
        allowed = self._allowed(active, keys.shape[1], present)
        key, value = self.split_heads(keys), self.split_heads(values)
        attended, weights, _ = attend(query.gather(2, rows), key, value, self.scale, allowed, self.dropout_rate, keep)
        idle = self.split_heads(self._means(values, present)).to(attended.dtype).expand_as(query)
        return self.out_proj(idle.scatter(2, rows, attended).transpose(1, 2).flatten(2)), weights, active

    def _folded(self, hidden_states: Tensor, present: Tensor | None, count: int) -> Tensor:
        steps, means = hidden_states.shape[1], self._means(hidden_states, present)
        active = self.sparsity(hidden_states, present).topk(count, sorted=False).indices  # (batch, heads, u)
        attended = self._attend_from(active, hidden_states, present)

        idle = self.v_proj(means)
        idle_there = self.split_heads(idle)
        if self.is_causal:
            idle_there = idle_there.gather(2, active[..., None].expand_as(attended))
        change = torch.einsum("bhue,hed->bhud", attended - idle_there, self.by_head(self.out_proj.weight.T))
        output = self.out_proj(idle).flatten(0, 1).repeat_interleave(steps // idle.shape[1], dim=0)
        output.index_add_(0, _flat_rows(active, steps), change.flatten(0, 2))
        return output.view_as(hidden_states)

    def _allowed(self, active: Tensor, steps: int, present: Tensor | None) -> Tensor | None:
        """The keys that each of the `active` queries, (batch, heads, u), may see."""
        allowed = None if present is None else present[:, None, None]
        if not self.is_causal:
            return allowed
        earlier = causal_mask(active, steps)
        return earlier if allowed is None else earlier & allowed

    def _peak(self, scores: Tensor, present: Tensor | None = None) -> Tensor:
        """`scores` are (batch, heads, keys, steps), against centred keys."""
        peak = scores.amax(dim=2) if self.sparsity_measure == "max" else (scores * self.scale).logsumexp(dim=2)
        return peak if present is None else peak.masked_fill(~present[:, None], -math.inf)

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

    def _attend_from(self, active: Tensor, hidden_states: Tensor, present: Tensor | None) -> Tensor:
        """Exact attention of the active queries, (batch, heads, u, head width)."""
        steps, width = hidden_states.shape[1:]
        chosen = hidden_states.flatten(0, 1).index_select(0, _flat_rows(active, steps)).view(*active.shape, width)
        query = torch.einsum("bhud,hed->bhue", chosen, self.by_head(self.q_proj.weight))
        if self.q_proj.bias is not None:
            query = query + self.by_head(self.q_proj.bias)[:, None]
        # Every head reads the same unprojected steps, so the heads join the query axis.
        allowed = self._allowed(active.flatten(1)[:, None], steps, present)
        probes = torch.einsum("bhue,hed->bhud", query, self.by_head(self.k_proj.weight)).flatten(1, 2)[:, None]
        shared, rate = hidden_states[:, None], self.dropout_rate
        pooled, _, thinned = attend(probes, shared, shared, self.scale, allowed, rate, False)
        attended = torch.einsum("bhud,hed->bhue", pooled.reshape(chosen.shape), self.by_head(self.v_proj.weight))
        if self.v_proj.bias is not None:
            mass = 1 if thinned is None else thinned.sum(dim=-1).view(*active.shape, 1)
            # A key's bias cannot change a softmax, but DistributedDataParallel waits for its gradient.
            attended = attended + mass * self.by_head(self.v_proj.bias + 0 * self.k_proj.bias)[:, None]
        return attended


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
