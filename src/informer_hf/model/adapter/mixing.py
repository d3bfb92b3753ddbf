"""A forecast of a model that mixes drafts, through whichever parts it has. `model` is an InformerForPrediction.

outliers out -> effects off -> pretrained network -> effects on -> adapter -> calibration
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..forecast.forecast import Forecast
from ..forecast.heads import ExponentialAnchor
from ..inputs import Inputs
from ..scaling import Scaling
from .adapter import PriorForecast
from .outliers import without_outliers


def cleaned_inputs(model: Any, inputs: Inputs) -> Inputs:
    if model.effects is not None:
        inputs = model.effects.within_reach(inputs)
    return without_outliers(inputs, model.config.num_time_features) if model.config.masks_outliers else inputs


def mixed_forecast(
    model: Any, inputs: Inputs, prior: PriorForecast | None, held_out: tuple[Tensor, Tensor] | None, **run: Any
) -> tuple[Forecast, dict[str, Any]]:
    """The forecast, and what the encoder and the decoder returned."""
    states: dict[str, Any] = {}
    if prior is None:
        inputs = cleaned_inputs(model, inputs)
    if model.effects is None:
        forecast, _, states = pretrained_forecast(model, inputs, **run)
    else:
        if prior is None:
            prior, states = prior_with_effects(model, inputs, **run)
        forecast = adapted_forecast(model, inputs, prior, held_out)
    if forecast.coupling is not None and model.config.path_sharing != 1:
        forecast = replace(forecast, coupling=forecast.coupling.tied(model.config.path_sharing))
    return forecast.widened(model.config.widening), states


def pretrained_forecast(model: Any, inputs: Inputs, **run: Any) -> tuple[Forecast, Tensor, dict[str, Any]]:
    window = model.model.steps(inputs)
    states = dict(model.model.run(window, **run))
    head, mixture = model.parameter_projection, model.readout(states.pop("last_hidden_state"), window)
    params = head.params(head.raw(mixture.hidden), ExponentialAnchor(mixture.centre, mixture.spread), None)
    return Forecast(head, params, window.scaling, inputs, mixture.paths), mixture.hidden, states


def prior_with_effects(model: Any, inputs: Inputs, **run: Any) -> tuple[PriorForecast, dict[str, Any]]:
    plain_inputs, adjustment = model.effects(inputs)
    forecast, hidden, states = pretrained_forecast(model, plain_inputs, **run)
    quantiles = adjustment(forecast.scaling.undo(torch.cat(forecast.params, dim=2)))
    return PriorForecast(quantiles, hidden, forecast.coupling), states


def adapted_forecast(
    model: Any, inputs: Inputs, prior: PriorForecast, held_out: tuple[Tensor, Tensor] | None
) -> Forecast:
    head, adapter = model.parameter_projection, model.adapter
    if adapter is None:
        scaling = Scaling.around(prior.quantiles)
        return Forecast(head, scaling.apply(prior.quantiles).float().split(1, dim=2), scaling, inputs, prior.paths)
    own = adapter.own_inputs(inputs, model.config.num_time_features)
    steps = model.model.scaled_steps(own, adapter.config, adapter.draft, held_out)
    return Forecast(head, adapter(steps, prior), steps.scaling, inputs, prior.paths)
