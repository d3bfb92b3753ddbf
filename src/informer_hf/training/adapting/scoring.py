"""The last stage: calibrates the final model, and fills in the report."""

from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast_object_list

from informer_hf.data.schema import Schema
from informer_hf.evaluation.metrics import WQL_LEVELS
from informer_hf.inference.forecasts import Forecasts
from informer_hf.model.forecast.forecast import Forecast
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.adapting.evidence import effective_size
from informer_hf.training.adapting.job import Job, Learned, is_tuned
from informer_hf.training.adapting.priors import affordable_windows, checked_batches
from informer_hf.training.adapting.widening import Widening
from informer_hf.training.report import FitReport

CALIBRATION_WORK, WORK_PER_STEP = 3e5, 100  # little data gets few windows, so that its fit returns at once


@torch.no_grad()
def calibration_stage(
    learned: Learned,
    general: InformerForPrediction | None,
    job: Job,
    splits: np.ndarray,
    widening: Widening,
    report: FitReport,
) -> InformerForPrediction:
    """`general` is the pretrained model, as a baseline, if its weights are still at hand."""
    model, final = learned.validated, learned.final
    examples = job.examples(model, splits)
    # Where nothing was learned from any window, all of them are evidence.
    origins = examples.origins() if model.config.effects is None else examples.origins_from(splits)
    work = min(CALIBRATION_WORK, WORK_PER_STEP * job.steps)
    windows = origins.at_most(affordable_windows(examples, work))
    report.used, report.stopped = used_parts(final, job.schema, report.recipe), learned.stopped
    if len(windows):
        size = effective_size(examples, windows)
        forecasts, units = [], []
        for batch, inputs in checked_batches(model, examples, windows):
            forecasts.append(model.forecast(inputs))
            units.append(batch["loss_scale"])
        is_learned = bool(report.recipe.get("network_share"))
        widening = broadcast_object_list([widening.updated(forecasts, units, size, is_learned)])[0]
        scored = {"model": summarised([found.widened(widening.factor) for found in forecasts])}
        if general is not None and model.config.effects is not None:
            batches = checked_batches(general, job.examples(general, splits), windows)
            scored["pretrained"] = summarised([general.forecast(inputs) for _, inputs in batches])
        report.score(scored, examples.until(splits), examples, windows, size)
    final.config.widening, final.config.path_sharing = widening.factor, widening.path_sharing
    report.recipe |= {"widening": widening.factor, "calibration_evidence": widening.seen}
    return final


def summarised(forecasts: list[Forecast]) -> Forecasts:
    quantiles = torch.cat([found.quantiles(WQL_LEVELS) for found in forecasts], dim=1).transpose(0, 1)
    return Forecasts(torch.cat([found.mean() for found in forecasts]).cpu().numpy(), quantiles.cpu().numpy())


def used_parts(model: InformerForPrediction, schema: Schema, recipe: dict[str, Any]) -> list[str]:
    """In a planner's words."""
    used, roles = ["the pretrained model"], schema.roles
    if model.config.effects in ("added", "multiplied"):
        causes = ["the calendar", *(["holidays"] if schema.holidays else []), *map(repr, roles.known)]
        used.append(f"effects of {', '.join(causes)}")
    if model.adapter is not None or is_tuned(recipe):
        has_covariates = roles.covariates and model.adapter is not None
        covariates = f", with {', '.join(map(repr, roles.covariates))}" if has_covariates else ""
        used.append(f"patterns learned from these series{covariates}")
    return used
