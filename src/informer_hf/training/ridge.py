"""Ridge regression from a window's regressors to its horizon, shrunk toward a naive forecast."""

import math
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property

import torch
from torch import Tensor

from informer_hf.data.windows import Windows
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.forecast.draft import carry_forward, regressors
from informer_hf.model.inputs import check_inputs
from informer_hf.model.scaling import Scaling, signed_power
from informer_hf.model.seasonal import seasonal_scale
from informer_hf.training.splits import Examples

CUT_CELLS, SCALING_STEPS = 500_000, 1440
WEIGHT_LIMITS = (0.02, 0.99)  # the quantiles to which the rows' weights are clipped
PENALTIES = [1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0, 3.0, 10.0, math.inf]


@dataclass
class DesignMatrix:
    """One row for each window and target, in scaled units."""

    x: Tensor  # (rows, regressors)
    y: Tensor  # (rows, horizon), with gaps carried forward
    observed: Tensor
    loc: Tensor  # (rows, 1)
    scale: Tensor
    unit: Tensor  # the series' unit of error
    seasonal_scale: Tensor
    weight: Tensor
    steps: Tensor  # the origin's place in time

    @classmethod
    def of(cls, examples: Examples, windows: Windows, config: InformerConfig) -> DesignMatrix:
        # The map follows a series' level and scale, so a very long context would only slow the cutting.
        config = copy(config)
        enough_to_scale = max(SCALING_STEPS, 2 * config.season_length)
        config.context_length = min(config.context_length, enough_to_scale)
        examples = replace(examples, cutter=replace(examples.cutter, past_length=config.past_length))
        size = max(1, CUT_CELLS // (config.past_length + config.prediction_length))
        parts = [_rows(examples, batch, config) for batch in windows.batches(size)]
        design = cls(*(torch.cat(columns) for columns in zip(*parts, strict=True)))
        # A few windows far calmer or wilder than their series must not decide the map.
        low, high = design.weight.quantile(design.weight.new_tensor(WEIGHT_LIMITS))
        design.weight = (design.weight.clamp(low, high) / high * design.observed.float().mean(1, keepdim=True)).float()
        return design

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Tensor) -> DesignMatrix:
        return DesignMatrix(*(getattr(self, field.name)[rows] for field in fields(self)))

    def moments(self) -> Tensor:
        """X'X beside X'Y, weighted: (regressors, regressors + horizon)."""
        weighted = (self.x * self.weight).T
        return torch.cat([weighted @ self.x, weighted @ self.y], dim=1).double()

    def errors(self, scaled: Tensor, steps: Tensor, power: float) -> Tensor:
        """Summed absolute and squared errors, (..., 2), of forecasts of the horizon's `steps`, in each series' unit."""
        forecast, truth = (signed_power(self.loc + self.scale * part, 1 / power) for part in (scaled, self.y[:, steps]))
        sizes = ((forecast - truth).abs() * (self.observed[:, steps] / self.unit)).flatten(-2)
        return torch.stack([sizes.sum(dim=-1), sizes.square().sum(dim=-1)], dim=-1)


def _rows(examples: Examples, windows: Windows, config: InformerConfig) -> list[Tensor]:
    batch = examples.batch(windows)
    unit = batch.pop("loss_scale")[:, None]
    inputs = check_inputs(config, torch.float32, True, **batch)
    assert inputs.future_values is not None and inputs.future_weights is not None  # noqa: PT018
    scaling, observed = Scaling.of(inputs.past_values, inputs.past_observed, config), inputs.future_weights > 0
    scaled = scaling.apply(torch.cat([inputs.past_values, inputs.future_values], dim=1)).float()
    past, future = carry_forward(scaled, torch.cat([inputs.past_observed, observed], 1)).split(
        [config.past_length, config.prediction_length], dim=1
    )
    steps = torch.from_numpy(examples.places(windows))
    seasonal = (
        seasonal_scale(past, inputs.past_observed, config) if config.season_length else torch.ones_like(past[:, :1])
    )
    by_target = (future, observed, scaling.loc, scaling.scale, unit, seasonal, (scaling.unit / unit).square())
    return [
        regressors(past, inputs, config).flatten(0, 1),
        *(part.mT.flatten(0, 1) for part in by_target),
        steps.repeat_interleave(config.input_size),
    ]


class Ridge:
    """The weights on the history change the prior's by a sum of zero, so a forecast moves with the series' level."""

    def __init__(self, moments: Tensor, columns: slice, look_back: int) -> None:
        width = len(moments)
        self.columns, self.look_back = columns, look_back
        self.gram, self.cross = moments[columns, :width][:, columns], moments[columns, width:]
        self.centred = self._centre(self._centre(self.gram).T)
        self.size = self.centred.diagonal()[:look_back].mean().clamp(min=1e-9)

    def weight(self, prior: Tensor, penalty: float) -> Tensor:
        """(regressors, horizon). An infinite penalty gives the prior."""
        if penalty == math.inf:
            return prior
        damped = self.centred + self.size * penalty * torch.eye(len(self.centred))
        return (prior + torch.linalg.solve(damped, self._pull(prior, slice(None)))).float()

    def weights(self, prior: Tensor, penalties: list[float], steps: Tensor | slice = slice(None)) -> Tensor:
        """(penalties, regressors, steps), from one decomposition."""
        values, vectors = self._spectrum
        damping = values.clamp(min=0) + self.size * self.size.new_tensor(penalties)[:, None]
        along_vectors = vectors.T @ self._pull(prior, steps) / damping[..., None]
        return prior[:, steps] + vectors.float() @ along_vectors.float()

    @cached_property
    def _spectrum(self) -> tuple[Tensor, Tensor]:
        return torch.linalg.eigh(self.centred)

    def _pull(self, prior: Tensor, steps: Tensor | slice) -> Tensor:
        return self._centre(self.cross[:, steps] - self.gram @ prior[:, steps].double())

    def _centre(self, matrix: Tensor) -> Tensor:
        history = matrix[: self.look_back]
        return torch.cat([history - history.mean(dim=0), matrix[self.look_back :]])


def naive_weights(kind: str, look_back: int, width: int, horizon: int, season: int) -> Tensor:
    """The map that forecasts the look-back's mean, the last value, or the last season."""
    weights, steps = torch.zeros(width, horizon), torch.arange(horizon)
    if kind == "mean":
        weights[:look_back] = 1 / look_back
    else:
        lag = min(season, look_back) if kind == "seasonal" else 1
        weights[look_back - lag + steps % lag, steps] = 1
    return weights
