"""A linear first forecast, solved in closed form, which the network then corrects."""

import torch
from torch import Tensor, nn

from ..configuration import InformerConfig
from ..inputs import Inputs, can_check_data, without_autocast


class LinearDraft(nn.Module):
    """One map from a target's history, and from the covariates, to its horizon. Targets share it."""

    weight: Tensor  # (regressors, horizon)

    def __init__(self, config: InformerConfig) -> None:
        super().__init__()
        self.config = config
        width = config.draft_length + covariate_count(config)
        self.register_buffer("weight", torch.zeros(width, config.prediction_length))

    def forward(self, scaled_past: Tensor, inputs: Inputs, held_out: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """`held_out` replaces the weight with a stack of them, and says which one each window takes."""
        with without_autocast(scaled_past.device):
            design = regressors(scaled_past, inputs, self.config)
            if held_out is None:
                return (design @ self.weight.to(design.dtype)).mT
            weights, taken = held_out
            drafts = (design.flatten(0, 1) @ weights.to(design.dtype)).unflatten(1, design.shape[:2])
            return drafts[taken, torch.arange(len(taken), device=taken.device)].mT


def covariate_count(config: InformerConfig) -> int:
    steps = config.draft_covariate_length
    if not steps:
        return 0
    known = (steps + config.prediction_length) * config.num_dynamic_real_features
    return known + steps * config.num_past_real_features


def regressors(scaled_past: Tensor, inputs: Inputs, config: InformerConfig) -> Tensor:
    """(batch, targets, regressors): the history, oldest step first, then the real covariates near the origin."""
    history = scaled_past[:, -config.draft_length :].mT
    steps = config.draft_covariate_length
    if not steps:
        return history
    known = inputs.time_features[:, -steps - config.prediction_length :, config.num_time_features :]
    covariates = torch.cat([known.flatten(1), inputs.past_reals[:, -steps:].flatten(1)], dim=1)
    return torch.cat([history, covariates[:, None].expand(-1, history.shape[1], -1).to(history.dtype)], dim=-1)


def carry_forward(values: Tensor, observed: Tensor) -> Tensor:
    """Fill each gap in (batch, steps, targets) with the value before it, and a leading gap with 0."""
    if can_check_data(values) and not values.is_cuda and observed.all():
        return values
    seen = observed.cumsum(dim=1)
    packed = torch.cat([torch.zeros_like(values[:, :1]), torch.zeros_like(values)], dim=1)
    return packed.scatter(1, seen * observed, values * observed).gather(1, seen)
