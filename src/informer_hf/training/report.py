"""What a fit chose, and how that did on validation."""

from dataclasses import dataclass, field
from typing import Any

from informer_hf.data.store import SeriesStore
from informer_hf.data.windows import Windows
from informer_hf.evaluation.baselines import draft_alone, seasonal_naive
from informer_hf.evaluation.metrics import WQL_LEVELS, cell_terms
from informer_hf.inference.forecasts import model_forecasts
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.calibration import PRIOR_SAMPLE_SIZE
from informer_hf.training.draft_solver import DraftChoice
from informer_hf.training.splits import Examples

# A model whose out-of-sample error is above this share of the best naive forecast's has shown no skill.
SKILL_THRESHOLD = 0.97


@dataclass
class FitReport:
    """What a fit chose, and how that did on validation. Printing it gives a summary.

    Attributes:
        data: The shape of the training data, never its values.
        recipe: The network's size, the draft's settings, the shrinkage, the widening and the steps taken.
        validation: The MASE of the model and the baselines, on windows that did not drive the selection.
        error_over_naive: The out-of-sample error over the best naive forecast's. None without validation.
        stopped: Why training stopped early, if it did.
        seconds: How long the fit took.
    """

    data: dict[str, Any]
    recipe: dict[str, Any]
    validation: dict[str, float] = field(default_factory=dict)
    error_over_naive: float | None = None
    stopped: str = ""
    seconds: float = 0.0

    @property
    def has_skill(self) -> bool | None:
        """Whether the model clearly beat a naive forecast. None without validation."""
        return None if self.error_over_naive is None else self.error_over_naive < SKILL_THRESHOLD

    def validate(
        self, model: InformerForPrediction, examples: Examples, windows: Windows, draft_skill: float | None
    ) -> None:
        """Fill in `validation` and `error_over_naive`.

        Args:
            model: The calibrated model.
            examples: The series, with their units of error.
            windows: The windows to score.
            draft_skill: The draft's error over the best naive forecast's, if there is a draft.
        """
        cutter = examples.cutter
        truth, units = cutter.truth(windows), cutter.of_target(examples.units, windows)
        methods = {"model": model_forecasts(model, cutter, windows, WQL_LEVELS)}
        if draft_skill is not None:
            methods["draft_alone"] = model_forecasts(draft_alone(model), cutter, windows, WQL_LEVELS)
        methods["seasonal_naive"] = seasonal_naive(cutter, windows, WQL_LEVELS, examples.units)
        pinball = []
        for name, found in methods.items():
            terms = cell_terms(found, WQL_LEVELS, truth, units)
            self.validation[name] = float(terms["scaled"].sum() / max(1, terms["cells"].sum()))
            pinball.append(float((terms["pinball"] / units[:, None]).sum()))
        gain = pinball[0] / pinball[1] if pinball[1] else 1.0
        # The draft's skill was measured on more windows than these, which only say what the network adds to it.
        size = examples.independent_horizons(windows)
        trust = size / (size + PRIOR_SAMPLE_SIZE)
        self.error_over_naive = gain if draft_skill is None else draft_skill * gain**trust

    def __str__(self) -> str:
        lines = [f"Fitted in {self.seconds:.1f} s. Recipe: {_listed(self.recipe)}."]
        if self.stopped:
            lines.append(f"Training stopped early: {self.stopped}.")
        if self.validation:
            lines.append(f"Validation MASE: {_listed(self.validation)}.")
        else:
            lines.append("Too few steps are new to the model to validate on, so its calibration was kept.")
        if self.recipe.get("kept_correction") == 0:
            lines.append("The network's correction did not help on validation, so forecasts follow the linear draft.")
        if self.has_skill is False:
            lines.append("The model shows no skill: it does not beat a naive forecast. Rely on its intervals alone.")
        return "\n".join(lines)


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


def _listed(fields: dict[str, Any]) -> str:
    shown = {name: f"{value:.3g}" if isinstance(value, float) else value for name, value in fields.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())
