"""One recipe for all data: the model's shape and the training budget follow from the store alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from informer_hf.data.calendars import FIELDS, HOLIDAY_COLUMNS, calendar_fields, gluonts_fields, gluonts_lags
from informer_hf.data.schema import Schema
from informer_hf.data.store import SeriesStore
from informer_hf.inference.forecasts import check_horizon
from informer_hf.model.configuration import InformerConfig
from informer_hf.model.forecast.draft import covariate_count
from informer_hf.model.forecast.registry import HEADS

MAX_CONTEXT = 1_000_000
SHORT_CONTEXT, LONG_CONTEXT = 48, 672  # the usual bounds on a derived context
CONTEXT_TOKENS = 15
WIDTH, SMALL_DATA_CELLS = 32, 5000
MAX_STATIC_EMBEDDING = 4
ANALOGUE_SEASONS, MAX_ANALOGUE_COVARIATES = 28, 16
MAX_DRAFT_LENGTH, MAX_DRAFT_COVARIATES = 720, 1500
SHORT_DRAFT_LENGTH, DRAFT_SEASONS, DRAFT_COVARIATE_STEPS = 96, 5, 24
# The default budget, in multiply-adds of forward passes, so that a seed gives the same model on any machine.
WORK, BATCH_WORK = 2.2e11, 2e8
MOST_STEPS, PASSES = 1500, 6
MIN_STEPS, BASE_STEPS = 200, 150
SMALL_BATCH_SIZE, MAX_BATCH_SIZE, BATCHES_IN_A_PASS = 32, 128, 16
LEARNING_RATE, FULL_RATE_WIDTH = 3e-3, 64  # a wider network learns more slowly
# Fields that say what values a forecast may take. Any other changes the network, which is then trained from scratch.
SUPPORT_FIELDS, BOUND_FIELDS = ("nonnegative", "whole_numbers"), ("lower_bound", "upper_bound")
SET_BY_FIT = ("mixes_drafts", "masks_outliers", "effects", "adapter", "widening", "path_sharing")
DERIVED_FROM_DATA = (
    *("prediction_length", "input_size", "num_time_features", "time_cardinality", "cardinality"),
    *("num_dynamic_real_features", "num_past_real_features", "num_static_real_features"),
    *("num_static_categorical_features", "dynamic_cardinality", "past_cardinality"),
    *("target_means", "target_deviations"),
)
Bounds = tuple[float | None, float | None]


@dataclass
class Budget:
    steps: int
    batch_size: int
    learning_rate: float


def check_request(horizon: int, overrides: dict[str, Any]) -> None:
    check_horizon(horizon)
    for name in overrides:
        if name in DERIVED_FROM_DATA + SET_BY_FIT:
            raise ValueError(f"config cannot set {name!r}: it follows from the data and the horizon.")
        if name not in InformerConfig.__annotations__ and name not in InformerConfig.attribute_map:
            raise ValueError(f"config has the unknown field {name!r}. docs/model.md lists InformerConfig's fields.")
    for name, most in (("context_length", MAX_CONTEXT), ("draft_length", 8 * MAX_DRAFT_LENGTH)):
        if isinstance(overrides.get(name), int) and overrides[name] > most:
            raise ValueError(f"{name} can be at most {most:,}, but it is {overrides[name]:,}.")


def bound_fields(bounds: Bounds | None) -> dict[str, Any]:
    if bounds is None:
        return {}
    refusal = f"bounds (--bounds) must be a lowest and a highest value, such as (0, 100) or (0, None), not {bounds!r}."
    if not isinstance(bounds, Sequence) or len(bounds) != 2 or not all(isinstance(end, Real | None) for end in bounds):
        raise ValueError(refusal)
    low = -math.inf if bounds[0] is None else float(bounds[0])
    high = math.inf if bounds[1] is None else float(bounds[1])
    if not low <= high:
        raise ValueError(refusal)
    return {name: end for name, end in zip(BOUND_FIELDS, (low, high), strict=True) if math.isfinite(end)}


def changes_the_network(overrides: dict[str, Any]) -> bool:
    return any(name not in SUPPORT_FIELDS + BOUND_FIELDS for name in overrides)


def derive_config(
    store: SeriesStore, splits: np.ndarray, schema: Schema, horizon: int, overrides: dict[str, Any]
) -> InformerConfig:
    """Validation starts at `splits`. The schema gets the features that the config counts."""
    frequency, typical = store.frequency, _typical(splits)
    # The network copes with a padded context, but the draft needs windows that fill its look-back.
    longest = max(2, _typical(store.lengths) * 2 // 3)
    fillable = min(typical * 2 // 3, typical - horizon)
    room = max(2, fillable)
    seasons = [season for season in frequency.seasons if season <= min(longest, 2 * MAX_DRAFT_LENGTH)]
    context = overrides.get("context_length") or _context_length(horizon, seasons, longest)

    fields: dict[str, Any] = {"context_length": context, **_size(store), "scaling": "std"}
    if overrides.get("decoding", "generative") == "generative":
        fields |= _one_pass(context, horizon, room, seasons, schema, overrides)
    else:
        fields |= {"lags_sequence": gluonts_lags(frequency, typical - context), "time_embedding": "continuous"}
    head = HEADS.get(overrides.get("distribution_output", ""))
    if head is not None and head.models_counts:
        fields["scaling"] = "mean"
    fields |= overrides
    config = config_for(store, schema, horizon, support_fields(store) | fields)
    if "draft_covariate_length" not in overrides:
        while covariate_count(config) > MAX_DRAFT_COVARIATES:  # it sees less of their past, and at last none of them
            config.draft_covariate_length //= 2
        if not covariate_count(config):
            config.draft_covariate_length = 0
    return config


def config_for(store: SeriesStore, schema: Schema, horizon: int, fields: dict[str, Any]) -> InformerConfig:
    """A config of these fields that takes the table's features. The schema gets the calendar that it counts."""
    frequency, as_tables = store.frequency, fields["time_embedding"] != "continuous"
    schema.calendar = calendar_fields(frequency, int(store.lengths.max())) if as_tables else gluonts_fields(frequency)
    widths = {"embedding_dimension": [min(MAX_STATIC_EMBEDDING, size) for size in schema.static_cardinalities]}
    tables = {"time_cardinality": [FIELDS[name][0] for name in schema.calendar if as_tables]}
    fields = widths | fields | tables | feature_fields(schema)
    return InformerConfig(prediction_length=horizon, **fields)


