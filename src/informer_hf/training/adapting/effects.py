"""Solves the effects of dates and known covariates, and keeps them if they improve forecasts of other times."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from informer_hf.data.calendars import OWN_SEASONS
from informer_hf.data.store import SeriesStore
from informer_hf.data.windows import Windows
from informer_hf.model.adapter.effects import RAMPS, Effects, effect_unit, in_effect_units
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.adapting.evidence import EXPECTED, UNEXPECTED, best_supported, effective_size
from informer_hf.training.adapting.job import Job, Learned
from informer_hf.training.adapting.priors import affordable_windows, losses_on
from informer_hf.training.adapting.regression import Moments, evidence_penalties, stiffened
from informer_hf.training.adapting.stretches import all_stretches, read_stretches
from informer_hf.training.splits import Examples

FOLDS = 4  # stretches of time; the validation tail is one more
MOST_ROWS, MOST_CELLS = 60_000, 40_000_000
JUDGING_WORK = 3e5
MOST_ZEROS = 0.5
FEWEST_PEERS = 4  # this many series can share a season
VARIETY = 0.4  # of series' responses to a covariate, where they are found to differ
SHORTEST_SMOOTHING, USUAL_SMOOTHING = 9, 29


@dataclass
class Candidate:
    kind: str
    weights: Tensor  # (FOLDS + 2, columns): without each fold, without the validation tail, and from all the data


def effects_stage(model: InformerForPrediction, job: Job, splits: np.ndarray) -> Learned:
    solved = solve_effects(model, job.examples(model, splits), splits)
    if solved is None:
        return Learned(model, model)
    use_effects(model, solved.kind, solved.weights[FOLDS])
    final = deepcopy(model)
    if job.options.refit:
        use_effects(final, solved.kind, solved.weights[-1])
    return Learned(model, final, {"effects": solved.kind})


def solve_effects(model: InformerForPrediction, examples: Examples, splits: np.ndarray) -> Candidate | None:
    """Added or multiplied effects, or None if neither earns its place. It sets the model's knots and variety."""
    effects = model.effects
    assert effects is not None
    place_knots(effects, examples)
    store, schema = examples.cutter.store, examples.cutter.schema
    was_named = bool(schema.roles.known or schema.holidays)
    kinds = kinds_to_try(store, was_named)
    if not kinds or not len(effects.weight) or not len(examples.origins()):
        return None
    fold_of = Folds.of(examples, splits)
    moments = effect_moments(model, examples, fold_of, kinds)
    candidates = [found for kind in moments for found in candidates_of(kind, effects, examples, moments[kind])]
    if not candidates:
        return None

    windows = examples.origins().at_most(affordable_windows(examples, JUDGING_WORK))
    folds = fold_of(windows.series, windows.origins + examples.cutter.horizon // 2)
    candidates.insert(0, Candidate("none", torch.zeros(FOLDS + 1)))
    losses = {at: held_out_losses(model, found, examples, windows, folds) for at, found in enumerate(candidates)}
    size = effective_size(examples, windows)
    best = best_supported(losses, size, EXPECTED if was_named else UNEXPECTED)
    chosen = candidates[best]
    if chosen.kind == "none":
        return None
    if schema.roles.known and len(store) >= FEWEST_PEERS:
        effects.variety.fill_(VARIETY)
        by_variety = {0.0: losses[best], VARIETY: held_out_losses(model, chosen, examples, windows, folds)}
        effects.variety.fill_(best_supported(by_variety, size))
    return chosen


def kinds_to_try(store: SeriesStore, was_named: bool) -> list[str]:
    """Both for covariates or holidays that the user named. The calendar alone gets one try, or none among zeros."""
    if (store.first_negative_and_fraction[0] < store.lengths[:, None]).any():
        return ["added"]
    if was_named:
        return ["added", "multiplied"]
    return ["multiplied"] if store.zero_share() < MOST_ZEROS else []


def use_effects(model: InformerForPrediction, kind: str, weight: Tensor) -> None:
    assert model.effects is not None
    model.config.effects = kind
    model.effects.weight.copy_(weight)


def place_knots(effects: Effects, examples: Examples) -> None:
    """At the quantiles of each known real covariate. Holidays, which come first, count from 0."""
    store = examples.cutter.store
    series = np.arange(len(store)).repeat(np.diff(store.offsets))
    known = store.known_reals[np.arange(len(series)) - store.offsets[series] < store.lengths[series]]
    knots = torch.arange(RAMPS + 1.0).clamp(max=1).repeat(len(effects.knots), 1)
    if known.size:
        quantiles = np.quantile(known, np.linspace(0, 1, RAMPS + 1), axis=0, method="nearest")
        knots[len(knots) - known.shape[1] :] = torch.from_numpy(quantiles.T)
    effects.knots.copy_(knots)


@dataclass
class Folds:
    """Numbers the fold of each position in each series."""

    first_steps: np.ndarray
    splits: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, examples: Examples, splits: np.ndarray) -> Folds:
        store = examples.cutter.store
        places = store.first_steps[:, None] + splits[:, None] * np.linspace(0, 1, 16)
        return cls(store.first_steps, splits, np.quantile(places[splits > 0], np.arange(1, FOLDS) / FOLDS))

    def __call__(self, series: np.ndarray, positions: np.ndarray) -> np.ndarray:
        folds = np.searchsorted(self.edges, self.first_steps[series] + positions)
        return np.where(positions >= self.splits[series], FOLDS, folds)


