"""What both model classes share with transformers: the config class and the initial weights."""

from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel, initialization
from transformers.utils import ModelOutput

from .configuration import InformerConfig
from .network.embeddings import SinusoidTable

# Buffers that fitting sets, with the values that make them do nothing.
NEUTRAL_BUFFERS = {"spread": 1.0, "widening": 1.0, "spectrum": 1.0, "weight": 0.0}
HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only")


class InformerPreTrainedModel(PreTrainedModel):
    config: InformerConfig
    config_class = InformerConfig
    base_model_prefix = "model"
    main_input_name = "past_values"
    input_modalities = "time"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False  # the loss is a mean, so Trainer must divide it by the accumulation steps
    _supports_sdpa = True

    def __init__(self, config: InformerConfig) -> None:
        if not hasattr(config, "decoding"):
            config = InformerConfig.from_dict(config.to_dict())  # transformers' own InformerConfig
        if config.prediction_length is None:
            raise ValueError("The config needs a `prediction_length`.")
        super().__init__(config)

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        loaded = super().from_pretrained(*args, **kwargs)
        # The pipeline finds a checkpoint's other files with these.
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        model.hub_options = {name: kwargs[name] for name in HUB_OPTIONS if kwargs.get(name) is not None}
        return loaded

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, SinusoidTable):
            initialization.copy_(module.weight, module.initial_weight())
            return
        for name, buffer in module.named_buffers(recurse=False):
            if name in NEUTRAL_BUFFERS:
                initialization.constant_(buffer, NEUTRAL_BUFFERS[name])
        if getattr(module, "starts_at_zero", False):
            initialization.zeros_(module.get_parameter("weight"))

    def as_asked(self, output: ModelOutput, return_dict: bool | None) -> Any:
        return output if (self.config.return_dict if return_dict is None else return_dict) else output.to_tuple()
