"""How a fit is run, as opposed to what is fitted."""

import math
from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import Accelerator


@dataclass(frozen=True)
class FitOptions:
    """docs/training.md describes each. None leaves the choice to the recipe."""

    holdout: int = 0
    max_steps: int | None = None
    time_limit: float | None = None
    validation_length: int | None = None
    refit: bool = True
    seed: int = 0
    batch_size: int | None = None
    learning_rate: float | None = None
    freeze_encoder: bool = False
    activation_checkpointing: bool = False
    initial_context_length: int | None = None
    initial_sampling_factor: int | None = None
    checkpoint_dir: str | Path | None = None
    accelerator: Accelerator | None = None
    verbose: bool = True
    align: str = "calendar"

    def __post_init__(self) -> None:
        for least, names in (
            (0, ("holdout", "max_steps", "seed")),
            (1, ("validation_length", "batch_size", "initial_context_length", "initial_sampling_factor")),
        ):
            for name in names:
                value = getattr(self, name)
                if value is not None and not (hasattr(value, "__index__") and value >= least):
                    raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}.")
        for name in ("time_limit", "learning_rate"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise ValueError(f"{name} must be above 0, not {value!r}.")


def default_accelerator(**settings: object) -> Accelerator:
    """Without `cpu=True`, processes that torchrun starts on a CPU would each train alone. MPS lacks float64."""
    return Accelerator(cpu=not (torch.cuda.is_available() or torch.xpu.is_available()), **settings)
