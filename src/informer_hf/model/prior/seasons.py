"""One season's profile, in bands from smooth to fine, each shrunk by how well other cycles predict it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..inputs import can_check_data
from .history import History
from .rows import TINY, ages_of, as_columns, at_ages, centred_means, weighted_mean, where_needed

BANDS = 4
BAND_DIVISORS = (6, 20, 56)  # a band is smoothed over the season divided by this; the last band is the rest
CYCLE_MEMORY = 6  # a cycle this old counts a quarter
ORDINARY_MISS = 2.0  # in mean misses; a step that is this far off counts half
PRIOR_SHRINKAGE, PRIOR_CYCLES = 0.4, 2.0


@dataclass
class Season:
    length: Tensor  # (batch, 1); 1 for none. It need not be whole: a year has 52.18 weeks
    profiles: Tensor  # (batch, bands, phases)
    shrinkage: Tensor  # (batch, bands, 1): the share of each profile that other cycles bear out
    held_out: Tensor  # (batch, bands, ages): each step's profile without its own cycle
    sizes: Tensor  # (batch, bands, 1): the root mean square of each band

    @property
    def fitted(self) -> Tensor:
        return (self.shrinkage * self.held_out).sum(dim=1)

    def ahead(self, steps: Tensor) -> Tensor:
        """The profiles, not shrunk, at `steps` after the newest value: (batch, steps, bands)."""
        return self.profiles.gather(2, phases_of(steps, self.length)[:, None].expand(-1, BANDS, -1)).mT


def fit_season(rows: Tensor, history: History, length: Tensor) -> Season:
    length = length.where(length.round() < history.span, 1)
    if can_check_data(rows) and not (length > 1).any():
        nothing = rows.new_zeros(()).expand(len(rows), BANDS, rows.shape[1])
        return Season(length, nothing, nothing[..., :1], nothing, nothing[..., :1])
    arguments = (rows, history.observed, history.sources, history.span, length)
    return Season(length, *where_needed(length > 1, fit_bands, *arguments))


def fit_bands(rows: Tensor, observed: Tensor, sources: Tensor, span: Tensor, length: Tensor) -> tuple[Tensor, ...]:
    ages = ages_of(rows)
    deviations = (rows - level_under(rows, span, length.round())).gather(1, sources)
    widths = 2 * (length / rows.new_tensor(BAND_DIVISORS) / 2).floor() + 1
    smooth = centred_means(deviations, span, widths)
    bands = torch.cat([smooth[:, :1], smooth[:, 1:] - smooth[:, :-1], deviations[:, None] - smooth[:, -1:]], dim=1)

    weights = (observed / (1 + ages / (CYCLE_MEMORY * length)).square())[:, None]
    phases = phases_of(-ages, length)[:, None]
    # Holidays and outages are not the season, so a step that other cycles do not bear out weighs less.
    misses = (deviations[:, None] - by_phase(deviations[:, None], weights, phases)[1]).abs()
    weights = weights / (1 + (misses / (ORDINARY_MISS * weighted_mean(misses, weights) + TINY)).clamp(max=10).square())
    profiles, held_out, has_others = by_phase(bands, weights, phases)

    weighted = bands * weights
    agreement = (weighted * held_out).sum(dim=2, keepdim=True)
    strength = (weights * held_out.square()).sum(dim=2, keepdim=True)
    energy = (weighted * bands * has_others).sum(dim=2, keepdim=True)
    judged = (weights * has_others).sum(dim=2, keepdim=True)
    # A smooth band has few independent values, so chance agreement is likely and the prior weighs more.
    independent = judged / torch.cat([widths, torch.ones_like(length)], dim=1)[..., None]
    doubt = PRIOR_CYCLES * (energy - 2 * agreement + strength).clamp(min=0) / (independent + 1)
    shrinkage = (agreement + PRIOR_SHRINKAGE * doubt) / (strength + doubt + 1e-4 * judged + TINY)
    sizes = ((weighted * bands).sum(dim=2, keepdim=True) / (weights.sum(dim=2, keepdim=True) + TINY)).sqrt()
    return profiles, shrinkage.clamp(0, 1), held_out, sizes


def by_phase(bands: Tensor, weights: Tensor, phases: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each phase's mean; for each step, that mean without the step itself; and whether any other step is left."""
    each_band, weighted = phases.expand_as(bands), bands * weights
    sums = torch.zeros_like(bands).scatter_add(2, each_band, weighted)
    counts = torch.zeros_like(weights).scatter_add(2, phases, weights)
    others = counts.gather(2, phases) - weights
    has_others = (others * 1e4 - 1).clamp(0, 1)
    held_out = (sums.gather(2, each_band) - weighted) * (has_others / others.clamp(min=1e-4))
    return sums / (counts + TINY), held_out, has_others


def phases_of(steps: Tensor, length: Tensor) -> Tensor:
    cycles = (steps + 0.5) / length
    return as_columns(((cycles - cycles.floor()) * length.round()).minimum(length.round() - 1))


def level_under(rows: Tensor, span: Tensor, length: Tensor) -> Tensor:
    """The mean of one whole cycle around each step, continued in a line over the half cycles at both ends."""
    means = centred_means(rows, span, length)[:, 0]
    newest = (length / 2).floor()
    oldest = (span - 1 - newest).maximum(newest)
    reach = length.minimum(oldest - newest)
    ends = at_ages(means, torch.cat([newest, newest + reach, oldest - reach, oldest], dim=1))
    slopes = (ends[:, 1::2] - ends[:, ::2]) / reach.maximum(length / 2)
    ages = ages_of(rows)
    return means + slopes[:, :1] * (ages - newest).clamp(max=0) + slopes[:, 1:] * (ages - oldest).clamp(min=0)
