"""AdamW, with a learning-rate multiplier for each part of the network."""

from collections import defaultdict

import torch
from torch import Tensor

from informer_hf.model.prediction import InformerForPrediction

BETAS = (0.9, 0.99)
WEIGHT_DECAY, WEIGHT_DECAY_WITH_DRAFT = 0.01, 0.5
READOUT_LR_MULTIPLIER, ATTENTION_LR_MULTIPLIER = 3.0, 0.3
ATTENTION_PARTS = ("model.encoder", "model.decoder", "readout.unpatch", "adapter.readout.unpatch")
LR_MULTIPLIER = "pace"  # its key in a parameter group, which a resumable run saves


def lr_multiplier(name: str, has_draft: bool) -> float:
    """Attention can tell which window it is in and memorise its future. The readout cannot, so it learns first."""
    if not has_draft:
        return 1.0
    return ATTENTION_LR_MULTIPLIER if name.startswith(ATTENTION_PARTS) else READOUT_LR_MULTIPLIER


def weight_decay(weight: Tensor, has_draft: bool) -> float:
    if weight.ndim <= 1:  # biases and norms
        return 0.0
    return WEIGHT_DECAY_WITH_DRAFT if has_draft else WEIGHT_DECAY


def build_optimizer(model: InformerForPrediction) -> torch.optim.AdamW:
    has_draft = model.config.draft_length > 0 or model.adapter is not None
    groups = defaultdict(list)
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            groups[lr_multiplier(name, has_draft), weight_decay(weight, has_draft)].append(weight)
    settings = [
        {"params": weights, LR_MULTIPLIER: multiplier, "weight_decay": decay}
        for (multiplier, decay), weights in groups.items()
    ]
    return torch.optim.AdamW(settings, betas=BETAS, fused=True)
