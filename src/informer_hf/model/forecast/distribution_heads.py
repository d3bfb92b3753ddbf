"""The three heads with a likelihood: Normal, Student-T and negative binomial."""

import math
from typing import ClassVar

import torch
from torch import Tensor, distributions
from torch.nn.functional import logsigmoid
from transformers.time_series_utils import DistributionOutput, NegativeBinomialOutput, NormalOutput, StudentTOutput

from ..inputs import can_check_data, has_float64
from ..scaling import Scaling
from .heads import Anchor, Head, Params, squareplus

MIN_DRAFT_MEAN = 0.05  # a draft can be 0 or less, which has no logarithm
MAX_RATE = 2.0**53  # the last whole number that float64 counts exactly


class NormalHead(Head):
    parameter_names: ClassVar[tuple[str, ...]] = ("mu", "sigma")
    built_in_output: ClassVar[type[DistributionOutput]] = NormalOutput

    def params(self, raw: Params, anchor: Anchor, scaling: Scaling | None) -> Params:
        return anchor.shifted(raw[0]), anchor.stretched(raw[1])

    def loss(self, params: Params, target: Tensor, scaling: Scaling, nonnegative: Tensor, unit: Tensor) -> Tensor:
        return scaling.scale.log() - self.distribution(params).log_prob(scaling.apply(target))

    def values(self, params: Params, scaling: Scaling, scores: Tensor, generator: torch.Generator | None) -> Tensor:
        return scaling.undo(torch.addcmul(params[-2], params[-1], scores))

    def distribution(self, params: Params) -> distributions.Distribution:
        return distributions.Normal(params[0], params[1], validate_args=False)


class StudentTHead(NormalHead):
    parameter_names = ("df", "mu", "sigma")
    built_in_output = StudentTOutput
    location = 1
    has_quantile_function = False

    def params(self, raw: Params, anchor: Anchor, scaling: Scaling | None) -> Params:
        return 2 + squareplus(raw[0]), *super().params(raw[1:], anchor, scaling)

    def loss(self, params: Params, target: Tensor, scaling: Scaling, nonnegative: Tensor, unit: Tensor) -> Tensor:
        # Written out, because torch's StudentT always checks its data, which a graph and the meta device cannot.
        df, sigma, half_above = params[0], params[2], (params[0] + 1) / 2
        normaliser = sigma.log() + (math.pi * df).log() / 2 + (df / 2).lgamma() - half_above.lgamma()
        tail = half_above * (self.errors(params, target, scaling).square() / df).log1p()
        return scaling.scale.log() + normaliser + tail

    def values(self, params: Params, scaling: Scaling, scores: Tensor, generator: torch.Generator | None) -> Tensor:
        half = (params[0] / 2).expand_as(scores)
        return super().values(params, scaling, scores * (half / _gamma(half, generator)).sqrt(), generator)

    def distribution(self, params: Params) -> distributions.Distribution:
        return distributions.StudentT(params[0], params[1], params[2], validate_args=False)


class NegativeBinomialHead(Head):
    """Counts cannot be rescaled, so the scale goes into the logits."""

    parameter_names = ("total_count", "logits")
    built_in_output = NegativeBinomialOutput
    location = 1
    models_counts = True
    has_quantile_function = False

    def params(self, raw: Params, anchor: Anchor, scaling: Scaling | None) -> Params:
        count, logits = squareplus(raw[0]), raw[1]
        if isinstance(anchor.centre, Tensor):  # the draft gives the mean, and the count only the dispersion
            count = count / (anchor.spread * anchor.widening) ** 2
            logits = logits + anchor.centre.clamp(min=MIN_DRAFT_MEAN).log() - count.log()
        return (count, logits) if scaling is None else self.with_scale((count, logits), scaling.scale)

    def with_scale(self, params: Params, scale: Tensor) -> Params:
        count, logits = params
        return count, logits + scale.log().to(logits.dtype)

    def loss(self, params: Params, target: Tensor, scaling: Scaling, nonnegative: Tensor, unit: Tensor) -> Tensor:
        wrong = (target < 0) | (target != target.round())
        if can_check_data(wrong) and wrong.any():
            raise ValueError(
                f"The negative binomial head needs counts (whole numbers, 0 or more), but `future_values` holds "
                f"{target[wrong][0].item():g}. Use another `distribution_output`."
            )
        # The terms are each about target * log(target) and nearly cancel, which float32 cannot follow.
        precise = torch.float64 if has_float64(target.device) else torch.float32
        count, logits, counts = (part.to(precise) for part in (*params, target))
        ways = (count + counts).lgamma() - count.lgamma() - (counts + 1).lgamma()
        return -(ways + count * logsigmoid(-logits) + counts * logsigmoid(logits)).to(target.dtype)

    def values(self, params: Params, scaling: Scaling, scores: Tensor, generator: torch.Generator | None) -> Tensor:
        rates = _gamma(params[0].expand_as(scores), generator) * params[1].exp()
        counts = torch.poisson(rates.clamp(max=MAX_RATE), generator).to(scaling.scale.dtype)
        if not self.config.generative:
            return counts
        return torch.empty_like(counts).scatter_(0, scores.argsort(dim=0), counts.sort(dim=0).values)

    def errors(self, params: Params, target: Tensor, scaling: Scaling) -> Tensor:
        distribution = self.distribution(params)
        return (target - distribution.mean) / distribution.stddev.clamp(min=1e-6)

    def distribution(self, params: Params) -> distributions.Distribution:
        return distributions.NegativeBinomial(params[0], logits=params[1], validate_args=False)


def _gamma(shape: Tensor, generator: torch.Generator | None) -> Tensor:
    # torch.distributions.Gamma calls the same function, but takes no generator, and no public function does.
    return torch._standard_gamma(shape.contiguous(), generator)
