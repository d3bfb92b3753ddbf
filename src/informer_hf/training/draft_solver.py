"""Solves the linear draft on a set of windows, whole and with each stretch of time left out in turn."""

import math
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from informer_hf.data.windows import Windows
from informer_hf.model.configuration import InformerConfig
from informer_hf.training.ridge import Design, Ridge, naive_weights
from informer_hf.training.splits import Examples

MOST_WINDOWS, MOST_CELLS = 20_000, 70_000_000
FOLDS = 4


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
        self.design = Design.of(examples, windows, config)
        self.moments = self.design.moments()

    @cached_property
    def stretches(self) -> list[tuple[Tensor, Tensor]]:
        """The rows of each, and the moments without any horizon that overlaps theirs: all, if few others are left."""
        design, horizon, found = self.design, self.config.prediction_length, []
        for rows in design.steps.argsort(stable=True).chunk(FOLDS):
            first, last = design.steps[rows].aminmax()
            overlapping = (design.steps > first - horizon) & (design.steps < last + horizon)
            leaves_enough = overlapping.float().mean() < 0.75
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
    most = min(MOST_WINDOWS * min(3, examples.cutter.separate_targets), max(100, MOST_CELLS // cells))
    origins = replace(examples, context=config.draft_length).origins(whole_horizon=True)
    return (origins if len(origins) else examples.origins()).at_most(most)
