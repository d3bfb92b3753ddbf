"""What changes as training goes on: the learning rate, the context's length and the sampling factor."""

from dataclasses import dataclass
from typing import Any

import torch

from informer_hf.model.network.prob_sparse import set_sampling_factor
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.optimizer import LR_MULTIPLIER

WARM_UP_STEPS = 30


@dataclass
class Schedule:
    """The rate warms up, then falls in a line to `final_rate`. The two curricula end half way."""

    steps: int
    rate: float
    final_rate: float
    offset: int = 0  # steps taken in earlier phases
    initial_context_length: int | None = None
    initial_sampling_factor: int | None = None

    @property
    def settled_at(self) -> int:
        return self.steps // 2 if self.initial_context_length or self.initial_sampling_factor else 0

    def rate_at(self, step: int) -> float:
        warm_up_steps = min(WARM_UP_STEPS, 1 + self.steps // 5)
        warmed = min(1, (step + 1) / warm_up_steps)
        return warmed * (self.rate + (self.final_rate - self.rate) * step / self.steps)

    def apply(self, step: int, model: InformerForPrediction, optimizer: torch.optim.Optimizer) -> dict[str, Any]:
        """Set up one step, and return the extra arguments of its forward pass."""
        for group in optimizer.param_groups:
            group["lr"] = group[LR_MULTIPLIER] * self.rate_at(step)
        config = model.config
        curriculum_steps = max(1, self.settled_at)
        done = min(1.0, step / curriculum_steps)
        if first := self.initial_sampling_factor:
            set_sampling_factor(model, round(first + (config.sampling_factor - first) * done))
        if first := self.initial_context_length:
            return {"context_length": round(first * (config.context_length / first) ** done)}
        return {}

    def finish(self, model: InformerForPrediction) -> None:
        set_sampling_factor(model, model.config.sampling_factor)


@dataclass
class HalvingSchedule(Schedule):
    """The paper's: no warm-up, and the rate halves after each epoch."""

    epoch_steps: int = 1

    def rate_at(self, step: int) -> float:
        return self.rate * 0.5 ** (step // self.epoch_steps)
