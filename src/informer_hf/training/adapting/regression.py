"""Ridge regression with a penalty for each block of columns, set by the evidence and checked on folds."""

from dataclasses import dataclass

import torch
from torch import Tensor

EVIDENCE_ROUNDS = 8
LEAST_PENALTY, DROPPED = 1e-4, 1e9
STIFFENINGS = (1.0, 5.0, 25.0, 125.0, DROPPED)


@dataclass
class Moments:
    """Sums over the rows of each fold."""

    gram: Tensor  # (folds, columns, columns)
    cross: Tensor  # (folds, columns)
    energy: float  # the sum of all squared labels
    rows: int

    @classmethod
    def of(cls, design: Tensor, labels: Tensor, folds: Tensor, count: int) -> Moments:
        parts = [(design[folds == fold], labels[folds == fold]) for fold in range(count)]
        gram = torch.stack([rows.T @ rows for rows, _ in parts]).double()
        cross = torch.stack([known @ rows for rows, known in parts]).double()
        return cls(gram, cross, float(labels.double().square().sum()), len(labels))

    def solve(self, penalties: Tensor, without: int | None = None) -> Tensor:
        gram, cross = self.gram.sum(dim=0), self.cross.sum(dim=0)
        if without is not None:
            gram, cross = gram - self.gram[without], cross - self.cross[without]
        used, weight = penalties < DROPPED, torch.zeros_like(cross)
        weight[used] = torch.linalg.solve(gram[used][:, used] + penalties[used].diag(), cross[used])
        return weight

    def held_out_error(self, penalties: Tensor) -> float:
        """The squared error of each fold under the weights of the others, less a constant."""
        weights = [self.solve(penalties, without=fold) for fold in range(len(self.gram))]
        parts = zip(weights, self.gram, self.cross, strict=True)
        return sum(float(weight @ gram @ weight - 2 * weight @ cross) for weight, gram, cross in parts)


def evidence_penalties(moments: Moments, blocks: Tensor, dropped: Tensor) -> Tensor:
    """For each column, the penalty that makes the labels likeliest (MacKay's updates). `blocks` numbers its block."""
    used = ~dropped[blocks]
    gram, cross, own = moments.gram.sum(dim=0)[used][:, used], moments.cross.sum(dim=0)[used], blocks[used]
    penalties = torch.ones(len(dropped), dtype=torch.float64)
    for _ in range(EVIDENCE_ROUNDS):
        inverse = torch.linalg.inv(gram + penalties[own].diag())
        weight = inverse @ cross
        freedom = torch.zeros_like(penalties).index_add(0, own, 1 - penalties[own] * inverse.diag())
        sizes = torch.zeros_like(penalties).index_add(0, own, weight.square())
        residual = (moments.energy - 2 * weight @ cross + weight @ gram @ weight).clamp(min=1e-4 * moments.energy)
        noise = residual / (moments.rows - freedom.sum()).clamp(min=1)
        penalties = ((noise * freedom.clamp(min=0) + 1e-12) / (sizes + 1e-21)).clamp(LEAST_PENALTY, DROPPED)
    return penalties.masked_fill(dropped, DROPPED)[blocks]


def stiffened(moments: Moments, penalties: Tensor, columns: Tensor) -> Tensor:
    """The penalties, with those of `columns` raised as far as the folds ask.

    The evidence takes rows to be independent, and so trusts a date too much that all series of a panel share.
    """
    if (penalties[columns] >= DROPPED).all():
        return penalties
    options = [torch.where(columns, penalties * factor, penalties) for factor in STIFFENINGS[:-1]]
    return min([penalties.masked_fill(columns, DROPPED), *options], key=moments.held_out_error)
