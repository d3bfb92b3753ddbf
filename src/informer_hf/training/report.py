"""What a fit used, how that scored beside the baselines, and how far to trust it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from informer_hf.data.store import SeriesStore
from informer_hf.data.windows import Windows
from informer_hf.evaluation.baselines import seasonal_naive
from informer_hf.evaluation.metrics import WQL_LEVELS, cell_terms
from informer_hf.inference.forecasts import Forecasts
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.draft_solver import DraftChoice
from informer_hf.training.splits import Examples, error_units

NOTICEABLE = 0.03  # two errors that differ by less are called the same
FEW_HORIZONS = 10
TRUSTED_COVERAGE = 0.7
BASELINES = {"seasonal_naive": "repeating the last season", "pretrained": "the pretrained model alone"}


@dataclass
class FitReport:
    """What a fit used, and how that did on steps that it had not trained on. Printing it gives a summary.

    Attributes:
        data: The shape of the training data, never its values.
        recipe: Internal settings, such as the share of each part that was kept, and the steps taken.
        validation: The MASE of the model and the baselines. It is empty if there was nothing to score on.
        error_over_naive: The model's MASE over the seasonal-naive forecast's.
        stopped: Why training stopped early, if it did.
        seconds: How long the fit took.
        used: What the forecasts rest on, in plain words.
        coverage: The share of those steps inside the 80% interval.
        horizons: How many independent horizons they amount to.
        notes: The outliers that were left out.
    """

    data: dict[str, Any]
    recipe: dict[str, Any]
    validation: dict[str, float] = field(default_factory=dict)
    error_over_naive: float | None = None
    stopped: str = ""
    seconds: float = 0.0
    used: list[str] = field(default_factory=list)
    coverage: float | None = None
    horizons: float = 0.0
    notes: list[str] = field(default_factory=list)

    @property
    def has_skill(self) -> bool | None:
        """Whether the model clearly beat the seasonal-naive forecast. None without validation."""
        return None if self.error_over_naive is None else self.error_over_naive < 1 - NOTICEABLE

    def score(
        self,
        forecasts: Mapping[str, Forecasts],
        early: Examples,
        examples: Examples,
        windows: Windows,
        horizons: float,
        has_intervals: bool = True,
    ) -> None:
        """Fill in the figures.

        Args:
            forecasts: At `WQL_LEVELS`: those of the "model", and of any baselines.
            early: The series without their validation tails, which give the unit of MASE.
            examples: The whole series.
            windows: The windows that were forecast.
            horizons: How many independent horizons they amount to.
            has_intervals: False for a point forecast, which has no coverage.
        """
        cutter, units = examples.cutter, error_units(early.cutter.store)
        truth, own_units = cutter.truth(windows), cutter.of_target(units, windows)
        methods = {**forecasts, "seasonal_naive": seasonal_naive(cutter, windows, WQL_LEVELS, units)}
        terms = {name: cell_terms(found, WQL_LEVELS, truth, own_units) for name, found in methods.items()}
        if cells := int(terms["model"]["cells"].sum()):
            self.validation = {name: float(own["scaled"].sum()) / cells for name, own in terms.items()}
            self.error_over_naive = self._error_over("seasonal_naive")
            self.horizons = horizons
            if has_intervals:
                self.coverage = float(terms["model"]["covered"].sum()) / cells

    def __str__(self) -> str:
        used = f" Forecasts rest on: {'; '.join(self.used)}." if self.used else ""
        lines = [f"Fitted in {self.seconds:.1f} s.{used}", *self.notes]
        if self.stopped and self.stopped != "validation stopped improving":
            lines.append(f"Training stopped early: {self.stopped}.")
        if not self.validation:
            return "\n".join([*lines, "There were too few unseen steps to score it on."])
        comparisons = [
            compared(self._error_over(name), words) for name, words in BASELINES.items() if name in self.validation
        ]
        errors = f"{', and '.join(comparisons)} (MASE {self.validation['model']:.2f})"
        lines.append(f"On steps that it had not trained on, its error was {errors}.")
        if self.coverage is not None:
            caution = ", so expect more surprises than it shows" if self.coverage < TRUSTED_COVERAGE else ""
            lines.append(f"The 80% interval held {self.coverage:.0%} of them{caution}.")
            if self.horizons < FEW_HORIZONS:
                lines.append(
                    f"That rests on only about {max(1, round(self.horizons))} separate forecast(s), so take it loosely."
                )
        return "\n".join(lines)

    def _error_over(self, baseline: str) -> float:
        tiny = 1e-9  # both can be perfect
        return (self.validation["model"] + tiny) / (self.validation[baseline] + tiny)


def compared(ratio: float, baseline: str) -> str:
    if abs(ratio - 1) < NOTICEABLE:
        return f"about that of {baseline}"
    if ratio > 2:
        return f"more than twice that of {baseline}"
    return f"{abs(ratio - 1):.0%} {'below' if ratio < 1 else 'above'} that of {baseline}"


def data_shape(store: SeriesStore) -> dict[str, Any]:
    return {
        "series": len(store),
        "targets": store.values.shape[1],
        "frequency": str(store.frequency),
        "steps": int(store.lengths.sum()),
        "longest_series": int(store.lengths.max()),
    }


def recipe_of(
    model: InformerForPrediction, draft: DraftChoice | None, shrinkage: tuple[float, float]
) -> dict[str, Any]:
    config = model.config
    recipe = {
        "context": config.context_length,
        "patch": config.patch_length,
        "width": config.d_model,
        "head": config.distribution_output,
    }
    if draft is not None:
        recipe |= {"value_power": draft.power, "draft_look_back": draft.look_back, "draft_prior": draft.prior}
        recipe |= {"draft_penalty": str(draft.penalty), "kept_correction": shrinkage[0], "kept_spread": shrinkage[1]}
    return recipe if model.calibration is None else recipe | {"widening": float(model.calibration.widening)}
