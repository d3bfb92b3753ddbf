"""The "time-series-forecasting" pipeline: a table gives a table, and a batch of tensors gives tensors."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from transformers import AutoModelForTimeSeriesPrediction
from transformers.pipelines import PIPELINE_REGISTRY, Pipeline

TASK = "time-series-forecasting"


class ForecastingPipeline(Pipeline):
    model: Any
    _load_processor = _load_image_processor = _load_feature_extractor = _load_tokenizer = False  # type: ignore[assignment]

    def __call__(self, inputs: Any, **parameters: Any) -> Any:  # type: ignore[override]
        """All of `inputs` is one job, which the model batches by itself, so the base class must not iterate it."""
        _, given, _ = self._sanitize_parameters(**parameters)
        return self.postprocess(self._forward(self.preprocess(inputs), **self._forward_params | given))

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict, dict, dict]:
        return {}, {name: value for name, value in parameters.items() if value is not None}, {}

    def preprocess(self, input_: Any, **_: Any) -> Any:
        if isinstance(input_, Mapping) and "past_values" in input_:
            return {name: torch.as_tensor(value, device=self.device) for name, value in input_.items()}
        return input_

    def _forward(self, inputs: Any, quantile_levels: Sequence[float] = (0.1, 0.5, 0.9), **options: Any) -> Any:  # type: ignore[override]
        from informer_hf.inference.forecasts import predict_table  # pandas is not needed to register the task

        if isinstance(inputs, Mapping) and "past_values" in inputs:
            return self.model.predict_quantiles(quantile_levels, **options, **inputs)
        return predict_table(self.model, self._schema, inputs, options.pop("future", None), quantile_levels, **options)

    def postprocess(self, model_outputs: Any, **_: Any) -> Any:
        return model_outputs

    @cached_property
    def _schema(self) -> Any:
        from informer_hf.checkpoint.format import load_checkpoint, locate

        return load_checkpoint(locate(self.model.name_or_path, **getattr(self.model, "hub_options", {}))).schema


PIPELINE_REGISTRY.register_pipeline(TASK, ForecastingPipeline, pt_model=AutoModelForTimeSeriesPrediction)