def effect_moments(
    model: InformerForPrediction, examples: Examples, fold_of: Folds, kinds: list[str]
) -> dict[str, Moments]:
    """Values and columns both lose their moving average, so that a trend or a level is not taken for an effect."""
    effects, cutter = model.effects, examples.cutter
    assert effects is not None
    windows, season = all_stretches(cutter), cutter.store.frequency.season
    rows = min(MOST_ROWS, MOST_CELLS // len(effects.weight))
    typical_rows = windows.origins.clip(max=cutter.past_length).mean()
    windows = windows[:: max(1, round(len(windows) * typical_rows / rows))]
    width = 4 * season + 1 if cutter.store.frequency.unit == "ns" else min(4 * season + 1, USUAL_SMOOTHING)
    width = max(width, SHORTEST_SMOOTHING)

    designs, folds = [], []
    labels: dict[str, list[Tensor]] = {kind: [] for kind in kinds}
    for part, positions, inputs in read_stretches(model, cutter, windows):
        values, observed, steps = inputs.past_values, inputs.past_observed, positions.shape[1]
        places, reals = effects.columns(
            inputs.time_features[:, :steps].to(model.device), inputs.dynamic_categories[:, :steps].to(model.device)
        )
        codes = reals.new_zeros(*places.shape[:2], sum(effects.cardinalities)).scatter_(2, places, 1)
        seen = observed[..., 0]
        designs.append(high_passed(torch.cat([codes, reals], dim=2).cpu(), observed, width)[seen])
        folds.append(torch.from_numpy(fold_of(part.series[:, None], positions))[seen])
        for kind in kinds:
            scaled = in_effect_units(values, effect_unit(values, observed, kind), kind)
            changes = high_passed(scaled, observed, width)
            size = (changes.abs() * observed).sum(dim=1, keepdim=True) / observed.sum(dim=1, keepdim=True).clamp(min=1)
            labels[kind].append(torch.cat([changes, size.expand_as(changes)], dim=2)[seen].float())

    design, found = torch.cat(designs), {}
    for kind, parts in labels.items():
        changes, sizes = torch.cat(parts).T
        if (sizes > 0).any():
            # A noisy series counts for less, and a flat one for nothing.
            weights = (sizes > 0) / (1 + sizes / sizes[sizes > 0].median())
            found[kind] = Moments.of(design * weights[:, None], changes * weights, torch.cat(folds), FOLDS + 1)
    return found


def high_passed(columns: Tensor, observed: Tensor, width: int) -> Tensor:
    def moving_sums(steps: Tensor) -> Tensor:
        sums = pad(steps, (0, 0, width // 2 + 1, width // 2)).cumsum(dim=1)
        return sums[:, width:] - sums[:, :-width]

    return columns - moving_sums(columns * observed) / moving_sums(observed.to(columns.dtype)).clamp(min=1)


def candidates_of(kind: str, effects: Effects, examples: Examples, moments: Moments) -> list[Candidate]:
    """With and without the seasons that the pretrained model follows too, so that they cannot sink a covariate."""
    store, calendar = examples.cutter.store, examples.cutter.schema.calendar
    blocks = torch.arange(len(effects.block_sizes)).repeat_interleave(torch.tensor(effects.block_sizes))
    # Months would be steps in a finer series, whose yearly shape is smooth.
    is_step = [name == "month_of_year" and store.frequency.unit != "month" for name in calendar]
    dropped = pad(torch.tensor(is_step, dtype=torch.bool), (0, len(effects.block_sizes) - len(calendar)))
    penalties = evidence_penalties(moments, blocks, dropped)
    for block in reversed(range(len(calendar))):
        penalties = stiffened(moments, penalties, blocks == block)
    weights = torch.stack([moments.solve(penalties, without) for without in (*range(FOLDS + 1), None)]).float()

    without_seasons = weights.clone()
    for block, name in enumerate(calendar):
        if name in OWN_SEASONS:
            without_seasons[:, blocks == block] = 0
    # The pretrained model follows a series' own seasons better, unless peers or older years know more.
    knows_more = len(store) >= FEWEST_PEERS or store.lengths.max() > effects.config.context_length
    tried = [without_seasons]
    if knows_more and not weights.equal(without_seasons):
        tried.append(weights)
    return [Candidate(kind, found) for found in tried if found.any()]


def held_out_losses(
    model: InformerForPrediction, candidate: Candidate, examples: Examples, windows: Windows, folds: np.ndarray
) -> Tensor:
    losses = []
    for fold in np.unique(folds):
        use_effects(model, candidate.kind, candidate.weights[fold])
        losses.append(losses_on(model, examples, windows[folds == fold]))
    use_effects(model, "none", torch.zeros(()))
    return torch.cat(losses)
