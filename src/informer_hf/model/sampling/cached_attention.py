"""The decoder's attention for one step of many samples. States are (series, samples, width).

Each class adds its output to the state in place. All of them fold projections together in advance, as in
(Wq x) . (Wk y) = (Wk' Wq x) . y, so that a step is a few large matrix products.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from ..network.attention import MultiHeadAttention
from ..network.blended_attention import BlendedAttention


class Affine:
    """A linear map applied series by series, which keeps each series' rows in one core's cache."""

    def __init__(self, weight: Tensor, bias: Tensor, series: int) -> None:
        self.weight, self.bias = weight.expand(series, -1, -1), bias

    @classmethod
    def of(cls, layer: nn.Linear, series: int) -> "Affine":
        return cls(layer.weight.T, layer.bias, series)

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)

    def add_to(self, state: Tensor, inputs: Tensor) -> Tensor:
        return state.add_(self.bias).baddbmm_(inputs, self.weight)


def score_map(attention: MultiHeadAttention, attended: Tensor) -> tuple[Tensor, Tensor]:
    """Weight (..., width, n, heads) and bias that take a state to its scores against `attended`, (..., n, width)."""
    keys = (attended @ attention.k_proj.weight.T).unflatten(-1, (attention.num_heads, -1)) * attention.scale
    weight = torch.einsum("...nhe,hed->...dnh", keys, attention.by_head(attention.q_proj.weight))
    return weight, (keys * attention.by_head(attention.q_proj.bias)).sum(dim=-1).unsqueeze(-3)


def value_map(attention: MultiHeadAttention, attended: Tensor) -> Tensor:
    """What each row of `attended` adds to the output through each head, biases aside: (..., n, heads, width)."""
    values = (attended @ attention.v_proj.weight.T).unflatten(-1, (attention.num_heads, -1))
    return torch.einsum("...nhe,hed->...nhd", values, attention.by_head(attention.out_proj.weight.T))


def folded(attention: MultiHeadAttention, attended: Tensor, series: int) -> tuple[Affine, Affine]:
    """Maps from a state to (heads * n) scores against `attended`, and from as many weights to the output."""
    weight, bias = (part.mT.flatten(-2) for part in score_map(attention, attended))
    values = value_map(attention, attended).transpose(-3, -2).flatten(-3, -2)
    return Affine(weight, bias, series), Affine(values, attention.out_proj(attention.v_proj.bias), series)


class Weighting:
    """Self-attention's weights at each step, and the output's bias. `constant` is the part that all values share."""

    def __init__(self, attention: MultiHeadAttention, constant: Tensor, horizon: int) -> None:
        self.idle = attention.idle_shares(horizon) if isinstance(attention, BlendedAttention) else [0.0] * horizon
        totals = constant.new_tensor([1 + share * position for position, share in enumerate(self.idle)])
        self.biases, self.one = attention.out_proj(totals[:, None] * constant).unbind(), constant.new_ones(())

    def __call__(self, scores: Tensor, dim: int, position: int) -> Tensor:
        weights, idle = scores.softmax(dim), self.idle[position]
        return weights.lerp_(self.one, idle) if idle else weights


class OwnPast:
    """Self-attention. Caching the layer's inputs, not their keys and values, halves what each step reads."""

    def __init__(self, attention: MultiHeadAttention, like: Tensor, samples: int) -> None:
        series, horizon, width = like.shape
        self.cache = like.new_empty(series * samples, horizon, width)
        places = torch.arange(series * samples * horizon, dtype=torch.int32, device=like.device).view(-1, horizon)
        self.places = places.repeat_interleave(attention.num_heads, dim=0)
        self.probe, self.output = folded(attention, torch.eye(width, dtype=like.dtype, device=like.device), series)
        self.weighting = Weighting(attention, attention.v_proj.bias, horizon)

    def __call__(self, state: Tensor, position: int) -> Tensor:
        rows, _, width = self.cache.shape
        self.cache[:, position] = state.view(rows, width)
        so_far = self.cache[:, : position + 1]
        weights = self.weighting(torch.bmm(self.probe(state).view(rows, -1, width), so_far.mT), -1, position)
        # A weighted sum of rows, for which embedding_bag is faster than many tiny matrix products.
        pooled = embedding_bag(
            self.places[:, : position + 1],
            self.cache.view(-1, width),
            mode="sum",
            per_sample_weights=weights.flatten(0, 1),
        )
        return state.add_(self.weighting.biases[position]).baddbmm_(
            pooled.view(*state.shape[:2], -1), self.output.weight
        )


