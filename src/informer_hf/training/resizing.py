"""Takes a trained model's weights to a model for more series and categories, or for another table."""

from typing import Any

import torch
from torch.nn.functional import pad

from informer_hf.data.schema import UNKNOWN, Schema
from informer_hf.data.store import SeriesStore
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.recipe import feature_fields, support_fields

SHAPE_FIELDS = (
    *("d_model", "activation_function", "attention_type", "sampling_factor", "distil"),
    *("encoder_layers", "encoder_attention_heads", "encoder_ffn_dim"),
    *("decoder_layers", "decoder_attention_heads", "decoder_ffn_dim"),
    *("decoding", "distribution_output", "loss"),
)
# Embeddings, the draft, the head and the calibration belong to one table's columns, frequency and horizon.
GENERAL_PARTS = ("model.encoder.layers.", "model.encoder.conv_layers.", "model.decoder.layers.")


def resize_embeddings(base: InformerForPrediction, schema: Schema, store: SeriesStore) -> InformerForPrediction:
    """A copy in which each new entry starts as the unknown one."""
    support = {name: holds and getattr(base.config, name) for name, holds in support_fields(store).items()}
    with torch.random.fork_rng([]):
        model = InformerForPrediction(
            InformerConfig.from_dict(base.config.to_dict() | feature_fields(schema) | support)
        )
    weights = dict(base.state_dict())
    if base.effects is not None and model.effects is not None and model.config.dynamic_cardinality:
        # A new category has no effect yet.
        blocks = zip(base.effects.weight.split(base.effects.block_sizes), model.effects.block_sizes, strict=True)
        padded = [pad(block, (0, size - len(block))) for block, size in blocks]
        weights["effects.weight"] = torch.cat(padded)
    for name, wanted in model.state_dict().items():
        if wanted.shape != weights[name].shape:
            added = len(wanted) - len(weights[name])
            weights[name] = torch.cat([weights[name], weights[name][UNKNOWN].expand(added, -1)])
    model.load_state_dict(weights)
    return model.to(base.device).eval()


def shape_of(config: InformerConfig) -> dict[str, Any]:
    return {name: getattr(config, name) for name in SHAPE_FIELDS}


def pass_on(donor: InformerForPrediction, model: InformerForPrediction) -> None:
    """From a network that was trained from scratch on another table. `model` has the donor's `shape_of`."""
    general = {name: weight for name, weight in donor.state_dict().items() if name.startswith(GENERAL_PARTS)}
    model.load_state_dict(general, strict=False)
