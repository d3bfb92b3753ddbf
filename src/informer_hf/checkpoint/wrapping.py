"""Gives a bare model, such as one of the built-in's, the schema that a Forecaster needs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import torch

from informer_hf.checkpoint.format import STATE, Checkpoint
from informer_hf.checkpoint.ledger import NEVER_TRAINED
from informer_hf.data.calendars import AGE, gluonts_fields
from informer_hf.data.loading import Declared
from informer_hf.data.schema import Schema, labels
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.merging import has_adapters, merged
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.recipe import feature_fields


def wrap(model: InformerForPrediction, declared: Declared, categories: Mapping[str, Sequence[Any]]) -> Checkpoint:
    """`categories` lists the values of the id column and of each static category, in the order of their codes.

    Time features are gluonts' for the frequency, then the age if the model has one more. Covariates go in unscaled.
    """
    config, roles = model.config, declared.roles
    if config.takes_any_horizon:
        return Checkpoint(merged(model) if has_adapters(model) else model, declared)
    if config.mixes_drafts or config.time_embedding != "continuous":
        raise ValueError(
            f"{model.name_or_path} has no {STATE}: it holds the weights of a Forecaster's model, as Trainer saves "
            "them, but not the columns. Give them to that Forecaster: forecaster.load_weights(folder)."
        )
    model = merged(model)
    if declared.frequency is None or not roles.targets or len(roles.time) != 1:
        raise ValueError(
            f"{model.name_or_path} has no {STATE}, so it is not a saved Forecaster. To wrap a bare model, give freq, "
            "target and one timestamp_column: Forecaster.from_pretrained(path, freq=..., target=..., ...). "
            "For weights that Trainer saved from a Forecaster's model, use forecaster.load_weights(folder)."
        )
    ids = roles.ids or []
    vocabularies = {name: labels(pd.Series(list(values))) for name, values in categories.items()}
    schema = Schema(replace(roles, ids=ids), roles.time[0], declared.frequency, declared.aggregate, joint=True)
    schema.embeds_series = len(ids) == 1 and ids[0] in vocabularies
    schema.series = vocabularies.pop(ids[0]) if schema.embeds_series else []
    schema.trained_until = [NEVER_TRAINED] * len(schema.series)  # the checkpoint does not say
    schema.vocabularies = vocabularies
    schema.moments = {name: [0.0, 1.0] for name in schema.reals(roles.covariates)}
    schema.calendar = gluonts_fields(declared.frequency) if config.num_time_features else []
    if config.num_time_features == len(schema.calendar) + 1:
        schema.calendar = [*schema.calendar, AGE]

    described = feature_fields(schema)
    for name, value in described.items():
        found = [size - 1 for size in value] or [0] if name == "cardinality" else value
        if found != getattr(config, name):
            raise ValueError(
                f"The model has {name}={getattr(config, name)}, but the stated frequency and columns give {found}. "
                "State its covariates, and the values of its categorical features as categories={column: [...]}."
            )
    return Checkpoint(_with_unknown_entries(model, described), schema)


def _with_unknown_entries(model: InformerForPrediction, described: dict[str, Any]) -> InformerForPrediction:
    """Each static table gets a first row, its mean, for categories that it has not seen."""
    with torch.random.fork_rng([]):
        wrapped = InformerForPrediction(InformerConfig.from_dict(model.config.to_dict() | described))
    weights = model.state_dict()
    for name, table in model.model.embedder.state_dict(prefix="model.embedder.").items():
        weights[name] = torch.cat([table.mean(dim=0, keepdim=True), table])
    wrapped.load_state_dict(weights)
    return wrapped.eval()
