"""What makes a config valid. Each refusal names the field and the values that it may take."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from transformers.activations import ACT2CLS

from .forecast.registry import HEADS

SWITCHES = (
    "distil",
    "use_cache",
    "observed_mask_input",
    "nonnegative",
    "whole_numbers",
    "blend_idle_queries",
    "mixes_drafts",
    "masks_outliers",
)
CHOICES: dict[str, tuple[Any, ...]] = {
    "scaling": ("mean", "std", "none", "fixed", True, False, None),
    "attention_type": ("prob", "full"),
    "decoder_attention_type": ("full", "prob"),
    "sparsity_measure": ("max", "logsumexp"),
    "value_embedding": ("linear", "conv"),
    "time_embedding": ("continuous", "fixed", "learned"),
    "effects": (None, "none", "added", "multiplied"),
    "decoding": ("autoregressive", "generative"),
    "activation_function": tuple(name for name in ACT2CLS if name not in ("prelu", "xielu")),  # those hold weights
    **dict.fromkeys(SWITCHES, (True, False)),
}
AT_LEAST_ONE = (
    *("prediction_length", "context_length", "input_size", "d_model", "num_parallel_samples", "sampling_factor"),
    *("encoder_ffn_dim", "encoder_attention_heads", "encoder_layers", "patch_length", "readout_dim"),
    *("decoder_ffn_dim", "decoder_attention_heads", "decoder_layers", "covariate_embedding_dimension"),
    "encoder_replica_stride",
)
AT_LEAST_ZERO = (
    *("num_dynamic_real_features", "num_static_real_features", "num_static_categorical_features"),
    *("num_time_features", "num_past_real_features", "exact_scoring_length", "encoder_replicas", "label_length"),
    *(
        "encoder_chunk_length",
        "encoder_chunk_overlap",
        "draft_length",
        "draft_covariate_length",
        "season_length",
        "analogue_seasons",
    ),
)
RATES = ("dropout", "attention_dropout", "activation_dropout", "encoder_layerdrop", "decoder_layerdrop")
GENERATIVE_ONLY = {
    "patch_length": 1,
    "draft_length": 0,
    "season_length": 0,
    "label_length": None,
    "decoder_attention_type": "full",
}

NEEDED_TO_MIX_DRAFTS = {
    "decoding": "generative",
    "loss": "quantile",
    "input_size": 1,
    "label_length": 0,
    "patch_length": 1,
    "draft_length": 0,
    "season_length": 0,
    "value_power": 1,
    "time_embedding": "continuous",
}


def check_config(config: Any) -> None:
    _check_values(config)
    _check_lists(config)
    if config.prediction_length is not None:  # transformers builds a config with no arguments to learn the defaults
        _check_head(config)
        _check_combinations(config)


def _require(holds: bool, config: Any, name: str, valid: str) -> None:
    if not holds:
        raise ValueError(f"`{name}` must be {valid}, but it is {getattr(config, name)!r}.")


def _is_whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _check_values(config: Any) -> None:
    losses = tuple(dict.fromkeys(loss for head in HEADS.values() for loss in head.losses))
    for name, choices in {"distribution_output": tuple(HEADS), "loss": losses, **CHOICES}.items():
        _require(getattr(config, name) in choices, config, name, f"one of {', '.join(map(repr, choices))}")
    for least, names in ((1, AT_LEAST_ONE), (0, AT_LEAST_ZERO)):
        for name in names:
            value = getattr(config, name)
            if value is not None or name not in ("prediction_length", "context_length", "label_length"):
                _require(_is_whole(value, least), config, name, f"a whole number, {least} or more")
                setattr(config, name, int(value))
    for name in RATES:
        rate = getattr(config, name)
        _require(isinstance(rate, Real) and 0 <= float(rate) <= 1, config, name, "a number from 0 to 1")
    for name in ("minimum_scale", "default_scale", "init_std", "value_power", "widening", "path_sharing"):
        value = getattr(config, name)
        if value is not None or not name.endswith("scale"):
            _require(isinstance(value, Real) and float(value) > 0, config, name, "a number above 0")


def _check_lists(config: Any) -> None:
    lengths = {"dynamic_cardinality": None, "past_cardinality": None}
    if config.num_static_categorical_features:
        lengths |= dict.fromkeys(("cardinality", "embedding_dimension"), config.num_static_categorical_features)
    if config.time_embedding != "continuous":
        lengths["time_cardinality"] = config.num_time_features
    for name, length in lengths.items():
        values = getattr(config, name)
        valid = isinstance(values, list) and all(_is_whole(value, 1) for value in values)
        _require(valid, config, name, "a list of whole numbers, each 1 or more")
        _require(length in (None, len(values)), config, name, f"a list of {length}, one for each feature")
    lags = config.lags_sequence
    valid = isinstance(lags, list) and len(lags) > 0 and all(_is_whole(lag, 0) for lag in lags)
    _require(valid, config, "lags_sequence", "a list of at least one lag, each a whole number, 0 or more")
    for name, least in (("target_means", -math.inf), ("target_deviations", 0)) if config.scaling == "fixed" else ():
        values = getattr(config, name)
        valid = isinstance(values, list) and len(values) == config.input_size
        valid = valid and all(isinstance(value, Real) and least < float(value) < math.inf for value in values)
        _require(valid, config, name, f"a list with a finite number above {least} for each target")
    levels = config.quantile_levels
    valid = isinstance(levels, list) and len(levels) > 1 and levels == sorted(set(levels))
    _require(
        valid and levels[0] > 0 and levels[-1] < 1, config, "quantile_levels", "two or more rising levels in (0, 1)"
    )


def _either(names: Iterable[str]) -> str:
    return " or ".join(map(repr, names))


def _check_head(config: Any) -> None:
    head, named = config.head_class, f"the {config.distribution_output!r} head"
    _require(config.loss in head.losses, config, "loss", f"{_either(head.losses)} for {named}")
    if not config.generative:
        able = _either(name for name, kind in HEADS.items() if kind.has_likelihood)
        _require(head.has_likelihood, config, "distribution_output", f"{able} unless decoding='generative'")
    if config.value_power != 1:
        able = _either(name for name, kind in HEADS.items() if kind.allows_power_transform)
        _require(head.allows_power_transform, config, "value_power", f"1 unless the head is {able}")
    # The built-in lets counts be shifted, and ignores the location. Its checkpoints, which carry a floor, still load.
    if head.models_counts and config.minimum_scale is None:
        shifts = config.scaling in ("std", "fixed")
        _require(not shifts, config, "scaling", f"'mean' or None for {named}, as counts cannot be shifted")


def _check_combinations(config: Any) -> None:
    def require(holds: bool, name: str, valid: str) -> None:
        _require(holds, config, name, valid)

    for name in ("encoder_attention_heads", "decoder_attention_heads"):
        require(config.d_model % getattr(config, name) == 0, name, f"a divisor of `d_model` ({config.d_model})")
    if not config.generative:
        for name, off in GENERATIVE_ONLY.items():
            require(getattr(config, name) == off, name, f"{off!r} unless decoding='generative'")
    bounds = [bound for bound in (config.lower_bound, config.upper_bound) if bound is not None]
    are_numbers = all(isinstance(bound, Real) and math.isfinite(bound) for bound in bounds)
    require(are_numbers and bounds == sorted(bounds), "upper_bound", "None, or a number that is at least `lower_bound`")
    require(config.effects is not None or config.adapter is None, "effects", "set, if there is an `adapter`")
    if not config.mixes_drafts:
        for name, off in {"masks_outliers": False, "effects": None, "widening": 1, "path_sharing": 1}.items():
            require(getattr(config, name) == off, name, f"{off!r} without `mixes_drafts`")
    else:
        for name, needed in NEEDED_TO_MIX_DRAFTS.items():
            require(getattr(config, name) == needed, name, f"{needed!r} with `mixes_drafts`")
    require((config.label_length or 0) <= config.context_length, "label_length", "at most `context_length`")
    require(config.season_length < config.context_length, "season_length", "below `context_length`")
    has_seasons = config.season_length and config.has_readout
    require(has_seasons or not config.analogue_seasons, "analogue_seasons", "0 without a season and patches or a draft")
    require(config.draft_covariate_length <= config.draft_length, "draft_covariate_length", "at most `draft_length`")
    replicas_fit = config.encoder_replicas * config.encoder_replica_stride < config.encoder_layers
    require(replicas_fit, "encoder_replicas", "fewer than `encoder_layers`, when multiplied by their stride")
    overlap_fits = config.encoder_chunk_overlap <= config.encoder_chunk_length // 2
    require(overlap_fits, "encoder_chunk_overlap", "at most half of `encoder_chunk_length`")
