"""What the stages of a fit are given, and what each returns."""

import time
from dataclasses import dataclass, field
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

    def examples(self, model: InformerForPrediction, splits: np.ndarray) -> Examples:
        return Examples.of(self.store, self.schema, model.config, splits)


@dataclass
class Learned:
    """A stage's result."""

    validated: InformerForPrediction  # has not seen the validation tail
    final: InformerForPrediction
    recipe: dict[str, Any] = field(default_factory=dict)
    stopped: str = ""
