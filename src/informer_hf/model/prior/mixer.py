"""The readout of the pretrained model: at each step it weighs the drafts, and says how far to trust the result."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, silu

from ..configuration import InformerConfig
from .copying import CopyingAttention
from .cycles import ADDED_COPIES, COPIES, SEASONS, WHOLE_COPIES
from .decomposition import LEVELS
from .paths import PathShape, PathShaper
from .rows import compressed
from .sizes import PATCH_SIZE, STATISTICS
from .window import PLAIN_FORECASTS, STEP_FEATURES, TERMS, PriorWindow

WINDOW_WIDENING = 4
TERM_GAIN = 0.25
FORECASTS = 1 + SEASONS * WHOLE_COPIES + PLAIN_FORECASTS
# Where the mixing starts from: mostly the decomposition's own forecast.
FORECAST_PRIOR = (2.5, *[0.0] * (SEASONS * WHOLE_COPIES), *[-2.0] * PLAIN_FORECASTS)


@dataclass
class Mixture:
    hidden: Tensor  # (batch, steps, width), normalised, for the head
    centre: Tensor  # (batch, steps, 1)
    spread: Tensor  # (batch, steps, 1)
    paths: PathShape


def normalised(hidden: Tensor) -> Tensor:
    return layer_norm(hidden, hidden.shape[-1:])


class GatedBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, width, bias=False)
        self.inner = nn.Linear(width, width)
        self.outer = nn.Linear(width, width, bias=False)

    def forward(self, hidden: Tensor, opening: Tensor | None = None) -> Tensor:
        """`opening` is added to the gates, so that a window can choose what its steps compute."""
        normed = normalised(hidden)
        gates = self.gate(normed) if opening is None else self.gate(normed) + opening
        return hidden + self.outer(silu(gates) * self.inner(normed))


class DraftMixer(nn.Module):
    def __init__(self, config: InformerConfig) -> None:
        super().__init__()
        width = config.readout_dim
        # What is computed once for a window can be far wider than what is computed for each of its steps.
        self.window_in = nn.Linear(PATCH_SIZE + STATISTICS, WINDOW_WIDENING * width)
        self.window_block = GatedBlock(WINDOW_WIDENING * width)
        self.window_out = nn.Linear(WINDOW_WIDENING * width, 3 * width)
        self.decoded_in = nn.Linear(config.d_model, width, bias=False)
        self.step_in = nn.Linear(STEP_FEATURES, width, bias=False)
        self.before_copying = GatedBlock(width)
        self.copying = CopyingAttention(width)
        self.copies_in = nn.Linear(SEASONS * (2 * COPIES + 1), width, bias=False)
        self.after_copying = GatedBlock(width)
        self.sizes = [LEVELS, TERMS + SEASONS * ADDED_COPIES, FORECASTS, 1]
        self.weights = nn.Linear(width, sum(self.sizes))
        self.weights.starts_at_zero = True  # type: ignore[assignment]
        self.path_shaper = PathShaper(width)

    def forward(self, decoded: Tensor, window: PriorWindow) -> Mixture:
        dtype = decoded.dtype
        # Gates multiply, so a window unlike any in training can make states huge. Norms keep that from the forecast.
        whole_window = normalised(self.window_block(self.window_in(window.context[:, :1].to(dtype))))
        summary, gates_before, gates_after = self.window_out(whole_window).chunk(3, dim=2)
        tokens = self.decoded_in(decoded) + summary
        hidden = window.blend.to(dtype) @ tokens + self.step_in(window.step_features.to(dtype))
        hidden = self.before_copying(hidden, gates_before)

        copies = self.copying(hidden, window.cycles)
        base, unit = (window.levels[:, 3:4] + window.course)[..., None], window.spread[..., None]
        whole = (copies.values[..., :WHOLE_COPIES] - base[..., None] * copies.available).flatten(2)
        added = copies.values[..., WHOLE_COPIES:].flatten(2)
        sizes = compressed(torch.cat([whole, added, copies.disagreement.flatten(2)], dim=2).detach() / unit)
        hidden = hidden + self.copies_in(torch.cat([sizes, copies.available[..., 0]], dim=2).to(dtype))
        hidden = normalised(self.after_copying(hidden, gates_after))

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
