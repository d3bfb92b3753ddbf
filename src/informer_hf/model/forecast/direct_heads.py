"""The heads that predict values directly: a point, or quantiles."""

import torch
from torch import Tensor

from ..scaling import Scaling
from .heads import Anchor, Head, Params, normal_scores


class PointHead(Head):
    parameter_names = ("point",)
    losses = ("mse", "mae")
    has_likelihood = False
    has_intervals = False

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

    parameter_names = ("centre", "gaps")
    losses = ("quantile",)
    has_likelihood = False
    allows_power_transform = True  # quantiles pass through any rising function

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
        return min(range(len(levels)), key=lambda index: abs(levels[index] - 0.5))


def _leading(vector: Tensor, like: Tensor) -> Tensor:
    return vector.view(-1, *[1] * (like.ndim - 1))
