"""A model's weights under their own names, with any peft adapters merged in. peft itself is not imported."""

from copy import deepcopy
from typing import Any

import torch
from torch import nn

from .configuration import InformerConfig
from .prediction import InformerForPrediction


def has_adapters(model: nn.Module) -> bool:
    return any(_is_adapted(module) for module in model.modules())


def merged(model: InformerForPrediction, keep_adapters: bool = True) -> InformerForPrediction:
    """The model itself if it has no adapters, else a copy in which they are merged into the weights, or left out."""
    if not has_adapters(model):
        _check_weights(model)
        return model
    copied = deepcopy(model)
    _unwrap_inside(copied, keep_adapters)
    _check_weights(copied)
    with torch.random.fork_rng([]):
        plain = InformerForPrediction(InformerConfig.from_dict(model.config.to_dict()))
    plain.to(model.device, model.dtype).load_state_dict(copied.state_dict())
    return plain.eval()


def _is_adapted(module: nn.Module) -> bool:
    return "base_layer" in module._modules or "original_module" in module._modules


def _unwrap_inside(module: nn.Module, keep_adapters: bool) -> None:
    for name, child in list(module.named_children()):
        if _is_adapted(child):
            child = _unwrapped(child, keep_adapters)
            setattr(module, name, child)
        _unwrap_inside(child, keep_adapters)


def _unwrapped(layer: Any, keep_adapters: bool) -> nn.Module:
    applies = keep_adapters and bool(layer.active_adapters) and not layer.disable_adapters
    if "original_module" in layer._modules:  # peft trains a copy of each of its `modules_to_save`
        return layer.modules_to_save[layer.active_adapters[0]] if applies else layer.original_module
    if applies and not layer.merged:
        layer.merge()
    elif layer.merged and not applies:
        layer.unmerge()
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
