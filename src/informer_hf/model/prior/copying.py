"""Attention that copies: each future step attends to the same point of past cycles, and takes their values.

A cycle's key says how old it is and how alike its lead-up was to the present. It is the learned form of an analogue.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from .cycles import COPIES, CYCLE_FEATURES, SEASONS, Cycles

KEY_SIZE = 8
WARINESS = 3  # of a high value, of an unusual one, and of one that other cycles do not bear out


@dataclass
class Copies:
    """Each is (batch, steps, SEASONS, COPIES), and 0 where there is nothing to copy."""

    values: Tensor
    disagreement: Tensor  # how far apart the values lie that a head weighs
    available: Tensor  # with one column for all heads


class CopyingAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.key_in = nn.Linear(CYCLE_FEATURES, 4 * KEY_SIZE)
        self.key_out = nn.Linear(4 * KEY_SIZE, KEY_SIZE, bias=False)
        self.query = nn.Linear(width, SEASONS * (KEY_SIZE + WARINESS) * COPIES)

    def forward(self, hidden: Tensor, cycles: Cycles) -> Copies:
        """Inside, heads and steps lie along the last axes, where a CPU runs through them fastest."""
        batch, steps = hidden.shape[:2]
        rows = cycles.windows * SEASONS + cycles.seasons
        keys = self.key_out(silu(self.key_in(cycles.features.to(hidden.dtype))))
        asked = self.query(hidden).mT.reshape(batch * SEASONS, -1, COPIES, steps).index_select(0, rows)
        scores = (keys @ asked[:, :KEY_SIZE].flatten(2)).unflatten(2, (COPIES, steps)).float()
        signed, unsigned, conformity = asked[:, KEY_SIZE:].float().split(1, dim=1)
        # In place, since these are the largest tensors of a forecast, and fresh memory is slow.
        scores.addcmul_(signed, cycles.surprises).addcmul_(unsigned, cycles.surprises.abs())
        scores += 1e4 * (cycles.available - 1)
        # A second look favours the cycles that agree with the first one's mean, which moves it toward a median.
        with torch.no_grad():
            first = scores.softmax(dim=1)
            distances = (cycles.values - (first * cycles.values).sum(dim=1, keepdim=True)).abs_()
            disagreement = first.mul_(distances).sum(dim=1, keepdim=True)
            oddness = distances.div_(disagreement + 1e-3).add_(1).log_()
        weights = scores.addcmul_(conformity + 1, oddness, value=-1).softmax(dim=1)
        available = cycles.available.amax(dim=1)

        def by_window(found: Tensor) -> Tensor:
            everyone = found.new_zeros(batch * SEASONS, *found.shape[1:]).index_copy(0, rows, found * available)
            return everyone.unflatten(0, (batch, SEASONS)).movedim(3, 1).contiguous()

        copied = (weights * cycles.values).sum(dim=1)
        return Copies(by_window(copied), by_window(disagreement[:, 0]), by_window(available))
