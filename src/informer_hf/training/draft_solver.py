"""Solves the linear draft on a set of windows, whole and with each stretch of time left out in turn."""

import math
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from informer_hf.data.windows import Windows
from informer_hf.model.configuration import InformerConfig
from informer_hf.training.ridge import DesignMatrix, Ridge, naive_weights
from informer_hf.training.splits import Examples

MOST_WINDOWS, MOST_CELLS = 20_000, 70_000_000
FEWEST_WINDOWS = 100
MOST_COUNTED_TARGETS = 3  # each target brings its own allowance of windows, up to this many
FOLDS = 4
MAX_LEFT_OUT = 0.75  # the share of the rows that a fold may take away


@dataclass(frozen=True)
class DraftChoice:
    power: float
    look_back: int
    covariates: bool
    prior: str  # "mean", "last", "seasonal", or "earlier" for the draft of a model that is being fine-tuned
    penalty: float

    def complexity(self, longest: int) -> float:
        """Distance from repeating the last value. The best of many tries is lucky, so complexity must pay."""
        if self.penalty < math.inf:
            model = 1.0  # fitted weights
        elif self.prior != "last":
            model = 0.5  # another naive forecast
        else:
            model = 0.0
        transform = 0.4 * abs(math.log2(self.power))  # for each square root
        look_back = 0.5 if self.look_back < longest else 0.0
        return model + transform + look_back

    def applied_to(self, config: InformerConfig) -> InformerConfig:
        config = copy(config)
        config.value_power, config.draft_length = self.power, self.look_back
        config.draft_covariate_length = min(self.look_back, config.draft_covariate_length) if self.covariates else 0
        return config


@dataclass
class SolvedDraft:
    """A draft looks too good on its own windows, so the network learns to correct drafts that did not see them."""

    weight: Tensor  # (regressors, horizon)
    held_out: Tensor  # (stretches, regressors, horizon)
    starts: Tensor  # the first origin of each stretch

    def for_origins(self, steps: Tensor) -> tuple[Tensor, Tensor]:
        """The model's `held_out_drafts` for windows that start at these places in time."""
        return self.held_out, torch.bucketize(steps, self.starts[1:], right=True)


class DraftSolver:
    def __init__(self, examples: Examples, windows: Windows, config: InformerConfig, earlier: Tensor | None) -> None:
        self.config, self.earlier, self.season = config, earlier, examples.cutter.store.frequency.season
        self.design = DesignMatrix.of(examples, windows, config)
        self.moments = self.design.moments()

    @cached_property
    def stretches(self) -> list[tuple[Tensor, Tensor]]:
        """The rows of each, and the moments without any horizon that overlaps theirs: all, if few others are left."""
        design, horizon, found = self.design, self.config.prediction_length, []
        for rows in design.steps.argsort(stable=True).chunk(FOLDS):
            first, last = design.steps[rows].aminmax()
            overlapping = (design.steps > first - horizon) & (design.steps < last + horizon)
            leaves_enough = overlapping.float().mean() < MAX_LEFT_OUT
            found.append((rows, self.moments - design[overlapping].moments() if leaves_enough else self.moments))
        return found

    def solved(self, choice: DraftChoice) -> SolvedDraft:
        held_out = torch.stack([self.weight(moments, choice) for _, moments in self.stretches])
        starts = torch.stack([self.design.steps[rows[0]] for rows, _ in self.stretches])
        return SolvedDraft(self.weight(self.moments, choice), held_out, starts)

    def weight(self, moments: Tensor, choice: DraftChoice) -> Tensor:
        ridge = self.ridge(moments, choice.look_back, choice.covariates)
        return ridge.weight(self.prior(choice.prior, ridge), choice.penalty)

    def ridge(self, moments: Tensor, look_back: int, covariates: bool) -> Ridge:
        return Ridge(moments, self.columns(look_back, covariates), look_back)

    def columns(self, look_back: int, covariates: bool) -> slice:
        return slice(self.config.draft_length - look_back, None if covariates else self.config.draft_length)

    def prior(self, kind: str, ridge: Ridge) -> Tensor:
        if self.earlier is not None:
            return self.earlier
        return naive_weights(kind, ridge.look_back, len(ridge.gram), self.config.prediction_length, self.season)


def refit_draft(examples: Examples, config: InformerConfig, choice: DraftChoice, earlier: Tensor | None) -> SolvedDraft:
    """The chosen draft, solved on other windows. `config` already has the choice applied."""
    return DraftSolver(examples, fitting_windows(examples, config), config, earlier).solved(choice)


def fitting_windows(examples: Examples, config: InformerConfig) -> Windows:
    cells = (config.draft_length + config.prediction_length) * config.input_size
    useful = MOST_WINDOWS * min(MOST_COUNTED_TARGETS, examples.cutter.separate_targets)
    affordable = max(FEWEST_WINDOWS, MOST_CELLS // cells)
    most = min(useful, affordable)
    origins = replace(examples, context=config.draft_length).origins(whole_horizon=True)
    return (origins if len(origins) else examples.origins()).at_most(most)
