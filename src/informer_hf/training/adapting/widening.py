"""Calibration: a factor on the width of intervals and one on totals, from the evidence of this fit and earlier ones."""

from dataclasses import dataclass
from statistics import NormalDist

import torch

from informer_hf.model.forecast.forecast import Forecast
from informer_hf.training.calibration import COVERAGE, coverage_of, factor_that_covers, interval_of, truth_of

# In independent horizons: what the pretrained intervals count as, and the most that the past ever does.
PRETRAINED_EVIDENCE, MOST_EVIDENCE = 50.0, 250.0
LEARNED_EVIDENCE = 8.0  # for intervals that a network has learned from the data itself, and so may be too narrow
TOTALS_EVIDENCE_SHARE = 0.25  # totals move with only the root of their factor, so it has to move more freely
INTERVAL_SCORE = NormalDist().inv_cdf((1 + COVERAGE) / 2)
MOST_AT_BOUNDS = 0.1  # a value on a bound has no score of its own, so totals are judged only with few of them


@dataclass
class Widening:
    factor: float = 1.0
    path_sharing: float = 1.0
    evidence: float = PRETRAINED_EVIDENCE

    def updated(self, forecasts: list[Forecast], size: float) -> "Widening":
        """With the evidence of `forecasts` that had neither factor, and that amount to `size` independent horizons."""
        share = size / (size + self.evidence)
        factor = self.factor ** (1 - share) * self._wanted_factor(forecasts) ** share
        wanted_sharing = self._wanted_sharing([found.widened(factor) for found in forecasts])
        share = size / (size + TOTALS_EVIDENCE_SHARE * self.evidence)
        path_sharing = self.path_sharing ** (1 - share) * wanted_sharing**share
        return Widening(factor, path_sharing, min(self.evidence + size, MOST_EVIDENCE))

    def _wanted_factor(self, forecasts: list[Forecast]) -> float:
        def coverage_at(factor: float) -> tuple[float, float]:
            return coverage_of([(*interval_of(found.widened(factor)), *truth_of(found)) for found in forecasts])

        strictly_inside, inside = coverage_at(self.factor)
        return self.factor if strictly_inside <= COVERAGE <= inside else factor_that_covers(coverage_at)

    def _wanted_sharing(self, forecasts: list[Forecast]) -> float:
        parts, at_bounds = [], []
        for found in forecasts:
            truth, observed = truth_of(found)
            parts.append(
                (found.coupling, found.head.errors(found.params, truth, found.scaling)[..., 0], observed[..., 0])
            )
            at_bounds.append(((truth <= found.inputs.lowest) | (truth >= found.inputs.highest))[observed])
        if forecasts[0].inputs.horizon == 1 or not torch.cat(at_bounds).float().mean() <= MOST_AT_BOUNDS:
            return self.path_sharing

        def coverage_at(factor: float) -> tuple[float, float]:
            totals = [paths.tied(factor).total_scores(scores, seen)[seen.any(dim=1)] for paths, scores, seen in parts]
            inside = float((torch.cat(totals).abs() < INTERVAL_SCORE).float().mean())
            return inside, inside

        return factor_that_covers(coverage_at)
