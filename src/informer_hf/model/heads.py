"""The output heads. Parameters are (..., batch, steps, targets), in scaled units and float32 or better."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import torch
from torch import Tensor, distributions, nn
from torch.nn.functional import logsigmoid

from .configuration import InformerConfig
from .inputs import can_check_data
from .scaling import Scaling

Params = tuple[Tensor, ...]


@dataclass
class Anchor:
    """The forecast that a network with zero output gives, and the calibration of its spread."""

    centre: Tensor | float = 0.0
    spread: Tensor | float = 1.0
    widening: Tensor | float = 1.0

    def shifted(self, raw: Tensor) -> Tensor:
        return raw if self is NO_ANCHOR else self.centre + self.spread * raw

    def stretched(self, raw: Tensor) -> Tensor:
        size = squareplus(raw).clamp(min=torch.finfo(raw.dtype).eps)
        return size if self is NO_ANCHOR else self.spread * self.widening * size


NO_ANCHOR = Anchor()


def squareplus(raw: Tensor) -> Tensor:
    """(x + sqrt(x^2 + 4)) / 2, in a form that does not cancel to zero for negative x."""
    return (raw * 0.5).asinh().exp()


class Head(nn.Module):
    """Projects hidden states to raw parameters. Subclasses give those their meaning."""

    parameter_count: int
    location = 0  # which raw parameter moves the forecast, rather than shaping it
    # Whether `values` is a rising function of its normal scores alone, which gives quantiles without sampling.
    has_quantile_function = True

    def __init__(self, config: InformerConfig) -> None:
        super().__init__()
        self.config = config
        width = config.readout_dim if config.has_readout else config.d_model
        self.widths = [config.input_size * size for size in self.sizes()]
        self.proj = nn.ModuleList(nn.Linear(width, size) for size in self.widths)

    def sizes(self) -> list[int]:
        return [1] * self.parameter_count

    def forward(self, hidden: Tensor) -> Params:
        return tuple(without_single_target(part) for part in self.params(self.raw(hidden), NO_ANCHOR, None))

    def projection(self) -> Callable[[Tensor], Params]:
        """All raw parameters in one matrix product, in float32 or better. Call it outside autocast."""
        dtype, widths = torch.promote_types(self.proj[0].weight.dtype, torch.float32), self.widths
        weight = torch.cat([layer.weight for layer in self.proj]).to(dtype)
        bias = torch.cat([layer.bias for layer in self.proj]).to(dtype)
        return lambda hidden: nn.functional.linear(hidden.to(dtype), weight, bias).split_with_sizes(widths, dim=-1)

    def raw(self, hidden: Tensor) -> Params:
        with torch.autocast(hidden.device.type, enabled=False):
            return self.projection()(hidden)

    @property
    def is_silent(self) -> bool:
        """Whether every raw parameter is zero, whatever the network says."""
        return can_check_data() and not any(weight.any() for weight in self.parameters())

    def shares(self, correction: float, spread: float) -> list[float]:
        """For each raw parameter, the share of it to keep."""
        return [correction if at == self.location else spread for at in range(len(self.proj))]

    @torch.no_grad()
    def keep(self, correction: float, spread: float) -> None:
        """Shrink the output toward the anchor, for good. With 0 and 0, only the anchor is left."""
        for layer, share in zip(self.proj, self.shares(correction, spread), strict=True):
            for weight in layer.parameters():
                weight *= share

    def params(self, raw: Params, anchor: Anchor, scaling: Scaling | None) -> Params:
        raise NotImplementedError

    def loss(self, params: Params, target: Tensor, scaling: Scaling, nonnegative: Tensor, unit: Tensor) -> Tensor:
        """The loss of each cell of `target`, which is in the data's own units."""
        raise NotImplementedError

    def values(self, params: Params, scaling: Scaling, scores: Tensor, generator: torch.Generator | None) -> Tensor:
        """Draws in the data's own units, (samples, batch, steps, targets), that follow the normal `scores`."""
        raise NotImplementedError

    def errors(self, params: Params, target: Tensor, scaling: Scaling) -> Tensor:
        """Errors in units of the predicted spread. The last two parameters are a location and a scale."""
        return (scaling.apply(target) - params[-2]) / params[-1]

    def distribution(self, params: Params) -> distributions.Distribution:
        raise ValueError(f"The {self.config.distribution_output!r} head has no density. Use `predict_quantiles`.")


