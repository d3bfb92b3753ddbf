"""Fine-tunes the pretrained network on a panel, so that it learns how far its series' trends and seasons hold."""

import math
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.adapting.evidence import best_supported, effective_size, window_losses
from informer_hf.training.adapting.job import Job, Learned
from informer_hf.training.adapting.priors import affordable_windows, checked_batches, window_work
from informer_hf.training.loop import Loop, Phase, Progress, fingerprint_of
from informer_hf.training.optimizer import LR_MULTIPLIER
from informer_hf.training.schedules import Schedule
from informer_hf.training.splits import Examples

# With fewer series, or fewer horizons in all, it would learn their accidents by heart.
FEWEST_SERIES, FEWEST_HORIZONS = 20, 100
STEPS, BATCH_WORK, BATCH_SIZES = 100, 1.4e4, (16, 64)
LEARNING_RATE = 5e-4
# Of the way to the tuned weights. Half is in place, since it gains most of what there is and risks little.
SHARES = (0.5, 0.0, 1.0)
JUDGING_WORK = 1.5e5
TUNED_PARTS = ("model.encoder.", "model.decoder.", "readout.", "parameter_projection.")


def tuning_steps(job: Job) -> int:
    """Of both runs. A limit on the steps leaves most of them to the adapter."""
    if len(job.store) < FEWEST_SERIES or job.steps < FEWEST_HORIZONS * job.horizon:
        return 0
    runs = 2 if job.options.refit else 1
    limit = job.options.max_steps
    return runs * (STEPS if limit is None else min(STEPS, limit // (3 * runs)))


def tuning_stage(before: Learned, job: Job, splits: np.ndarray, steps: int) -> Learned:
    """A run without the validation tail says how much to keep. A second one, with it, gives the final weights."""
    examples = job.examples(before.validated, splits)
    early = examples.until(splits)
    tail = examples.origins_from(splits).at_most(affordable_windows(examples, JUDGING_WORK))
    if not len(tail) or not len(early.origins()):
        return before
    steps = steps // 2 if job.options.refit else steps
    tuned, progress = tuning_run("tuning", before.validated, early, steps, job)
    models = {share: between(before.validated, tuned, share) for share in SHARES}

    @torch.no_grad()
    def losses_of(model: InformerForPrediction) -> torch.Tensor:
        batches = checked_batches(model, examples, tail)
        return torch.cat([window_losses(model.forecast(inputs), batch["loss_scale"]) for batch, inputs in batches])

    losses = {share: losses_of(model) for share, model in models.items()}
    share = best_supported(losses, effective_size(examples, tail))
    recipe = before.recipe | {"tuned_share": share, "tuning_steps": progress.step}
    if share == 0:
        return replace(before, recipe=recipe, stopped=progress.stopped or before.stopped)
    final = models[share]
    if job.options.refit:
        tuned, progress = tuning_run("tuning again", before.final, examples, steps, job)
        final, recipe["tuning_steps"] = between(before.final, tuned, share), recipe["tuning_steps"] + progress.step
    return Learned(models[share], final, recipe, progress.stopped or before.stopped)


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
