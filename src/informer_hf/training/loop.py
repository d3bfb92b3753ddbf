"""The one training loop, on Accelerate: weight averaging, early stopping, schedules and resuming."""

import hashlib
import math
import pickle
import time
import warnings
import zipfile
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast, broadcast_object_list
from torch.optim.swa_utils import get_ema_multi_avg_fn
from tqdm.auto import tqdm

from informer_hf.data.store import ROW_ARRAYS, SERIES_ARRAYS
from informer_hf.files.durable import replace_durably
from informer_hf.model.inputs import on_device
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.model.sampling.called import seed_device
from informer_hf.training.options import FitOptions
from informer_hf.training.schedules import Schedule
from informer_hf.training.splits import Examples

CHECKS, MIN_STEPS_BETWEEN_CHECKS, MAX_STEPS_BETWEEN_CHECKS = 20, 10, 1000
PATIENCE = 7  # checks without a gain
GIVEN_BACK = 0.2  # the share of its gain that longer training may lose, and still be kept
Validate = Callable[[InformerForPrediction], float]


@dataclass
class Progress:
    step: int = 0
    best_step: int = 0
    first_loss: float = math.inf
    best_loss: float = math.inf
    stopped: str = ""  # why, once it has
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)


@dataclass
class Phase:
    name: str
    schedule: Schedule
    batches: Callable[[int, np.random.Generator], dict[str, Any]]  # from the step, and that step's generator
    validate: Validate | None = None  # without it, the last weights are kept
    noise: float = 0.0  # the share of the validation loss that is put down to chance
    deadline: float = math.inf
    fingerprint: str = ""  # of the data and the settings, so that only the same run is resumed
    max_gradient_norm: float = 1.0
    averaging: int | None = 4  # the average of the weights spans about one in this many of the steps so far
    steps_between_checks: int | None = None  # by default it follows from the steps
    patience: int = PATIENCE


class _Loss(torch.nn.Module):
    """What Accelerate prepares. It marks a module and replaces its `forward`, which must not stay on the model."""

    def __init__(self, model: InformerForPrediction) -> None:
        super().__init__()
        self.model = model

    def forward(self, **batch: Any) -> torch.Tensor:
        return self.model(**batch).loss


