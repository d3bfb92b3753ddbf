"""How much a set of windows can prove, and which of several options they support."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from accelerate.utils import broadcast_object_list
from torch import Tensor

from informer_hf.data.windows import Windows
from informer_hf.model.forecast.forecast import Forecast
from informer_hf.training.splits import Examples

SERIES_PER_PERIOD = 10  # series share their shocks, so one stretch of time counts as at most this many horizons
# The standard errors of its gain that an option has to spare: where a gain is to be expected, and where it is not.
EXPECTED, UNEXPECTED = 0.5, 1.25
JUDGED_LEVELS = [0.1, 0.3, 0.5, 0.7, 0.9]
SMALL_LOSS = 0.03  # about a tenth of a usual one; below it, a gain counts for little


def effective_size(examples: Examples, windows: Windows) -> float:
    """In independent horizons."""
    places = examples.places(windows)
    counts = np.unique((places - places.min()) // examples.cutter.horizon, return_counts=True)[1]
    periods = counts.sum() ** 2 / (counts**2).sum()  # Kish's count, to which a few stray windows add little
    return min(examples.independent_horizons(windows), SERIES_PER_PERIOD * float(periods))


def window_losses(forecast: Forecast, units: Tensor) -> Tensor:
    """Each window's quantile loss, in its series' unit of error."""
    truth, weights = forecast.inputs.future_values, forecast.inputs.future_weights
    assert truth is not None and weights is not None  # noqa: PT018
    misses = truth - forecast.quantiles(JUDGED_LEVELS)
    levels = misses.new_tensor(JUDGED_LEVELS).view(-1, 1, 1, 1)
    cells = torch.maximum(levels * misses, (levels - 1) * misses).mean(dim=0) * weights
    return (cells.mean(dim=1) / units)[:, 0]


def damped(losses: Tensor) -> Tensor:
    """On a scale on which a few wild windows, as of a crisis, cannot decide for all the others."""
    return (losses + SMALL_LOSS).log()


def best_supported[Option](losses: Mapping[Option, Tensor], size: float, standard_errors: float = EXPECTED) -> Option:
    """The first option is the one in place. Another replaces it only if it gains more than chance would give.

    All processes take the first one's decision.
    """
    in_place = next(iter(losses.values()))

    def gain(option: Option) -> float:
        gains = in_place - losses[option]
        return float(gains.mean() - standard_errors * gains.std(correction=0) / math.sqrt(size))

    return broadcast_object_list([max(losses, key=gain)])[0]
