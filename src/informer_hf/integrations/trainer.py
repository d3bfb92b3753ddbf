"""Has Trainer evaluate batches whose labels have the built-in's name, `future_values`.

Trainer takes a batch as labelled only if it has every argument with "label" in its name, here `labels`. A model cannot
offer two names, so the second is added on the way in, for this package's model alone.
"""

from collections.abc import Callable, Mapping
from typing import Any

from transformers.trainer import Trainer
from wrapt import wrap_function_wrapper

from informer_hf.model.prediction import InformerForPrediction


def _with_labels(step: Callable[..., Any], trainer: Trainer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def labelled(model: Any, inputs: Any, *rest: Any, **options: Any) -> Any:
        lacks_labels = isinstance(inputs, Mapping) and "future_values" in inputs and inputs.get("labels") is None
        if lacks_labels and trainer.label_names == ["labels"] and _holds_our_model(model):
            inputs = {**inputs, "labels": inputs["future_values"]}
        return step(model, inputs, *rest, **options)

    return labelled(*args, **kwargs)


def _holds_our_model(model: Any) -> bool:
    """It may lie inside peft's, DataParallel's or the compiler's wrapper."""
    return any(isinstance(module, InformerForPrediction) for module in model.modules())


wrap_function_wrapper(Trainer, "prediction_step", _with_labels)
