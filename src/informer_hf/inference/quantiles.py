"""Forecasts as arrays of means and quantiles. Scoring them needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass
class Forecasts:
    mean: np.ndarray  # (windows, horizon, the model's targets)
    quantiles: np.ndarray  # (windows, levels, horizon, the model's targets)


def checked_levels(levels: Sequence[float]) -> list[float]:
    if not len(levels) or not all(isinstance(level, float | np.floating) and 0 < level < 1 for level in levels):
        raise ValueError(
            f"quantile_levels (--quantiles) must lie between 0 and 1, such as 0.1, but are {list(levels)}."
        )
    return sorted({round(float(level), 10) for level in levels})
