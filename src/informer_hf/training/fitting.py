"""A fit from scratch: solve the draft, train and select, calibrate, then train on the newest data too."""

import math
import time
import warnings
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast, broadcast_object_list

from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore
from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.evaluation.baselines import draft_alone
from informer_hf.evaluation.metrics import WQL_LEVELS
from informer_hf.inference.forecasts import model_forecasts
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.batches import RandomBatches
from informer_hf.training.calibration import Validation, calibrate, carry_calibration, choose_shrinkage
from informer_hf.training.draft_solver import SolvedDraft, refit_draft
from informer_hf.training.drafting import DraftFit, choose_draft
from informer_hf.training.loop import Loop, Phase, Progress, Validate, fingerprint_of
from informer_hf.training.optimizer import build_optimizer
from informer_hf.training.options import FitOptions, with_accelerator
from informer_hf.training.recipe import derive_budget, derive_config
from informer_hf.training.report import FitReport, data_shape, recipe_of
from informer_hf.training.resizing import pass_on, resize_embeddings
from informer_hf.training.schedules import Schedule
from informer_hf.training.splits import Examples, training_lengths, validation_windows

SELECTION_SHARE = 0.65  # of the steps and of the time limit; the refit gets the rest
VALIDATION_NOISE = 0.05  # how much chance moves the loss of one horizon, between two states of one network
FINE_TUNING_RATE, UPDATE_STEPS = 0.3, 200


