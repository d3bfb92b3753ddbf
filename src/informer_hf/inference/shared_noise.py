"""Noise that series share as their recent surprises did, so that totals over series have the right spread.

Each series' noise is its own recent surprises, weighted by draws that all series share. Two series then correlate as
those surprises do, and no matrix of pairs is ever formed.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from informer_hf.data.windows import WindowCutter, Windows

RECENT_STEPS = 256
MOST_SHARED_CELLS = 20_000_000
DOUBT = 4  # this many steps without any correlation are imagined beside the real ones
LARGEST_SURPRISE = 4.0  # in mean sizes


@dataclass
class SharedNoise:
    cutter: WindowCutter
    draws: Tensor  # (steps, samples * horizon)

    @classmethod
    def of(cls, cutter: WindowCutter, samples: int, seed: int) -> "SharedNoise":
        cells = samples * (cutter.model_horizon or cutter.horizon)
        steps = int(np.clip(min(cutter.store.lengths.max(), MOST_SHARED_CELLS // cells), 2, RECENT_STEPS))
        return cls(cutter, torch.randn(steps, cells, generator=torch.Generator().manual_seed(seed + 2**32)))

    def __call__(self, windows: Windows, generator: torch.Generator) -> Tensor:
        """Standard normals, (windows, samples, horizon, the model's targets), on the generator's device."""
        surprises = torch.from_numpy(self.surprises(windows)).float().flatten(0, 1)
        loadings = surprises / (surprises.square().sum(dim=1, keepdim=True) + DOUBT).sqrt()
        own = (1 - loadings.square().sum(dim=1, keepdim=True)).clamp(min=0).sqrt().to(generator.device)
        noise = own * torch.randn(len(own), self.draws.shape[1], generator=generator, device=generator.device)
        noise += (loadings @ self.draws).to(generator.device)
        horizon = self.cutter.model_horizon or self.cutter.horizon
        return noise.view(len(windows), len(own) // len(windows), -1, horizon).movedim(1, -1)

    def surprises(self, windows: Windows) -> np.ndarray:
        """Changes less their season's usual ones, on the table's last dates: (windows, targets, steps), of size 1."""
        store, steps = self.cutter.store, len(self.draws)
        seasons = [season for season in store.frequency.seasons if 4 * season <= steps]
        season = max(seasons, default=1)
        ends = (store.first_steps + store.lengths).max() - store.first_steps[windows.series]
        values = self.cutter.values(Windows(windows.series, ends, windows.targets), -steps - 1, 0)
        changes = np.diff(values, axis=1).swapaxes(1, 2)
        observed, changes = ~np.isnan(changes), np.nan_to_num(changes)
        if store.frequency.season > season:  # too long a season to average over, so the last one stands in
            earlier = Windows(windows.series, ends - store.frequency.season, windows.targets)
            usual = np.diff(self.cutter.values(earlier, -steps - 1, 0), axis=1).swapaxes(1, 2)
            observed, changes = observed & ~np.isnan(usual), changes - np.nan_to_num(usual)
        phases = np.eye(season)[np.arange(steps) % season]
        changes = changes * observed
        changes = (changes - (changes @ phases / np.maximum(observed @ phases, 1)) @ phases.T) * observed
        sizes = np.abs(changes).sum(axis=2, keepdims=True) / np.maximum(observed.sum(axis=2, keepdims=True), 1)
        scaled = (changes / np.where(sizes > 0, sizes, 1)).clip(-LARGEST_SURPRISE, LARGEST_SURPRISE)
        return scaled * math.sqrt(2 / math.pi)
