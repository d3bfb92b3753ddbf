"""The readout of the pretrained model: at each step it weighs the drafts, and says how far to trust the result."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from ..configuration import InformerConfig
from .copying import ADDED_COPIES, COPIES, SEASONS, WHOLE_COPIES, CopyingAttention
from .decomposition import LEVELS
from .paths import PathShape, PathShaper
from .rows import compressed
from .sizes import PATCH_SIZE, STATISTICS
from .window import PLAIN_FORECASTS, STEP_FEATURES, TERMS, PriorWindow

GATED_BLOCKS = 2
TERM_GAIN = 0.25
FORECASTS = 1 + SEASONS * WHOLE_COPIES + PLAIN_FORECASTS
# Where the mixing starts from: mostly the decomposition's own forecast.
FORECAST_PRIOR = (2.5, *[0.0] * (SEASONS * WHOLE_COPIES), *[-2.0] * PLAIN_FORECASTS)


@dataclass
class Mixture:
    hidden: Tensor  # (batch, steps, width), for the head
    centre: Tensor  # (batch, steps, 1)
    spread: Tensor  # (batch, steps, 1)
    paths: PathShape


class GatedBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, width)
        self.inner = nn.Linear(width, width)
        self.outer = nn.Linear(width, width)

    def forward(self, hidden: Tensor) -> Tensor:
        normed = nn.functional.layer_norm(hidden, hidden.shape[-1:])
        return hidden + self.outer(silu(self.gate(normed)) * self.inner(normed))


class DraftMixer(nn.Module):
    def __init__(self, config: InformerConfig) -> None:
        super().__init__()
        width = config.readout_dim
        self.window_in = nn.Linear(PATCH_SIZE + STATISTICS, 2 * width)
        self.window_block = GatedBlock(2 * width)
        self.window_out = nn.Linear(2 * width, width)
        self.decoded_in = nn.Linear(config.d_model, width, bias=False)
        self.step_in = nn.Linear(STEP_FEATURES, width, bias=False)
        self.copying = CopyingAttention(width)
        self.copies_in = nn.Linear(SEASONS * (2 * COPIES + 1), width, bias=False)
        self.blocks = nn.ModuleList(GatedBlock(width) for _ in range(GATED_BLOCKS))
        self.sizes = [LEVELS, TERMS + SEASONS * ADDED_COPIES, FORECASTS, 1]
        self.weights = nn.Linear(width, sum(self.sizes))
        self.weights.starts_at_zero = True  # type: ignore[assignment]
        self.path_shaper = PathShaper(width)

    def forward(self, decoded: Tensor, window: PriorWindow) -> Mixture:
        dtype = decoded.dtype
        summary = self.window_out(self.window_block(self.window_in(window.context[:, 0].to(dtype))))
        tokens = self.decoded_in(decoded) + summary[:, None]
        hidden = window.blend.to(dtype) @ tokens + self.step_in(window.step_features.to(dtype))
        hidden = self.blocks[0](hidden)

        copies, disagreement = self.copying(hidden, window.cycles)
        can_copy = window.cycles.available.amax(dim=2).movedim(3, 1)
        base, unit = (window.levels[:, 3:4] + window.course)[..., None], window.spread[..., None]
        whole = ((copies[..., :WHOLE_COPIES] - base[..., None]) * can_copy).flatten(2)
        added = (copies[..., WHOLE_COPIES:] * can_copy).flatten(2)
        sizes = compressed(torch.cat([whole, added, (disagreement * can_copy).flatten(2)], dim=2).detach() / unit)
        hidden = hidden + self.copies_in(torch.cat([sizes, can_copy[..., 0]], dim=2).to(dtype))
        for block in self.blocks[1:]:
            hidden = block(hidden)

        of_levels, of_terms, of_forecasts, stretch = self.weights(hidden).float().split(self.sizes, dim=2)
        level = (of_levels.softmax(dim=2) * window.levels[:, None]).sum(dim=2)
        corrections = TERM_GAIN * (of_terms * torch.cat([window.terms, added], dim=2)).sum(dim=2)
        own = (level + window.course)[..., None]
        plain = window.plain_forecasts[:, None].expand(-1, own.shape[1], -1)
        shares = (of_forecasts + of_forecasts.new_tensor(FORECAST_PRIOR)).softmax(dim=2)
        forecasts = torch.cat([own + corrections[..., None], base + whole, plain], dim=2)
        centre = (shares * forecasts).sum(dim=2, keepdim=True)
        spread = window.has_size[..., None] * unit * stretch.clamp(-8, 8).exp()
        return Mixture(hidden, centre, spread, self.path_shaper(hidden, window.steps_ahead))
