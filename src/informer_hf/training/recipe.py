"""One recipe for all data: the model's shape and the training budget follow from the store alone."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from informer_hf.data.calendars import FIELDS, HOLIDAY_COLUMNS, calendar_fields, gluonts_fields, gluonts_lags
from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.forecast.draft import covariate_count

MAX_HORIZON, MAX_CONTEXT = 10_000, 1_000_000
CONTEXT_TOKENS = 15
ANALOGUE_SEASONS, MAX_ANALOGUE_COVARIATES = 28, 16
MAX_DRAFT_LENGTH, MAX_DRAFT_COVARIATES = 720, 1500
# The default budget, in multiply-adds of forward passes, so that a seed gives the same model on any machine.
WORK, BATCH_WORK = 2.2e11, 2e8
MOST_STEPS, PASSES = 1500, 6
DERIVED_FROM_DATA = (
    *("prediction_length", "input_size", "num_time_features", "time_cardinality", "cardinality"),
    *("num_dynamic_real_features", "num_past_real_features", "num_static_real_features"),
    *("num_static_categorical_features", "dynamic_cardinality", "past_cardinality"),
)


@dataclass
class Budget:
    steps: int
    batch_size: int
    learning_rate: float


def check_request(horizon: int, overrides: dict[str, Any]) -> None:
    if isinstance(horizon, bool) or not isinstance(horizon, int | np.integer) or not 1 <= horizon <= MAX_HORIZON:
        raise ValueError(
            f"prediction_length (--horizon) must be a whole number from 1 to {MAX_HORIZON:,}, not {horizon!r}."
        )
    for name in overrides:
        if name in DERIVED_FROM_DATA:
            raise ValueError(f"config cannot set {name!r}: it follows from the data and the horizon.")
        if name not in InformerConfig.__annotations__ and name not in InformerConfig.attribute_map:
            raise ValueError(f"config has the unknown field {name!r}. docs/model.md lists InformerConfig's fields.")
    for name, most in (("context_length", MAX_CONTEXT), ("draft_length", 8 * MAX_DRAFT_LENGTH)):
        if isinstance(overrides.get(name), int) and overrides[name] > most:
            raise ValueError(f"{name} can be at most {most:,}, but it is {overrides[name]:,}.")


def derive_config(
    store: SeriesStore, splits: np.ndarray, schema: Schema, horizon: int, overrides: dict[str, Any]
) -> InformerConfig:
    """Validation starts at `splits`. The schema gets the features that the config counts."""
    frequency, typical = store.frequency, _typical(splits)
    # The network copes with a padded context, but the draft needs windows that fill its look-back.
    longest, room = max(2, _typical(store.lengths) * 2 // 3), max(2, min(typical * 2 // 3, typical - horizon))
    seasons = [season for season in frequency.seasons if season <= min(longest, 2 * MAX_DRAFT_LENGTH)]
    cycle = max((season for season in seasons if season < 8 * max(horizon, seasons[0])), default=1)
    context = overrides.get("context_length") or min(max(2 * cycle, 3 * horizon, 48), max(672, horizon), longest)

    fields: dict[str, Any] = {"context_length": context, **_size(store), "scaling": "std"}
    if overrides.get("decoding", "generative") == "generative":
        fields |= _one_pass(context, horizon, room, seasons, schema, overrides)
    else:
        fields |= {"lags_sequence": gluonts_lags(frequency, typical - context), "time_embedding": "continuous"}
    if overrides.get("distribution_output") == "negative_binomial":
        fields["scaling"] = "mean"
    fields |= overrides

    as_tables = fields["time_embedding"] != "continuous"
    schema.calendar = calendar_fields(frequency, int(store.lengths.max())) if as_tables else gluonts_fields(frequency)
    fields["time_cardinality"] = [FIELDS[name][0] for name in schema.calendar if as_tables]
    fields.setdefault("embedding_dimension", [min(4, size) for size in schema.static_cardinalities])
    config = InformerConfig(prediction_length=horizon, **fields | feature_fields(schema) | support_fields(store))
    if "draft_covariate_length" not in overrides and not 0 < covariate_count(config) <= MAX_DRAFT_COVARIATES:
        config.draft_covariate_length = 0
    return config


def feature_fields(schema: Schema) -> dict[str, Any]:
    roles = schema.roles
    return {
        "input_size": len(roles.targets) if schema.joint else 1,
        "num_time_features": len(schema.calendar),
        "num_dynamic_real_features": HOLIDAY_COLUMNS * bool(schema.holidays) + len(schema.reals(roles.known)),
        "num_past_real_features": len(schema.reals(roles.past)),
        "num_static_real_features": len(schema.reals(roles.static)),
        "num_static_categorical_features": len(schema.static_cardinalities),
        "cardinality": schema.static_cardinalities,
        "dynamic_cardinality": schema.cardinalities(roles.known),
        "past_cardinality": schema.cardinalities(roles.past),
    }


def derive_budget(config: InformerConfig, windows: int) -> Budget:
    """As many steps as the data can feed, within a fixed amount of arithmetic."""
    work = _multiply_adds(config)
    batch_size = min(
        128, max(1, 2 ** round(math.log2(BATCH_WORK / work))), max(32, 2 ** int(math.log2(max(1, windows / 16))))
    )
    steps = min(max(WORK / (work * batch_size), 200), 150 + PASSES * windows / batch_size, MOST_STEPS)
    return Budget(int(steps), batch_size, 3e-3 * min(1, 64 / config.d_model))


def _typical(lengths: np.ndarray) -> int:
    """The length of the series that holds the median row."""
    ordered = np.sort(lengths)
    return int(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)])


def _size(store: SeriesStore) -> dict[str, Any]:
    width, is_small = 32, store.lengths.sum() * store.values.shape[1] < 5000
    rates = ("attention_dropout", "encoder_layerdrop", "decoder_layerdrop")
    return {
        "d_model": width,
        "encoder_ffn_dim": 2 * width,
        "decoder_ffn_dim": 2 * width,
        "readout_dim": 32 if is_small else 64,
        "decoder_layers": 1,
        "init_std": 0.5 / math.sqrt(width),
        "dropout": 0.1,
        "activation_dropout": 0.1,
        **dict.fromkeys(rates, 0.0),
    }


def _one_pass(
    context: int, horizon: int, room: int, seasons: list[int], schema: Schema, overrides: dict[str, Any]
) -> dict[str, Any]:
    season = seasons[0] if seasons else 1
    patch = overrides.get("patch_length") or _patch_length(max(context, horizon), season)
    if "context_length" not in overrides and context > patch:
        context -= context % patch
    look_back = overrides.get(
        "draft_length", min(max(context, 5 * max(seasons, default=0), 96), room, MAX_DRAFT_LENGTH)
    )
    lags = {1, 2, season, 2 * season, 3 * season}
    for longer in seasons[1:]:
        lags |= {longer - season, longer, 2 * longer}
    fields = {
        "decoding": "generative",
        "context_length": context,
        "patch_length": patch,
        "label_length": min(patch, context),
        "lags_sequence": sorted(lag for lag in lags if lag <= max(context, look_back)),
        "draft_length": look_back,
        "draft_covariate_length": min(look_back, max(season, min(horizon, 24))),
        "season_length": overrides.get("season_length", season if 2 * season <= context else min(1, context - 1)),
        "observed_mask_input": True,
        "time_embedding": "learned",
    }
    covariates, step = feature_fields(schema)["num_dynamic_real_features"], fields["season_length"]
    if covariates <= MAX_ANALOGUE_COVARIATES and look_back and step > (covariates == 0):
        fields["analogue_seasons"] = max(0, min(ANALOGUE_SEASONS, min(room, 2 * MAX_DRAFT_LENGTH) // step) - 1)
    return (
        fields if {"loss", "distribution_output"} & overrides.keys() else fields | {"distribution_output": "quantile"}
    )


def _patch_length(steps: int, season: int) -> int:
    """The shortest patch that keeps the tokens few and lines up with the season."""
    least = max(2, math.ceil(steps / CONTEXT_TOKENS))
    lined_up = next(size for size in range(least, least + season + 1) if season % size == 0 or size % season == 0)
    return lined_up if lined_up <= 2 * least else least


def support_fields(store: SeriesStore) -> dict[str, Any]:
    """What holds for every series, so that the bare model honours it too."""
    negative, fractional = store.first_negative_and_fraction < store.lengths[:, None]
    return {"nonnegative": not negative.any(), "whole_numbers": not fractional.any()}


def _multiply_adds(config: InformerConfig) -> float:
    """Roughly, for one window."""
    width = config.d_model
    encoder = config.context_tokens * (
        config.feature_size + config.encoder_layers * (4 * width + 2 * config.encoder_ffn_dim)
    )
    tokens = config.label_tokens + config.horizon_tokens
    decoder = tokens * (config.feature_size + config.decoder_layers * (6 * width + 2 * config.decoder_ffn_dim))
    readout = config.has_readout * config.prediction_length * config.readout_dim * (width + 4 * config.readout_dim)
    return width * (encoder + decoder) + readout + 100 * config.past_length
