"""The "time-series-forecasting" pipeline: a table gives a table, and a batch of tensors gives tensors."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from transformers import AutoModelForTimeSeriesPrediction
from transformers.pipelines import PIPELINE_REGISTRY, Pipeline

if TYPE_CHECKING:
    import pandas as pd
    from accelerate import Accelerator

    from informer_hf.inference.forecasts import TableLike
    from informer_hf.model.outputs import QuantileOutput

TASK = "time-series-forecasting"


class ForecastingPipeline(Pipeline):
    """What `transformers.pipeline("time-series-forecasting", source)` returns. Tables need a saved Forecaster."""

    model: Any
    _load_processor = _load_image_processor = _load_feature_extractor = _load_tokenizer = False  # type: ignore[assignment]

    def __call__(  # type: ignore[override]
        self,
        inputs: "TableLike | Mapping[str, Any]",
        *,
        quantile_levels: Sequence[float] | None = None,
        future: "TableLike | None" = None,
        prediction_length: int | None = None,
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
            future, batch_size, seed, accelerator: For a table, as in `Forecaster.predict`.
            generator: For tensors, the source of any draws.

        Returns:
            What `Forecaster.predict` gives for a table, and `InformerForPrediction.predict_quantiles` for tensors.
        """
        _, given, _ = self._sanitize_parameters(
            quantile_levels=quantile_levels,
            future=future,
            prediction_length=prediction_length,
            batch_size=batch_size,
            seed=seed,
            accelerator=accelerator,
            generator=generator,
        )
        # All of `inputs` is one job, which the model batches by itself, so the base class must not iterate it.
        return self.postprocess(self._forward(self.preprocess(inputs), **self._forward_params | given))

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict, dict, dict]:
        return {}, {name: value for name, value in parameters.items() if value is not None}, {}

    def preprocess(self, input_: Any, **_: Any) -> Any:
        if isinstance(input_, Mapping) and "past_values" in input_:
            return {name: torch.as_tensor(value, device=self.device) for name, value in input_.items()}
        return input_

    def _forward(self, inputs: Any, quantile_levels: Sequence[float] = (0.1, 0.5, 0.9), **options: Any) -> Any:  # type: ignore[override]
        from informer_hf.inference.forecasts import (  # pandas is not needed to register the task
            cutter_of,
            predict_table,
        )

        if isinstance(inputs, Mapping) and "past_values" in inputs:
            if "prediction_length" in options:
                options["future_steps"] = torch.arange(options.pop("prediction_length"), device=self.device) + 1
            return self.model.predict_quantiles(quantile_levels, **options, **inputs)
        future, horizon = options.pop("future", None), options.pop("prediction_length", None)
        cutter = cutter_of(self.model, self._columns, inputs, future, horizon)
        return predict_table(self.model, cutter, quantile_levels, **options)

    def postprocess(self, model_outputs: Any, **_: Any) -> Any:
        return model_outputs

    @cached_property
    def _columns(self) -> Any:
        from informer_hf.checkpoint.format import is_saved_forecaster, load_checkpoint, locate
        from informer_hf.checkpoint.wrapping import wrap
        from informer_hf.data.loading import Declared
        from informer_hf.data.roles import Roles

        folder = locate(self.model.name_or_path, **getattr(self.model, "hub_options", {}))
        if is_saved_forecaster(folder):
            return load_checkpoint(folder).columns
        return wrap(self.model, Declared(Roles()), {}).columns


PIPELINE_REGISTRY.register_pipeline(TASK, ForecastingPipeline, pt_model=AutoModelForTimeSeriesPrediction)
