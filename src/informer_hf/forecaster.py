"""Forecaster: from a table to a dated, calibrated forecast. It joins the parts and holds no algorithm."""

import sys
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from informer_hf.checkpoint import hub
from informer_hf.checkpoint.card import CARD_METRICS
from informer_hf.checkpoint.format import STATE, Checkpoint, load_checkpoint, locate
from informer_hf.checkpoint.wrapping import wrap
from informer_hf.data.calendars import holiday_calendar
from informer_hf.data.loading import Columns, Declared, describe, forecasting_store, training_store
from informer_hf.data.schema import Schema
from informer_hf.data.windows import WindowCutter
from informer_hf.evaluation.backtest import MODEL, BacktestReport, Method, holdout_for, rolling_windows
from informer_hf.evaluation.baselines import seasonal_naive
from informer_hf.evaluation.diagnosis import Diagnosis, diagnose_attention
from informer_hf.inference.forecasts import (
    checked_levels,
    last_windows,
    model_forecasts,
    model_samples,
    predict_table,
)
from informer_hf.integrations.window_dataset import WindowDataset
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.fitting import Fit, linear_baseline
from informer_hf.training.growing import grown
from informer_hf.training.options import FitOptions
from informer_hf.training.recipe import check_request
from informer_hf.training.report import FitReport
from informer_hf.training.splits import Examples, check_long_enough, error_units, trained_lengths

DIAGNOSED_TOKENS = 60_000


