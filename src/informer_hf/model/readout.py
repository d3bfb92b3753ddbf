"""From the decoder's patches back to steps, each joined by its own draft, lags, calendar and covariates."""

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from .configuration import InformerConfig
from .embeddings import CalendarTables
from .tokens import Steps


class StepReadout(nn.Module):
    """Its weights are shared by all steps, so a covariate's effect is learned once, not once for each step."""

    def __init__(self, config: InformerConfig) -> None:
        super().__init__()
        self.config = config
        width = config.readout_dim
        step_size = (config.input_size + config.covariate_size) * (1 + len(config.lags_sequence))
        self.unpatch = nn.Linear(config.d_model, config.patch_length * width)
        self.step_projection = nn.Linear(step_size + config.static_size + config.num_time_features, width)
        self.calendar = None if config.time_embedding == "continuous" else CalendarTables(config, width)
        self.fc1 = nn.Linear(width, width)
        self.fc2 = nn.Linear(width, width)

    def forward(self, decoded: Tensor, steps: Steps) -> Tensor:
        config = self.config
        start, horizon = config.past_length, config.prediction_length
        reach = max(config.lags_sequence)
        recent = torch.cat([steps.values[:, start - reach :], steps.covariates[:, start - reach :]], dim=-1)
        own = torch.cat([recent[:, reach - lag :][:, :horizon] for lag in (0, *config.lags_sequence)], dim=-1)
        calendar = steps.calendar[:, start:]
        hidden = self.unpatch(decoded).unflatten(-1, (config.patch_length, -1)).flatten(1, 2)[:, :horizon]
        if self.calendar is not None:
            hidden, calendar = hidden + self.calendar(calendar), torch.zeros_like(calendar)
        features = torch.cat([own, steps.static[:, None].expand(-1, horizon, -1), calendar], dim=-1)
        hidden = hidden + self.step_projection(features)
        return hidden + self.fc2(relu(self.fc1(relu(hidden))))
