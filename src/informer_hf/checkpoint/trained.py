"""The way back from Trainer and peft: the weights or the adapter that they saved, on a Forecaster's model."""

from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from informer_hf.data.loading import Declared
from informer_hf.data.schema import Schema
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.merging import merged
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.recipe import BOUND_FIELDS, feature_fields

ADAPTER_CONFIG = "adapter_config.json"


def with_weights_of(model: InformerForPrediction, columns: Schema | Declared, folder: Path) -> InformerForPrediction:
    """A new model, from a folder that Trainer or peft saved after training `model`."""
    if (folder / ADAPTER_CONFIG).exists():
        return with_adapter_of(model, folder)
    if not (folder / "config.json").exists():
        raise FileNotFoundError(f"{folder} holds neither a model nor a peft adapter. Name a folder that Trainer saved.")
    loaded: Any = InformerForPrediction.from_pretrained(folder, output_loading_info=True)
    trained, info = loaded
    if info["missing_keys"]:
        raise ValueError(f"{folder} lacks the weight {min(info['missing_keys'])!r}, so it holds no whole model.")
    if trained.config.takes_any_horizon != model.config.takes_any_horizon:
        raise ValueError(f"Of this Forecaster's model and the one in {folder}, only one was fitted to a table.")
    if model.config.takes_any_horizon:
        trained.config.update({name: getattr(model.config, name) for name in ("prediction_length", *BOUND_FIELDS)})
    if trained.config.prediction_length != model.config.prediction_length:
        raise ValueError(f"The model in {folder} has another horizon: {trained.config.prediction_length} steps.")
    check_reads_the_table(trained.config, columns, folder)
    return trained.to(model.device)


def with_adapter_of(model: InformerForPrediction, folder: Path) -> InformerForPrediction:
    """A copy with the folder's adapter merged in, in the place of any that the model has."""
    if find_spec("peft") is None:
        raise ValueError(f"{folder} holds a peft adapter, which needs that package: pip install peft.")
    from peft import PeftModel, load_peft_weights

    base = deepcopy(merged(model, keep_adapters=False))
    refusal = f"The adapter in {folder} was trained on another model than this Forecaster's."
    saved_on = {name.removeprefix("base_model.model.") for name in load_peft_weights(str(folder), device="cpu")}
    layers = {name for name, _ in base.named_modules()}
    if any(name.partition(".lora_")[0] not in layers for name in saved_on if ".lora_" in name):
        raise ValueError(refusal)
    try:
        with torch.random.fork_rng([]):
            PeftModel.from_pretrained(base, folder)  # which puts the adapter into `base`
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"{refusal} {' '.join(str(error).split())[:200]}") from error
    return merged(base)


def check_reads_the_table(config: InformerConfig, columns: Schema | Declared, folder: Path) -> None:
    if config.takes_any_horizon:
        return
    if not isinstance(columns, Schema):
        raise ValueError(f"The model in {folder} was fitted to a table, and its Forecaster was not.")
    for name, value in feature_fields(columns).items():
        if getattr(config, name) != (value or [0] if name == "cardinality" else value):
            raise ValueError(
                f"The model in {folder} has {name}={getattr(config, name)}, but the Forecaster's columns give {value}. "
                "Use the Forecaster whose `window_datasets` it was trained on, saved after that call."
            )