class Forecaster:
    """Fits an Informer to a table and forecasts from it. docs/forecasting.md describes the arguments.

    Data is a DataFrame, a file's path, a `datasets.Dataset` or a gluonts dataset, and is never changed.
    """

    def __init__(
        self,
        prediction_length: int,
        target: Columns = None,
        timestamp_column: Columns = None,
        id_column: Columns = None,
        freq: str | int | None = None,
        known_covariates: Columns = None,
        past_covariates: Columns = None,
        static_covariates: Columns = None,
        config: dict[str, Any] | None = None,
        *,
        holidays: str | None = None,
        aggregate: str | None = None,
        joint: bool = False,
    ) -> None:
        self.overrides = dict(config or {})
        check_request(prediction_length, self.overrides)
        if holidays is not None:
            holiday_calendar(holidays)
        self.prediction_length = int(prediction_length)
        covariates = (known_covariates, past_covariates, static_covariates)
        self.declared = Declared.of(target, timestamp_column, id_column, *covariates, freq, aggregate, holidays, joint)
        self._fitted: Checkpoint | None = None
        self._continues = False  # whether `fit` starts from the present weights
        self._source: str | None = None  # the Hub repository that they came from
        self._last_backtest: BacktestReport | None = None

    @property
    def model(self) -> InformerForPrediction:
        return self._checkpoint.model

    @property
    def schema(self) -> Schema:
        return self._checkpoint.schema

    @property
    def fit_report(self) -> FitReport | None:
        return self._checkpoint.report

    def fit(
        self,
        data: Any,
        holdout: int = 0,
        max_steps: int | None = None,
        time_limit: float | None = None,
        validation_length: int | None = None,
        refit: bool = True,
        seed: int = 0,
        **training: Any,
    ) -> Self:
        """Train on all but each series' last `holdout` steps. A loaded forecaster continues from its weights."""
        options = FitOptions(holdout, max_steps, time_limit, validation_length, refit, seed, **training)
        base = self.model if self._continues else None
        store, schema = training_store(data, self.declared if base is None else self.schema, holdout)
        check_long_enough(store, self.prediction_length, holdout)
        run = Fit(store, schema, self.prediction_length, self.overrides, options, base)
        speaks = options.verbose and run.accelerator.is_main_process
        if speaks:
            print(f"Training on {describe(store, schema)}.", file=sys.stderr)
        model, report = run.run()
        self._fitted, self._last_backtest = Checkpoint(model, schema, report, base_model=self._source), None
        if speaks:
            print(report, file=sys.stderr)
        return self

    def predict(
        self, data: Any, future: Any = None, quantile_levels: Sequence[float] = (0.1, 0.5, 0.9), **batching: Any
    ) -> pd.DataFrame:
        """The horizon after each series' end: ids, timestamp, `target_name`, `mean` and a column for each level."""
        return predict_table(self.model, self.schema, data, future, quantile_levels, **batching)

    def sample(self, data: Any, future: Any = None, num_samples: int = 100, **batching: Any) -> np.ndarray:
        """Sample paths, (series, samples, horizon[, targets]), with the series in `predict`'s order."""
        if num_samples < 1:
            raise ValueError(f"num_samples must be 1 or more, not {num_samples}.")
        cutter, windows = last_windows(self.model, self.schema, data, future)
        return model_samples(self.model, cutter, windows, num_samples, **batching)

    def plot(self, data: Any, future: Any = None, path: str | Path | None = None, max_series: int = 4) -> Any:
        """A matplotlib figure of the first series' histories, each with a fan of quantiles."""
        from informer_hf.evaluation.plots import FAN_LEVELS, plot_fans  # matplotlib is slow to import

        cutter, windows = last_windows(self.model, self.schema, data, future)
        windows = windows[:max_series]
        return plot_fans(cutter, windows, model_forecasts(self.model, cutter, windows, FAN_LEVELS), path)

    def backtest(
        self,
        data: Any,
        windows: int = 5,
        stride: int | None = None,
        quantile_levels: Sequence[float] = (0.1, 0.5, 0.9),
        **batching: Any,
    ) -> BacktestReport:
        """Forecast the last `windows` horizons of each series, `stride` steps apart. None may have been trained on."""
        model, schema, levels = self.model, self.schema, checked_levels(quantile_levels)
        cutter = WindowCutter.for_config(forecasting_store(data, schema), schema, model.config)
        chosen = rolling_windows(cutter, windows, stride, trained_lengths(cutter.store, schema))
        before = cutter.store.until(cutter.store.lengths - holdout_for(self.prediction_length, windows, stride))
        linear = cache(partial(linear_baseline, model, cutter, before))

        def methods(batching: dict[str, Any]) -> dict[str, Method]:
            return {
                MODEL: partial(model_forecasts, model, cutter, **batching),
                "seasonal_naive": partial(seasonal_naive, cutter, units=error_units(before)),
                "linear": lambda chosen, levels: model_forecasts(*linear(), chosen, levels, **batching),
            }

        report = BacktestReport(
            cutter, chosen, methods(batching), before.seasonal_error(before.frequency.season), levels
        )
        if batching.get("accelerator") is not None:  # later on, one process may ask for a table without the others
            _ = report.forecasts, report.metrics
            report.methods = methods(batching | {"accelerator": None})
        self._last_backtest = report
        return report

    def diagnose(self, data: Any, windows: int = 32) -> Diagnosis:
        """Compare ProbSparse with full attention on windows from the last tenth of each series."""
        model, store = self.model, forecasting_store(data, self.schema)
        examples = Examples.of(store, self.schema, model.config)
        starts = np.maximum(store.lengths - self.prediction_length - store.lengths // 10, 1)
        chosen = examples.origins_from(starts).at_most(
            max(2, min(windows, DIAGNOSED_TOKENS // model.config.context_tokens))
        )
        linear = model_forecasts(*linear_baseline(model, examples.cutter, store.until(starts)), chosen, [0.5])
        batch = {name: tensor.to(model.device) for name, tensor in examples.batch(chosen).items()}
        return diagnose_attention(model, batch, torch.from_numpy(linear.quantiles[:, 0]))

    def window_datasets(self, data: Any, validation_length: int | None = None) -> tuple[WindowDataset, WindowDataset]:
        """Training and validation windows, for training `self.model` in a loop of your own.

        A new forecaster first builds its model and solves its draft. Afterwards, `fit(data, max_steps=0)` calibrates.
        """
        tail = validation_length or 2 * self.prediction_length
        if self._fitted is None:
            self.fit(data, holdout=tail, max_steps=0, verbose=False)
        store, schema = training_store(data, self.schema)
        splits = np.maximum(store.lengths - tail, 0)
        schema.record_training(store.keys, store.first_steps + splits)
        self._fitted = Checkpoint(grown(self.model, schema, store), schema, base_model=self._source)
        self._continues, self._last_backtest = True, None
        examples = Examples.of(store, schema, self.model.config, splits)
        training = examples.until(splits)
        return WindowDataset(training, training.origins()), WindowDataset(examples, examples.origins_from(splits))

    def save_pretrained(self, path: str | Path, card_plot: bool = False) -> None:
        """Write the checkpoint and its model card. With several processes, the first one writes."""
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        if not distributed or torch.distributed.get_rank() == 0:
            hub.save(self._with_backtest(), Path(path).expanduser(), self._card_figure(card_plot))

    def push_to_hub(
        self, repo_id: str, private: bool = True, token: str | None = None, card_plot: bool = False, **commit: Any
    ) -> str:
        """Upload in one commit. The vocabularies, series ids among them, go along. `commit` may hold `revision`."""
        return hub.push(self._with_backtest(), repo_id, private, token, self._card_figure(card_plot), **commit)

    @classmethod
    def from_pretrained(cls, source: str | Path, device: Any = None, **options: Any) -> Self:
        """Load a folder or a Hub repository, with `revision`, `token`, `cache_dir` or `local_files_only`.

        To wrap a bare model, also give `freq`, the constructor's column arguments and any `categories`.
        """
        folder = locate(
            source,
            **{
                name: options.pop(name)
                for name in ("revision", "token", "cache_dir", "local_files_only", "force_download")
                if name in options
            },
        )
        if options and (folder / STATE).exists():
            raise ValueError(
                f"{source} is a saved Forecaster, which knows its columns. Leave out {', '.join(options)}."
            )
        if options:
            model, categories = InformerForPrediction.from_pretrained(folder), options.pop("categories", {})
            checkpoint = wrap(model, cls(model.config.prediction_length, **options).declared, categories)
        else:
            checkpoint = load_checkpoint(folder)
        forecaster = cls(checkpoint.model.config.prediction_length)
        forecaster._fitted, forecaster._continues = checkpoint, True
        forecaster._source = None if Path(source).expanduser().is_dir() else str(source)
        checkpoint.model.to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        return forecaster

    @property
    def _checkpoint(self) -> Checkpoint:
        if self._fitted is None:
            raise ValueError("This Forecaster has no model yet. Call fit, or load one with Forecaster.from_pretrained.")
        return self._fitted

    def _with_backtest(self) -> Checkpoint:
        if self._last_backtest is not None:
            metrics = self._last_backtest.metrics[CARD_METRICS]
            self._checkpoint.backtest = metrics.astype(object).where(metrics.notna(), None).to_dict("index")
        return self._checkpoint

    def _card_figure(self, wanted: bool) -> Any:
        if wanted and self._last_backtest is None:
            raise ValueError("card_plot shows a backtest, so run `backtest` first.")
        return self._last_backtest.plot() if wanted and self._last_backtest else None
