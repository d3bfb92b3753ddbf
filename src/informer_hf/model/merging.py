"""A model's weights under their own names, with any peft adapters merged in. peft itself is not imported."""

from copy import deepcopy
from typing import Any

import torch
from torch import nn

from .configuration import InformerConfig
from .prediction import InformerForPrediction


def has_adapters(model: nn.Module) -> bool:
    return any(_is_adapted(module) for module in model.modules())


def merged(model: InformerForPrediction) -> InformerForPrediction:
    """The model itself if its weights are as it was built, else a copy that has its adapters merged in."""
    if not has_adapters(model):
        _check_weights(model)
        return model
    copied = deepcopy(model)
    _merge_inside(copied)
    _check_weights(copied)
    with torch.random.fork_rng([]):
        plain = InformerForPrediction(InformerConfig.from_dict(model.config.to_dict()))
    plain.to(model.device, model.dtype).load_state_dict(copied.state_dict())
    return plain.eval()


def _is_adapted(module: nn.Module) -> bool:
    return "base_layer" in module._modules or "original_module" in module._modules


def _merge_inside(module: nn.Module) -> None:
    for name, child in list(module.named_children()):
        if _is_adapted(child):
            child = _merged_layer(child)
            setattr(module, name, child)
        _merge_inside(child)


def _merged_layer(layer: Any) -> nn.Module:
    if "original_module" in layer._modules:  # peft trains a copy of each of its `modules_to_save`
        is_active = layer.active_adapters and not layer.disable_adapters
        return layer.modules_to_save[layer.active_adapters[0]] if is_active else layer.original_module
    if not (layer.disable_adapters or layer.merged):
        layer.merge()
    return layer.get_base_layer()


def _check_weights(model: InformerForPrediction) -> None:
    with torch.device("meta"):
        built = InformerForPrediction(model.config).state_dict()
    found = model.state_dict()
    for name in sorted(built.keys() | found.keys()):
        weight = found.get(name)
        is_ordinary = type(weight) is torch.Tensor and not weight.is_meta
        if name not in built or not is_ordinary or weight.shape != built[name].shape:  # type: ignore[union-attr]
            raise ValueError(
                f"The model's {name!r} is not as its config describes it: a layer is offloaded, quantised, pruned or "
                "replaced. Such a model can forecast, but must be saved, fitted and exported before that change."
            )
