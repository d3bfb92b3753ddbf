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
        self.calendar = None if config.time_embedding == "continuous" else CalendarTables(config, width)
        step_size += config.num_time_features if self.calendar is None else 0
        self.step_projection = nn.Linear(step_size, width)
        self.static_projection = nn.Linear(config.static_size, width, bias=False)
        self.fc1 = nn.Linear(width, width)
        self.fc2 = nn.Linear(width, width)

    def forward(self, decoded: Tensor, steps: Steps) -> Tensor:
        config = self.config
        start, horizon = config.past_length, config.prediction_length
        reach, calendar = max(config.lags_sequence), steps.calendar[:, start:]
        recent = torch.cat([steps.values[:, start - reach :], steps.covariates[:, start - reach :]], dim=-1)
        own = [recent[:, reach - lag : reach - lag + horizon] for lag in (0, *config.lags_sequence)]
        if self.calendar is None:
            own.append(calendar)
        hidden = self.step_projection(torch.cat(own, dim=-1))
        hidden += self.unpatch(decoded).unflatten(-1, (config.patch_length, -1)).flatten(1, 2)[:, :horizon]
        hidden += self.static_projection(steps.static)[:, None]
        if self.calendar is not None:
            hidden += self.calendar(calendar)
        return self.fc2(self.fc1(relu(hidden)).relu_()).add_(hidden)
