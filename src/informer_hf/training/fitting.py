"""A whole fit: solve the draft, train and select, calibrate, then train on the newest data too."""

import hashlib
import math
import time
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast, broadcast_object_list

from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore
from informer_hf.data.windows import WindowCutter
from informer_hf.evaluation.baselines import draft_alone, seasonal_naive
from informer_hf.evaluation.forecasting import model_forecasts
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.batches import RandomBatches
from informer_hf.training.calibration import Validation, calibrate, choose_kept_share
from informer_hf.training.drafting import DraftChoice, DraftFit, choose_draft, refit_draft
from informer_hf.training.growing import grown
from informer_hf.training.loop import Loop, Phase, Progress
from informer_hf.training.options import FitOptions, default_accelerator
from informer_hf.training.recipe import derive_budget, derive_config
from informer_hf.training.report import FitReport
from informer_hf.training.schedules import Schedule
from informer_hf.training.splits import Examples, error_units, training_lengths, validation_windows

SELECTION_SHARE = 0.7  # of the steps and of the time limit; the refit gets the rest
FINE_TUNING_RATE, UPDATE_STEPS = 0.3, 200


class Fit:
    """One run. With a `base` model, it continues from a copy of those weights."""

    def __init__(
        self,
        store: SeriesStore,
        schema: Schema,
        horizon: int,
        overrides: dict[str, Any],
        options: FitOptions,
        base: InformerForPrediction | None = None,
    ) -> None:
        self.started, self.options, self.base = time.monotonic(), options, base
        self.accelerator = options.accelerator or default_accelerator()
        self.store, self.schema, self.fixed = store, schema, set(overrides)
        splits = training_lengths(store, schema, horizon, options.validation_length)
        schema.record_training(store.keys, store.first_steps + store.lengths)
        self.config = derive_config(store.until(splits), schema, horizon, overrides) if base is None else base.config
        units = error_units(store.until(splits))
        if base is None and self.config.default_scale is None:
            self.config.default_scale = float(np.quantile(units, 0.1))
        self.everything = Examples(
            WindowCutter.for_config(store, schema, self.config), units, self.config.context_length
        )
        self.training = self.everything.until(splits)
        self.selection, self.calibration = validation_windows(self.everything, splits)
        self.validates = base is None or (store.lengths - splits).sum() >= 0.5 * horizon * len(store)

    def run(self) -> tuple[InformerForPrediction, FitReport]:
        device = self.accelerator.device
        with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
            torch.manual_seed(self.options.seed)
            draft = self._choose_draft() if self.config.draft_length and self.validates else None
            self.model = self._build(draft).to(device)
            report = FitReport(self._data_shape(), {})
            progress = self._select(draft, report) if self.validates else Progress()
            refit_steps = self._refit(draft, progress) if self.options.refit or not self.validates else 0
        for tensor in self.model.requires_grad_().state_dict().values():
            broadcast(tensor)
        report.recipe = self._recipe(draft) | {"steps": progress.best_step, "refit_steps": refit_steps}
        report.stopped, report.seconds = progress.stopped, time.monotonic() - self.started
        return self.model.eval(), report

    def _choose_draft(self) -> DraftFit:
        fixed = self.fixed if self.base is None else {"value_power", "draft_length", "draft_covariate_length"}
        draft = choose_draft(self.training, self.everything, self.selection, self.config, fixed, self._earlier_draft)
        return broadcast_object_list([draft])[0]

    def _build(self, draft: DraftFit | None) -> InformerForPrediction:
        if self.base is None:
            model = InformerForPrediction(self.config if draft is None else draft.choice.applied_to(self.config))
        else:
            model = grown(self.base, self.schema, self.store)
        self.config = model.config
        cutter = replace(self.everything.cutter, past_length=model.config.past_length)
        self.everything = replace(self.everything, cutter=cutter)
        self.training = self.everything.until(self.training.cutter.store.lengths)
        if draft is not None and model.model.draft is not None and model.calibration is not None:
            model.model.draft.weight.copy_(draft.weight)
            if self.base is None:
                model.calibration.spread.copy_(draft.spread)
        model.get_encoder().requires_grad_(not self.options.freeze_encoder)
        self.budget = derive_budget(model.config, len(self.training.origins()))
        return model.eval()

    def _select(self, draft: DraftFit | None, report: FitReport) -> Progress:
        model, options, device = self.model, self.options, self.accelerator.device
        selection = Validation(self.everything, self.selection, device)
        steps = self.budget.steps if options.max_steps is None else options.max_steps
        share = SELECTION_SHARE if options.refit else 1.0
        curricula = (options.initial_context_length, options.initial_sampling_factor)
        schedule = Schedule(math.ceil(steps * share), self._rate, self._rate * 0.3, 0, *curricula)
        progress = self._train("selection", schedule, self.training, selection, share)
        if model.calibration is not None:
            if draft is not None:
                choose_kept_share(model, selection)
            calibrate(model, Validation(self.everything, self.calibration, device), draft and draft.errors)
            broadcast(model.calibration.kept_share)
        self._judge(draft, report)
        return progress

    def _refit(self, draft: DraftFit | None, selected: Progress) -> int:
        model, most = self.model, self.options.max_steps
        if model.model.draft is not None and draft is not None:
            model.model.draft.weight.copy_(refit_draft(self.everything, self.config, draft.choice, self._earlier_draft))
        if model.calibration is not None and not model.calibration.kept_share.any():
            return 0
        if self.validates:
            steps = math.ceil(selected.best_step * (1 - SELECTION_SHARE) / SELECTION_SHARE)
            steps = steps if most is None else min(steps, most - selected.step)
        else:
            steps = min(UPDATE_STEPS, self.budget.steps) if most is None else most
        schedule = Schedule(steps, self._rate * 0.6, 0.0, offset=selected.step)
        fitted = deepcopy(model.calibration)
        progress = self._train("refit", schedule, self.everything, None, 1.0)
        model.calibration, selected.stopped = fitted, progress.stopped or selected.stopped
        return progress.best_step

    def _train(
        self, name: str, schedule: Schedule, examples: Examples, selection: Validation | None, share: float
    ) -> Progress:
        """The network always trains as if all of it were kept, at its own spread."""
        model, options = self.model, self.options
        if model.calibration is not None:
            model.calibration.kept_share.fill_(1)
            model.calibration.widening.fill_(1)
        size = math.ceil((options.batch_size or self.budget.batch_size) / self.accelerator.num_processes)
        deadline = self.started + share * (options.time_limit or math.inf)
        fingerprint = self._fingerprint(schedule, size) if options.checkpoint_dir else ""
        phase = Phase(
            name, schedule, RandomBatches(examples, size), selection and selection.loss, deadline, fingerprint
        )
        return Loop(model, phase, options, self.accelerator).run()

    def _judge(self, draft: DraftFit | None, report: FitReport) -> None:
        cutter, windows = self.everything.cutter, self.calibration
        truth, units = cutter.truth(windows), cutter.of_target(self.everything.units, windows)
        medians = {"model": model_forecasts(self.model, cutter, windows, [0.5])}
        if draft is not None:
            medians["draft_alone"] = model_forecasts(draft_alone(self.model), cutter, windows, [0.5])
        medians["seasonal_naive"] = seasonal_naive(cutter, windows, [0.5], self.everything.units)
        for name, found in medians.items():
            errors = (np.abs(found.quantiles[:, 0] - truth) / units[:, None])[~np.isnan(truth)]
            report.validation[name] = float(errors.mean()) if errors.size else 0.0
        errors = report.validation
        # The draft's error was measured on far more windows than the tail holds.
        reference, skill = ("seasonal_naive", 1.0) if draft is None else ("draft_alone", draft.skill)
        report.error_over_naive = skill * (errors["model"] / errors[reference] if errors[reference] else 1.0)

    @property
    def _rate(self) -> float:
        return self.options.learning_rate or self.budget.learning_rate * (FINE_TUNING_RATE if self.base else 1)

    @property
    def _earlier_draft(self) -> torch.Tensor | None:
        return None if self.base is None or self.base.model.draft is None else self.base.model.draft.weight.cpu()

    def _fingerprint(self, schedule: Schedule, batch_size: int) -> str:
        accelerator, store = self.accelerator, self.store
        run = (
            self.options.seed,
            self.options.freeze_encoder,
            accelerator.num_processes,
            accelerator.gradient_accumulation_steps,
        )
        digest = hashlib.sha256(repr((run, schedule, batch_size, self.config.to_json_string(), self.schema)).encode())
        for array in (
            self.training.cutter.store.lengths,
            store.values,
            store.known_reals,
            store.known_codes,
            store.past_reals,
            store.past_codes,
        ):
            digest.update(np.ascontiguousarray(array).ravel().data)
        return digest.hexdigest()

    def _data_shape(self) -> dict[str, Any]:
        store = self.store
        return {
            "series": len(store),
            "targets": store.values.shape[1],
            "frequency": str(store.frequency),
            "steps": int(store.lengths.sum()),
            "longest_series": int(store.lengths.max()),
        }

    def _recipe(self, draft: DraftFit | None) -> dict[str, Any]:
        config: InformerConfig = self.config
        recipe = {
            "context": config.context_length,
            "patch": config.patch_length,
            "width": config.d_model,
            "head": config.distribution_output,
            "value_power": config.value_power,
        }
        if draft is not None:
            choice: DraftChoice = draft.choice
            recipe |= {
                "draft_look_back": choice.look_back,
                "draft_prior": choice.prior,
                "draft_penalty": str(choice.penalty),
            }
        if (fitted := self.model.calibration) is not None:
            correction, spread = fitted.kept_share.tolist()
            recipe |= {"kept_correction": correction, "kept_spread": spread, "widening": float(fitted.widening)}
        return recipe | {"batch_size": self.options.batch_size or self.budget.batch_size}
