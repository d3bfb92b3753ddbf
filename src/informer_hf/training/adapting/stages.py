"""A fit that starts from the pretrained forecast. Each stage adds one thing, if unseen steps gain by it."""

import math
import time
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast

from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.adapting.correction import adapter_stage, network_run, network_stage
from informer_hf.training.adapting.effects import effects_stage
from informer_hf.training.adapting.job import Job, Learned, is_tuned
from informer_hf.training.adapting.outliers import without_wild_values
from informer_hf.training.adapting.scoring import calibration_stage, used_parts
from informer_hf.training.adapting.shapes import general_model, with_adapter, with_features
from informer_hf.training.adapting.tuning import LONG_DATA, tuning_stage, tuning_steps
from informer_hf.training.adapting.widening import Widening
from informer_hf.training.recipe import BOUND_FIELDS, derive_config
from informer_hf.training.report import FitReport, data_shape
from informer_hf.training.resizing import resize_embeddings
from informer_hf.training.splits import SHORTEST_HISTORY, trained_lengths, training_lengths

# What is worth trying, in observed steps and in horizons: effects of dates, and an adapter without and with covariates.
STEPS_FOR_DATES = 400
PLAIN_ADAPTER_NEEDS, COVARIATE_ADAPTER_NEEDS = LONG_DATA, (300, 20)
REGROWTH = 2  # with this many times the data that it learned from, a model starts again from the pretrained one
UPDATE_HORIZONS = 2  # of new steps in each series; fewer wait for the next update


def adapt(
    start: InformerForPrediction,
    job: Job,
    overrides: dict[str, Any],
    earlier: FitReport | None,
    trainable: bool = False,
) -> tuple[InformerForPrediction, FitReport]:
    """`start` mixes drafts, and was fitted to this schema if it has `effects`.

    With `trainable`, the result has an adapter whatever the evidence, for a training loop of the user's own.
    """
    device, recipe = job.accelerator.device, earlier.recipe if earlier else {}
    bounds = {name: overrides.get(name, getattr(start.config, name)) for name in BOUND_FIELDS}
    has_outgrown = job.options.max_steps != 0 and job.steps >= REGROWTH * recipe.get("learned_from", math.inf)
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        torch.manual_seed(job.options.seed)
        if start.config.effects is None or has_outgrown or trainable:
            general = general_model(start, job.horizon).to(device)
            model, report = first_fit(general, job, bounds, trainable)
        else:
            model, report = update(resize_embeddings(start, job.schema, job.store).to(device), job, earlier)
    for tensor in model.state_dict().values():
        broadcast(tensor)
    report.seconds = time.monotonic() - job.started
    return model, report


def first_fit(
    general: InformerForPrediction, job: Job, bounds: dict[str, Any], trainable: bool
) -> tuple[InformerForPrediction, FitReport]:
    schema, options = job.schema, job.options
    schema.series, schema.trained_until = [], []
    splits = training_lengths(job.store, schema, job.horizon, options.validation_length)
    own = derive_config(job.store, np.maximum(splits, 1), schema, job.horizon, {})
    own_schema = copy(schema)
    model = with_features(general, job.store, schema, own)
    store, notes = without_wild_values(model, job.store, schema)
    job = replace(job, store=store)

    has_covariates = bool(schema.roles.covariates or schema.holidays)
    adapter_needs = COVARIATE_ADAPTER_NEEDS if has_covariates else PLAIN_ADAPTER_NEEDS
    learned = Learned(model, model)
    if has_covariates or job.steps >= STEPS_FOR_DATES or trainable:
        learned = effects_stage(model, job, splits)
    steps_to_tune = tuning_steps(job)
    if steps_to_tune:
        learned = tuning_stage(learned, job, splits, steps_to_tune)
    if job.has_at_least(*adapter_needs) and splits.max() > job.horizon + SHORTEST_HISTORY:
        learned = adapter_stage(learned, job.less_steps(steps_to_tune), splits, own, own_schema)
    if trainable and learned.final.adapter is None:
        learned.final = with_adapter(learned.final, own)
    if learned.final.config.effects == "none" and learned.final.adapter is None and not is_tuned(learned.recipe):
        learned = Learned(general, general, learned.recipe)

    report = FitReport(data_shape(store), learned.recipe | {"learned_from": job.steps}, notes=notes)
    final = calibration_stage(learned, general, job, splits, Widening(), report)
    final.config.update(bounds | {"masks_outliers": True})
    schema.record_training(store.keys, store.first_steps + store.lengths)
    return final, report


def update(
    model: InformerForPrediction, job: Job, earlier: FitReport | None
) -> tuple[InformerForPrediction, FitReport]:
    """Goes on from a fitted model. Only steps that it has not seen can judge a change, so a few wait for more."""
    schema, options = job.schema, job.options
    store, notes = without_wild_values(model, job.store, schema)
    job, seen = replace(job, store=store), trained_lengths(store, schema)
    recipe = dict(earlier.recipe) if earlier else {"learned_from": job.steps}
    report = FitReport(data_shape(store), recipe, notes=notes)
    if (store.lengths - seen).max() < UPDATE_HORIZONS * job.horizon and options.validation_length is None:
        report.used = used_parts(model, schema, recipe)
        return model, report

    splits = training_lengths(store, schema, job.horizon, options.validation_length)
    widening = Widening(model.config.widening, model.config.path_sharing, recipe.get("calibration_evidence", 0.0))
    model.config.widening = model.config.path_sharing = 1.0
    learned = Learned(model, model)
    if model.adapter is not None and len(job.examples(model, splits).until(splits).origins()):
        learned = network_stage(model, network_run(model, job, splits), None, None)
    report.recipe |= learned.recipe
    general = None if is_tuned(recipe) else general_model(model, job.horizon)
    final = calibration_stage(learned, general, job, splits, widening, report)
    schema.record_training(store.keys, store.first_steps + store.lengths)
    return final, report
