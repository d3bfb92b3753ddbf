"""How one window's errors move together over the horizon, so that its sample paths have honest totals.

A step's normal score is part noise of its own, and part a shared process that forgets over time. On a clock that runs
with the logarithm of the steps ahead, that process is a random walk; on one that runs with the steps, it is an AR(1).
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

JUDGED_PATH_STEPS, MOST_JUDGED_SHARE = 32, 0.995
FREEDOM = 8
CLOCK_RATES = (0.3, 0.01)  # before training, on the logarithm of the steps and on the steps


@dataclass
class PathShape:
    shared: Tensor  # (batch, steps): the shared process's share of each step's variance
    clock: Tensor  # (batch, steps): two steps of that process correlate by exp(-distance on this clock)

    def __getitem__(self, rows: slice) -> "PathShape":
        return PathShape(self.shared[rows], self.clock[rows])

    def __call__(self, noise: Tensor) -> Tensor:
        """Turn independent standard normals, (samples, batch, steps, 1), into coupled ones.

        This is the Cholesky factor of the correlations, applied step by step as a Kalman filter does.
        """
        shared, kept = self.shared.T, (-self.clock.diff(dim=1, prepend=self.clock[:, :1]).abs()).exp().T
        state, variance, scores = torch.zeros_like(noise[:, :, 0, 0]), torch.ones_like(shared[0]), []
        for share, keep, draw in zip(shared, kept, noise[..., 0].permute(2, 0, 1), strict=True):
            state, variance = keep * state, 1 + keep.square() * (variance - 1)
            deviation = (share * variance + 1 - share).clamp(min=1e-8).sqrt()
            scores.append(share.sqrt() * state + deviation * draw)
            gain = share.sqrt() * variance / deviation
            state, variance = state + gain * draw, variance - gain.square()
        return torch.stack(scores, dim=2)[..., None]

    def loss(self, scores: Tensor, weights: Tensor) -> Tensor:
        """The likelihood of normal `scores`, (batch, steps), and that of their totals up to each step.

        The first gives paths their texture, and the second their totals' spread. Both have heavy tails, so that a rare
        break does not set the correlations of ordinary errors.
        """
        scores, counted, correlation = self._judged(scores, weights)
        factor = torch.linalg.cholesky(correlation + (~counted).diag_embed())
        distance = torch.linalg.solve_triangular(factor, scores[..., None], upper=False).square().sum(dim=(1, 2))
        joint = factor.diagonal(dim1=1, dim2=2).log().sum(dim=1)
        joint = joint + (FREEDOM + counted.sum(dim=1)) / 2 * (distance / FREEDOM).log1p()

        deviations = (correlation.cumsum(dim=1).cumsum(dim=2).diagonal(dim1=1, dim2=2) + 1e-6).sqrt()
        totals = scores.cumsum(dim=1).abs() * math.sqrt(math.pi / 2) / deviations + deviations.log()
        return joint.mean() / scores.shape[1] + totals.mean()

    def total_scores(self, scores: Tensor, weights: Tensor) -> Tensor:
        """Each window's total of normal `scores` over its predicted spread: standard normal, if that is right."""
        scores, _, correlation = self._judged(scores, weights)
        return scores.sum(dim=1) / (correlation.sum(dim=(1, 2)) + 1e-6).sqrt()

    def tied(self, factor: float) -> "PathShape":
        """With the shared part this many times as large beside each step's own."""
        return PathShape(factor * self.shared / (1 + (factor - 1) * self.shared), self.clock)

    def _judged(self, scores: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """At evenly spaced steps: the scores, which of them count, and their correlations, with 0 for the others."""
        stride = math.ceil(scores.shape[1] / JUDGED_PATH_STEPS)
        shared, clock, scores, weights = (part[:, ::stride] for part in (self.shared, self.clock, scores, weights))
        counted = (weights > 0) & (clock.diff(dim=1, prepend=clock[:, :1] - 1) != 0)  # a step may be drawn twice
        loading = (MOST_JUDGED_SHARE * shared).sqrt() * counted
        correlation = loading[:, None] * loading[..., None] * (-(clock[:, None] - clock[..., None]).abs()).exp()
        return scores * counted, counted, correlation + ((1 - loading.square()) * counted).diag_embed()


class PathShaper(nn.Module):
    """It reads the forecaster's states but sends no gradient to them, so paths cost no accuracy."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.shared = nn.Sequential(nn.Linear(width, 16), nn.SiLU(), nn.Linear(16, 1))
        self.clock = nn.Sequential(nn.Linear(width, 16), nn.SiLU(), nn.Linear(16, len(CLOCK_RATES)))

    def forward(self, hidden: Tensor, steps: Tensor) -> PathShape:
        hidden = hidden.detach()
        shared = self.shared(hidden).float()[..., 0].clamp(-8, 8).sigmoid()
        rates = self.clock(hidden[:, 0]).float().clamp(-8, 5).exp() * shared.new_tensor(CLOCK_RATES)
        return PathShape(shared, rates[:, :1] * steps.log() + rates[:, 1:] * steps)