class OwnLags:
    """The first layer's self-attention, for few lags.

    That layer's input is LayerNorm(known + lags @ W), and only the lags differ between samples. So the cache holds
    the lags and the norm's factor, and the known part is attended to once for all samples of a series.
    """

    def __init__(
        self, attention: MultiHeadAttention, known: Tensor, lag_weight: Tensor, norm: nn.LayerNorm, samples: int
    ) -> None:
        series, horizon, _ = known.shape
        self.heads, self.lags = attention.num_heads, len(lag_weight)
        basis = torch.cat([lag_weight.expand(series, -1, -1), known], dim=1)
        basis = (basis - basis.mean(dim=-1, keepdim=True)) * norm.weight
        weight, bias = score_map(attention, basis)
        self.score_weight, self.score_bias = weight.flatten(2).mT.contiguous(), bias.flatten(2).mT
        self.value_weight = value_map(attention, basis).flatten(1, 2)
        self.weighting = Weighting(attention, attention.v_proj(norm.bias), horizon)
        # Samples lie along the last axis, so that the products below run over all of them at once.
        self.factors = known.new_empty(series, horizon, 1, samples)
        self.recent = known.new_empty(series, horizon, self.lags, 1, samples)
        self.products = known.new_empty(series, horizon, self.lags, self.heads, samples)

    def remember(self, recent: Tensor, factor: Tensor, position: int) -> None:
        self.factors[:, position] = factor.mT
        self.recent[:, position, :, 0] = recent.mT

    def __call__(self, state: Tensor, position: int) -> Tensor:
        used = (self.lags + position + 1) * self.heads
        recent, factors, products = (part[:, : position + 1] for part in (self.recent, self.factors, self.products))
        parts = torch.baddbmm(self.score_bias[:, :used], self.score_weight[:, :used], state.mT)
        by_lag, by_step = parts.unflatten(1, (-1, self.heads)).tensor_split([self.lags], dim=1)
        scores = by_step.add_(torch.mul(recent, by_lag[:, None], out=products).sum(dim=2)).mul_(factors)
        torch.mul(self.weighting(scores, 1, position), factors, out=by_step)
        torch.sum(torch.mul(recent, by_step[:, :, None], out=products), dim=1, out=by_lag)
        return state.add_(self.weighting.biases[position]).baddbmm_(parts.mT, self.value_weight[:, :used])


class ShortMemory:
    """Cross-attention with both projections folded into the encoder's output, which pays while that is short."""

    def __init__(self, attention: MultiHeadAttention, memory: Tensor) -> None:
        self.steps = memory.shape[1]
        self.score, self.output = folded(attention, memory, len(memory))

    def __call__(self, state: Tensor) -> Tensor:
        scores = self.score(state)
        return self.output.add_to(state, scores.view(-1, self.steps).softmax(dim=-1).view_as(scores))


class LongMemory:
    """Cross-attention on the fused kernel. A series' samples share its keys, so they form the query axis."""

    def __init__(self, attention: MultiHeadAttention, memory: Tensor) -> None:
        self.split_heads = attention.split_heads
        self.keys, self.values = (part.contiguous() for part in attention.project(memory))
        self.query, self.output = (Affine.of(layer, len(memory)) for layer in (attention.q_proj, attention.out_proj))

    def __call__(self, state: Tensor) -> Tensor:
        attended = scaled_dot_product_attention(self.split_heads(self.query(state)), self.keys, self.values)
        return self.output.add_to(state, attended.transpose(1, 2).flatten(2))
