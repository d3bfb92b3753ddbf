"""What a fit chose, and how that did on validation."""

from dataclasses import dataclass, field
from typing import Any

# A model whose out-of-sample error is above this share of the best naive forecast's has shown no skill.
SKILL_THRESHOLD = 0.97


@dataclass
class FitReport:
    data: dict[str, Any]  # the shape of the training data, never its values
    recipe: dict[str, Any]
    validation: dict[str, float] = field(default_factory=dict)  # MASE, on windows that did not drive the selection
    error_over_naive: float | None = None
    stopped: str = ""
    seconds: float = 0.0

    @property
    def has_skill(self) -> bool | None:
        return None if self.error_over_naive is None else self.error_over_naive < SKILL_THRESHOLD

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


def _listed(fields: dict[str, Any]) -> str:
    shown = {name: f"{value:.3g}" if isinstance(value, float) else value for name, value in fields.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items())
