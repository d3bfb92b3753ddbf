"""The pretrained model's loss, which treats series of every size and difficulty alike."""

import torch
from torch import Tensor

from ..forecast.forecast import Forecast
from ..forecast.heads import normal_scores

LEAST_WIDTH = 0.05  # in typical changes
PATH_WEIGHT = 0.05


def scale_free_loss(forecast: Forecast, target: Tensor, weights: Tensor) -> Tensor:
    """The mean over windows of the logarithm of the quantile loss, in scaled units.

    Its gradient is that of the quantile loss over the forecast's own width. Dividing by the loss itself, as the
    logarithm would, discounts every window that went wrong, and so makes intervals too narrow.
    """
    ladder, levels = torch.stack(forecast.params), forecast.head.config.quantile_levels
    scaled = forecast.scaling.apply(target).to(ladder.dtype).clamp(-1e6, 1e6)
    is_floor = (forecast.inputs.nonnegative & (target == 0)).to(ladder.dtype)
    weights = weights * (ladder[-1] > ladder[0])  # a past of zeros is forecast as zeros, and teaches nothing
    misses = scaled - ladder
    misses = misses - is_floor * misses.clamp(min=0)  # a quantile below zero is read as zero
    knots = normal_scores(levels, ladder).view(-1, 1, 1, 1)
    emphasis = (knots.square() / 6).exp()  # the tails' gradients are rare and small
    pinball = misses * ladder.new_tensor(levels).view_as(knots) - misses.clamp(max=0)
    cells = (pinball * emphasis).mean(dim=0) * weights

    width = (ladder - ladder[len(levels) // 2]).abs().mean(dim=0).detach()
    width = (width + width.mean(dim=1, keepdim=True)) / 2 + LEAST_WIDTH
    counts = weights.sum(dim=(1, 2))
    surrogate = (cells / width).sum() / counts.sum().clamp(min=1)
    with torch.no_grad():
        logarithms = (cells.sum(dim=(1, 2)) / counts.clamp(min=1e-6) + LEAST_WIDTH).log()
        value = (logarithms * counts).sum() / counts.sum().clamp(min=1)
        scores = forecast.head.errors(forecast.params, target, forecast.scaling)
        # At the floor, a score is only known to be at most this. One is drawn from what that leaves.
        below = torch.special.ndtri((torch.special.ndtr(scores) * torch.rand_like(scores)).clamp(1e-3, 1 - 1e-3))
        scores = scores.lerp(below, is_floor)
    surrogate = surrogate + PATH_WEIGHT * forecast.coupling.loss(scores[..., 0], weights[..., 0])
    return value + (surrogate - surrogate.detach())