class Fit:
    """One run. `options` are `with_accelerator`.

    With a `base` model, it continues from a copy of those weights. A `donor`, from another table, gives its layers.
    """

    def __init__(
        self,
        store: SeriesStore,
        schema: Schema,
        horizon: int,
        overrides: dict[str, Any],
        options: FitOptions,
        base: InformerForPrediction | None = None,
        donor: InformerForPrediction | None = None,
    ) -> None:
        self.started, self.options, self.donor = time.monotonic(), options, donor
        assert options.accelerator is not None
        self.accelerator = options.accelerator
        self.store, self.schema, self.fixed = store, schema, set(overrides)
        splits = training_lengths(store, schema, horizon, options.validation_length)
        schema.record_training(store.keys, store.first_steps + store.lengths)
        self.base = None if base is None else resize_embeddings(base, schema, store)
        # The draft of a model that is being fine-tuned is the prior of the new one.
        self._earlier_draft = None if base is None or base.model.draft is None else base.model.draft.weight.cpu()
        self.config = self.base.config if self.base else derive_config(store, splits, schema, horizon, overrides)
        self.everything = Examples.of(store, schema, self.config, splits)
        if base is None and self.config.default_scale is None:
            self.config.default_scale = float(np.quantile(self.everything.units, 0.1))
        self.training = self.everything.until(splits)
        self.selection, self.calibration = validation_windows(self.everything, splits)
        self.validates = base is None or (store.lengths - splits).sum() >= 0.5 * horizon * len(store)

    def run(self) -> tuple[InformerForPrediction, FitReport]:
        device = self.accelerator.device
        with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
            torch.manual_seed(self.options.seed)
            draft = self._choose_draft() if self.config.draft_length and self.validates else None
            self.model = self._build(draft).to(device)
            self._use(None if draft is None else draft.solved)
            report = FitReport(data_shape(self.store), {}, used=["a network trained on these series alone"])
            if self.validates:
                progress = self._select()
                shrinkage, fitted = self._calibrated(draft)
                self._score(fitted, report)
            else:  # what an earlier validation left out stays out
                progress, shrinkage, fitted = Progress(), self.model.parameter_projection.in_use(), deepcopy(self.model)
            refit_steps = 0
            if self.options.refit or not self.validates:
                refit_steps = self._refit(draft, progress, shrinkage)
                carry_calibration(fitted, self.model, self.selecting if self.validates else None)
                fitted = self.model
        for tensor in fitted.requires_grad_().state_dict().values():
            broadcast(tensor)
        steps = {"batch_size": self._batch_size, "steps": progress.best_step, "refit_steps": refit_steps}
        report.recipe = recipe_of(fitted, None if draft is None else draft.choice, shrinkage) | steps
        report.stopped, report.seconds = progress.stopped, time.monotonic() - self.started
        return fitted.eval(), report

    def _score(self, fitted: InformerForPrediction, report: FitReport) -> None:
        models = {"model": fitted} | ({"draft_alone": draft_alone(fitted)} if self.config.draft_length else {})
        score_models(report, models, self.training, self.everything, self.calibration)

    def _choose_draft(self) -> DraftFit:
        fixed = self.fixed if self.base is None else {"value_power", "draft_length", "draft_covariate_length"}
        draft = choose_draft(self.training, self.everything, self.selection, self.config, fixed, self._earlier_draft)
        return broadcast_object_list([draft])[0]

    def _build(self, draft: DraftFit | None) -> InformerForPrediction:
        model = self.base or InformerForPrediction(
            self.config if draft is None else draft.choice.applied_to(self.config)
        )
        if self.donor is not None:
            pass_on(self.donor, model)
        self.config = model.config
        cutter = replace(self.everything.cutter, past_length=model.config.past_length)
        self.everything = replace(self.everything, cutter=cutter)
        self.training = self.everything.until(self.training.cutter.store.lengths)
        if draft is not None and model.calibration is not None and self.base is None:
            model.calibration.spread.copy_(draft.spread)
        model.get_encoder().requires_grad_(not self.options.freeze_encoder)
        self.budget = derive_budget(model.config, len(self.training.origins()))
        return model.eval()

    def _use(self, solved: SolvedDraft | None) -> None:
        self.solved, linear = solved, self.model.model.draft
        if solved is not None and linear is not None:
            linear.weight.copy_(solved.weight)
            solved.held_out = solved.held_out.to(self.accelerator.device)

    def _select(self) -> Progress:
        options = self.options
        self.selecting = Validation(self.everything, self.selection, self.accelerator.device)
        steps = self.budget.steps if options.max_steps is None else options.max_steps
        share = SELECTION_SHARE if options.refit else 1.0
        curricula = (options.initial_context_length, options.initial_sampling_factor)
        schedule = Schedule(math.ceil(steps * share), self._rate, self._rate * 0.3, 0, *curricula)
        return self._train("selection", schedule, self.training, self.selecting.loss, share)

    def _calibrated(self, draft: DraftFit | None) -> tuple[tuple[float, float], InformerForPrediction]:
        """The shrinkage, and a copy of the model with that and its calibration applied."""
        fitted = deepcopy(self.model)
        shrinkage = (
            (1.0, 1.0) if draft is None else broadcast_object_list([choose_shrinkage(fitted, self.selecting)])[0]
        )
        fitted.parameter_projection.shrink(*shrinkage)
        if fitted.calibration is not None:
            calibrate(fitted, Validation(self.everything, self.calibration, fitted.device), draft, max(shrinkage))
        return shrinkage, fitted

    def _refit(self, draft: DraftFit | None, selected: Progress, shrinkage: tuple[float, float]) -> int:
        most = self.options.max_steps
        if draft is not None:
            self._use(refit_draft(self.everything, self.config, draft.choice, self._earlier_draft))
        if self.validates:
            steps = math.ceil(selected.best_step * (1 - SELECTION_SHARE) / SELECTION_SHARE)
            steps = steps if most is None else min(steps, most - selected.step)
        else:
            steps = min(UPDATE_STEPS, self.budget.steps) if most is None else most
        schedule = Schedule(steps * any(shrinkage), self._rate * 0.7, self._rate * 0.1, offset=selected.step)
        progress = self._train("refit", schedule, self.everything, None, 1.0)
        self.model.parameter_projection.shrink(*shrinkage)
        selected.stopped = progress.stopped or selected.stopped
        return progress.best_step

    def _train(
        self, name: str, schedule: Schedule, examples: Examples, validate: Validate | None, time_share: float
    ) -> Progress:
        options = self.options
        if self.model.calibration is not None:
            self.model.calibration.widening.fill_(1)
        size = math.ceil(self._batch_size / self.accelerator.num_processes)
        batches = RandomBatches(examples, size, self.config, self.solved)
        deadline = self.started + time_share * (options.time_limit or math.inf)
        fingerprint = ""
        if options.checkpoint_dir:
            fingerprint = fingerprint_of(
                self.training, self.model, schedule, self._batch_size, options, self.accelerator
            )
        noise = VALIDATION_NOISE / math.sqrt(self.selecting.effective_size) if validate else 0.0
        phase = Phase(name, schedule, batches, validate, noise, deadline, fingerprint)
        return Loop(self.model, build_optimizer(self.model), phase, options, self.accelerator).run()

    @property
    def _batch_size(self) -> int:
        return self.options.batch_size or self.budget.batch_size

    @property
    def _rate(self) -> float:
        return self.options.learning_rate or self.budget.learning_rate * (FINE_TUNING_RATE if self.base else 1)


def score_models(
    report: FitReport, models: dict[str, InformerForPrediction], early: Examples, examples: Examples, windows: Windows
) -> None:
    """Fills in the report's figures for the "model" and any others. `early` ends where the `windows` begin."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they concern real forecasts
        found = {name: model_forecasts(model, examples.cutter, windows, WQL_LEVELS) for name, model in models.items()}
    has_intervals = models["model"].config.head_class.has_intervals
    report.score(found, early, examples, windows, examples.independent_horizons(windows), has_intervals)


def linear_baseline(
    model: InformerForPrediction, cutter: WindowCutter, history: SeriesStore
) -> tuple[InformerForPrediction, WindowCutter]:
    """The model's own draft or, if it has none, one fitted to `history`; with a cutter of its windows."""
    if model.config.draft_length:
        return draft_alone(model), cutter
    schema = replace(cutter.schema, series=[], trained_until=[])
    with with_accelerator(FitOptions(max_steps=0, verbose=False), alone=True) as options:
        fitted, _ = Fit(history, schema, cutter.horizon, {}, options).run()
    return fitted, WindowCutter.for_config(cutter.store, schema, fitted.config)
