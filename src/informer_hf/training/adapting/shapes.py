"""The configs that a fit builds around the pretrained network, and the passing on of weights between them."""

from typing import Any

import torch

from informer_hf.data.calendars import FIELDS, HOLIDAY, holiday_names, many_valued_fields
from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.prediction import InformerForPrediction
from informer_hf.training.recipe import feature_fields

# The fields of a from-scratch config that describe its draft and its readout.
ADAPTER_FIELDS = (
    *("context_length", "scaling", "default_scale", "value_power", "draft_length", "draft_covariate_length"),
    *("lags_sequence", "season_length", "analogue_seasons", "observed_mask_input", "readout_dim"),
    *("time_embedding", "num_time_features", "time_cardinality", "activation_dropout", "init_std"),
)
FITTED_FIELDS = (
    *("num_time_features", "num_dynamic_real_features", "num_past_real_features", "num_static_real_features"),
    *("num_static_categorical_features", "cardinality", "embedding_dimension", "time_cardinality"),
    *("dynamic_cardinality", "past_cardinality", "effects", "adapter", "widening", "masks_outliers"),
    *("path_sharing", "lower_bound", "upper_bound"),
)


def rebuilt(model: InformerForPrediction, **fields: Any) -> InformerForPrediction:
    """A model with these fields changed, and with each weight of `model` that still has a place."""
    changed = InformerForPrediction(InformerConfig.from_dict(model.config.to_dict() | fields))
    wanted = changed.state_dict()
    kept = {name: weight for name, weight in model.state_dict().items() if name in wanted}
    changed.load_state_dict({name: kept[name] for name in kept if kept[name].shape == wanted[name].shape}, strict=False)
    return changed.to(model.device).eval()


def general_model(model: InformerForPrediction, horizon: int) -> InformerForPrediction:
    """The pretrained network inside a model, without what was fitted to one table."""
    plain = InformerConfig()
    with torch.random.fork_rng([]):
        return rebuilt(model, prediction_length=horizon, **{name: getattr(plain, name) for name in FITTED_FIELDS})


def with_features(
    model: InformerForPrediction, store: SeriesStore, schema: Schema, own: InformerConfig
) -> InformerForPrediction:
    """The model, taking the table's dates and covariates. The schema gains the fields that only effects use."""
    extras = many_valued_fields(store.frequency, int(store.lengths.max()))
    sizes = [FIELDS[name][0] for name in schema.calendar + extras]
    if schema.holidays:
        schema.holiday_names = holiday_names(store.every_time(), store.frequency, schema.holidays, schema.holiday_dates)
        extras, sizes = [*extras, HOLIDAY], [*sizes, len(schema.holiday_names) + 1]
    schema.calendar = schema.calendar + extras
    features = feature_fields(schema) | {"time_cardinality": sizes, "embedding_dimension": own.embedding_dimension}
    return rebuilt(model, effects="none", **features)


def with_adapter(model: InformerForPrediction, own: InformerConfig) -> InformerForPrediction:
    fields = {name: getattr(own, name) for name in ADAPTER_FIELDS}
    return rebuilt(model, adapter=fields | {"past_length": own.past_length})
