"""Chooses the linear draft's transform, look-back, prior and penalty out of sample, and measures its errors."""

import math
from copy import copy
from dataclasses import dataclass, replace
from itertools import product
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor

from informer_hf.data.windows import Windows
from informer_hf.model.configuration import InformerConfig
from informer_hf.training.ridge import PENALTIES, Design, Ridge, naive_weights
from informer_hf.training.splits import Examples

MOST_WINDOWS, MOST_CELLS = 20_000, 70_000_000
# Series share their shocks. So unless validation spans this many horizons of time, stretches of the training
# data take turns as well.
ENOUGH_HORIZONS, FOLDS, FOLD_ROWS = 40, 4, 1500
TAIL_WEIGHT = 3  # a horizon in the validation tail counts as this many older ones
JUDGED_STEPS = 32
EXACT = 1e-3  # an error this small is rounding
POWERS = (1.0, 0.5, 0.25)


@dataclass(frozen=True)
class DraftChoice:
    power: float
    look_back: int
    covariates: bool
    prior: str  # "mean", "last", "seasonal", or "earlier" for the draft of a model that is being fine-tuned
    penalty: float

    def boldness(self, longest: int) -> float:
        """The best of many tries is flattered by luck, so each step away from the plainest must win by more."""
        fitted = 1.0 if self.penalty < math.inf else 0.5 * (self.prior != "last")
        return fitted + 0.4 * abs(math.log2(self.power)) + 0.5 * (self.look_back < longest)

    def applied_to(self, config: InformerConfig) -> InformerConfig:
        config = copy(config)
        config.value_power, config.draft_length = self.power, self.look_back
        config.draft_covariate_length = min(self.look_back, config.draft_covariate_length) * self.covariates
        return config


@dataclass
class DraftFit:
    choice: DraftChoice
    weight: Tensor
    errors: Tensor  # (windows, horizon): out of sample, in units of each window's roughness, NaN where unobserved
    skill: float  # its error over the best naive forecast's
    evidence: float  # how many independent horizons it was judged on

    @property
    def spread(self) -> Tensor:
        """(horizon, 1): the Normal scale whose 80% interval holds 80% of the errors."""
        sizes = self.errors.abs()
        shape = sizes.minimum(_quantile(sizes, 0.98)).nanmean(dim=0)
        shape = shape.nan_to_num(nan=float(shape.nan_to_num().max())).clamp(min=1e-4)
        # With few windows, one lucky step would get no spread; and errors do not fall as the horizon grows.
        shape = shape.maximum(shape.cumsum(dim=0) / torch.arange(1, len(shape) + 1))
        return (shape * (_quantile(sizes / shape, 0.8) / NormalDist().inv_cdf(0.9)).clamp(min=0.5))[:, None]


