"""InformerConfig: the built-in's fields and defaults, then this package's options, which are off by default."""

import math
import os
from pathlib import Path
from typing import Any, ClassVar, Self

from transformers import PreTrainedConfig

from .config_checks import check_config
from .remote_code import write_remote_code

QUANTILE_LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
# Fields whose default follows another field, and so is worked out again when that one is overridden.
IMPLIED_BY = {"loss": "distribution_output", "distribution_output": "loss", "cardinality": "embedding_dimension"}


class InformerConfig(PreTrainedConfig):
    """The shape of an Informer. docs/model.md describes each field."""

    model_type = "informer_hf"
    attribute_map: ClassVar[dict[str, str]] = {
        "hidden_size": "d_model",
        "num_attention_heads": "encoder_attention_heads",
        "num_hidden_layers": "encoder_layers",
        "initializer_range": "init_std",
    }
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["cache", "encoder_last_hidden_state", "static_features"]

    # None stands for a default that __post_init__ derives.
    prediction_length: int = None  # type: ignore[assignment]
    context_length: int = None  # type: ignore[assignment]
    distribution_output: str = "student_t"
    loss: str = "nll"
    input_size: int = 1
    lags_sequence: list[int] = None  # type: ignore[assignment]
    scaling: str | bool | None = "mean"
    num_dynamic_real_features: int = 0
    num_static_real_features: int = 0
    num_static_categorical_features: int = 0
    num_time_features: int = 0
    cardinality: list[int] = None  # type: ignore[assignment]
    embedding_dimension: list[int] = None  # type: ignore[assignment]
    d_model: int = 64
    encoder_ffn_dim: int = 32
    decoder_ffn_dim: int = 32
    encoder_attention_heads: int = 2
    decoder_attention_heads: int = 2
    encoder_layers: int = 2
    decoder_layers: int = 2
    is_encoder_decoder: bool = True
    activation_function: str = "gelu"
    dropout: float = 0.05
    encoder_layerdrop: float = 0.1
    decoder_layerdrop: float = 0.1
    attention_dropout: float = 0.1
    activation_dropout: float = 0.1
    num_parallel_samples: int = 100
    init_std: float = 0.02
    use_cache: bool = True
    attention_type: str = "prob"
    sampling_factor: int = 5
    distil: bool = True

    minimum_scale: float | None = None
    default_scale: float | None = None
    sparsity_measure: str = "max"
    exact_scoring_length: int = 128
    blend_idle_queries: bool = False
    value_embedding: str = "linear"
    time_embedding: str = "continuous"
    time_cardinality: list[int] = None  # type: ignore[assignment]
    encoder_replicas: int = 0
    encoder_chunk_length: int = 0
    encoder_chunk_overlap: int = 0
    observed_mask_input: bool = False
    dynamic_cardinality: list[int] = None  # type: ignore[assignment]
    num_past_real_features: int = 0
    past_cardinality: list[int] = None  # type: ignore[assignment]
    covariate_embedding_dimension: int = 4
    nonnegative: bool = False
    whole_numbers: bool = False

    decoding: str = "autoregressive"
    label_length: int | None = None
    decoder_attention_type: str = "full"
    patch_length: int = 1
    readout_dim: int = 32
    draft_length: int = 0
    draft_covariate_length: int = 0
    season_length: int = 0
    analogue_seasons: int = 0
    value_power: float = 1.0
    quantile_levels: list[float] = None  # type: ignore[assignment]

    def __post_init__(self, **kwargs: Any) -> None:
        for derived in ("feature_size", "model_type"):
            kwargs.pop(derived, None)
        super().__post_init__(**kwargs)
        self.context_length = self.context_length or self.prediction_length
        self.lags_sequence = _as_list(self.lags_sequence, range(1, 8))
        self.quantile_levels = _as_list(self.quantile_levels, QUANTILE_LEVELS)
        for name in (
            "cardinality",
            "embedding_dimension",
            "time_cardinality",
            "dynamic_cardinality",
            "past_cardinality",
        ):
            setattr(self, name, _as_list(getattr(self, name), ()))
        if not (self.cardinality and self.num_static_categorical_features):
            self.cardinality = [0]
        if not (self.embedding_dimension and self.num_static_categorical_features):
            self.embedding_dimension = [min(50, (size + 1) // 2) for size in self.cardinality]
        if self.distribution_output == "student_t":
            self.distribution_output = {"mse": "point", "mae": "point", "quantile": "quantile"}.get(
                self.loss, "student_t"
            )
        if self.loss == "nll":
            self.loss = {"point": "mse", "quantile": "quantile"}.get(self.distribution_output, "nll")
        check_config(self)

    @classmethod
    def get_config_dict(cls, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        fields, unused = super().get_config_dict(*args, **kwargs)
        if fields.get("model_type") == "informer":  # a saved config comes with weights that the built-in trained
            fields = {"blend_idle_queries": True} | fields
        return _from_built_in(fields), unused

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Self:
        """Apply overrides before construction, so that they are validated and derived values follow them."""
        own = cls.__annotations__.keys() | cls.attribute_map.keys()
        overrides = {cls.attribute_map.get(name, name): kwargs.pop(name) for name in own & kwargs.keys()}
        fields = _from_built_in(config_dict)
        stale = {IMPLIED_BY.get(name) for name, value in overrides.items() if value != fields.get(name)}
        if "distribution_output" in stale and fields.get("loss", "nll") == "nll":
            stale.remove("distribution_output")
        if len(overrides.get("cardinality") or ()) == len(fields.get("cardinality") or ()):
            stale.discard("embedding_dimension")
        kept = {name: value for name, value in fields.items() if name not in stale}
        return super().from_dict(kept | overrides, **kwargs)

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> None:
        """The model's code goes along, for `trust_remote_code=True` where this package is not installed."""
        self.auto_map = write_remote_code(Path(save_directory))
        super().save_pretrained(save_directory, *args, **kwargs)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"feature_size": self.feature_size}

    @property
    def generative(self) -> bool:
        return self.decoding == "generative"

    @property
    def has_readout(self) -> bool:
        """Whether a small per-step network follows the decoder. It then takes the lags in the tokens' place."""
        return self.patch_length > 1 or self.draft_length > 0

    @property
    def token_lags(self) -> list[int]:
        if not self.generative:
            return self.lags_sequence
        return [0] if self.has_readout else [0, *self.lags_sequence]

    @property
    def past_length(self) -> int:
        """How many past steps the model reads."""
        return max(
            self.context_length + max(self.token_lags),
            self.draft_length,
            *self.lags_sequence,
            (self.analogue_seasons + 1) * self.season_length,
        )

    @property
    def context_tokens(self) -> int:
        return math.ceil(self.context_length / self.patch_length)

    @property
    def horizon_tokens(self) -> int:
        return math.ceil(self.prediction_length / self.patch_length)

    @property
    def label_tokens(self) -> int:
        steps = self.context_length // 2 if self.label_length is None else self.label_length
        return math.ceil(steps / self.patch_length) if self.generative else 0

    @property
    def static_size(self) -> int:
        return (
            sum(self.embedding_dimension)
            + self.num_static_real_features
            + (2 + bool(self.season_length)) * self.input_size
        )

    @property
    def covariate_size(self) -> int:
        """The width of one step's covariates: known ones, past-only ones, the observed mask and seasonal changes."""
        embedded = self.covariate_embedding_dimension * len(self.dynamic_cardinality + self.past_cardinality)
        per_target = self.input_size * (self.observed_mask_input + bool(self.season_length))
        return self.num_dynamic_real_features + self.num_past_real_features + embedded + per_target

    @property
    def lagged_size(self) -> int:
        return self.patch_length * self.input_size * len(self.token_lags)

    @property
    def feature_size(self) -> int:
        """The width of one token: values and lags, static features, time features, covariates."""
        return self.lagged_size + self.static_size + self.num_time_features + self.patch_length * self.covariate_size

    @property
    def _number_of_features(self) -> int:
        return self.feature_size - self.lagged_size


def _as_list(values: Any, default: Any) -> Any:
    values = default if values is None else values
    if not hasattr(values, "__iter__"):
        return values
    # JSON cannot hold NumPy's numbers.
    return [value.item() if hasattr(value, "item") else value for value in values]


def _from_built_in(fields: dict[str, Any]) -> dict[str, Any]:
    """A config of transformers' own Informer becomes ours, and keeps the scale floor that it was trained with."""
    if fields.get("model_type") != "informer":
        return fields
    floor = 1e-5 if fields.get("scaling") == "std" else 1e-10
    return {"minimum_scale": floor} | fields | {"model_type": InformerConfig.model_type}
