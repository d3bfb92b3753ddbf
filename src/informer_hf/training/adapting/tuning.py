"""Fine-tunes the pretrained network, so that it learns how far these series' trends and seasons hold."""

import math
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.adapting.evidence import EXPECTED, UNEXPECTED, best_supported, damped, effective_size
from informer_hf.training.adapting.job import Job, Learned
from informer_hf.training.adapting.network import REFIT_SHARE
from informer_hf.training.adapting.priors import affordable_windows, losses_on, window_work
from informer_hf.training.loop import Loop, Phase, Progress, fingerprint_of
from informer_hf.training.optimizer import LR_MULTIPLIER
from informer_hf.training.schedules import Schedule
from informer_hf.training.splits import Examples

# With less data than either line asks, it would learn accidents by heart.
LONG_DATA = (2000, 30)  # in observed steps, and in horizons
PANEL_SERIES, FEWEST_PANEL_HORIZONS = 20, 100
STEPS = 140
BATCH_WORK, BATCH_SIZES = 1.4e4, (16, 64)
LEARNING_RATE = 5e-4
# Of the way to the tuned weights; the first is in place. A panel mostly gains, though its one tail can hardly prove it.
SHARES, PANEL_SHARES = (0.0, 0.4, 0.8), (0.4, 0.0, 0.8)
JUDGING_WORK = 1.5e5
TUNED_PARTS = ("model.encoder.", "model.decoder.", "readout.", "parameter_projection.")


def tuning_steps(job: Job) -> int:
    """Of both runs. A limit on the steps leaves most of them to the adapter."""
    is_long = job.has_at_least(*LONG_DATA)
    is_wide = len(job.store) >= PANEL_SERIES and job.steps >= FEWEST_PANEL_HORIZONS * job.horizon
    if not is_long and not is_wide:
        return 0
    return STEPS if job.options.max_steps is None else min(STEPS, job.options.max_steps // 3)


def tuning_stage(before: Learned, job: Job, splits: np.ndarray, steps: int) -> Learned:
    """A run without the validation tail says how much to keep. It then goes on, with the tail."""
    examples = job.examples(before.validated, splits)
    early = examples.until(splits)
    tail = examples.origins_from(splits).at_most(affordable_windows(examples, JUDGING_WORK))
    if not len(tail) or not len(early.origins()):
        return before
    refit_steps = int(REFIT_SHARE * steps) if job.options.refit else 0
    tuned, progress = tuning_run("tuning", before.validated, early, steps - refit_steps, job)
    shares, doubt = (PANEL_SHARES, UNEXPECTED) if len(job.store) >= PANEL_SERIES else (SHARES, EXPECTED)
    models = {share: between(before.validated, tuned, share) for share in shares}
    losses = {share: damped(losses_on(model, examples, tail)) for share, model in models.items()}
    share = best_supported(losses, effective_size(examples, tail), doubt)
    recipe = before.recipe | {"tuned_share": share, "tuning_steps": progress.step}
    if share == 0:
        return replace(before, recipe=recipe, stopped=progress.stopped)
    if refit_steps and not progress.stopped:
        tuned, progress = tuning_run("tuning again", tuned, examples, refit_steps, job)
        recipe["tuning_steps"] += progress.step
    return Learned(models[share], between(before.final, tuned, share), recipe, progress.stopped)


def tuning_run(
    name: str, start: InformerForPrediction, examples: Examples, steps: int, job: Job
) -> tuple[InformerForPrediction, Progress]:
    options, model, origins = job.options, deepcopy(start), examples.origins()
    batch_size = options.batch_size or int(np.clip(BATCH_WORK / window_work(examples), *BATCH_SIZES))
    own_size = math.ceil(batch_size / job.accelerator.num_processes)

    def batches(step: int, rng: np.random.Generator) -> dict[str, Any]:
        batch = examples.batch(origins.drawn(own_size, rng))
        del batch["loss_scale"]  # the pretraining loss, under which no series rules
        return batch

    schedule = Schedule(steps, LEARNING_RATE, final_rate=0.0)
    phase = Phase(name, schedule, batches, deadline=job.started + (options.time_limit or math.inf))
    if options.checkpoint_dir:
        phase.fingerprint = fingerprint_of(examples, model, schedule, batch_size, options, job.accelerator)
    parts = TUNED_PARTS[1:] if options.freeze_encoder else TUNED_PARTS
    for weight_name, weight in model.named_parameters():
        weight.requires_grad_(weight_name.startswith(parts))
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW([{"params": weights, LR_MULTIPLIER: 1.0}], weight_decay=0.0, fused=True)
    progress = Loop(model, optimizer, phase, options, job.accelerator).run()
    return model.requires_grad_(), progress


@torch.no_grad()
def between(start: InformerForPrediction, tuned: InformerForPrediction, share: float) -> InformerForPrediction:
    mixed = deepcopy(start)
    for weight, end in zip(mixed.parameters(), tuned.parameters(), strict=True):
        weight.lerp_(end, share)
    return mixed
