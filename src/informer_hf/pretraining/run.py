"""The pretraining run: the model's shape, and the settings of the package's training loop."""

import hashlib
import math
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator

from informer_hf.model.config_checks import RATES
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.pretraining.batches import DrawnAhead, SyntheticWindows
from informer_hf.pretraining.muon import ORTHOGONAL, Muon
from informer_hf.training.loop import Loop, Phase
from informer_hf.training.optimizer import LR_MULTIPLIER
from informer_hf.training.options import FitOptions, default_accelerator
from informer_hf.training.schedules import Schedule

QUANTILE_LEVELS = [0.001, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99, 0.999]
OUTPUT_LAYERS = ("parameter_projection", "readout.weights", "readout.path_shaper")
WEIGHT_DECAY, MAX_GRADIENT_NORM = 0.02, 0.2
BATCHES_PER_STEP = 2  # each has histories of one length, and a step should not follow just one
MOST_WORKERS = 16
AVERAGING = 30  # the rate falls to zero, so only the last steps' weights are averaged


@dataclass(frozen=True)
class Pretraining:
    """The defaults are those that the shipped weights began with."""

    steps: int = 28_000
    batch_size: int = 256
    learning_rate: float = 0.003
    seed: int = 0


def pretrained_config() -> InformerConfig:
    no_dropout: dict[str, Any] = dict.fromkeys(RATES, 0.0)  # no series is seen often enough to be memorised
    return InformerConfig(
        mixes_drafts=True,
        prediction_length=24,
        context_length=2048,
        decoding="generative",
        label_length=0,
        loss="quantile",
        quantile_levels=QUANTILE_LEVELS,
        d_model=48,
        encoder_ffn_dim=96,
        decoder_ffn_dim=96,
        encoder_layers=1,
        decoder_layers=1,
        readout_dim=64,
        distil=False,
        activation_function="silu",
        init_std=0.06,
        **no_dropout,
    )


def initial_model(seed: int) -> InformerForPrediction:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return InformerForPrediction(pretrained_config())


def pretraining_optimizer(model: InformerForPrediction) -> Muon:
    groups: dict[bool, list[torch.Tensor]] = {True: [], False: []}
    for name, weight in model.named_parameters():
        is_hidden_matrix = weight.ndim == 2 and not name.startswith(OUTPUT_LAYERS)
        if weight.requires_grad:
            groups[is_hidden_matrix].append(weight)
    settings = [{"params": weights, ORTHOGONAL: kind, LR_MULTIPLIER: 1.0} for kind, weights in groups.items()]
    return Muon(settings, WEIGHT_DECAY)


def spare_cores(accelerator: Accelerator) -> int:
    """For each process. A GPU takes windows far faster than one core draws them."""
    if accelerator.device.type == "cpu":
        return 0
    return max(0, min(MOST_WORKERS, (os.cpu_count() or 1) // accelerator.num_processes - 2))


def pretrain(
    model: InformerForPrediction,
    settings: Pretraining,
    checkpoint_dir: str | Path | None = None,
    mixed_precision: str | None = None,
) -> None:
    """Trains `model` on synthetic series. With a `checkpoint_dir`, the same call resumes."""
    options = FitOptions(seed=settings.seed, checkpoint_dir=checkpoint_dir)
    accelerator = default_accelerator(mixed_precision=mixed_precision, gradient_accumulation_steps=BATCHES_PER_STEP)
    size = math.ceil(settings.batch_size / accelerator.num_processes / BATCHES_PER_STEP)
    windows = SyntheticWindows(size, settings.seed, accelerator.process_index)
    run = (asdict(settings), accelerator.num_processes, model.config.to_json_string())
    phase = Phase(
        "pretraining",
        Schedule(settings.steps, settings.learning_rate, final_rate=0.0),
        DrawnAhead(windows, BATCHES_PER_STEP, spare_cores(accelerator)),
        fingerprint=hashlib.sha256(repr(run).encode()).hexdigest(),
        max_gradient_norm=MAX_GRADIENT_NORM,
        averaging=AVERAGING,
    )
    optimizer = pretraining_optimizer(model.to(accelerator.device))
    with torch.random.fork_rng([]):
        progress = Loop(model, optimizer, phase, options, accelerator).run()
    if progress.stopped:
        raise ValueError(f"Pretraining stopped: {progress.stopped}.")
