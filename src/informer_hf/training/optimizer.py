"""AdamW, at two paces."""

from collections import defaultdict

import torch

from informer_hf.model.prediction import InformerForPrediction

WEIGHT_DECAY = 0.5
# Attention over the whole context can tell which window it is in, and soon memorises its future. The per-step
# readout cannot, so it learns faster and takes what it can first.
READOUT_PACE, ATTENTION_PACE = 3.0, 0.3


def paced_optimizer(model: InformerForPrediction) -> torch.optim.AdamW:
    """Each group's `pace` multiplies the schedule's learning rate."""
    groups = defaultdict(list)
    for name, weight in model.named_parameters():
        is_attention = name.startswith(("model.encoder", "model.decoder", "readout.unpatch"))
        pace = 1.0 if not model.config.draft_length else ATTENTION_PACE if is_attention else READOUT_PACE
        if weight.requires_grad:
            groups[pace, (WEIGHT_DECAY if model.config.draft_length else 0.01) * (weight.ndim > 1)].append(weight)
    settings = [{"params": weights, "pace": pace, "weight_decay": decay} for (pace, decay), weights in groups.items()]
    return torch.optim.AdamW(settings, betas=(0.9, 0.99), fused=True)