def feature_fields(schema: Schema) -> dict[str, Any]:
    roles = schema.roles
    holiday_columns = HOLIDAY_COLUMNS if schema.holidays else 0
    return {
        "input_size": len(roles.targets) if schema.joint else 1,
        "num_time_features": len(schema.calendar),
        "num_dynamic_real_features": holiday_columns + len(schema.reals(roles.known)),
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
    affordable_batch = max(1, 2 ** round(math.log2(BATCH_WORK / work)))
    windows_in_a_batch = max(1, windows / BATCHES_IN_A_PASS)
    useful_batch = max(SMALL_BATCH_SIZE, 2 ** int(math.log2(windows_in_a_batch)))
    batch_size = min(affordable_batch, useful_batch, MAX_BATCH_SIZE)

    affordable_steps = max(WORK / (work * batch_size), MIN_STEPS)
    useful_steps = BASE_STEPS + PASSES * windows / batch_size
    steps = min(affordable_steps, useful_steps, MOST_STEPS)
    return Budget(int(steps), batch_size, LEARNING_RATE * min(1, FULL_RATE_WIDTH / config.d_model))


def _context_length(horizon: int, seasons: list[int], longest: int) -> int:
    """Two of the longest season that bears on the horizon, or three horizons."""
    relevant = [season for season in seasons if season < 8 * max(horizon, seasons[0])]
    cycle = max(relevant, default=1)
    wanted = max(2 * cycle, 3 * horizon, SHORT_CONTEXT)
    affordable = max(LONG_CONTEXT, horizon)
    return min(wanted, affordable, longest)


def _typical(lengths: np.ndarray) -> int:
    """The length of the series that holds the median row."""
    ordered = np.sort(lengths)
    return int(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)])


def _size(store: SeriesStore) -> dict[str, Any]:
    is_small = store.lengths.sum() * store.values.shape[1] < SMALL_DATA_CELLS
    rates = ("attention_dropout", "encoder_layerdrop", "decoder_layerdrop")
    return {
        "d_model": WIDTH,
        "encoder_ffn_dim": 2 * WIDTH,
        "decoder_ffn_dim": 2 * WIDTH,
        "readout_dim": 32 if is_small else 64,
        "decoder_layers": 1,
        "init_std": 0.5 / math.sqrt(WIDTH),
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
    longest_season = max(seasons, default=0)
    wanted_look_back = max(context, DRAFT_SEASONS * longest_season, SHORT_DRAFT_LENGTH)
    look_back = overrides.get("draft_length", min(wanted_look_back, room, MAX_DRAFT_LENGTH))
    recent_steps = min(horizon, DRAFT_COVARIATE_STEPS)
    covariate_steps = max(season, recent_steps)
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
        "draft_covariate_length": min(look_back, covariate_steps),
        "season_length": overrides.get("season_length", season if 2 * season <= context else min(1, context - 1)),
        "observed_mask_input": True,
        "time_embedding": "learned",
    }
    covariates, step = feature_fields(schema)["num_dynamic_real_features"], fields["season_length"]
    shortest_season = 1 if covariates else 2  # without a season, only covariates can make two steps alike
    if covariates <= MAX_ANALOGUE_COVARIATES and look_back and step >= shortest_season:
        reach = min(room, 2 * MAX_DRAFT_LENGTH)
        whole_seasons = min(ANALOGUE_SEASONS, reach // step)
        fields["analogue_seasons"] = max(0, whole_seasons - 1)
    if "loss" not in overrides and "distribution_output" not in overrides:
        fields["distribution_output"] = "quantile"
    return fields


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
    readout = 0
    if config.has_readout:
        readout = config.prediction_length * config.readout_dim * (width + 4 * config.readout_dim)
    return width * (encoder + decoder) + readout + 100 * config.past_length