class Loop:
    def __init__(
        self,
        model: InformerForPrediction,
        optimizer: torch.optim.Optimizer,
        phase: Phase,
        options: FitOptions,
        accelerator: Accelerator,
    ) -> None:
        self.model, self.phase, self.options, self.accelerator = model, phase, options, accelerator
        self.averaged = deepcopy(model).eval()
        self._weights = [weight.detach() for weight in self.model.parameters() if weight.requires_grad]
        self._averaged_weights = [weight.detach() for weight in self.averaged.parameters() if weight.requires_grad]
        self._trained = [weight for weight in model.parameters() if weight.requires_grad]
        self.optimizer = optimizer
        self.progress = Progress(best_weights=_copied(model))
        self.file = None if options.checkpoint_dir is None else Path(options.checkpoint_dir) / f"{phase.name}.pt"

    def run(self) -> Progress:
        """Leaves the best averaged weights in the model."""
        accelerator, progress, steps = self.accelerator, self._resumed(), self.phase.schedule.steps
        wrapped = accelerator.prepare_model(_Loss(self.model))
        optimizer = accelerator.prepare_optimizer(self.optimizer)
        self.model.train()
        if self.options.activation_checkpointing:
            self.model.activation_checkpointing_enable({"use_reentrant": False})
        if self.options.freeze_encoder:
            self.model.get_encoder().eval()
        shown = self.options.verbose and accelerator.is_local_main_process
        every = self.phase.steps_between_checks or _steps_between_checks(steps)
        with tqdm(
            total=steps, initial=progress.step, desc=self.phase.name, leave=False, disable=None if shown else True
        ) as bar:
            while progress.step < steps and not progress.stopped:
                losses = []
                for _ in range(min(every, steps - progress.step)):
                    losses.append(self._step(wrapped, optimizer))
                    bar.update()
                    if accelerator.num_processes == 1 and time.monotonic() > self.phase.deadline:
                        break
                training_loss = float(accelerator.reduce(torch.stack(losses).mean(), "mean"))
                bar.set_postfix(loss=f"{training_loss:.4f}")
                self._check(training_loss, every)
        if self.options.activation_checkpointing:
            self.model.activation_checkpointing_disable()
        self.phase.schedule.finish(self.model)
        self.model.load_state_dict(progress.best_weights)
        self.model.eval().zero_grad()
        return progress

    def _step(self, wrapped: torch.nn.Module, optimizer: Any) -> torch.Tensor:
        accelerator, step = self.accelerator, self.progress.step
        rng = np.random.default_rng([self.options.seed, len(self.phase.name), step, accelerator.process_index])
        seed_device(accelerator.device, int(rng.integers(2**62)))
        extra = self.phase.schedule.apply(step, self.model, self.optimizer)
        losses = []
        for remaining in reversed(range(accelerator.gradient_accumulation_steps)):
            with accelerator.no_sync(wrapped) if remaining else torch.enable_grad():
                loss = wrapped(**on_device(self.phase.batches(step, rng), accelerator.device), **extra)
                accelerator.backward(loss)
            losses.append(loss.detach())
        accelerator.unscale_gradients(optimizer)
        torch.nn.utils.clip_grad_norm_(self._trained, self.phase.max_gradient_norm, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        self.progress.step += 1
        averaging = self.phase.averaging
        newest_share = 1.0 if averaging is None else averaging / (self.progress.step + averaging - 1)
        get_ema_multi_avg_fn(decay=1 - newest_share)(self._averaged_weights, self._weights, None)
        return torch.stack(losses).mean()

    def _check(self, training_loss: float, every: int) -> None:
        """All processes take the first one's weights and decision."""
        progress, phase = self.progress, self.phase
        for averaged, buffer in zip(self.averaged.buffers(), self.model.buffers(), strict=True):
            averaged.copy_(broadcast(buffer))
        healthy = math.isfinite(training_loss) and all(weight.isfinite().all() for weight in self._weights)
        loss = -float(progress.step) if healthy else math.nan  # with no validation, the latest is the best
        if healthy and phase.validate:
            loss = phase.validate(self.averaged)
        loss, late = broadcast_object_list([loss, time.monotonic() > phase.deadline])
        progress.first_loss = loss if progress.best_loss == math.inf else progress.first_loss
        gained = max(0.0, progress.first_loss - progress.best_loss)
        # Longer training is kept unless it is clearly worse, or gives back much of what was gained.
        if loss < progress.best_loss + min(phase.noise * abs(loss), GIVEN_BACK * gained):
            progress.best_loss = min(loss, progress.best_loss)
            progress.best_step, progress.best_weights = progress.step, _copied(self.averaged)
        if not math.isfinite(loss):
            progress.stopped = f"the loss became {loss} by step {progress.step}"
            warnings.warn(
                f"Training stopped: {progress.stopped}. The weights of step {progress.best_step} are kept. "
                "Try a lower learning_rate, or look for extreme values in the data.",
                stacklevel=2,
            )
        elif late:
            progress.stopped = "the time limit was reached"
        elif progress.step - max(progress.best_step, phase.schedule.settled_at) >= phase.patience * every:
            progress.stopped = "validation stopped improving"
        logged = {"training_loss": training_loss} | ({"validation_loss": loss} if phase.validate else {})
        self.accelerator.log(
            {f"{phase.name}/{name}": value for name, value in logged.items()},
            step=phase.schedule.offset + progress.step,
        )
        if self.file is not None and self.accelerator.is_main_process:
            self._save(self.file)

    @property
    def _stateful(self) -> dict[str, Any]:
        scaler = {"scaler": self.accelerator.scaler} if self.accelerator.scaler else {}
        return {"model": self.model, "averaged": self.averaged, "optimizer": self.optimizer, **scaler}

    def _save(self, file: Path) -> None:
        state = {name: part.state_dict() for name, part in self._stateful.items()}
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(".partial")  # one name, so that the next run can clear what a kill left
        try:
            torch.save(state | {"progress": vars(self.progress), "fingerprint": self.phase.fingerprint}, partial)
            replace_durably(partial, file)
        finally:
            partial.unlink(missing_ok=True)

    def _resumed(self) -> Progress:
        if self.file is not None and self.accelerator.is_main_process:
            self.file.with_suffix(".partial").unlink(missing_ok=True)
        if self.file is not None and self.file.exists():
            state = _read_progress(self.file, self.accelerator.device)
            if state["fingerprint"] != self.phase.fingerprint:
                raise ValueError(
                    f"{self.file.parent} holds a run with other data or settings. Choose another checkpoint_dir."
                )
            for name, part in self._stateful.items():
                part.load_state_dict(state[name])
            self.progress = Progress(**state["progress"])
        return self.progress


def _read_progress(file: Path, device: torch.device) -> dict[str, Any]:
    refusal = f"{file} is damaged, so the run cannot resume from it. Delete it to start that phase again."
    try:
        with zipfile.ZipFile(file) as archive:  # torch itself reads no checksums
            is_whole = archive.testzip() is None
        state = torch.load(file, map_location=device, weights_only=True) if is_whole else None
    except (zipfile.BadZipFile, pickle.UnpicklingError, EOFError, RuntimeError) as error:
        raise ValueError(refusal) from error
    if not isinstance(state, dict) or "fingerprint" not in state:
        raise ValueError(refusal)
    return state


def fingerprint_of(
    examples: Examples,
    model: InformerForPrediction,
    schedule: Schedule,
    batch_size: int,
    options: FitOptions,
    accelerator: Accelerator,
) -> str:
    batching = (batch_size, accelerator.num_processes, accelerator.gradient_accumulation_steps)
    settings = (
        options.seed,
        options.freeze_encoder,
        batching,
        schedule,
        model.config.to_json_string(),
        examples.cutter.schema,
    )
    digest = hashlib.sha256(repr(settings).encode())
    for name in (*ROW_ARRAYS, *SERIES_ARRAYS):
        digest.update(np.ascontiguousarray(getattr(examples.cutter.store, name)).ravel().data)
    return digest.hexdigest()


def _steps_between_checks(steps: int) -> int:
    wanted = max(MIN_STEPS_BETWEEN_CHECKS, steps // CHECKS)
    return min(wanted, steps, MAX_STEPS_BETWEEN_CHECKS)


def _copied(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: value.detach().clone() for name, value in model.state_dict().items()}
