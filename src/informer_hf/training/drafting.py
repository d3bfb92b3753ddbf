"""Chooses the linear draft's transform, look-back, prior and penalty out of sample, and measures its errors."""

import math
from copy import copy
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist

import torch
from torch import Tensor

from informer_hf.data.windows import Windows
from informer_hf.model.configuration import InformerConfig
from informer_hf.training.draft_solver import DraftChoice, DraftSolver, SolvedDraft, fitting_windows
from informer_hf.training.ridge import PENALTIES, DesignMatrix
from informer_hf.training.splits import Examples

FOLD_ROWS = 1500
TAIL_WEIGHT = 3  # a horizon in the validation tail counts as this many older ones
JUDGED_STEPS = 32
EXACT = 1e-3  # an error this small is rounding
POWERS = (1.0, 0.5, 0.25)
OUTLIER_LEVEL = 0.98  # errors above this quantile are cut to it
MIN_SPREAD_RATIO = 0.5  # of the spread to the mean error


@dataclass
class DraftFit:
    choice: DraftChoice
    solved: SolvedDraft
    errors: Tensor  # (windows, horizon): out of sample, in units of each window's seasonal scale, NaN where unobserved
    skill: float  # its error over the best naive forecast's
    effective_size: float  # how many independent horizons it was judged on

    @property
    def spread(self) -> Tensor:
        """(horizon, 1): the Normal scale whose 80% interval holds 80% of the errors."""
        sizes = self.errors.abs()
        shape = sizes.minimum(_quantile(sizes, OUTLIER_LEVEL)).nanmean(dim=0)
        shape = shape.nan_to_num(nan=float(shape.nan_to_num().max())).clamp(min=1e-4)
        # With few windows, one lucky step would get no spread; and errors do not fall as the horizon grows.
        shape = shape.maximum(shape.cumsum(dim=0) / torch.arange(1, len(shape) + 1))
        ratio = _quantile(sizes / shape, 0.8) / NormalDist().inv_cdf(0.9)
        return (shape * ratio.clamp(min=MIN_SPREAD_RATIO))[:, None]


def choose_draft(
    training: Examples,
    everything: Examples,
    selection: Windows,
    config: InformerConfig,
    fixed: set[str],
    earlier: Tensor | None = None,
) -> DraftFit:
    """`fixed` names the config's fields that are not to be chosen. With `earlier` weights, only a penalty is."""
    may_transform = config.nonnegative and config.head_class.allows_power_transform and "value_power" not in fixed
    windows = fitting_windows(training, config)
    # One tail is one season of one year, whose shocks all series share, so stretches of the past judge as well.
    use_folds = earlier is None
    in_tail = everything.independent_horizons(selection)
    in_folds = training.independent_horizons(windows) if use_folds else 0.0
    effective_size = in_tail + in_folds
    tail_share = TAIL_WEIGHT * in_tail / (TAIL_WEIGHT * in_tail + in_folds)
    margin = 1 + 0.25 / math.sqrt(effective_size) + 1.5 / effective_size
    best: tuple[float, DraftChoice, Search] | None = None
    naive = math.inf
    for power in POWERS if may_transform else [config.value_power]:
        solver = DraftSolver(training, windows, _with_power(config, power), earlier)
        search = Search(solver, DesignMatrix.of(everything, selection, solver.config), use_folds)
        shapes = _shapes(config, fixed) if best is None else [(best[1].look_back, best[1].covariates)]
        errors = search.errors(shapes, tail_share)
        naive = min(naive, *(error for choice, error in errors.items() if choice.penalty == math.inf))
        judged = {choice: error * margin ** choice.complexity(config.draft_length) for choice, error in errors.items()}
        choice = min(judged, key=judged.__getitem__)
        if best is not None and judged[choice] >= best[0]:
            break
        best, error = (judged[choice], choice, search), errors[choice]
    assert best is not None
    _, choice, search = best
    solved = search.solver.solved(choice)
    return DraftFit(choice, solved, search.residuals(choice, solved), error / naive, effective_size)


class Search:
    """Judges drafts of one transform on folds: each is the moments to fit on, and the rows to judge on."""

    def __init__(self, solver: DraftSolver, tail: DesignMatrix, use_folds: bool) -> None:
        self.solver, self.folds = solver, {0: (solver.moments, tail)}
        for number, (rows, moments) in enumerate(solver.stretches if use_folds else (), start=1):
            if moments is not solver.moments:
                self.folds[number] = moments, solver.design[rows[:: 1 + len(rows) // FOLD_ROWS]]

    def errors(self, shapes: list[tuple[int, bool]], tail_share: float) -> dict[DraftChoice, float]:
        """A geometric mean over the folds, so that one wild stretch cannot decide, and over two measures.

        The draft stands for both the median and the mean, so absolute and root squared errors count alike.
        """
        solver, config, others = self.solver, self.solver.config, len(self.folds) - 1
        shares = [tail_share, *[(1 - tail_share) / others] * others] if others else [1.0]
        steps = torch.linspace(0, config.prediction_length - 1, min(JUDGED_STEPS, config.prediction_length)).long()
        priors = self._priors()
        found: dict[DraftChoice, float] = {}
        for (look_back, covariates), ((moments, judged), share) in product(
            shapes, zip(self.folds.values(), shares, strict=True)
        ):
            ridge = solver.ridge(moments, look_back, covariates)
            for prior in priors:
                weights = ridge.weights(solver.prior(prior, ridge), PENALTIES, steps)
                errors = judged.errors(judged.x[:, ridge.columns] @ weights, steps, config.value_power)
                for penalty, (absolute, squared) in zip(PENALTIES, errors.tolist(), strict=True):
                    choice = DraftChoice(config.value_power, look_back, covariates, prior, penalty)
                    error = math.sqrt(absolute * math.sqrt(squared)) + EXACT
                    found[choice] = found.get(choice, 1.0) * error**share
        return found

    def _priors(self) -> list[str]:
        if self.solver.earlier is not None:
            return ["earlier"]
        return ["mean", "last", "seasonal"] if self.solver.season > 1 else ["mean", "last"]

    def residuals(self, choice: DraftChoice, solved: SolvedDraft) -> Tensor:
        columns, weights = self.solver.columns(choice.look_back, choice.covariates), [solved.weight, *solved.held_out]
        parts = [
            (judged.y - judged.x[:, columns] @ weights[number]).where(judged.observed, math.nan) / judged.seasonal_scale
            for number, (_, judged) in self.folds.items()
        ]
        return torch.cat(parts)


def _shapes(config: InformerConfig, fixed: set[str]) -> list[tuple[int, bool]]:
    longest, with_covariates = config.draft_length, config.draft_covariate_length > 0
    shorter = [] if "draft_length" in fixed else [longest // 2, longest // 4, longest // 8]
    shortest = max(4 * config.prediction_length, config.draft_covariate_length)
    look_backs = [longest, *(steps for steps in shorter if steps >= shortest)]
    options = [with_covariates] if "draft_covariate_length" in fixed else sorted({False, with_covariates})
    return list(product(look_backs, options))


def _with_power(config: InformerConfig, power: float) -> InformerConfig:
    config = copy(config)
    config.value_power = power
    return config


def _quantile(sizes: Tensor, level: float) -> Tensor:
    observed = sizes[~sizes.isnan()]
    return observed.kthvalue(math.ceil(level * len(observed))).values if len(observed) else sizes.new_ones(())
