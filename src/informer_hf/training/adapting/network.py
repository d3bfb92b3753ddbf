"""Trains the adapter's network, and keeps as much of it as validation supports."""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.adapting.evidence import EXPECTED, UNEXPECTED, best_supported, damped, window_losses
from informer_hf.training.adapting.priors import Priors
from informer_hf.training.batches import hide_categories
from informer_hf.training.draft_solver import SolvedDraft
from informer_hf.training.loop import Loop, Phase, Progress, Validate, fingerprint_of
from informer_hf.training.optimizer import build_optimizer
from informer_hf.training.options import FitOptions
from informer_hf.training.schedules import Schedule
from informer_hf.training.splits import Examples

SHARES = (0.0, 0.35, 0.7, 1.0)
BATCH_CELLS, BATCH_SIZES = 1536, (8, 128)
BASE_STEPS, VIEWS = 60, 100  # a value is a label at most about this many times, or intervals get too narrow
MOST_STEPS, MOST_STEPS_WITH_COVARIATES = 500, 1400  # how covariates act together takes longer to learn
CHECKS, PATIENCE = 14, 3
LEARNING_RATE = 3e-3
REFIT_SHARE = 0.3  # of the steps and of the time limit
CHECKED_CELLS = 15_000
VALIDATION_NOISE = 0.05  # how much chance moves the loss of one horizon, between two states of one network
TRAINED_PARTS = ("adapter.", "model.embedder.", "model.dynamic_embedder.", "model.past_embedder.")


def freeze_pretrained(model: InformerForPrediction) -> None:
    for name, weight in model.named_parameters():
        weight.requires_grad_(name.startswith(TRAINED_PARTS))


def losses_of(
    model: InformerForPrediction, priors: Priors, examples: Examples, draft: SolvedDraft | None = None, stride: int = 1
) -> torch.Tensor:
    return torch.cat([window_losses(*pair) for pair in priors.forecasts(model, examples, draft, stride)])


def part_way(start: InformerForPrediction, trained: InformerForPrediction, share: float) -> InformerForPrediction:
    """The trained model with this share of the change in its output layer. From a zero start, that is its shrinkage."""
    if share == 0:
        return start
    mixed = deepcopy(trained)
    assert mixed.adapter is not None and start.adapter is not None  # noqa: PT018
    with torch.no_grad():
        for weight, first in zip(mixed.adapter.output.parameters(), start.adapter.output.parameters(), strict=True):
            weight.lerp_(first, 1 - share)
    return mixed


@dataclass
class NetworkRun:
    """What the two phases of training share. `examples` cut the past that the adapter reads."""

    examples: Examples
    splits: np.ndarray
    training: Priors
    validation: Priors
    validation_size: float
    options: FitOptions
    accelerator: Accelerator
    started: float

    @property
    def batch_size(self) -> int:
        fitting = 2 ** round(math.log2(BATCH_CELLS / self.examples.cutter.horizon))
        return self.options.batch_size or int(np.clip(fitting, *BATCH_SIZES))

    @property
    def steps(self) -> int:
        """Of both phases."""
        if self.options.max_steps is not None:
            return self.options.max_steps
        cutter = self.examples.cutter
        most = MOST_STEPS_WITH_COVARIATES if cutter.schema.roles.covariates else MOST_STEPS
        values = int(cutter.store.lengths.sum()) * cutter.separate_targets
        return min(most, BASE_STEPS + VIEWS * values // (self.batch_size * cutter.horizon))

    def select(
        self, start: InformerForPrediction, draft: SolvedDraft | None
    ) -> tuple[InformerForPrediction, Progress, float]:
        """A copy trained on what precedes the validation tail, the run's progress, and the share that is supported."""
        stride = math.ceil(len(self.validation) * self.examples.cutter.horizon / CHECKED_CELLS)

        def validate(model: InformerForPrediction) -> float:
            return float(losses_of(model, self.validation, self.examples, stride=stride).mean())

        budget = 1 - REFIT_SHARE if self.options.refit else 1.0
        schedule = Schedule(math.ceil(self.steps * budget), self._rate, 0.3 * self._rate)
        trained, early = deepcopy(start), self.examples.until(self.splits)
        progress = self._train("selection", trained, schedule, self.training, early, draft, validate, budget)
        models = {share: part_way(start, trained, share) for share in SHARES}
        losses = {share: damped(losses_of(model, self.validation, self.examples)) for share, model in models.items()}
        doubt = EXPECTED if self.examples.cutter.schema.roles.covariates else UNEXPECTED
        return trained, progress, best_supported(losses, self.validation_size, doubt)

    def refit(
        self, selected: InformerForPrediction, progress: Progress, draft: SolvedDraft | None
    ) -> tuple[InformerForPrediction, Progress]:
        """A copy that has gone on to train on the validation tail too."""
        steps = min(math.ceil(progress.best_step * REFIT_SHARE / (1 - REFIT_SHARE)), self.steps - progress.step)
        schedule = Schedule(steps, 0.5 * self._rate, 0.1 * self._rate, offset=progress.step)
        refitted, both = deepcopy(selected), self.training + self.validation
        return refitted, self._train("refit", refitted, schedule, both, self.examples, draft, None, 1.0)

    @property
    def _rate(self) -> float:
        return self.options.learning_rate or LEARNING_RATE

    def _train(
        self,
        name: str,
        model: InformerForPrediction,
        schedule: Schedule,
        priors: Priors,
        examples: Examples,
        draft: SolvedDraft | None,
        validate: Validate | None,
        time_share: float,
    ) -> Progress:
        options, size = self.options, math.ceil(self.batch_size / self.accelerator.num_processes)

        def batches(step: int, rng: np.random.Generator) -> dict[str, Any]:
            return hide_categories(priors.batch(examples, rng.integers(len(priors), size=size), draft), rng)

        phase = Phase(name, schedule, batches, validate, VALIDATION_NOISE / math.sqrt(self.validation_size))
        phase.steps_between_checks, phase.patience = math.ceil(max(schedule.steps / CHECKS, 10)), PATIENCE
        phase.deadline = self.started + time_share * (options.time_limit or math.inf)
        if options.checkpoint_dir:
            phase.fingerprint = fingerprint_of(examples, model, schedule, self.batch_size, options, self.accelerator)
        freeze_pretrained(model)
        progress = Loop(model, build_optimizer(model), phase, options, self.accelerator).run()
        model.requires_grad_()
        return progress
