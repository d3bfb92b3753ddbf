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
    def of(cls, cutter: WindowCutter, samples: int, seed: int) -> SharedNoise:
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
        """Misses less their season's usual ones, on the table's last dates: (windows, targets, steps), of size 1."""
        store, steps = self.cutter.store, len(self.draws)
        seasons = [season for season in store.frequency.seasons if 4 * season <= steps]
        season = max(seasons, default=1)
        ends = store.end - store.first_steps[windows.series]
        misses = self._misses(Windows(windows.series, ends, windows.targets))
        observed, misses = ~np.isnan(misses), np.nan_to_num(misses)
        if store.frequency.season > season:  # too long a season to average over, so the last one stands in
            usual = self._misses(Windows(windows.series, ends - store.frequency.season, windows.targets))
            observed, misses = observed & ~np.isnan(usual), misses - np.nan_to_num(usual)
        phases = np.eye(season)[np.arange(steps) % season]
        misses = misses * observed
        misses = (misses - (misses @ phases / np.maximum(observed @ phases, 1)) @ phases.T) * observed
        sizes = np.abs(misses).sum(axis=2, keepdims=True) / np.maximum(observed.sum(axis=2, keepdims=True), 1)
        scaled = (misses / np.where(sizes > 0, sizes, 1)).clip(-LARGEST_SURPRISE, LARGEST_SURPRISE)
        return scaled * math.sqrt(2 / math.pi)

    def _misses(self, windows: Windows) -> np.ndarray:
        """Each value less its series' level half a horizon earlier, or NaN.

        Changes over one step would hide the slow swings that series share, which rule a large total's error.
        """
        steps, horizon = len(self.draws), self.cutter.horizon
        lead, width = max(1, min(math.ceil(horizon / 2), steps // 8)), max(1, min(horizon, steps // 4))
        values = self.cutter.values(windows, -steps - lead - width, 0).swapaxes(1, 2)
        sums, counts = (part.cumsum(axis=2) for part in (np.nan_to_num(values), ~np.isnan(values)))
        has_begun = counts[..., :steps] > 0  # a level from less than the whole width would be off in every series alike
        sums, counts = (part[..., width:-lead] - part[..., :steps] for part in (sums, counts))
        return values[..., -steps:] - np.where(has_begun & (counts > 0), sums / np.maximum(counts, 1), np.nan)
