"""How much a window changes from one season to the next.

A series that repeats almost exactly and a noisy one look alike once scaled, but need corrections and intervals of
very different sizes. Measuring both in these changes lets one network serve them.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .configuration import InformerConfig
from .scaling import softly_limited

MIN_SEASONAL_SCALE, CHANGE_LIMIT = 0.01, 4.0
RECENCY_RAMP = (0.1, 1.7)  # squared, the weights of the oldest and the newest change, which average about 1


def seasonal_scale(scaled_past: Tensor, observed: Tensor, config: InformerConfig) -> Tensor:
    """The mean size of the context's seasonal changes, the recent ones counting most: (batch, 1, targets)."""
    season = config.season_length
    context, observed = scaled_past[:, -config.context_length :], observed[:, -config.context_length :]
    recency = torch.linspace(*RECENCY_RAMP, context.shape[1] - season, device=context.device).square()
    weights = (observed[:, season:] & observed[:, :-season]) * recency[:, None]
    sizes = ((context[:, season:] - context[:, :-season]).abs() * weights).sum(dim=1, keepdim=True)
    pairs = weights.sum(dim=1, keepdim=True)
    imagined = 1 / (1 + pairs)  # a change of ordinary size, which keeps a few pairs from promising too much
    found = ((sizes + imagined) / (pairs + imagined)).clamp(min=MIN_SEASONAL_SCALE)
    return found.where(context.any(dim=1, keepdim=True), 1)


def seasonal_changes(values: Tensor, unit: Tensor, season: int) -> Tensor:
    changes = (values[:, season:] - values[:, :-season]) / unit
    return pad(softly_limited(changes, CHANGE_LIMIT), (0, 0, season, 0))
