"""Random training batches. A batch depends only on its seed, so a run can resume anywhere."""

import math
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from informer_hf.data.schema import UNKNOWN
from informer_hf.data.windows import Batch, OriginRanges
from informer_hf.model.configuration import InformerConfig
from informer_hf.training.draft_solver import SolvedDraft
from informer_hf.training.splits import Examples

# How often a window's category is replaced by the unknown entry, which trains that entry.
UNKNOWN_RATES = {
    "static_categorical_features": 0.2,
    "dynamic_categorical_features": 0.03,
    "past_categorical_features": 0.03,
}
RESCALING, SMALL_COUNT = 1.5, 5


def hide_categories(batch: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    for name, rate in UNKNOWN_RATES.items():
        if name in batch:
            hidden = torch.from_numpy(rng.uniform(size=batch[name].shape) < rate)
            batch[name].masked_fill_(hidden.to(batch[name].device), UNKNOWN)
    return batch


class RandomBatches:
    def __init__(self, examples: Examples, size: int, config: InformerConfig, draft: SolvedDraft | None = None) -> None:
        is_scaled = config.scaling in ("mean", "std", True) and not config.head_class.models_counts
        self.rescales = is_scaled and config.generative and len(examples.cutter.store) > 1
        self.examples, self.size, self.origins, self.draft = examples, size, examples.origins(), draft

    def __call__(self, step: int, rng: np.random.Generator) -> dict[str, Any]:
        windows = self.origins.drawn(self.size, rng)
        batch = self.examples.batch(windows)
        if self.rescales:
            self._rescale(batch, rng)
        hide_categories(batch, rng)
        if self.draft is None:
            return batch
        return batch | {"held_out_drafts": self.draft.for_origins(torch.from_numpy(self.examples.places(windows)))}

    def _rescale(self, batch: Batch, rng: np.random.Generator) -> None:
        """A series' level would give away which one it is, and invite memorising. Small counts need theirs."""
        factors = torch.from_numpy(np.exp(rng.normal(0, RESCALING, (self.size, 1))))
        factors = factors.where(~(batch["whole_numbers"] & (batch["loss_scale"] < SMALL_COUNT)), 1)
        batch["loss_scale"] *= factors
        for name in ("past_values", "future_values"):
            batch[name] *= factors[:, None]


class EpochBatches:
    """Each window once in an epoch, in a new order each time. The few that fill no batch are left out."""

    def __init__(
        self, examples: Examples, origins: OriginRanges, size: int, seed: int, accelerator: Accelerator
    ) -> None:
        self.examples, self.origins, self.seed = examples, origins, seed
        self.process, self.processes = accelerator.process_index, accelerator.num_processes
        self.accumulated = accelerator.gradient_accumulation_steps
        self.size = math.ceil(min(size, len(origins)) / self.processes)
        self.epoch_steps = max(1, len(origins) // (self.size * self.processes * self.accumulated))
        self._epoch, self._order, self._calls = -1, np.arange(0), 0

    def __call__(self, step: int, rng: np.random.Generator) -> dict[str, Any]:
        epoch, step_in_epoch = divmod(step, self.epoch_steps)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, np.random.default_rng([self.seed, epoch]).permutation(len(self.origins))
        turn = step_in_epoch * self.accumulated + self._calls % self.accumulated
        self._calls += 1
        first = (turn * self.processes + self.process) * self.size
        numbers = self._order.take(range(first, first + self.size), mode="wrap")
        return hide_categories(self.examples.batch(self.origins.numbered(numbers)), rng)
