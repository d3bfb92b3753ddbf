"""The "time-series-forecasting" pipeline: a table gives a table, and a batch of tensors gives tensors."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from transformers import AutoModelForTimeSeriesPrediction
from transformers.pipelines import PIPELINE_REGISTRY, Pipeline

from informer_hf.model.configuration import InformerConfig
from informer_hf.model.inputs import ModelInputs, on_device
from informer_hf.model.prediction import InformerForPrediction

if TYPE_CHECKING:
    import pandas as pd
    from accelerate import Accelerator

    from informer_hf.checkpoint.format import Checkpoint
    from informer_hf.inference.forecasts import TableLike
    from informer_hf.model.outputs import QuantileOutput

TASK = "time-series-forecasting"
COLUMN_OPTIONS = (
    *("freq", "target", "timestamp_column", "id_column", "aggregate"),
    *("known_covariates", "past_covariates", "static_covariates"),
)
CALL_OPTIONS = (
    "quantile_levels",
    "future",
    "prediction_length",
    "align",
    "batch_size",
    "seed",
    "accelerator",
    "generator",
)
# `transformers.pipeline` has used these to load the model, and passes them on all the same.
LOADING_OPTIONS = ("local_files_only", "cache_dir", "force_download")


class ForecastingPipeline(Pipeline):
    """What `transformers.pipeline("time-series-forecasting", source)` returns.

    Args:
        model: Ours, such as `forecaster.model`, or the built-in's.
        **options: Those of `Pipeline`; defaults for each call; and, for a model that is no Forecaster's, the column
            arguments and `categories` of `Forecaster.from_pretrained`.
    """

    model: Any
    _load_processor = _load_image_processor = _load_feature_extractor = _load_tokenizer = False  # type: ignore[assignment]

    def __init__(self, model: Any, **options: Any) -> None:
        if hasattr(model, "get_base_model"):  # peft's wrapper, whose adapters are in that model too
            model = model.get_base_model()
        self._stated = {name: options.pop(name, None) for name in COLUMN_OPTIONS}
        self._categories = options.pop("categories", None)
        loading = {name: options.pop(name) for name in LOADING_OPTIONS if name in options}
        self._hub_options = getattr(model, "hub_options", {}) | loading
        if getattr(model.config, "model_type", None) == "informer":
            model = _converted(model)
        batch_size = options.get("batch_size")
        super().__init__(model, **options)
        if batch_size is not None:  # the base class keeps it for a loader that is never used
            self._forward_params["batch_size"] = batch_size

    def __call__(  # type: ignore[override]
        self,
        inputs: "TableLike | Mapping[str, Any]",
        *,
        quantile_levels: Sequence[float] | None = None,
        future: "TableLike | None" = None,
        prediction_length: int | None = None,
        align: str | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        accelerator: "Accelerator | None" = None,
        generator: torch.Generator | None = None,
    ) -> "pd.DataFrame | QuantileOutput":
        """Forecast a table, or a batch of tensors. A keyword left at None takes what `pipeline(...)` was given.

        Args:
            inputs: A table, as `Forecaster.predict` takes it, or the tensors that `ModelInputs` describes.
            quantile_levels: Levels between 0 and 1. By default 0.1, 0.5 and 0.9.
            prediction_length: Another horizon, as in `Forecaster.predict`.
            future, align, batch_size, accelerator: For a table, as in `Forecaster.predict`.
            seed: Of any draws.
            generator: For tensors, the source of those draws.

        Returns:
            What `Forecaster.predict` gives for a table, and `InformerForPrediction.predict_quantiles` for tensors.
        """
        _, given, _ = self._sanitize_parameters(
            quantile_levels=quantile_levels,
            future=future,
            prediction_length=prediction_length,
            align=align,
            batch_size=batch_size,
            seed=seed,
            accelerator=accelerator,
            generator=generator,
        )
        # All of `inputs` is one job, which the model batches by itself, so the base class must not iterate it.
        return self.postprocess(self._forward(self.preprocess(inputs), **self._forward_params | given))

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """Write a checkpoint from which `transformers.pipeline` gives this pipeline again.

        Args:
            save_directory: The folder, which is made if need be.
            **kwargs: For a model with no columns, options of `PreTrainedModel.save_pretrained`.
        """
        from informer_hf.checkpoint import hub

        if not self._knows_columns:
            self.model.save_pretrained(save_directory, **kwargs)
        elif kwargs:
            raise TypeError(f"A pipeline with columns takes no {min(kwargs)!r}. To upload it, call `push_to_hub`.")
        else:
            hub.save(self._checkpoint, Path(save_directory).expanduser())

    def push_to_hub(  # type: ignore[override]
        self,
        repo_id: str,
        *,
        private: bool = True,
        token: str | None = None,
        revision: str | None = None,
        commit_message: str = "Upload an Informer forecaster",
        commit_description: str | None = None,
        create_pr: bool = False,
    ) -> str:
        """Upload in one commit, as `Forecaster.push_to_hub` does, and so never to a public repository by default.

        Args:
            repo_id, private, token, revision, commit_message, commit_description, create_pr: As there.

        Returns:
            The commit's address.
        """
        from informer_hf.checkpoint import hub

        commit: Any = {"revision": revision, "commit_message": commit_message, "create_pr": create_pr}
        commit |= {"commit_description": commit_description}
        if not self._knows_columns:
            return str(self.model.push_to_hub(repo_id, private=private, token=token, **commit))
        return hub.push(self._checkpoint, repo_id, private, token, None, commit | {"parent_commit": None})

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict, dict, dict]:
        if unknown := [name for name in parameters if name not in CALL_OPTIONS]:
            raise TypeError(f"ForecastingPipeline got an unexpected keyword argument {unknown[0]!r}")
        return {}, {name: value for name, value in parameters.items() if value is not None}, {}

    def preprocess(self, input_: Any, **_: Any) -> Any:
        if isinstance(input_, Mapping) and "past_values" in input_:
            known = {name: input_[name] for name in input_ if name in ModelInputs.__annotations__}
            tensors = {name: torch.as_tensor(value) for name, value in known.items() if value is not None}
            return {**input_, **on_device(tensors, self.model.device)}
        return input_

    def _forward(self, inputs: Any, quantile_levels: Sequence[float] = (0.1, 0.5, 0.9), **options: Any) -> Any:  # type: ignore[override]
        from informer_hf.inference.forecasts import (  # pandas is not needed to register the task
            cutter_of,
            predict_table,
        )

        if isinstance(inputs, Mapping) and "past_values" in inputs:
            device = self.model.device
            options.pop("batch_size", None)  # the model takes any batch in chunks
            if "seed" in options:
                options.setdefault("generator", torch.Generator(device).manual_seed(options.pop("seed")))
            if "prediction_length" in options:
                options["future_steps"] = torch.arange(options.pop("prediction_length"), device=device) + 1
            return self.model.predict_quantiles(quantile_levels, **options, **inputs)
        future, horizon = options.pop("future", None), options.pop("prediction_length", None)
        model = self._checkpoint.model
        cutter = cutter_of(model, self._checkpoint.columns, inputs, future, horizon, align=options.pop("align", None))
        return predict_table(model, cutter, quantile_levels, **options)

    def postprocess(self, model_outputs: Any, **_: Any) -> Any:
        return model_outputs

    @cached_property
    def _saved(self) -> "Checkpoint | None":
        """What the Forecaster that the model came from knows, if there is one."""
        from informer_hf.checkpoint.format import is_saved_forecaster, load_checkpoint, locate

        if (owner := getattr(self.model, "forecaster_checkpoint", None)) is not None:
            return replace(owner, model=self.model)
        if not self.model.name_or_path:
            return None
        folder = locate(self.model.name_or_path, **self._hub_options)
        return replace(load_checkpoint(folder), model=self.model) if is_saved_forecaster(folder) else None

    @property
    def _states_columns(self) -> bool:
        return any(value is not None for value in (*self._stated.values(), self._categories))

    @property
    def _knows_columns(self) -> bool:
        return self._saved is not None or self._states_columns

    @cached_property
    def _checkpoint(self) -> "Checkpoint":
        from informer_hf.checkpoint.wrapping import wrap
        from informer_hf.data.loading import Declared

        if self._saved is not None and not self._states_columns:
            return self._saved
        if self._saved is not None and not isinstance(self._saved.columns, Declared):
            raise ValueError("This model was fitted to a table, and knows its columns. Leave them out of `pipeline`.")
        checkpoint = wrap(self.model, Declared.of(**self._stated, holidays=None), self._categories or {})
        checkpoint.model.to(self.model.device)
        return checkpoint


def _converted(built_in: Any) -> InformerForPrediction:
    with torch.random.fork_rng([]):
        model = InformerForPrediction(InformerConfig.of_trained(built_in.config))
    model.to(built_in.device, built_in.dtype).load_state_dict(built_in.state_dict())
    return model.eval()


# The Auto class has no entry for the built-in's config, which the second takes.
MODEL_CLASSES: Any = (AutoModelForTimeSeriesPrediction, InformerForPrediction)
PIPELINE_REGISTRY.register_pipeline(TASK, ForecastingPipeline, pt_model=MODEL_CLASSES)
