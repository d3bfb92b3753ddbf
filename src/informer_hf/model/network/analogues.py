"""For each step of the horizon, what the series did at the same point of recent seasons that were like this one.

It is attention with a handful of weights: enough to find last holiday's profile or a day as hot, too few to memorise.
"""

import torch
from torch import Tensor, nn

from ..configuration import InformerConfig
from ..tokens import Steps
from .embeddings import whole_table

# Before training adjusts them, how much each head minds: a difference in a covariate, in the season that led up to
# the origin, and in the last step before it; and each season's age.
COVARIATE, LEAD_UP, LAST_STEP = (0.02, 0.5, 0.5, 2.0), (0.02, 0.05, 0.5, 0.2), (0.006, 0.015, 0.15, 0.06)
FADING = (0.1, 0.05, 0.3, 0.1)
GAIN = 3.0  # lets so few weights move far in a short training
DIFFERENCE_LIMIT, LEAST_VARIANCE = 8.0, 0.05
UNOBSERVED_PENALTY = 100  # finite, so that a step with no observed analogue still gets weights


class Analogues(nn.Module):
    def __init__(self, config: InformerConfig) -> None:
        super().__init__()
        self.config = config
        self.sharpness = nn.Embedding(2 + config.num_dynamic_real_features, len(FADING))
        self.preference = nn.Embedding(config.analogue_seasons, len(FADING))
        self.width = len(FADING) * (4 * config.input_size + config.num_dynamic_real_features)

    def forward(self, steps: Steps) -> Tensor:
        """(batch, horizon, width): by head, how far the analogues' values and covariates lie from the step's own,
        how much those values disagree, and how far their lead-ups lay from this one."""
        config, device = self.config, steps.values.device
        start, season, targets = config.past_length, config.season_length, config.input_size
        ages = torch.arange(config.analogue_seasons, device=device)
        earlier = start + torch.arange(config.prediction_length, device=device)[:, None] % season - (ages + 1) * season
        known = steps.covariates[..., : config.num_dynamic_real_features].detach()
        values = (steps.values / steps.seasonal_scale).to(known.dtype)
        sequence = torch.cat([values, known], dim=-1)
        differences = _limited(sequence[:, earlier] - sequence[:, start:, None])  # (batch, horizon, seasons, width)
        distances, offsets = self._lead_ups(values)

        initial = known.new_tensor([LEAD_UP, LAST_STEP, *[COVARIATE] * config.num_dynamic_real_features])
        sharpness = initial * (GAIN * whole_table(self.sharpness, initial.shape[0], device)).exp()
        preference = GAIN * self.preference(ages) - ages[:, None] * known.new_tensor(FADING)
        unobserved = ~steps.observed[:, earlier].all(dim=-1, keepdim=True)
        scores = (preference - distances @ sharpness[:2])[:, None] - UNOBSERVED_PENALTY * unobserved
        if config.num_dynamic_real_features:
            scores = scores - differences[..., targets:].square() @ sharpness[2:]
        weights = scores.mT.softmax(dim=-1)  # (batch, horizon, heads, seasons)

        means = weights @ torch.cat([differences, differences[..., :targets].square()], dim=-1)
        variance = (means[..., -targets:] - means[..., :targets].square()).clamp(min=0)
        offsets = (weights.flatten(1, 2) @ offsets).unflatten(1, weights.shape[1:3])
        return torch.cat([means[..., :-targets], (variance + LEAST_VARIANCE).log() / 2, offsets], dim=-1).flatten(2)

    def _lead_ups(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Over the season before each analogue, and at its last step: distances from ours, and signed offsets."""
        start, season = self.config.past_length, self.config.season_length
        seasons = values[:, start - (self.config.analogue_seasons + 1) * season : start].unflatten(1, (-1, season))
        gaps = _limited(seasons[:, :-1] - seasons[:, -1:]).flip(1)  # (batch, seasons, steps, targets)
        distances = torch.stack([gaps.abs().mean(dim=(2, 3)), gaps[:, :, -1].abs().mean(dim=2)], dim=-1)
        return distances, torch.cat([gaps.mean(dim=2), gaps[:, :, -1]], dim=-1)


def _limited(differences: Tensor) -> Tensor:
    return differences.clamp(-DIFFERENCE_LIMIT, DIFFERENCE_LIMIT)
