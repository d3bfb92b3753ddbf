"""The forecasts that a model has to beat."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Unpack

import numpy as np
import torch

from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.inference.batching import Batching
from informer_hf.inference.forecasts import Forecasts, model_forecasts
from informer_hf.model.forecast.draft import carry_forward
from informer_hf.model.merging import merged
from informer_hf.model.prediction import InformerForPrediction

SEASONS_BACK, STEPS_BACK = 4, 96  # how far a gap looks for a value: the longer of the two


def seasonal_naive(cutter: WindowCutter, windows: Windows, levels: list[float], units: np.ndarray) -> Forecasts:
    """The last season again, with Normal intervals that grow as a seasonal random walk's do.

    `units` is each series' mean seasonal change. A gap takes the season before, or else the step before.
    """
    season, steps = cutter.store.frequency.season, np.arange(cutter.horizon)
    seasons = max(SEASONS_BACK, STEPS_BACK // season)
    past = cutter.values(windows, -seasons * season, 0)
    last = past[:, -season:]
    for back in range(1, seasons if np.isnan(last).any() else 0):
        last = np.where(np.isnan(last), past[:, -(back + 1) * season : -back * season], last)
    if np.isnan(last).any():
        carried = carry_forward(torch.from_numpy(np.nan_to_num(past)), torch.from_numpy(~np.isnan(past))).numpy()
        last = np.where(np.isnan(last), carried[:, -1:], last)
    mean = last[:, steps % season]
    deviation = cutter.of_target(units, windows)[:, None] * np.sqrt(np.pi / 2 * (1 + steps // season))[:, None]
    scores = np.array([NormalDist().inv_cdf(level) for level in levels])[:, None, None]
    return Forecasts(mean, mean[:, None] + scores * deviation[:, None])


@dataclass
class LazyBaseline:
    """A model that is built when its first forecasts are asked for."""

    build: Callable[[], tuple[InformerForPrediction, WindowCutter]]

    @cached_property
    def _built(self) -> tuple[InformerForPrediction, WindowCutter]:
        return self.build()

    def __call__(self, windows: Windows, levels: list[float], **batching: Unpack[Batching]) -> Forecasts:
        return model_forecasts(*self._built, windows, levels, **batching)


def draft_alone(model: InformerForPrediction) -> InformerForPrediction:
    """A copy that keeps none of the network's output: the linear draft, with its own errors as the spread."""
    linear = deepcopy(merged(model))
    assert linear.calibration is not None
    linear.parameter_projection.shrink(0, 0)
    linear.calibration.widening.fill_(1)
    return linear
