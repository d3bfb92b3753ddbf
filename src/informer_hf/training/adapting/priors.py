"""The pretrained model's forecasts of a fit's windows. Its weights stay as they are, so each is computed once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from informer_hf.data.windows import Batch, Windows
from informer_hf.model.adapter.adapter import PriorForecast
from informer_hf.model.forecast.forecast import Forecast
from informer_hf.model.inputs import Inputs, on_device
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.adapting.evidence import window_losses
from informer_hf.training.draft_solver import SolvedDraft
from informer_hf.training.splits import Examples

# The cost of one forecast, in about microseconds of one core, so that a seed gives the same model on any machine.
WINDOW_WORK, PAST_STEP_WORK, FUTURE_STEP_WORK = 100, 0.3, 7
BATCH_WORK, FEWEST_WINDOWS = 6e4, 48
ADAPTER_BATCH_CELLS = 12_000


def window_work(examples: Examples) -> float:
    return WINDOW_WORK + PAST_STEP_WORK * examples.cutter.past_length + FUTURE_STEP_WORK * examples.cutter.horizon


def affordable_windows(examples: Examples, work: float) -> int:
    return max(FEWEST_WINDOWS, int(work / window_work(examples)))


def checked_batches(
    model: InformerForPrediction, examples: Examples, windows: Windows
) -> Iterator[tuple[Batch, Inputs]]:
    for part in windows.batches(max(1, int(BATCH_WORK / window_work(examples)))):
        batch = on_device(examples.batch(part), model.device)
        yield batch, model.model.check_inputs(True, **batch)


@torch.no_grad()
def losses_on(model: InformerForPrediction, examples: Examples, windows: Windows) -> torch.Tensor:
    batches = checked_batches(model, examples, windows)
    return torch.cat([window_losses(model.forecast(inputs), batch["loss_scale"]) for batch, inputs in batches])


@dataclass
class Priors:
    """Windows, with what the adapter starts from in each."""

    windows: Windows
    quantiles: torch.Tensor
    states: torch.Tensor

    @classmethod
    @torch.no_grad()
    def of(cls, model: InformerForPrediction, examples: Examples, windows: Windows) -> Priors:
        found = [model.prior_forecast(inputs) for _, inputs in checked_batches(model, examples, windows)]
        return cls(windows, torch.cat([part.quantiles for part in found]), torch.cat([part.states for part in found]))

    def __len__(self) -> int:
        return len(self.windows)

    def __add__(self, other: Priors) -> Priors:
        columns = (
            np.concatenate(pair) for pair in zip(vars(self.windows).values(), vars(other.windows).values(), strict=True)
        )
        return Priors(
            Windows(*columns), torch.cat([self.quantiles, other.quantiles]), torch.cat([self.states, other.states])
        )

    def batch(self, examples: Examples, rows: np.ndarray, draft: SolvedDraft | None = None) -> dict[str, Any]:
        """The arguments of `forward`. `examples` need only cut the past that the adapter reads."""
        windows = self.windows[rows]
        batch: dict[str, Any] = on_device(examples.batch(windows), self.states.device)
        batch["prior_forecast"] = PriorForecast(self.quantiles[rows], self.states[rows])
        if draft is not None:
            batch["held_out_drafts"] = draft.for_origins(torch.from_numpy(examples.places(windows)))
        return batch

    def forecasts(
        self, model: InformerForPrediction, examples: Examples, draft: SolvedDraft | None = None, stride: int = 1
    ) -> Iterator[tuple[Forecast, torch.Tensor]]:
        """Of every `stride`th window, in batches, with their units of error."""
        rows, size = np.arange(0, len(self), stride), max(1, ADAPTER_BATCH_CELLS // examples.cutter.horizon)
        for start in range(0, len(rows), size):
            batch = self.batch(examples, rows[start : start + size], draft)
            prior, held_out = batch.pop("prior_forecast"), batch.pop("held_out_drafts", None)
            with torch.no_grad():
                forecast = model.forecast(model.model.check_inputs(True, **batch), prior, held_out)
            yield forecast, batch["loss_scale"]


def for_adapter(examples: Examples, model: InformerForPrediction) -> Examples:
    return replace(examples, cutter=replace(examples.cutter, past_length=model.config.shortest_past))