class NormalHead(Head):
    parameter_count = 2

    def params(self, raw: Params, anchor: Anchor, scaling: Scaling | None) -> Params:
        return anchor.shifted(raw[0]), anchor.stretched(raw[1])

    def loss(self, params: Params, target: Tensor, scaling: Scaling, nonnegative: Tensor, unit: Tensor) -> Tensor:
        return scaling.scale.log() - self.distribution(params).log_prob(scaling.apply(target))

    def values(self, params: Params, scaling: Scaling, scores: Tensor, generator: torch.Generator | None) -> Tensor:
        return scaling.undo(torch.addcmul(params[-2], params[-1], scores))

    def distribution(self, params: Params) -> distributions.Distribution:
        return distributions.Normal(*params, validate_args=False)


class StudentTHead(NormalHead):
    parameter_count = 3
    location = 1
    has_quantile_function = False

    def params(self, raw: Params, anchor: Anchor, scaling: Scaling | None) -> Params:
        return 2 + squareplus(raw[0]), *super().params(raw[1:], anchor, scaling)

    def values(self, params: Params, scaling: Scaling, scores: Tensor, generator: torch.Generator | None) -> Tensor:
        half = (params[0] / 2).expand_as(scores)
        return super().values(params, scaling, scores * (half / _gamma(half, generator)).sqrt(), generator)

    def distribution(self, params: Params) -> distributions.Distribution:
        return distributions.StudentT(*params, validate_args=False)


class NegativeBinomialHead(Head):
    """Counts cannot be rescaled, so the scale goes into the logits."""

    parameter_count = 2
    location = 1
    has_quantile_function = False

    def params(self, raw: Params, anchor: Anchor, scaling: Scaling | None) -> Params:
        count, logits = squareplus(raw[0]), raw[1]
        if isinstance(anchor.centre, Tensor):  # the draft gives the mean, and the count only the dispersion
            count = count / (anchor.spread * anchor.widening) ** 2
            logits = logits + anchor.centre.clamp(min=0.05).log() - count.log()
        return count, logits if scaling is None else logits + scaling.scale.log().to(logits.dtype)

    def loss(self, params: Params, target: Tensor, scaling: Scaling, nonnegative: Tensor, unit: Tensor) -> Tensor:
        wrong = (target < 0) | (target != target.round())
        if can_check_data() and wrong.any():
            raise ValueError(
                f"The negative binomial head needs counts (whole numbers, 0 or more), but `future_values` holds "
                f"{target[wrong][0].item():g}. Use another `distribution_output`."
            )
        # The terms are each about target * log(target) and nearly cancel, which float32 cannot follow.
        precise = torch.float32 if target.device.type == "mps" else torch.float64
        count, logits, counts = (part.to(precise) for part in (*params, target))
        ways = (count + counts).lgamma() - count.lgamma() - (counts + 1).lgamma()
        return -(ways + count * logsigmoid(-logits) + counts * logsigmoid(logits)).to(target.dtype)

    def values(self, params: Params, scaling: Scaling, scores: Tensor, generator: torch.Generator | None) -> Tensor:
        rates = _gamma(params[0].expand_as(scores), generator) * params[1].exp()
        counts = torch.poisson(rates.clamp(max=2.0**53), generator).to(scaling.scale.dtype)
        if not self.config.generative:
            return counts
        return torch.empty_like(counts).scatter_(0, scores.argsort(dim=0), counts.sort(dim=0).values)

    def errors(self, params: Params, target: Tensor, scaling: Scaling) -> Tensor:
        distribution = self.distribution(params)
        return (target - distribution.mean) / distribution.stddev.clamp(min=1e-6)

    def distribution(self, params: Params) -> distributions.Distribution:
        return distributions.NegativeBinomial(params[0], logits=params[1], validate_args=False)


