"""For each step of the horizon, what the series did at the same point of recent seasons with similar covariates.

It is attention with a handful of weights: enough to find last holiday's profile or a day as hot, too few to memorise.
"""

import torch
from torch import Tensor, nn

from .configuration import InformerConfig
from .tokens import Steps

# How much each head minds a difference in covariates, and each season's age, before training adjusts them.
SHARPNESS, FADING = (0.02, 0.5, 0.5, 2.0), (0.1, 0.05, 0.3, 0.1)
GAIN = 3.0  # lets so few weights move far in a short training
DIFFERENCE_LIMIT = 8.0


class Analogues(nn.Module):
    def __init__(self, config: InformerConfig) -> None:
        super().__init__()
        self.config = config
        self.sharpness = nn.Embedding(config.num_dynamic_real_features, len(SHARPNESS))
        self.preference = nn.Embedding(config.analogue_seasons, len(SHARPNESS))
        self.width = len(SHARPNESS) * (config.input_size + config.num_dynamic_real_features)

    def forward(self, steps: Steps) -> Tensor:
        """(batch, horizon, width): by head, how far the analogues' values and covariates lie from the step's own."""
        config, device = self.config, steps.values.device
        start, season, targets = config.past_length, config.season_length, config.input_size
        ages = torch.arange(config.analogue_seasons, device=device)
        earlier = start + torch.arange(config.prediction_length, device=device)[:, None] % season - (ages + 1) * season
        known = steps.covariates[..., : config.num_dynamic_real_features].detach()
        sequence = torch.cat([steps.values / steps.roughness, known], dim=-1).to(known.dtype)
        differences = sequence[:, earlier] - sequence[:, start:, None]  # (batch, horizon, seasons, width)
        differences = differences.clamp(-DIFFERENCE_LIMIT, DIFFERENCE_LIMIT)
        sharpness = known.new_tensor(SHARPNESS) * (GAIN * self.sharpness.weight).exp()
        preference = GAIN * self.preference.weight - ages[:, None] * known.new_tensor(FADING)
        unobserved = ~steps.observed[:, earlier].all(dim=-1, keepdim=True)
        scores = preference - differences[..., targets:].square() @ sharpness - 100 * unobserved
        return (scores.mT.softmax(dim=-1) @ differences).flatten(2)
