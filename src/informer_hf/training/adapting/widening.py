"""Calibration: a factor on the width of intervals and one on totals, from the evidence of this fit and earlier ones."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor

from informer_hf.model.forecast.forecast import Forecast
from informer_hf.training.adapting.evidence import window_losses
from informer_hf.training.calibration import COVERAGE, coverage_of, factor_that_covers, interval_of, truth_of

# In independent horizons: what the pretrained intervals count as, and those that a network has learned from the data.
PRETRAINED_EVIDENCE, LEARNED_EVIDENCE = 200.0, 20.0
TOTALS_EVIDENCE = 4.0  # totals move with only the root of their factor, so it has to move more freely
MOST_SEEN = 200.0  # so that old fits never drown out a lasting change
INTERVAL_SCORE = NormalDist().inv_cdf((1 + COVERAGE) / 2)
LARGEST_CHANGE, WAYPOINTS = 1.5, 5  # steps that ask for a larger change are those of an unusual time
MOST_AT_BOUNDS = 0.1  # a value on a bound has no score of its own, so totals are judged only with few of them


@dataclass
class Widening:
    factor: float = 1.0
    path_sharing: float = 1.0
    seen: float = 0.0  # the independent horizons that the factors rest on

    def updated(self, forecasts: list[Forecast], units: list[Tensor], size: float, is_learned: bool) -> Widening:
        """With the evidence of `forecasts` that had neither factor, and that amount to `size` independent horizons."""
        share = size / (size + self.seen + (LEARNED_EVIDENCE if is_learned else PRETRAINED_EVIDENCE))
        factor = self.factor ** (1 - share) * self._wanted_factor(forecasts, units) ** share
        wanted_sharing = self._wanted_sharing([found.widened(factor) for found in forecasts])
        share = size / (size + self.seen + TOTALS_EVIDENCE)
        path_sharing = self.path_sharing ** (1 - share) * wanted_sharing**share
        return Widening(factor, path_sharing, min(self.seen + size, MOST_SEEN))

    def _wanted_factor(self, forecasts: list[Forecast], units: list[Tensor]) -> float:
        """Toward the factor that covers, as far as the loss falls too. Some misses no width would catch."""

        def loss_at(factor: float) -> float:
            widened = [found.widened(factor) for found in forecasts]
            return float(torch.cat(list(map(window_losses, widened, units, strict=True))).mean())

        covering = np.clip(self._covering_factor(forecasts), self.factor / LARGEST_CHANGE, self.factor * LARGEST_CHANGE)
        return min(np.geomspace(self.factor, covering, WAYPOINTS).tolist(), key=loss_at)

    def _covering_factor(self, forecasts: list[Forecast]) -> float:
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
