"""Sets a checkpoint's model beside what it has to beat: baselines in a backtest, and full attention in a diagnosis."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from informer_hf.checkpoint.format import Checkpoint, load_checkpoint
from informer_hf.data.loading import forecasting_store
from informer_hf.data.schema import Schema
from informer_hf.data.windows import WindowCutter
from informer_hf.evaluation.backtest import (
    MODEL,
    BacktestReport,
    Method,
    holdout_for,
    rolling_windows,
    unseen_steps,
    windows_that_fit,
)
from informer_hf.evaluation.baselines import LazyBaseline, seasonal_naive
from informer_hf.evaluation.diagnosis import Diagnosis, diagnose_attention
from informer_hf.inference.batching import Batching
from informer_hf.inference.forecasts import TableLike, checked_levels, model_forecasts
from informer_hf.model.inputs import on_device
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.pretraining.shipped import PRETRAINED
from informer_hf.training.fitting import linear_baseline
from informer_hf.training.splits import Examples, error_units, is_long_enough, steps_needed

DIAGNOSED_TOKENS, FEWEST_DIAGNOSED_WINDOWS = 60_000, 2


def run_backtest(
    checkpoint: Checkpoint,
    cutter: WindowCutter,
    windows: int | None,
    stride: int | None,
    quantile_levels: Sequence[float],
    align: str,
    batching: Batching,
) -> BacktestReport:
    model, columns, levels = checkpoint.model, checkpoint.columns, checked_levels(quantile_levels)
    store, horizon = cutter.store, cutter.horizon
    trained = checkpoint.ledger.trained_lengths(store, cutter.schema)
    if windows is None:
        windows = windows_that_fit(unseen_steps(store, trained, align, steps_needed(horizon)), horizon, stride)
    chosen = rolling_windows(cutter, windows, stride, trained, align)
    before = store.until(store.held_out(holdout_for(horizon, windows, stride), align))
    linear = LazyBaseline(partial(linear_baseline, model, cutter, before))
    pretrained = LazyBaseline(partial(_pretrained_baseline, cutter, model.device))

    def methods(batching: Batching) -> dict[str, Method]:
        found: dict[str, Method] = {
            MODEL: partial(model_forecasts, model, cutter, **batching),
            "seasonal_naive": partial(seasonal_naive, cutter, units=error_units(before)),
        }
        if isinstance(columns, Schema) and is_long_enough(before, horizon):
            found["linear"] = partial(linear, **batching)
        if isinstance(columns, Schema) and not columns.joint:
            found["pretrained"] = partial(pretrained, **batching)
        return found

    report = BacktestReport(cutter, chosen, methods(batching), before.seasonal_error(before.frequency.season), levels)
    if batching["accelerator"] is not None:  # later on, one process may ask for a table without the others
        _ = report.forecasts, report.metrics
        report.methods = methods(batching | {"accelerator": None})
    return report


def _pretrained_baseline(cutter: WindowCutter, device: torch.device) -> tuple[InformerForPrediction, WindowCutter]:
    model = load_checkpoint(Path(PRETRAINED)).model.to(device)
    return model, WindowCutter.for_config(cutter.store, cutter.schema, model.config, cutter.horizon)


def run_diagnosis(model: InformerForPrediction, schema: Schema, data: TableLike, windows: int) -> Diagnosis:
    store = forecasting_store(data, schema)
    examples = Examples.of(store, schema, model.config)
    starts = np.maximum(store.lengths - examples.cutter.horizon - store.lengths // 10, 1)
    affordable = min(windows, DIAGNOSED_TOKENS // model.config.context_tokens)
    chosen = examples.origins_from(starts).at_most(max(affordable, FEWEST_DIAGNOSED_WINDOWS))
    linear = model_forecasts(*linear_baseline(model, examples.cutter, store.until(starts)), chosen, [0.5])
    batch = on_device(examples.batch(chosen), model.device)
    return diagnose_attention(model, batch, torch.from_numpy(linear.quantiles[:, 0]))
