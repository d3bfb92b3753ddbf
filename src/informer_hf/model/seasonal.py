"""How much a window changes from one season to the next.

A series that repeats almost exactly and a noisy one look alike once scaled, but need corrections and intervals of
very different sizes. Measuring both in these changes lets one network serve them.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .configuration import InformerConfig
from .scaling import softly_limited

LEAST_ROUGHNESS, CHANGE_LIMIT = 0.01, 4.0


def roughness(scaled_past: Tensor, observed: Tensor, config: InformerConfig) -> Tensor:
    """The mean size of the context's seasonal changes, the recent ones counting most: (batch, 1, targets)."""
    season = config.season_length
    context, observed = scaled_past[:, -config.context_length :], observed[:, -config.context_length :]
    recency = torch.linspace(0.1, 1.7, context.shape[1] - season, device=context.device).square()
    weights = (observed[:, season:] & observed[:, :-season]) * recency[:, None]
    sizes = ((context[:, season:] - context[:, :-season]).abs() * weights).sum(dim=1, keepdim=True)
    pairs = weights.sum(dim=1, keepdim=True)
    imagined = 1 / (1 + pairs)  # a change of ordinary size, which keeps a few pairs from promising too much
    found = ((sizes + imagined) / (pairs + imagined)).clamp(min=LEAST_ROUGHNESS)
    return found.where(context.any(dim=1, keepdim=True), 1)


def seasonal_changes(values: Tensor, unit: Tensor, season: int) -> Tensor:
    changes = (values[:, season:] - values[:, :-season]) / unit
    return pad(softly_limited(changes, CHANGE_LIMIT), (0, 0, season, 0))
