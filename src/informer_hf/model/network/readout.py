"""From the decoder's patches back to steps, each joined by its own draft, lags, calendar and covariates."""

import torch
from torch import Tensor, nn
from torch.nn.functional import relu, silu

from ..configuration import InformerConfig
from ..scaling import softly_limited
from ..tokens import Steps
from .analogues import Analogues
from .dropout import dropout
from .embeddings import CalendarTables, whole_table

LAST_STEPS = 3  # how many steps before the origin every step of the horizon sees
DECODER_GAIN = 0.3  # the decoder starts quieter than the steps' own features
VALUE_LIMIT = 5.0


class StepReadout(nn.Module):
    """Its weights are shared by all steps, so a covariate's effect is learned once, not once for each step."""

    def __init__(self, config: InformerConfig) -> None:
        super().__init__()
        self.config = config
        width, step_size = config.readout_dim, config.input_size + config.covariate_size
        self.last_steps = min(LAST_STEPS, config.past_length)
        self.unpatch = nn.Linear(config.d_model, config.patch_length * width)
        self.calendar = None if config.time_embedding == "continuous" else CalendarTables(config, width)
        self.analogues = Analogues(config) if config.analogue_seasons else None
        own_size = step_size * (1 + len(config.lags_sequence))
        own_size += 0 if self.analogues is None else self.analogues.width
        own_size += config.num_time_features if self.calendar is None else 0
        self.step_projection = nn.Linear(own_size, width, bias=False)
        self.window_projection = nn.Linear(config.static_size + step_size * self.last_steps, width, bias=False)
        self.positions = nn.Embedding(config.prediction_length, width)
        self.fc1 = nn.Linear(width, 2 * width)
        self.fc2 = nn.Linear(width, width)

    def forward(self, decoded: Tensor, steps: Steps) -> Tensor:
        config = self.config
        start, horizon = config.past_length, config.prediction_length
        reach, calendar = max(self.last_steps, *config.lags_sequence), steps.calendar[:, start:]
        values = softly_limited(steps.values[:, start - reach :], VALUE_LIMIT)
        recent = torch.cat([values, steps.covariates[:, start - reach :]], dim=-1)
        own = [recent[:, reach - lag : reach - lag + horizon] for lag in (0, *config.lags_sequence)]
        if self.analogues is not None:
            own.append(self.analogues(steps))
        hidden = self.step_projection(torch.cat([*own, calendar] if self.calendar is None else own, dim=-1))
        patches = self.unpatch(decoded * DECODER_GAIN).unflatten(-1, (config.patch_length, -1))
        hidden = hidden + patches.flatten(1, 2)[:, :horizon]
        window = torch.cat([steps.static, recent[:, reach - self.last_steps : reach].flatten(1)], dim=-1)
        hidden += self.window_projection(window)[:, None]
        hidden += whole_table(self.positions, horizon, hidden.device)
        if self.calendar is not None:
            hidden += self.calendar(calendar)
        hidden = dropout(hidden, config.activation_dropout, self.training)
        gate, inner = self.fc1(relu(hidden)).chunk(2, dim=-1)
        return hidden + self.fc2(silu(gate) * inner)
