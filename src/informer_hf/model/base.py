"""What the model classes share with transformers: the config class and the initial weights."""

import os
from typing import Any, Self, TypeVar

import torch
from torch import nn
from transformers import PreTrainedModel, initialization
from transformers.utils import ModelOutput

from .configuration import InformerConfig
from .network.embeddings import SinusoidTable
from .network.memory import keep_freed_memory

# Buffers that fitting sets, with the values that make them do nothing.
NEUTRAL_BUFFERS = {
    **dict.fromkeys(("spread", "widening", "spectrum"), 1.0),
    **dict.fromkeys(("weight", "knots", "variety", "draft_share"), 0.0),
}
Output = TypeVar("Output", bound=ModelOutput)


class InformerPreTrainedModel(PreTrainedModel):
    """The base of the model classes: their initial weights, loading and saving.

    Args:
        config: Ours or transformers' own, with a `prediction_length`.
    """

    config: InformerConfig
    hub_options: dict[str, Any]  # of a loaded model; the pipeline finds the checkpoint's other files with them
    config_class = InformerConfig
    base_model_prefix = "model"
    main_input_name = "past_values"
    input_modalities = "time"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False  # the loss is a mean, so Trainer must divide it by the accumulation steps
    _supports_sdpa = True
    _no_split_modules = ["EncoderLayer", "DecoderLayer", "DistillingLayer"]  # noqa: RUF012

    def __init__(self, config: InformerConfig) -> None:
        if not hasattr(config, "decoding"):
            config = InformerConfig.from_dict(config.to_dict())  # transformers' own InformerConfig
        if config.prediction_length is None:
            raise ValueError("The config needs a `prediction_length`.")
        super().__init__(config)
        keep_freed_memory()

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike | None,
        *model_args: Any,
        revision: str = "main",
        token: str | bool | None = None,
        cache_dir: str | os.PathLike | None = None,
        local_files_only: bool = False,
        **kwargs: Any,
    ) -> Self:
        """Load a checkpoint, ours or the built-in's.

        Args:
            pretrained_model_name_or_path: A folder or a Hub repository.
            *model_args: Passed on to the constructor.
            revision: A branch, tag or commit.
            token: The Hub token. By default the stored one.
            cache_dir: Where downloads are kept.
            local_files_only: Whether to use the cache alone.
            **kwargs: Config fields to override, and options of `PreTrainedModel.from_pretrained`.

        Returns:
            The model, in eval mode.
        """
        hub_options: dict[str, Any] = {
            "revision": revision,
            "token": token,
            "cache_dir": cache_dir,
            "local_files_only": local_files_only,
        }
        given = kwargs.get("config")
        if getattr(given, "model_type", None) == "informer" and given.name_or_path:  # type: ignore[union-attr]
            kwargs["config"] = InformerConfig.of_trained(given)  # type: ignore[arg-type]
        loaded = super().from_pretrained(pretrained_model_name_or_path, *model_args, **hub_options, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded  # a tuple with `output_loading_info`
        model.hub_options = hub_options
        return loaded

    @property
    def device(self) -> torch.device:
        """Where inputs belong. Offloaded weights lie on the meta device, and Accelerate's hooks know where they run."""
        found = super().device
        if found.type != "meta":
            return found
        hooks = [getattr(module, "_hf_hook", None) for module in self.modules()]
        running = [hook.execution_device for hook in hooks if getattr(hook, "execution_device", None) is not None]  # type: ignore[union-attr]
        return torch.device(running[0]) if running else found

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

    def _as_asked(self, output: Output, return_dict: bool | None) -> Output | tuple[Any, ...]:
        if return_dict is None:
            return_dict = self.config.return_dict
        return output if return_dict else output.to_tuple()
