"""Forecaster: from a table to a dated, calibrated forecast. It joins the parts and holds no algorithm."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
from accelerate import Accelerator

from informer_hf.assessment import run_backtest, run_diagnosis
from informer_hf.checkpoint import hub
from informer_hf.checkpoint.card import CARD_METRICS, checked_license
from informer_hf.checkpoint.format import Checkpoint, load_checkpoint
from informer_hf.checkpoint.ledger import Ledger
from informer_hf.checkpoint.opening import find_folder, open_checkpoint
from informer_hf.checkpoint.trained import with_weights_of
from informer_hf.data.calendars import holiday_calendar
from informer_hf.data.future import MissingFutureError
from informer_hf.data.loading import Columns, Declared, describe, training_store
from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore
from informer_hf.evaluation.backtest import BacktestReport
from informer_hf.evaluation.choosing import Chosen
from informer_hf.evaluation.diagnosis import Diagnosis
from informer_hf.evaluation.explanation import Explanation, explain_forecasts
from informer_hf.inference.batching import Batching
from informer_hf.inference.forecasts import (
    TableLike,
    checked_levels,
    coming_windows,
    cutter_of,
    model_forecasts,
    predict_table,
)
from informer_hf.inference.paths import model_samples
from informer_hf.inference.totals import Totals
from informer_hf.integrations.window_dataset import WindowDataset
from informer_hf.model.merging import has_adapters, merged
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.pretraining.shipped import PRETRAINED
from informer_hf.tables.columns import as_list
from informer_hf.training.adapting.job import Job
from informer_hf.training.adapting.network import freeze_pretrained
from informer_hf.training.adapting.stages import adapt
from informer_hf.training.fitting import Fit
from informer_hf.training.options import FitOptions, with_accelerator
from informer_hf.training.presets.paper import check_preset, fit_paper
from informer_hf.training.recipe import SUPPORT_FIELDS, Bounds, bound_fields, changes_the_network, check_request
from informer_hf.training.report import FitReport
from informer_hf.training.resizing import resize_embeddings, shape_of
from informer_hf.training.splits import Examples, check_long_enough, error_units

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Forecaster:
    """Fits an Informer to a table and forecasts from it.

    Its methods take a pandas or polars frame, an Arrow table, a file's path, a `datasets.Dataset` or a gluonts dataset,
    and never change it. Each column argument is a name or a list of names.

    Args:
        prediction_length: The horizon, in steps.
        target: The columns to forecast. By default the one named "target", else all numbers with no other role.
        timestamp_column: The column of times, or the columns of their parts. By default it is found.
        id_column: The columns that tell series apart. By default they are found.
        freq: A pandas alias such as "D", or the step of a whole-number time. By default it is inferred.
        known_covariates: Columns whose future is known, such as promotions.
        past_covariates: Columns that are known up to the present only.
        static_covariates: Columns that are constant within a series.
        config: `InformerConfig` fields. Any but `nonnegative` and `whole_numbers` changes the network, which is
            then trained from scratch, as it is with `joint`.
        holidays: A country code, whose public holidays become known covariates.
        aggregate: How rows that fall in one step are joined: "sum", "count", "mean" or "last".
        absent: What a step with no row is: "zero", as a day with no order is, or a "gap", as one with no meter reading
            is. By default a gap, unless rows that are summed or counted come at irregular times.
        categorical: The covariates whose numbers are codes, and not amounts.
        joint: Whether several targets share one window. By default each is forecast as a series of its own.
        bounds: The lowest and the highest value that a forecast may take. Either may be None.
        preset: "paper" is Informer as published: its sizes, loss and schedule, with `joint` targets and with no lags,
            draft, patches or pretraining. `config` then changes only the fields that it names.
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
        absent: str | None = None,
        categorical: Columns = None,
        joint: bool = False,
        bounds: Bounds | None = None,
        preset: str | None = None,
    ) -> None:
        check_preset(preset)
        self.preset, joint = preset, joint or preset is not None
        self.overrides = dict(config or {}) | bound_fields(bounds)
        check_request(prediction_length, self.overrides)
        if holidays is not None:
            holiday_calendar(holidays)
        self.prediction_length = int(prediction_length)
        covariates = (known_covariates, past_covariates, static_covariates)
        self.declared = Declared.of(
            target, timestamp_column, id_column, *covariates, freq, aggregate, holidays, joint, absent, categorical
        )
        self._fitted: Checkpoint | None = None
        self._continues = False  # whether `fit` starts from the present weights
        self._donor: Checkpoint | None = None  # trained from scratch on another table; `fit` starts from its layers
        self._source: str | None = None  # the Hub repository that they came from
        self._last_backtest: BacktestReport | None = None

    @classmethod
    def pretrained(
        cls,
        prediction_length: int,
        target: Columns = None,
        timestamp_column: Columns = None,
        id_column: Columns = None,
        freq: str | int | None = None,
        known_covariates: Columns = None,
        past_covariates: Columns = None,
        static_covariates: Columns = None,
        *,
        holidays: str | None = None,
        aggregate: str | None = None,
        absent: str | None = None,
        categorical: Columns = None,
        bounds: Bounds | None = None,
        device: str | torch.device | None = None,
    ) -> Self:
        """The model that ships with the package, which forecasts any table with no `fit`.

        Args:
            prediction_length: The horizon, unless a call names another.
            target, timestamp_column, id_column, freq, aggregate, absent: As in the constructor. What is not given is
                found anew in each table.
            known_covariates, past_covariates, static_covariates, categorical, holidays: Likewise. Only `fit` uses them.
            bounds: As in the constructor.
            device: By default a CUDA GPU if there is one.

        Returns:
            A forecaster that can predict at once.
        """
        covariates = (known_covariates, past_covariates, static_covariates)
        forecaster = cls(
            prediction_length,
            target,
            timestamp_column,
            id_column,
            freq,
            *covariates,
            holidays=holidays,
            aggregate=aggregate,
            absent=absent,
            categorical=categorical,
            bounds=bounds,
        )
        checkpoint = load_checkpoint(Path(PRETRAINED))
        checkpoint.model.config.update({"prediction_length": forecaster.prediction_length} | forecaster.overrides)
        checkpoint.columns = forecaster.declared
        return forecaster._loaded(checkpoint, device)

    @property
    def model(self) -> InformerForPrediction:
        """The fitted network, with its draft and calibration."""
        checkpoint = self._checkpoint
        checkpoint.model.forecaster_checkpoint = checkpoint  # from which a pipeline of this model takes the columns
        return checkpoint.model

    @property
    def schema(self) -> Schema:
        """What the model remembers of its table: columns, frequency and vocabularies."""
        if not isinstance(self.columns, Schema):
            raise ValueError("The pretrained model reads each table afresh, so it has no schema until `fit`.")
        return self.columns

    @property
    def columns(self) -> Schema | Declared:
        """The schema of a fitted model, or else what was declared of the columns."""
        return self._checkpoint.columns

    @property
    def fit_report(self) -> FitReport | None:
        """What the last fit chose, and how that did. None for a model that `fit` did not train."""
        return self._checkpoint.report

    def fit(
        self,
        data: TableLike,
        holdout: int = 0,
        max_steps: int | None = None,
        time_limit: float | None = None,
        validation_length: int | None = None,
        refit: bool = True,
        seed: int = 0,
        *,
        align: str = "calendar",
        batch_size: int | None = None,
        learning_rate: float | None = None,
        freeze_encoder: bool = False,
        activation_checkpointing: bool = False,
        initial_context_length: int | None = None,
        initial_sampling_factor: int | None = None,
        checkpoint_dir: str | Path | None = None,
        accelerator: Accelerator | None = None,
        verbose: bool = True,
    ) -> Self:
        """Learn what the data can add to the pretrained model, and calibrate. A loaded forecaster goes on from its own.

        Args:
            data: The history.
            holdout: Steps at the end that are kept out of everything, for a backtest.
            max_steps: Optimiser steps in all. 0 trains no network. By default it follows from the data.
            time_limit: Seconds after which training stops. The draft and calibration still run.
            validation_length: Steps at the end of each series to validate on. By default it follows from the data.
            refit: Whether to go on to train on the validation steps too.
            seed: The same seed gives the same model on one machine and thread count.
            align: "calendar" holds out the same dates in every series, and "series" each one's own last steps.
            batch_size: Windows in a step, over all processes. By default it follows from the model.
            learning_rate: The peak rate. By default it follows from the model.
            freeze_encoder: Whether the encoder's weights stay as they are.
            activation_checkpointing: Saves memory by running each layer again in the backward pass.
            initial_context_length: The context starts at this length, and reaches the config's half way.
            initial_sampling_factor: Likewise for ProbSparse's sampling factor.
            checkpoint_dir: Where progress is kept, so that the same call resumes.
            accelerator: Brings mixed precision, gradient accumulation and trackers.
            verbose: Whether to print progress and the report, on stderr.

        Returns:
            This forecaster.
        """
        options = FitOptions(
            holdout=holdout,
            align=align,
            max_steps=max_steps,
            time_limit=time_limit,
            validation_length=validation_length,
            refit=refit,
            seed=seed,
            batch_size=batch_size,
            learning_rate=learning_rate,
            freeze_encoder=freeze_encoder,
            activation_checkpointing=activation_checkpointing,
            initial_context_length=initial_context_length,
            initial_sampling_factor=initial_sampling_factor,
            checkpoint_dir=checkpoint_dir,
            accelerator=accelerator,
            verbose=verbose,
        )
        return self._fit(data, options)

    def _fit(self, data: TableLike, options: FitOptions, trainable: bool = False) -> Self:
        base = self._checkpoint if self._continues else None
        columns = self.declared if base is None else base.columns
        with with_accelerator(options) as options:
            assert options.accelerator is not None
            store, schema = training_store(data, columns, options.holdout, options.align)
            schema.support |= {name: self.overrides[name] for name in SUPPORT_FIELDS if name in self.overrides}
            ledger = (base.ledger if base else Ledger()).for_table(store, schema)
            speaks = options.verbose and options.accelerator.is_main_process
            if speaks:
                print(f"Training on {describe(store, schema)}.", file=sys.stderr)
            if base is None and not schema.joint and not changes_the_network(self.overrides):
                base = load_checkpoint(Path(PRETRAINED))
            model, report = self._train(base, store, schema, options, trainable)
        report.notes = [*store.cautions, *report.notes]
        self._succeed(base, model, schema, report, ledger.after_training(store, schema))
        if speaks:
            print(report, file=sys.stderr)
        return self

    def _train(
        self, base: Checkpoint | None, store: SeriesStore, schema: Schema, options: FitOptions, trainable: bool
    ) -> tuple[InformerForPrediction, FitReport]:
        start, horizon = None if base is None else merged(base.model), self.prediction_length
        if base is not None and start is not None and start.config.mixes_drafts:
            assert options.accelerator is not None
            job = Job(store, schema, horizon, options, options.accelerator)
            return adapt(start, job, self.overrides, base.report, trainable)
        check_long_enough(store, horizon, options.holdout)
        if self.preset is not None:
            return fit_paper(store, schema, horizon, self.overrides, options, start)
        donor = None if self._donor is None else self._donor.model
        return Fit(store, schema, horizon, self.overrides, options, start, donor).run()

    def _succeed(
        self,
        base: Checkpoint | None,
        model: InformerForPrediction,
        columns: Schema | Declared,
        report: FitReport | None,
        ledger: Ledger,
    ) -> None:
        """Takes on a new model. Its origin carries over from `base`, and no score does."""
        origin = base or self._donor or Checkpoint(model, columns, preset=self.preset)
        self._fitted = replace(
            origin, model=model, columns=columns, report=report, backtest=None, base_model=self._source, ledger=ledger
        )
        self._last_backtest = None

    def predict(
        self,
        data: TableLike,
        future: TableLike | None = None,
        quantile_levels: Sequence[float] = (0.1, 0.5, 0.9),
        *,
        prediction_length: int | None = None,
        align: str | None = None,
        batch_size: int | None = None,
        seed: int = 0,
        accelerator: Accelerator | None = None,
    ) -> pd.DataFrame:
        """Forecast the `prediction_length` steps after each series' end.

        Args:
            data: The history, with the columns that the model was fitted on.
            future: The known covariates over the horizon, unless trailing rows of `data` hold them.
            quantile_levels: Levels between 0 and 1. Each becomes a column.
            prediction_length: Another horizon: any for the pretrained model, and up to the fitted one otherwise.
            align: "calendar" leaves out a series whose whole horizon lies before the table's end, and "series" keeps
                it. By default it is left out, unless the table's series end on unrelated dates.
            batch_size: Windows in one forward pass. By default it follows from the window's length.
            seed: Used where quantiles come from samples.
            accelerator: Shares the series out between processes. Each gets the whole result.

        Returns:
            A row for each series, target and step: ids, time, `target_name`, `mean` and the levels.
        """
        batching = Batching(batch_size=batch_size, seed=seed, accelerator=accelerator)
        cutter = cutter_of(self.model, self.columns, data, future, prediction_length, align=align)
        return predict_table(self.model, cutter, quantile_levels, **batching)

    def predict_totals(
        self,
        data: TableLike,
        future: TableLike | None = None,
        by: Columns = (),
        period: str | int | None = None,
        quantile_levels: Sequence[float] = (0.1, 0.5, 0.9),
        *,
        prediction_length: int | None = None,
        num_samples: int | None = None,
        batch_size: int | None = None,
        seed: int = 0,
        accelerator: Accelerator | None = None,
    ) -> pd.DataFrame:
        """Forecast sums over series and over time, from the table's end. Their means add up at every level.

        Args:
            data, future, quantile_levels, prediction_length, batch_size, seed, accelerator: As in `predict`.
            by: Id columns, or others that are constant within a series. By default all series are summed.
            period: A pandas alias such as "MS", a whole number for integer steps, or "horizon" for one sum over all of
                it. By default each step stays apart. A period that has begun includes its actual values so far, and one
                that the horizon does not complete is left out.
            num_samples: The sample paths that the quantiles come from. By default from 250 to 4,000, by the job's size.

        Returns:
            A row for each group, target and period: `by`, time, `target_name`, `mean` and the levels.
        """
        levels = checked_levels(quantile_levels)
        batching = Batching(batch_size=batch_size, seed=seed, accelerator=accelerator)
        cutter = cutter_of(self.model, self.columns, data, future, prediction_length, True, "calendar", as_list(by))
        totals = Totals.of(cutter, period)
        return totals.table(totals.forecasts(self.model, levels, num_samples, **batching), levels)

    def sample(
        self,
        data: TableLike,
        future: TableLike | None = None,
        num_samples: int = 100,
        *,
        prediction_length: int | None = None,
        align: str | None = None,
        batch_size: int | None = None,
        seed: int = 0,
        accelerator: Accelerator | None = None,
    ) -> np.ndarray:
        """Draw paths over the horizon, from which totals and other functions of several steps can be taken.

        Args:
            data, future, prediction_length, align, batch_size, accelerator: As in `predict`.
            num_samples: Paths for each series.
            seed: Of the draws.

        Returns:
            (series, samples, horizon[, targets]), with the series in `predict`'s order.
        """
        if num_samples < 1:
            raise ValueError(f"num_samples must be 1 or more, not {num_samples}.")
        cutter = cutter_of(self.model, self.columns, data, future, prediction_length, align=align)
        batching = Batching(batch_size=batch_size, seed=seed, accelerator=accelerator)
        return model_samples(self.model, cutter, coming_windows(cutter), num_samples, **batching)

    def plot(
        self,
        data: TableLike,
        future: TableLike | None = None,
        path: str | Path | None = None,
        max_series: int | None = None,
        *,
        series: Chosen = None,
        prediction_length: int | None = None,
        align: str | None = None,
    ) -> "Figure":
        """Draw some series' histories, each with a fan of quantiles.

        Args:
            data, future, prediction_length, align: As in `predict`.
            path: An image file to write too.
            max_series: The most series to draw. By default the first 4, or up to 24 of those that are chosen.
            series: Which ones: a list of ids or targets' names. With several id columns, a tuple names one series.

        Returns:
            The figure.
        """
        from informer_hf.evaluation.plots import FAN_LEVELS, chosen_windows, plot_fans  # matplotlib is slow to import

        cutter = cutter_of(self.model, self.columns, data, future, prediction_length, align=align)
        windows = chosen_windows(cutter, coming_windows(cutter), series, max_series)
        return plot_fans(cutter, windows, model_forecasts(self.model, cutter, windows, FAN_LEVELS), path)

    def plot_totals(
        self,
        data: TableLike,
        future: TableLike | None = None,
        by: Columns = (),
        period: str | int | None = None,
        path: str | Path | None = None,
        max_series: int | None = None,
        *,
        series: Chosen = None,
        prediction_length: int | None = None,
    ) -> "Figure":
        """Draw past totals, and a fan of the coming ones.

        Args:
            data, future, by, period, prediction_length: As in `predict_totals`.
            path, max_series, series: As in `plot`, for the groups.

        Returns:
            The figure.
        """
        from informer_hf.evaluation.plots import FAN_LEVELS, plot_totals  # matplotlib is slow to import

        cutter = cutter_of(self.model, self.columns, data, future, prediction_length, True, "calendar", as_list(by))
        totals = Totals.of(cutter, period)
        return plot_totals(totals, totals.forecasts(self.model, FAN_LEVELS, None), series, max_series, path)

    def explain(
        self,
        data: TableLike,
        future: TableLike | None = None,
        windows: int = 256,
        *,
        batch_size: int | None = None,
        seed: int = 0,
        accelerator: Accelerator | None = None,
    ) -> Explanation:
        """Measure how much each covariate helps recent forecasts, and what the known ones do to the coming one.

        Args:
            data, batch_size, seed, accelerator: As in `predict`.
            future: As in `predict`. Only the effects need it.
            windows: The most recent forecasts to measure on, over all series.

        Returns:
            The importances, the covariates that the model ignores, and the effects.
        """
        try:
            cutter, has_future = cutter_of(self.model, self.columns, data, future), True
        except MissingFutureError:
            if future is not None:
                raise
            cutter, has_future = cutter_of(self.model, self.columns, data, from_the_end=False), False
        batching = Batching(batch_size=batch_size, seed=seed, accelerator=accelerator)
        return explain_forecasts(self.model, cutter, error_units(cutter.store), windows, has_future, **batching)

    def backtest(
        self,
        data: TableLike,
        windows: int | None = None,
        stride: int | None = None,
        quantile_levels: Sequence[float] = (0.1, 0.5, 0.9),
        *,
        align: str = "calendar",
        batch_size: int | None = None,
        seed: int = 0,
        accelerator: Accelerator | None = None,
    ) -> BacktestReport:
        """Forecast the last horizons of each series, beside the baselines. None may have been trained on.

        Args:
            data: The history, with the steps that `fit` held out.
            windows: How many horizons. By default five, or as many as the steps that were not trained on hold.
            stride: The steps from one to the next. By default a horizon.
            quantile_levels: The levels in the report's `forecasts`.
            align: As in `fit`.
            batch_size, seed, accelerator: As in `predict`.

        Returns:
            The forecasts and their metrics: overall, by series and by step.
        """
        batching = Batching(batch_size=batch_size, seed=seed, accelerator=accelerator)
        cutter = cutter_of(self.model, self.columns, data, from_the_end=False)
        self._last_backtest = run_backtest(self._checkpoint, cutter, windows, stride, quantile_levels, align, batching)
        return self._last_backtest

    def diagnose(self, data: TableLike, windows: int = 32) -> Diagnosis:
        """Compare ProbSparse with full attention on windows from the last tenth of each series.

        Args:
            data: The history.
            windows: The most windows to use. Long contexts get fewer.

        Returns:
            The comparison, with a recommendation.
        """
        return run_diagnosis(self.model, self.schema, data, windows)

    def window_datasets(
        self, data: TableLike, validation_length: int | None = None
    ) -> tuple[WindowDataset, WindowDataset]:
        """Cut windows for training `self.model` in a loop of your own.

        A new forecaster first builds its model and solves its draft. The pretrained weights are frozen, until you call
        `model.requires_grad_()` or add a peft adapter. Afterwards, `fit(data, max_steps=0)` calibrates.

        Args:
            data: The history.
            validation_length: Steps at the end of each series to validate on. By default two horizons.

        Returns:
            The training windows and the validation windows.
        """
        tail = validation_length or 2 * self.prediction_length
        if self._fitted is None or (self.model.config.mixes_drafts and self.model.adapter is None):
            self._check_may_rebuild()
            self._fit(data, FitOptions(tail, max_steps=0, verbose=False, align="series"), trainable=True)
        store, schema = training_store(data, self.schema)
        ledger = self._checkpoint.ledger.for_table(store, schema)
        splits = np.maximum(store.lengths - tail, 0)
        schema.record_training(store.keys, store.first_steps + splits)
        model = resize_embeddings(merged(self.model), schema, store)
        if has_adapters(self.model) and model.config.to_dict() == self.model.config.to_dict():
            model = self.model  # the one that peft's wrapper holds
        else:
            self._check_may_rebuild()
            if model.adapter is not None:
                freeze_pretrained(model)
        self._succeed(self._checkpoint, model, schema, None, ledger.after_training(store, schema))
        self._continues, self._donor = True, None
        examples = Examples.of(store, schema, self.model.config, splits)
        training = examples.until(splits)
        return WindowDataset(training, training.origins()), WindowDataset(examples, examples.origins_from(splits))

    def _check_may_rebuild(self) -> None:
        if self._fitted is not None and has_adapters(self.model):
            raise ValueError(
                "This table needs a new model to be built, which your peft adapter would not be part of. "
                "Call `window_datasets` first, and then add the adapter to `forecaster.model`."
            )

    def load_weights(self, path: str | Path) -> Self:
        """Take the weights, or the peft adapter, that Trainer saved after training this forecaster's model.

        Args:
            path: A folder from `trainer.save_model`, or one of Trainer's checkpoints. An adapter is merged in, and so
                needs this forecaster as it was when the adapter's training began.

        Returns:
            This forecaster. `fit(data, max_steps=0)` then calibrates it.
        """
        checkpoint = self._checkpoint
        model = with_weights_of(checkpoint.model, checkpoint.columns, Path(path).expanduser())
        self._succeed(checkpoint, model, checkpoint.columns, None, checkpoint.ledger)
        self._continues = True
        return self

    def save_pretrained(self, path: str | Path, card_plot: bool = False, *, license: str | None = None) -> None:
        """Write the checkpoint and its model card. With several processes, the first one writes.

        Args:
            path: The folder, which is made if need be. A peft adapter in the model is saved merged in.
            card_plot: Whether the card shows the last backtest, and so some of the data.
            license: The weights' licence, as the Hub names it, such as "mit". It stays with them from then on.
        """
        hub.save(self._for_saving(license), Path(path).expanduser(), self._card_figure(card_plot))

    def push_to_hub(
        self,
        repo_id: str,
        private: bool = True,
        token: str | None = None,
        card_plot: bool = False,
        *,
        revision: str | None = None,
        commit_message: str = "Upload an Informer forecaster",
        commit_description: str | None = None,
        create_pr: bool = False,
        parent_commit: str | None = None,
        license: str | None = None,
    ) -> str:
        """Upload in one commit. The vocabularies, series ids among them, go along. A README of your own is kept.

        Args:
            repo_id: Such as "team/sales". It is created if need be.
            private: Whether it must be private: a new one is made so, and a public one is refused. False allows either.
            token: The Hub token. By default the stored one.
            card_plot: Whether the card shows the last backtest, and so some of the data.
            revision: The branch, which is created if need be.
            commit_message, commit_description: The commit's subject and body.
            create_pr: Whether to open a pull request with the commit.
            parent_commit: Refuse unless the branch is at this commit.
            license: As in `save_pretrained`.

        Returns:
            The commit's address. Of several processes the first one uploads, and the others get "".
        """
        commit = hub.Commit(
            revision=revision,
            commit_message=commit_message,
            commit_description=commit_description,
            create_pr=create_pr,
            parent_commit=parent_commit,
        )
        return hub.push(self._for_saving(license), repo_id, private, token, self._card_figure(card_plot), commit)

    @classmethod
    def from_pretrained(
        cls,
        source: str | Path,
        device: str | torch.device | None = None,
        *,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | Path | None = None,
        local_files_only: bool = False,
        force_download: bool = False,
        prediction_length: int | None = None,
        freq: str | int | None = None,
        target: Columns = None,
        timestamp_column: Columns = None,
        id_column: Columns = None,
        known_covariates: Columns = None,
        past_covariates: Columns = None,
        static_covariates: Columns = None,
        aggregate: str | None = None,
        absent: str | None = None,
        categories: Mapping[str, Sequence[Any]] | None = None,
    ) -> Self:
        """Load a saved forecaster, or wrap a bare model, which needs `freq`, `target` and `timestamp_column`.

        Args:
            source: A folder or a Hub repository.
            device: By default a CUDA GPU if there is one.
            revision: A branch, tag or commit.
            token: The Hub token. By default the stored one.
            cache_dir: Where downloads are kept.
            local_files_only: Whether to use the cache alone.
            force_download: Whether to ignore the cache.
            prediction_length, freq, target, timestamp_column, id_column, aggregate, absent: As in the constructor: for
                a bare model, or to take a fitted model's network to another table.
            known_covariates, past_covariates, static_covariates: Likewise.
            categories: For a bare model, the values of its id column and static categories, in code order.

        Returns:
            A forecaster whose `fit` continues from these weights. It can predict at once, unless it was trained from
            scratch and is taken to another table.
        """
        folder = find_folder(
            source,
            revision=revision,
            token=token,
            cache_dir=cache_dir,
            local_files_only=local_files_only,
            force_download=force_download,
        )
        columns: dict[str, Any] = {
            "freq": freq,
            "target": target,
            "timestamp_column": timestamp_column,
            "id_column": id_column,
            "known_covariates": known_covariates,
            "past_covariates": past_covariates,
            "static_covariates": static_covariates,
            "aggregate": aggregate,
            "absent": absent,
        }
        checkpoint = open_checkpoint(folder, columns, categories, prediction_length)
        config = checkpoint.model.config
        forecaster = cls(prediction_length or config.prediction_length)
        forecaster._source = None if Path(source).expanduser().is_dir() else str(source)
        if config.mixes_drafts or isinstance(checkpoint.columns, Schema):
            return forecaster._loaded(checkpoint, device)
        forecaster.declared, forecaster.overrides, forecaster._donor = checkpoint.columns, shape_of(config), checkpoint
        return forecaster

    def _loaded(self, checkpoint: Checkpoint, device: str | torch.device | None) -> Self:
        checkpoint.model.to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        if isinstance(checkpoint.columns, Declared):
            self.declared = checkpoint.columns
        self._fitted, self._continues, self.preset = checkpoint, True, checkpoint.preset
        return self

    @property
    def _checkpoint(self) -> Checkpoint:
        if self._fitted is None and self._donor is not None:
            raise ValueError(
                "This model was trained from scratch for one table and horizon. Call fit to take it to those that you "
                "stated, or load it without stating any."
            )
        if self._fitted is None:
            raise ValueError(
                "This Forecaster has no model yet. Call fit, or use Forecaster.pretrained or from_pretrained."
            )
        return self._fitted

    def __getstate__(self) -> dict[str, Any]:
        """A pickle keeps the last backtest's scores, and not the data that its report holds."""
        if self._fitted is not None:
            self._for_saving(None)
        return self.__dict__ | {"_last_backtest": None}

    def _for_saving(self, license: str | None) -> Checkpoint:
        self._checkpoint.license = checked_license(license) or self._checkpoint.license
        if self._last_backtest is not None:
            metrics = self._last_backtest.metrics[CARD_METRICS]
            self._checkpoint.backtest = metrics.astype(object).where(metrics.notna(), None).to_dict("index")
        return self._checkpoint

    def _card_figure(self, wanted: bool) -> Figure | None:
        if wanted and self._last_backtest is None:
            raise ValueError("card_plot shows a backtest, so run `backtest` first.")
        return self._last_backtest.plot() if wanted and self._last_backtest else None
