"""How a fit is run, as opposed to what is fitted."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState, PartialState
from accelerate.utils import DistributedType, patch_environment

# What a launcher's environment would have to say for each process to hold the whole model, and for there to be one.
REPLICATED = dict.fromkeys(("ACCELERATE_USE_FSDP", "ACCELERATE_USE_DEEPSPEED", "ACCELERATE_USE_MEGATRON_LM"), "false")
ONE_PROCESS = {"LOCAL_RANK": "-1", "WORLD_SIZE": "1", "PMI_SIZE": "1", "OMPI_COMM_WORLD_SIZE": "1"}
_SHARED_STATE_LOCK = threading.RLock()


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
    has_gpu = torch.cuda.is_available() or torch.xpu.is_available()
    group_is_on_cpus = is_distributed() and torch.distributed.get_backend() == "gloo"
    return Accelerator(cpu=group_is_on_cpus or not has_gpu, **settings)


def is_distributed() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


@contextmanager
def with_accelerator(options: FitOptions, alone: bool = False) -> Iterator[FitOptions]:
    """The options with an accelerator for one fit: a copy of the user's, or a new one, for this process `alone` or all.

    Accelerate keeps the device, the precision and the state of accumulation for the whole process, and has no public
    way to set them aside. A fit must neither inherit them from a user's loop, nor leave its own behind.
    """
    shared = [state._shared_state for state in (PartialState, AcceleratorState, GradientState)]
    with _SHARED_STATE_LOCK:
        before = [dict(state) for state in shared]
        try:
            if options.accelerator is None:
                for state in shared:
                    state.clear()
                with patch_environment(**REPLICATED | (ONE_PROCESS if alone else {})):
                    accelerator = default_accelerator()
            else:
                accelerator = _borrowed(options.accelerator)
            yield replace(options, accelerator=accelerator)
        finally:
            for state, contents in zip(shared, before, strict=True):
                state.clear()
                state.update(contents)


def _borrowed(accelerator: Accelerator) -> Accelerator:
    """The same settings and trackers. The user's must neither keep our model alive, nor save it with theirs."""
    kind = accelerator.distributed_type
    if kind in (DistributedType.FSDP, DistributedType.DEEPSPEED, DistributedType.MEGATRON_LM):
        raise ValueError(
            f"`fit` cannot use an accelerator with {kind.value}: it averages and compares whole copies of the model, "
            "which is too small to gain by sharding. Leave `accelerator` out, and each process holds a copy."
        )
    borrowed = copy(accelerator)
    borrowed.free_memory()
    borrowed.sync_gradients = True  # a loop that stopped mid-accumulation leaves it off, and no step would be taken
    return borrowed