class PointHead(Head):
    parameter_count = 1

    def params(self, raw: Params, anchor: Anchor, scaling: Scaling | None) -> Params:
        return (anchor.shifted(raw[0]),)

    def loss(self, params: Params, target: Tensor, scaling: Scaling, nonnegative: Tensor, unit: Tensor) -> Tensor:
        error = self.errors(params, target, scaling) * scaling.scale / unit
        return error.square() if self.config.loss == "mse" else error.abs()

    def values(self, params: Params, scaling: Scaling, scores: Tensor, generator: torch.Generator | None) -> Tensor:
        return scaling.undo(params[0]).expand(len(scores), -1, -1, -1)

    def errors(self, params: Params, target: Tensor, scaling: Scaling) -> Tensor:
        return scaling.apply(target) - params[0]


class QuantileHead(Head):
    """One parameter for each level: a centre and positive gaps, so that quantiles cannot cross.

    Between and beyond the levels, a quantile is linear in its normal score.
    """

    def sizes(self) -> list[int]:
        return [1, len(self.config.quantile_levels) - 1]

    def params(self, raw: Params, anchor: Anchor, scaling: Scaling | None) -> Params:
        knots = normal_scores(self.config.quantile_levels, raw[0])
        gaps = anchor.stretched(raw[1].unflatten(-1, (len(knots) - 1, -1)).movedim(-2, 0))
        ladder = torch.cat([torch.zeros_like(gaps[:1]), gaps * _leading(knots.diff(), gaps)]).cumsum(dim=0)
        return (ladder - ladder[self._middle] + anchor.shifted(raw[0])).unbind()

    def loss(self, params: Params, target: Tensor, scaling: Scaling, nonnegative: Tensor, unit: Tensor) -> Tensor:
        quantiles = scaling.undo(torch.stack(params))
        # Below zero counts as zero for such a series, so a label of zero has nothing to teach there.
        misses = (target - quantiles).masked_fill(nonnegative & (target == 0) & (quantiles < 0), 0)
        levels = _leading(misses.new_tensor(self.config.quantile_levels), misses)
        return 2 * (misses * (levels - (misses < 0).to(misses.dtype))).mean(dim=0) / unit

    def values(self, params: Params, scaling: Scaling, scores: Tensor, generator: torch.Generator | None) -> Tensor:
        ladder, knots = torch.stack(params), normal_scores(self.config.quantile_levels, scores)
        below = torch.bucketize(scores.contiguous(), knots[1:-1])
        share = (scores - knots[below]) / knots.diff()[below]
        if scores[0].numel() == 1:  # the same scores for every cell, so whole rungs can be picked
            low, gap = (part.index_select(0, below.flatten()) for part in (ladder, ladder.diff(dim=0)))
        else:
            low, gap = (part.gather(0, below) for part in (ladder, ladder.diff(dim=0)))
        return scaling.undo(torch.addcmul(low, gap, share))

    def errors(self, params: Params, target: Tensor, scaling: Scaling) -> Tensor:
        ladder, knots = torch.stack(params), normal_scores(self.config.quantile_levels, params[0])
        scaled = scaling.apply(target).to(ladder.dtype)
        climbed = ((scaled - ladder[:-1]) / ladder.diff(dim=0).clamp(min=1e-12)).clamp(0, 1)
        return knots[0] + (climbed * _leading(knots.diff(), climbed)).sum(dim=0)

    @property
    def _middle(self) -> int:
        levels = self.config.quantile_levels
        return min(range(len(levels)), key=lambda index: math.fabs(levels[index] - 0.5))


HEADS: dict[str, type[Head]] = {
    "student_t": StudentTHead,
    "normal": NormalHead,
    "negative_binomial": NegativeBinomialHead,
    "quantile": QuantileHead,
    "point": PointHead,
}


def normal_scores(levels: list[float], like: Tensor) -> Tensor:
    return like.new_tensor([NormalDist().inv_cdf(level) for level in levels])


def without_single_target(tensor: Tensor) -> Tensor:
    return tensor.squeeze(-1)


def _leading(vector: Tensor, like: Tensor) -> Tensor:
    return vector.view(-1, *[1] * (like.ndim - 1))


def _gamma(shape: Tensor, generator: torch.Generator | None) -> Tensor:
    # torch.distributions.Gamma calls the same function, but takes no generator.
    return torch._standard_gamma(shape.contiguous(), generator)
