"""What the stages of a fit are given, and what each returns."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from accelerate import Accelerator

from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.options import FitOptions
from informer_hf.training.splits import Examples


@dataclass
class Job:
    """A fit's inputs. The schema is the one that will be saved."""

    store: SeriesStore
    schema: Schema
    horizon: int
    options: FitOptions
    accelerator: Accelerator
    started: float = field(default_factory=time.monotonic)

    @property
    def steps(self) -> int:
        return int(self.store.lengths.sum()) * self.store.values.shape[1]

    def less_steps(self, steps: int) -> Job:
        """With this many optimiser steps taken off the user's limit, if there is one."""
        limit = self.options.max_steps
        return self if limit is None else replace(self, options=replace(self.options, max_steps=limit - steps))

    def has_at_least(self, steps: int, horizons: int) -> bool:
        return self.steps >= max(steps, horizons * self.horizon)

    def examples(self, model: InformerForPrediction, splits: np.ndarray) -> Examples:
        return Examples.of(self.store, self.schema, model.config, splits)


@dataclass
class Learned:
    """A stage's result."""

    validated: InformerForPrediction  # has not seen the validation tail
    final: InformerForPrediction
    recipe: dict[str, Any] = field(default_factory=dict)
    stopped: str = ""


def is_tuned(recipe: dict[str, Any]) -> bool:
    """Whether the pretrained network's own weights were changed."""
    return bool(recipe.get("tuned_share"))
