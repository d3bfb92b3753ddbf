"""A correction to the pretrained forecast, from a linear draft and a small per-step network. It starts at zero."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from ..configuration import InformerConfig
from ..forecast.draft import LinearDraft
from ..forecast.heads import Params, normal_scores
from ..inputs import Inputs, can_check_data
from ..network.dropout import dropout
from ..network.readout import StepReadout
from ..plainness import is_plain
from ..prior.rows import compressed
from ..tokens import Steps

LEAST_UNIT = 0.1  # of the seasonal scale: corrections stay possible where the pretrained model is sure
FAMILIAR_SHARE = 1 / 3  # of the context; training has hardly any window with fewer values
STATE_DROPOUT = 0.2
LARGEST_STRETCH = 3.0  # as a logarithm


@dataclass
class PriorForecast:
    """What the adapter starts from. It needs no gradient, so a fit computes it once for each window."""

    quantiles: Tensor  # (batch, horizon, levels), in the data's own units
    states: Tensor  # (batch, horizon, readout_dim)
    paths: Any = None


class Adapter(nn.Module):
    draft_share: Tensor  # how far the forecast moves toward the linear draft, before the network has its say

    def __init__(self, config: InformerConfig) -> None:
        """`config` is the `adapter_config` of the whole model."""
        super().__init__()
        self.config = config
        self.draft = LinearDraft(config)
        self.readout = StepReadout(config)
        # A correction, a change of the draft's share, a stretch of each half of the distribution, and one of each gap.
        self.sizes = [1, 1, 2, len(config.quantile_levels) - 1]
        self.output = nn.Linear(config.readout_dim, sum(self.sizes))
        self.output.starts_at_zero = True  # type: ignore[assignment]
        self.register_buffer("draft_share", torch.zeros(()))

    def own_inputs(self, inputs: Inputs, calendar_fields: int) -> Inputs:
        """The recent steps, without the last calendar fields, whose many values a network would memorise."""
        past, time = self.config.past_length, inputs.time_features
        span = past + self.config.prediction_length
        return replace(
            inputs,
            past_values=inputs.past_values[:, -past:],
            past_observed=inputs.past_observed[:, -past:],
            time_features=torch.cat(
                [time[:, -span:, : self.config.num_time_features], time[:, -span:, calendar_fields:]], 2
            ),
            dynamic_categories=inputs.dynamic_categories[:, -span:],
            past_reals=inputs.past_reals[:, -past:],
            past_categories=inputs.past_categories[:, -past:],
        )

    def forward(self, steps: Steps, prior: PriorForecast) -> Params:
        """The quantiles in the units of `steps`. A window with few recent values keeps the pretrained forecast."""
        assert steps.draft is not None
        observed_share = steps.observed[:, -self.config.context_length :].float().mean(dim=1, keepdim=True)
        say = (observed_share / FAMILIAR_SHARE).clamp(max=1).square()
        ladder = steps.scaling.apply(prior.quantiles).float()
        middle = ladder.shape[2] // 2
        median, gaps = ladder[..., middle : middle + 1], ladder.diff(dim=2)
        knots = normal_scores(self.config.quantile_levels, ladder)
        spread = (ladder[..., middle + 4, None] - ladder[..., middle - 4, None]) / (
            knots[middle + 4] - knots[middle - 4]
        )
        unit = spread + LEAST_UNIT * steps.seasonal_scale
        to_draft = (steps.draft - median) * say
        if self._is_silent():
            return (ladder + self.draft_share * to_draft).split(1, dim=2)

        states = dropout(prior.states.float(), STATE_DROPOUT, self.training)
        told = [states, 4 * compressed(to_draft / unit), 4 * (unit / steps.seasonal_scale).log().clamp(-4, 4)]
        dtype = steps.values.dtype
        values = torch.cat([steps.values[:, : self.config.past_length], median.to(dtype)], dim=1)
        hidden = self.readout(
            torch.cat(told, dim=2).to(dtype), replace(steps, values=values, static=self._without_level(steps.static))
        )
        correction, share, halves, own = (self.output(hidden).float() * say).split(self.sizes, dim=2)

        centre = median + (self.draft_share + share / 2) * to_draft + unit * correction
        stretch = halves.repeat_interleave(middle, dim=2) + own / 4
        gaps = gaps * stretch.clamp(-LARGEST_STRETCH, LARGEST_STRETCH).exp()
        rungs = nn.functional.pad(gaps.cumsum(dim=2), (1, 0))
        return (centre + rungs - rungs[..., middle : middle + 1]).split(1, dim=2)

    def _is_silent(self) -> bool:
        """Whether the network's output is zero, so that it need not run."""
        if torch.is_grad_enabled() or not can_check_data(self.draft_share) or not is_plain(self.output):
            return False
        return not any(weight.any() for weight in self.output.parameters())

    def _without_level(self, static: Tensor) -> Tensor:
        """A series' level and scale would give away which one it is, and make forecasts depend on the units."""
        first = sum(self.config.embedding_dimension) + self.config.num_static_real_features
        return torch.cat(
            [static[:, :first], torch.zeros_like(static[:, first : first + 2]), static[:, first + 2 :]], dim=1
        )
