"""Trains and scores transformers' own Informer on a task, for the benchmarks that compare with it."""

import numpy as np
import torch
import transformers
from datasets_used import Task

from informer_hf import Forecaster
from informer_hf.data.calendars import AGE, gluonts_fields
from informer_hf.data.loading import training_store
from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.evaluation.backtest import rolling_windows
from informer_hf.evaluation.metrics import WQL_LEVELS, cell_terms
from informer_hf.inference.forecasts import Forecasts
from informer_hf.training.splits import Examples

ARGUMENTS = (
    "past_values",
    "past_time_features",
    "future_time_features",
    "future_values",
    "static_categorical_features",
)


class BuiltIn:
    """It gets gluonts' time features and the age, the known covariates, and an embedding of the series."""

    def __init__(self, task: Task, **fields) -> None:
        declared = Forecaster(task.horizon, "target", "timestamp", "item_id", known_covariates=task.known).declared
        store, schema = training_store(task.frame, declared)
        schema.calendar, schema.embeds_series = [*gluonts_fields(store.frequency), AGE], True
        schema.record_training(store.keys, store.first_steps)
        features = {"num_time_features": len(schema.calendar), "num_dynamic_real_features": len(task.known)}
        series = {"num_static_categorical_features": 1, "cardinality": [len(store) + 1], "embedding_dimension": [2]}
        torch.manual_seed(0)
        config = transformers.InformerConfig(prediction_length=task.horizon, **features, **series, **fields)
        self.model = transformers.InformerForPrediction(config)
        self.cutter = WindowCutter(store, schema, self.model.model._past_length, task.horizon, calendar_codes=False)
        before = store.until(store.lengths - task.holdout)
        self.units = before.seasonal_error(store.frequency.season)
        self.examples = Examples(self.cutter, self.units, config.context_length).until(before.lengths)
        self.test = rolling_windows(self.cutter, task.windows, task.stride, before.lengths, "series")
        self.optimizer, self.rng = torch.optim.AdamW(self.model.parameters(), lr=1e-3), np.random.default_rng(0)

    def train(self, steps: int, batch_size: int, decay: bool = False) -> None:
        origins = self.examples.origins(whole_horizon=True)
        for step in range(steps):
            self.optimizer.param_groups[0]["lr"] = 1e-3 * (min(1, 2 * (1 - step / steps)) if decay else 1)
            batch = self._batch(
                self.examples.cutter, origins.numbered(self.rng.integers(len(origins), size=batch_size)), True
            )
            self.optimizer.zero_grad()
            self.model.train()(**batch).loss.backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            self.optimizer.step()

    def scores(self, model, windows: Windows, at_once: int = 16) -> tuple[float, float]:
        """MASE and WQL of `model`'s own `generate`."""
        torch.manual_seed(0)
        parts = [
            model.eval().generate(**self._batch(self.cutter, part, False)).sequences
            for part in windows.batches(at_once)
        ]
        paths = torch.cat(parts).double().numpy()[..., None]
        forecasts = Forecasts(paths.mean(axis=1), np.quantile(paths, WQL_LEVELS, axis=1).swapaxes(0, 1))
        terms = cell_terms(
            forecasts, WQL_LEVELS, self.cutter.truth(windows), self.cutter.of_target(self.units, windows)
        )
        return terms["scaled"].sum() / terms["scalable"].sum(), terms["pinball"].sum() / terms["size"].sum()

    def _batch(self, cutter: WindowCutter, windows: Windows, labelled: bool) -> dict[str, torch.Tensor]:
        batch = {name: tensor for name, tensor in cutter.cut(windows, labelled).items() if name in ARGUMENTS}
        for side in ("past", "future")[: 1 + labelled]:
            values = batch[f"{side}_values"][..., 0].float()
            batch[f"{side}_values"], batch[f"{side}_observed_mask"] = values.nan_to_num(), 1 - values.isnan().float()
        return batch
