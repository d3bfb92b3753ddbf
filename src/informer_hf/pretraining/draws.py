"""The random processes that synthetic series are built from."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass
class Draws:
    """Random numbers, and random series of `steps` values."""

    rng: np.random.Generator
    steps: int

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def size(self, low: float, high: float) -> float:
        """Even on a logarithmic scale."""
        return low * (high / low) ** self.rng.random()

    def whole(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return low + int((high - low + 1) * self.rng.random())

    def one_of(self, *options: float) -> float:
        return options[self.whole(0, len(options) - 1)]

    def normal(self) -> np.ndarray:
        return self.rng.standard_normal(self.steps)

    def shocks(self) -> np.ndarray:
        """Independent, of about unit size, and at times heavy-tailed or skewed."""
        shocks = self.normal()
        if self.chance(0.5):
            shocks = shocks * (1 + self.size(0.02, 0.4) * shocks**2) / 1.3
        if self.chance(0.25):
            shocks = shocks + self.between(-0.15, 0.3) * (shocks**2 - np.mean(shocks**2))
        return shocks

    def happenings(self, rate: float) -> np.ndarray:
        """The steps at which something happens, at `rate` a step."""
        return self.rng.integers(self.steps, size=self.rng.poisson(min(rate, 0.5) * self.steps))

    def jumps(self, rate: float) -> np.ndarray:
        """Zero, but for rare values of about unit size."""
        jumps, at = np.zeros(self.steps), self.happenings(rate)
        jumps[at] = self.rng.standard_t(4, len(at))
        return jumps

    def wander(self, memory: float) -> np.ndarray:
        """An AR(1) process of unit variance that forgets over `memory` steps."""
        stride = max(1, int(memory / 6))  # a slow process needs few points
        kept = math.exp(-stride / memory)
        points = self.rng.standard_normal(self.steps // stride + 2) * math.sqrt(1 - kept**2)
        points[0] = self.rng.standard_normal()
        return np.interp(np.arange(self.steps) / stride, np.arange(len(points)), lingering(points, kept))

    def regimes(self, duration: float) -> np.ndarray:
        """A standard normal that is drawn anew about every `duration` steps."""
        changes = np.bincount(self.happenings(1 / duration), minlength=self.steps).cumsum()
        return self.rng.standard_normal(changes[-1] + 1)[changes]

    def spells(self, rate: float, duration: float) -> np.ndarray:
        """True in stretches that begin at `rate` a step and last about `duration` steps."""
        inside = np.zeros(self.steps, dtype=bool)
        for start in self.happenings(rate):
            inside[start : start + 1 + int(self.rng.exponential(duration))] = True
        return inside


def lingering(shocks: np.ndarray, kept: float, lag: int = 1) -> np.ndarray:
    """y[t] = shocks[t] + kept * y[t - lag], in a logarithmic number of passes."""
    result = shocks.astype(float)
    while lag < len(result) and abs(kept) > 0.01:
        result[lag:] += kept * result[:-lag]
        kept, lag = kept * kept, 2 * lag
    return result


def standardised(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean()
    return centred / (math.sqrt(centred @ centred / len(centred)) + 1e-9)
