"""Whether a fast path may stand in for a module's call.

The fast paths read weights, fuse layers and overwrite outputs. That is right only while nobody has wrapped, hooked,
offloaded, quantised or subclassed those layers. Otherwise the layers are called.
"""

import torch
from torch import Tensor, nn

PLAIN_LAYERS = {nn.Linear, nn.LayerNorm, nn.Embedding, nn.Conv1d, nn.BatchNorm1d, nn.MaxPool1d, nn.ModuleList}
# This package, or the one file that it becomes as remote code; and the activations, which hold no weights.
PLAIN_HOMES = (__name__.removesuffix("plainness"), "torch.nn.modules.activation", "transformers.activations")


def is_plain(*modules: nn.Module) -> bool:
    """Whether these modules, and all inside them, are as this package built them."""
    return not _has_global_hooks() and all(_is_plain_throughout(module) for module in modules)


def is_plain_itself(module: nn.Module) -> bool:
    """Likewise, whatever is inside it."""
    kind = type(module)
    if kind not in PLAIN_LAYERS and not kind.__module__.startswith(PLAIN_HOMES):
        return False
    if module._forward_hooks or module._forward_pre_hooks or module._backward_hooks or module._backward_pre_hooks:
        return False
    if "forward" in module.__dict__:  # Accelerate's hooks replace it
        return False
    # A quantised or sharded weight is a tensor of a class of its own.
    return all(weight is None or type(weight) in (nn.Parameter, Tensor) for weight in module._parameters.values())


def is_overridden(module: nn.Module, method: str) -> bool:
    """Whether a subclass, an assignment or a patch has replaced one of this package's methods."""
    function = getattr(getattr(module, method), "__func__", None)
    return function is None or not function.__module__.startswith(PLAIN_HOMES)


def is_watched(module: nn.Module) -> bool:
    """Whether a hook on this module sees what it returns."""
    return bool(module._forward_hooks)


def _is_plain_throughout(module: nn.Module) -> bool:
    children = module._modules.values()
    return is_plain_itself(module) and all(child is None or _is_plain_throughout(child) for child in children)


def _has_global_hooks() -> bool:
    hooks = torch.nn.modules.module
    forward = hooks._global_forward_hooks or hooks._global_forward_pre_hooks
    return bool(forward or hooks._global_backward_hooks or hooks._global_backward_pre_hooks)
