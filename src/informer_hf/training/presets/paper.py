"""Informer as Zhou et al. (AAAI 2021) published it. The context and the patience are their code's defaults."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore
from informer_hf.data.windows import OriginRanges, Windows
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.batches import EpochBatches
from informer_hf.training.calibration import Validation
from informer_hf.training.fitting import score_models
from informer_hf.training.loop import Loop, Phase, Progress, fingerprint_of
from informer_hf.training.optimizer import LR_MULTIPLIER
from informer_hf.training.options import FitOptions
from informer_hf.training.recipe import SUPPORT_FIELDS, config_for
from informer_hf.training.report import FitReport, data_shape, recipe_of
from informer_hf.training.resizing import resize_embeddings
from informer_hf.training.schedules import HalvingSchedule
from informer_hf.training.splits import VALIDATION_WINDOWS, Examples, training_lengths

PAPER, USED = "paper", "Informer as published, trained on these series alone"
PAPER_FIELDS: dict[str, Any] = {
    "decoding": "generative",
    "context_length": 96,
    "lags_sequence": [0],
    "scaling": "fixed",
    "value_embedding": "conv",
    "time_embedding": "continuous",
    "d_model": 512,
    "encoder_layers": 3,
    "encoder_replicas": 1,
    "encoder_replica_stride": 2,
    "decoder_layers": 2,
    "encoder_attention_heads": 16,
    "decoder_attention_heads": 8,
    "encoder_ffn_dim": 2048,
    "decoder_ffn_dim": 2048,
    "decoder_attention_type": "prob",
    "sampling_factor": 5,
    "exact_scoring_length": 0,
    "loss": "mse",
    "dropout": 0.1,
    "activation_dropout": 0.1,
    "attention_dropout": 0.0,
    "encoder_layerdrop": 0.0,
    "decoder_layerdrop": 0.0,
    "nonnegative": False,
    "whole_numbers": False,
}
EPOCHS, PATIENT_EPOCHS, BATCH_SIZE, LEARNING_RATE = 8, 3, 32, 1e-4
VALIDATION_BATCH_CELLS = 8000  # steps; each is 512 wide in every layer


def check_preset(preset: str | None) -> None:
    if preset not in (None, PAPER):
        raise ValueError(f"preset (--preset) must be {PAPER!r} or left out, not {preset!r}.")


def paper_config(history: SeriesStore, schema: Schema, horizon: int, overrides: dict[str, Any]) -> InformerConfig:
    overrides = {InformerConfig.attribute_map.get(name, name): value for name, value in overrides.items()}
    fields = dict(PAPER_FIELDS)
    if overrides.get("encoder_layers", fields["encoder_layers"]) <= fields["encoder_replica_stride"]:
        fields["encoder_replicas"] = 0  # so shallow a stack leaves no layer for the quarter
    if "encoder_replicas" in overrides:
        del fields["encoder_replica_stride"]
    if "distribution_output" in overrides:
        del fields["loss"]
    fields |= overrides
    if fields.get("draft_length") or fields["decoding"] != "generative":
        raise ValueError("preset='paper' has a one-pass decoder and no draft. Leave out the preset to change those.")
    fields["target_means"], fields["target_deviations"] = pooled_moments(history)
    return config_for(history, schema, horizon, fields)


def pooled_moments(store: SeriesStore) -> tuple[list[float], list[float]]:
    """Each target's mean and standard deviation over all series."""
    spans = zip(store.offsets[:-1], store.lengths, strict=True)
    observed = np.ma.masked_invalid(np.concatenate([store.values[start : start + length] for start, length in spans]))
    deviations = observed.std(axis=0).filled(0)
    return observed.mean(axis=0).filled(0).tolist(), np.where(deviations > 0, deviations, 1).tolist()


def initial_model(config: InformerConfig) -> InformerForPrediction:
    model = InformerForPrediction(config)
    for stack in (model.model.encoder, model.model.decoder):  # values must start as large as the positions they join
        torch.nn.init.kaiming_normal_(stack.value_embedding.value_projection.weight)
    return model


def whole_windows(examples: Examples) -> OriginRanges:
    """Those with a full context and a full horizon or, if the series are too short for any, with what there is."""
    cutter, lengths = examples.cutter, examples.cutter.store.lengths
    starts = np.full_like(lengths, cutter.past_length)
    whole = OriginRanges(starts, lengths - cutter.horizon + 1, cutter.separate_targets)
    return whole if len(whole) else examples.origins()


def fit_paper(
    store: SeriesStore,
    schema: Schema,
    horizon: int,
    overrides: dict[str, Any],
    options: FitOptions,
    base: InformerForPrediction | None = None,
) -> tuple[InformerForPrediction, FitReport]:
    """Trains on what precedes the validation tail, and keeps the best epoch. With a `base`, from those weights."""
    assert options.accelerator is not None
    started, device = time.monotonic(), options.accelerator.device
    splits = training_lengths(store, schema, horizon, options.validation_length)
    schema.record_training(store.keys, store.first_steps + store.lengths)
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        torch.manual_seed(options.seed)
        if base is None:
            model = initial_model(paper_config(store.until(splits), schema, horizon, overrides))
        else:
            model = resize_embeddings(base, schema, store)
        config = model.to(device).config
        schema.support |= {name: getattr(config, name) for name in SUPPORT_FIELDS}
        examples = Examples.of(store, schema, config, splits)
        examples = replace(examples, units=np.tile(config.target_deviations or 1.0, (len(store), 1)))
        tail = examples.origins_from(splits).at_most(VALIDATION_WINDOWS)
        progress = _train(model, examples, splits, tail, options, started)
    recipe = {"preset": PAPER, **recipe_of(model, None, (1, 1)), "steps": progress.best_step}
    report = FitReport(data_shape(store), recipe, stopped=progress.stopped, used=[USED])
    if len(tail):
        score_models(report, {"model": model}, examples.until(splits), examples, tail)
    report.seconds = time.monotonic() - started
    return model, report


def _train(
    model: InformerForPrediction,
    examples: Examples,
    splits: np.ndarray,
    tail: Windows,
    options: FitOptions,
    started: float,
) -> Progress:
    """Plain Adam, checked after each epoch: no weight decay, clipping, warm-up or averaging."""
    assert options.accelerator is not None
    accelerator, training, size = options.accelerator, examples.until(splits), options.batch_size or BATCH_SIZE
    batches = EpochBatches(training, whole_windows(training), size, options.seed, accelerator)
    steps = EPOCHS * batches.epoch_steps if options.max_steps is None else options.max_steps
    curricula = (options.initial_context_length, options.initial_sampling_factor)
    schedule = HalvingSchedule(steps, options.learning_rate or LEARNING_RATE, 0.0, 0, *curricula, batches.epoch_steps)
    phase = Phase(
        PAPER,
        schedule,
        batches,
        Validation(examples, tail, accelerator.device, VALIDATION_BATCH_CELLS).loss if len(tail) else None,
        deadline=started + (options.time_limit or math.inf),
        max_gradient_norm=math.inf,
        averaging=None,
        steps_between_checks=batches.epoch_steps,
        patience=PATIENT_EPOCHS,
    )
    if options.checkpoint_dir:
        phase.fingerprint = fingerprint_of(training, model, schedule, size, options, accelerator)
    model.get_encoder().requires_grad_(not options.freeze_encoder)
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam([{"params": trained, LR_MULTIPLIER: 1.0}], fused=True)
    progress = Loop(model, optimizer, phase, options, accelerator).run()
    model.requires_grad_()
    return progress
