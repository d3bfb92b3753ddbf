"""Forecaster: from a table to a dated, calibrated forecast. It joins the parts and holds no algorithm."""

import sys
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from informer_hf.data.calendars import holiday_calendar
from informer_hf.data.frequency import Frequency
from informer_hf.data.loading import Declared, describe, forecasting_store, training_store
from informer_hf.data.repeats import AGGREGATES
from informer_hf.data.roles import Roles
from informer_hf.data.schema import Schema
from informer_hf.data.windows import WindowCutter, Windows
from informer_hf.evaluation.backtest import MODEL, BacktestReport, Method, holdout_for, rolling_windows
from informer_hf.evaluation.baselines import draft_alone, seasonal_naive
from informer_hf.evaluation.forecasting import checked_levels, forecast_table, model_forecasts, model_samples
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.fitting import Fit
from informer_hf.training.options import FitOptions
from informer_hf.training.recipe import check_request
from informer_hf.training.report import FitReport
from informer_hf.training.splits import check_long_enough, error_units, trained_lengths

Columns = str | Sequence[str] | None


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
        if aggregate not in (None, *AGGREGATES):
            raise ValueError(f"aggregate must be one of {', '.join(map(repr, AGGREGATES))}, not {aggregate!r}.")
        if holidays is not None:
            holiday_calendar(holidays)
        covariates = map(_names, (known_covariates, past_covariates, static_covariates))
        roles = Roles(
            _names(target), _names(timestamp_column), None if id_column is None else _names(id_column), *covariates
        )
        self.prediction_length = int(prediction_length)
        self.declared = Declared(roles, None if freq is None else Frequency.parse(freq), aggregate, holidays, joint)
        self.base_model: str | None = None  # where the weights that `fit` continues from were loaded
        self.fit_report: FitReport | None = None
        self._fitted: tuple[InformerForPrediction, Schema] | None = None
        self._last_backtest: BacktestReport | None = None

    @property
    def model(self) -> InformerForPrediction:
        return self._require_fit()[0]

    @property
    def schema(self) -> Schema:
        return self._require_fit()[1]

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
        base = None if self.base_model is None else self.model
        store, schema = training_store(data, self.declared if base is None else self.schema, holdout)
        check_long_enough(store, self.prediction_length, holdout)
        run = Fit(store, schema, self.prediction_length, self.overrides, options, base)
        speaks = options.verbose and run.accelerator.is_main_process
        if speaks:
            print(f"Training on {describe(store, schema)}.", file=sys.stderr)
        model, self.fit_report = run.run()
        self._fitted, self._last_backtest = (model, schema), None
        if speaks:
            print(self.fit_report, file=sys.stderr)
        return self

    def predict(
        self, data: Any, future: Any = None, quantile_levels: Sequence[float] = (0.1, 0.5, 0.9), **batching: Any
    ) -> pd.DataFrame:
        """The horizon after each series' end: ids, timestamp, `target_name`, `mean` and a column for each level."""
        levels, (cutter, windows) = checked_levels(quantile_levels), self.last_windows(data, future)
        return forecast_table(cutter, windows, model_forecasts(self.model, cutter, windows, levels, **batching), levels)

    def sample(self, data: Any, future: Any = None, num_samples: int = 100, **batching: Any) -> np.ndarray:
        """Sample paths, (series, samples, horizon[, targets]), with the series in `predict`'s order."""
        if num_samples < 1:
            raise ValueError(f"num_samples must be 1 or more, not {num_samples}.")
        paths = model_samples(self.model, *self.last_windows(data, future), num_samples, **batching)
        return paths[..., 0] if paths.shape[-1] == 1 else paths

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

        @cache
        def linear() -> tuple[InformerForPrediction, WindowCutter]:
            if model.config.draft_length:
                return draft_alone(model), cutter
            fresh = Schema(**vars(schema) | {"series": [], "trained_until": []})
            fitted, _ = Fit(before, fresh, self.prediction_length, {}, FitOptions(max_steps=0, verbose=False)).run()
            return draft_alone(fitted), WindowCutter.for_config(cutter.store, fresh, fitted.config)

        methods: dict[str, Method] = {
            MODEL: partial(model_forecasts, model, cutter, **batching),
            "seasonal_naive": partial(seasonal_naive, cutter, units=error_units(before)),
            "linear": lambda chosen, levels: model_forecasts(*linear(), chosen, levels, **batching),
        }
        report = BacktestReport(cutter, chosen, methods, before.seasonal_error(before.frequency.season), levels)
        self._last_backtest = report
        return report

    def last_windows(self, data: Any, future: Any = None) -> tuple[WindowCutter, Windows]:
        """The windows that `predict` forecasts; `cutter.cut(windows)` gives the model's arguments."""
        store = forecasting_store(data, self.schema, self.prediction_length, future)
        cutter = WindowCutter.for_config(store, self.schema, self.model.config)
        return cutter, cutter.every_target(np.arange(len(store)), store.lengths)

    def _require_fit(self) -> tuple[InformerForPrediction, Schema]:
        if self._fitted is None:
            raise ValueError("This Forecaster has no model yet. Call fit, or load one with Forecaster.from_pretrained.")
        return self._fitted


def _names(columns: Columns) -> list[str]:
    return [] if columns is None else [columns] if isinstance(columns, str | int) else list(columns)