def choose_draft(
    training: Examples,
    everything: Examples,
    selection: Windows,
    config: InformerConfig,
    fixed: set[str],
    earlier: Tensor | None = None,
) -> DraftFit:
    """`fixed` names the config's fields that are not to be chosen. With `earlier` weights, only a penalty is."""
    may_transform = config.nonnegative and config.distribution_output == "quantile" and "value_power" not in fixed
    windows = _fitting_windows(training, config)
    steps = everything.cutter.store.first_steps[selection.series] + selection.origins
    use_folds = len(np.unique(steps // config.prediction_length)) < ENOUGH_HORIZONS and earlier is None
    in_tail, in_folds = everything.independent_horizons(selection), use_folds * training.independent_horizons(windows)
    evidence, tail_share = in_tail + in_folds, TAIL_WEIGHT * in_tail / (TAIL_WEIGHT * in_tail + in_folds)
    margin = 1 + 0.25 / math.sqrt(evidence) + 1.5 / evidence
    best: tuple[float, DraftChoice, Search] | None = None
    naive = math.inf
    for power in POWERS if may_transform else [config.value_power]:
        search = Search(training, everything, windows, selection, _with_power(config, power), use_folds, earlier)
        shapes = _shapes(config, fixed) if best is None else [(best[1].look_back, best[1].covariates)]
        errors = search.errors(shapes, tail_share)
        naive = min(naive, *(error for choice, error in errors.items() if choice.penalty == math.inf))
        judged = {choice: error * margin ** choice.boldness(config.draft_length) for choice, error in errors.items()}
        choice = min(judged, key=judged.__getitem__)
        if best is not None and judged[choice] >= best[0]:
            break
        best, error = (judged[choice], choice, search), errors[choice]
    assert best is not None
    _, choice, search = best
    weight = search.solve(search.folds[0][0], choice)
    return DraftFit(choice, weight, search.residuals(choice), error / naive, evidence)


def refit_draft(examples: Examples, config: InformerConfig, choice: DraftChoice, earlier: Tensor | None) -> Tensor:
    """The chosen draft, solved on other windows. `config` already has the choice applied."""
    moments = Design.of(examples, _fitting_windows(examples, config), config).moments()
    ridge = Ridge(moments, slice(None), choice.look_back)
    season = examples.cutter.store.frequency.season
    return ridge.weights(_prior(choice.prior, ridge, config, season, earlier), [choice.penalty])[0]


class Search:
    """Folds of one transform: each is the moments to fit on, and the rows to judge on."""

    def __init__(
        self,
        training: Examples,
        everything: Examples,
        windows: Windows,
        selection: Windows,
        config: InformerConfig,
        use_folds: bool,
        earlier: Tensor | None,
    ) -> None:
        self.config, self.earlier, self.season = config, earlier, training.cutter.store.frequency.season
        design = Design.of(training, windows, config)
        moments = design.moments()
        self.folds = [(moments, Design.of(everything, selection, config))]
        for rows in design.steps.argsort(stable=True).chunk(FOLDS) if use_folds else ():
            first, last = design.steps[rows].aminmax()
            overlapping = (design.steps > first - config.prediction_length) & (
                design.steps < last + config.prediction_length
            )
            if overlapping.float().mean() < 0.75:
                self.folds.append(
                    (moments - design[overlapping].moments(), design[rows[:: 1 + len(rows) // FOLD_ROWS]])
                )

    def errors(self, shapes: list[tuple[int, bool]], tail_share: float) -> dict[DraftChoice, float]:
        """A geometric mean over the folds, so that one wild stretch cannot decide, and over two measures.

        The draft stands for both the median and the mean, so absolute and root squared errors count alike.
        """
        config, others = self.config, len(self.folds) - 1
        shares = [tail_share, *[(1 - tail_share) / others] * others] if others else [1.0]
        steps = torch.linspace(0, config.prediction_length - 1, min(JUDGED_STEPS, config.prediction_length)).long()
        priors = ["earlier"] if self.earlier is not None else ["mean", "last", "seasonal"][: 2 + (self.season > 1)]
        found: dict[DraftChoice, float] = {}
        for (look_back, covariates), ((moments, judged), share) in product(
            shapes, zip(self.folds, shares, strict=True)
        ):
            ridge = self._ridge(moments, look_back, covariates)
            for prior in priors:
                weights = ridge.weights(_prior(prior, ridge, config, self.season, self.earlier), PENALTIES, steps)
                errors = judged.errors(judged.x[:, ridge.columns] @ weights, steps, config.value_power)
                for penalty, (absolute, squared) in zip(PENALTIES, errors.tolist(), strict=True):
                    choice = DraftChoice(config.value_power, look_back, covariates, prior, penalty)
                    error = math.sqrt(absolute * math.sqrt(squared)) + EXACT
                    found[choice] = found.get(choice, 1.0) * error**share
        return found

    def solve(self, moments: Tensor, choice: DraftChoice) -> Tensor:
        ridge = self._ridge(moments, choice.look_back, choice.covariates)
        return ridge.weights(_prior(choice.prior, ridge, self.config, self.season, self.earlier), [choice.penalty])[0]

    def residuals(self, choice: DraftChoice) -> Tensor:
        columns = self._columns(choice.look_back, choice.covariates)
        parts = [
            (judged.y - judged.x[:, columns] @ self.solve(moments, choice)).where(judged.observed, math.nan)
            / judged.roughness
            for moments, judged in self.folds
        ]
        return torch.cat(parts)

    def _ridge(self, moments: Tensor, look_back: int, covariates: bool) -> Ridge:
        return Ridge(moments, self._columns(look_back, covariates), look_back)

    def _columns(self, look_back: int, covariates: bool) -> slice:
        return slice(self.config.draft_length - look_back, None if covariates else self.config.draft_length)


def _shapes(config: InformerConfig, fixed: set[str]) -> list[tuple[int, bool]]:
    longest, with_covariates = config.draft_length, config.draft_covariate_length > 0
    shorter = [] if "draft_length" in fixed else [longest // 2, longest // 4, longest // 8]
    shortest = max(4 * config.prediction_length, config.draft_covariate_length)
    look_backs = [longest, *(steps for steps in shorter if steps >= shortest)]
    options = [with_covariates] if "draft_covariate_length" in fixed else sorted({False, with_covariates})
    return list(product(look_backs, options))


def _prior(kind: str, ridge: Ridge, config: InformerConfig, season: int, earlier: Tensor | None) -> Tensor:
    if earlier is not None:
        return earlier
    return naive_weights(kind, ridge.look_back, len(ridge.gram), config.prediction_length, season)


def _with_power(config: InformerConfig, power: float) -> InformerConfig:
    config = copy(config)
    config.value_power = power
    return config


def _fitting_windows(examples: Examples, config: InformerConfig) -> Windows:
    cells = (config.draft_length + config.prediction_length) * config.input_size
    most = min(MOST_WINDOWS * min(3, examples.cutter.separate_targets), max(100, MOST_CELLS // cells))
    origins = replace(examples, context=config.draft_length).origins(whole_horizon=True)
    return (origins if len(origins) else examples.origins()).at_most(most)


def _quantile(sizes: Tensor, level: float) -> Tensor:
    observed = sizes[~sizes.isnan()]
    return observed.kthvalue(math.ceil(level * len(observed))).values if len(observed) else sizes.new_ones(())
