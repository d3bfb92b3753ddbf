"""What validation decides: how much of the network to keep, how wide intervals are, and how steps move together."""

import math
from collections.abc import Callable
from copy import deepcopy
from statistics import fmean

import torch
from torch import Tensor

from informer_hf.data.windows import Windows
from informer_hf.model.forecast.calibration import Calibration
from informer_hf.model.forecast.forecast import Forecast
from informer_hf.model.inputs import on_device
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.drafting import DraftFit
from informer_hf.training.splits import Examples

# Shrinkage multiplies the network's (correction, spread): 0 leaves the draft alone, and 1 keeps all.
SHRINKAGES = (0.0, 0.25, 0.5, 0.75, 1.0)
TRIAL_SHRINKAGES = ((1.0, 1.0), (1.0, 0.25), (0.6, 0.6))
COVERAGE, INTERVAL = 0.8, [0.1, 0.9]
BATCH_CELLS, PATH_CELLS, PATHS = 400_000, 30_000, 100
# An effective sample size is counted in independent horizons. This many weigh as much as what was believed before.
PRIOR_SAMPLE_SIZE = 6
MAX_FACTOR, BISECTIONS = 16, 8  # of the search for a widening, which may also narrow by as much
MAX_REFIT_WIDENING = 2


class Validation:
    """Labelled windows, cut once."""

    def __init__(self, examples: Examples, windows: Windows, device: torch.device, cells: int = BATCH_CELLS) -> None:
        size = max(1, cells // (examples.cutter.past_length + examples.cutter.horizon))
        count = math.ceil(len(windows) / size)
        # Interleaved, so that each batch is a fair sample of all the windows.
        self.batches = [on_device(examples.batch(windows[at::count]), device) for at in range(count)]
        self.effective_size = examples.independent_horizons(windows)

    @torch.no_grad()
    def loss(self, model: InformerForPrediction) -> float:
        """Where shrinkage will be chosen later, the loss under the best of a few."""
        if model.config.draft_length:
            outputs = ValidationOutputs(model, self)
            return min(outputs.loss(*shrinkage) for shrinkage in TRIAL_SHRINKAGES)
        return float(torch.stack([model(**batch).loss for batch in self.batches]).mean())


class ValidationOutputs:
    """The network's output on validation windows, from which forecasts under any calibration are cheap."""

    def __init__(self, model: InformerForPrediction, validation: Validation) -> None:
        assert model.calibration is not None
        self.model, self.fitted, self.effective_size = model, model.calibration, validation.effective_size
        self.units, self.parts = [batch["loss_scale"] for batch in validation.batches], []
        for batch in validation.batches:
            inputs = model.model.check_inputs(True, **batch)
            steps = model.model.steps(inputs)
            self.parts.append((model.network_output(steps), steps, inputs))

    def forecasts(self, correction: float = 1.0, spread: float = 1.0) -> list[Forecast]:
        shrinkage = self.model.parameter_projection.shrinkage_factors(correction, spread)
        return [
            self.model.forecast_from(tuple(map(torch.mul, raw, shrinkage, strict=True)), *rest)
            for raw, *rest in self.parts
        ]

    def loss(self, correction: float, spread: float) -> float:
        losses = map(self.model.loss_of, self.forecasts(correction, spread), self.units, strict=True)
        return fmean(float(loss) for loss in losses if loss is not None)


@torch.no_grad()
def choose_shrinkage(model: InformerForPrediction, selection: Validation) -> tuple[float, float]:
    """How much of the network's correction, and of its spread, validation supports.

    The network's weights were chosen on these windows too, so a larger share must win by a margin.
    """
    outputs, size = ValidationOutputs(model, selection), selection.effective_size
    margin = 0.06 / math.sqrt(size) + 0.5 / size**2

    def judged(shrinkage: tuple[float, float]) -> float:
        correction, spread = shrinkage
        loss = outputs.loss(correction, spread)
        log_loss = loss if model.config.head_class.has_likelihood else math.log(loss + 1e-12)
        return log_loss + margin * (correction**2 + spread**2)

    correction, _ = min(((share, share) for share in SHRINKAGES), key=judged)
    _, spread = min(((correction, share) for share in SHRINKAGES), key=judged)
    return min(((share, spread) for share in SHRINKAGES), key=judged)


@torch.no_grad()
def calibrate(model: InformerForPrediction, validation: Validation, draft: DraftFit | None, kept: float) -> None:
    """Widen intervals until they hold their share of the truth, then couple the steps until totals do too.

    The draft's errors were measured on more windows, and count for more the less of the network is `kept`.
    """
    if not model.config.head_class.has_intervals:
        return
    outputs = ValidationOutputs(model, validation)
    fitted = outputs.fitted
    prior = 0 if draft is None else PRIOR_SAMPLE_SIZE + draft.effective_size * (1 - kept) ** 2
    trust = validation.effective_size / (validation.effective_size + prior)

    def coverage_at(widening: float) -> tuple[float, float]:
        fitted.widening.fill_(widening)
        return coverage_of([(*interval_of(forecast), *truth_of(forecast)) for forecast in outputs.forecasts()])

    fitted.widening.fill_(factor_that_covers(coverage_at) ** trust)
    forecasts = outputs.forecasts()
    errors = [f.head.errors(f.params, truth_of(f)[0], f.scaling) * truth_of(f)[1] for f in forecasts]
    spectrum = fitted.coupling.measure(torch.cat(errors))
    if draft is not None:
        standardised = draft.errors.to(spectrum.device).nan_to_num()[..., None] / fitted.spread
        spectrum = fitted.coupling.measure(standardised).lerp(spectrum, trust)

    def total_coverage_at(factor: float) -> tuple[float, float]:
        _set_spectrum(fitted, spectrum, factor)
        return coverage_of([_totals(forecasts[0], fitted)])

    # A window gives one total where it gives many steps, so totals need a larger sample.
    _set_spectrum(fitted, spectrum, factor_that_covers(total_coverage_at) ** trust**4)


@torch.no_grad()
def carry_calibration(
    source: InformerForPrediction, refitted: InformerForPrediction, windows: Validation | None
) -> None:
    """A refitted network is surer of itself on windows that it has now seen, so its intervals keep their old width."""
    refitted.calibration = deepcopy(source.calibration)
    if refitted.calibration is None or windows is None or not source.config.head_class.has_intervals:
        return

    def width(model: InformerForPrediction) -> Tensor:
        pairs = zip(ValidationOutputs(model, windows).forecasts(), windows.batches, strict=True)
        return torch.cat(
            [interval_of(found).diff(dim=0)[0] / batch["loss_scale"][:, None] for found, batch in pairs]
        ).mean()

    narrowing = (width(source) + 1e-9) / (width(refitted) + 1e-9)
    refitted.calibration.widening *= narrowing.clamp(1, MAX_REFIT_WIDENING).float()


def factor_that_covers(coverage_at: Callable[[float], tuple[float, float]]) -> float:
    """The nearest to 1. Ties with an interval's ends, as counts have, count as inside or outside, so many may cover."""
    strictly_inside, inside = coverage_at(1.0)
    if strictly_inside <= COVERAGE <= inside:
        return 1.0
    must_widen = inside < COVERAGE
    near, far = 1.0, MAX_FACTOR if must_widen else 1 / MAX_FACTOR
    for _ in range(BISECTIONS):
        middle = math.sqrt(near * far)
        strictly_inside, inside = coverage_at(middle)
        is_far_enough = inside >= COVERAGE if must_widen else strictly_inside <= COVERAGE
        near, far = (near, middle) if is_far_enough else (middle, far)
    return far


def coverage_of(parts: list[tuple[Tensor, ...]]) -> tuple[float, float]:
    low, high, truth, observed = (torch.cat(column) for column in zip(*parts, strict=True))
    if not observed.any():
        return 0.0, 1.0
    strictly, loosely = (low < truth) & (truth < high), (low <= truth) & (truth <= high)
    return float(strictly[observed].float().mean()), float(loosely[observed].float().mean())


def truth_of(forecast: Forecast) -> tuple[Tensor, Tensor]:
    values, weights = forecast.inputs.future_values, forecast.inputs.future_weights
    assert values is not None and weights is not None  # noqa: PT018
    return values, weights > 0


def _noise(forecast: Forecast) -> tuple[Tensor, torch.Generator]:
    like = forecast.params[0]
    generator = torch.Generator(like.device).manual_seed(0)
    return torch.randn(PATHS, *like.shape, generator=generator, device=like.device), generator


def interval_of(forecast: Forecast) -> Tensor:
    if forecast.head.has_quantile_function:
        return forecast.quantiles(INTERVAL)
    return _ends(forecast.values(*_noise(forecast)))


def _ends(draws: Tensor) -> Tensor:
    return draws.sort(dim=0).values[[round(level * (PATHS + 1)) - 1 for level in INTERVAL]]


def _totals(forecast: Forecast, fitted: Calibration) -> tuple[Tensor, ...]:
    forecast = forecast[:: 1 + forecast.params[0].numel() // PATH_CELLS]
    (noise, generator), (truth, observed) = _noise(forecast), truth_of(forecast)
    totals = (forecast.values(fitted.coupling(noise), generator) * observed).sum(dim=2)
    return *_ends(totals), truth.sum(dim=1), observed.any(dim=1)


def _set_spectrum(fitted: Calibration, spectrum: Tensor, factor: float) -> None:
    """Multiply the total's variance, keeping that of single steps."""
    horizon = fitted.coupling.horizon
    raised = torch.cat([spectrum[:1] * factor, spectrum[1:]])
    fitted.coupling.spectrum.copy_(raised * horizon / (horizon + raised[0] - spectrum[0]))
