"""InformerConfig: the built-in's fields and defaults, then this package's options, which are off by default."""

import math
import os
from pathlib import Path
from typing import Any, ClassVar, Self

from transformers import PreTrainedConfig

from .config_checks import check_config
from .forecast.heads import Head
from .forecast.registry import DEFAULT_HEAD, DEFAULT_LOSS, HEADS, implied_head_and_loss
from .prior.sizes import HORIZON_TOKENS, PATCH_SIZE, PATCHES, STATISTICS
from .remote_code import write_remote_code

# A key of config.json that is true of the file alone, so a config that is loaded and saved again loses it.
SAVED_WITH_FORECASTER = "saved_with_forecaster"
DEFAULT_LAGS = range(1, 8)
MAX_EMBEDDING_DIMENSION = 50
QUANTILE_LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
SHARED_WITH_ADAPTER = (
    *("prediction_length", "quantile_levels", "cardinality", "embedding_dimension", "num_static_categorical_features"),
    *("num_static_real_features", "num_dynamic_real_features", "num_past_real_features"),
    *("dynamic_cardinality", "past_cardinality", "covariate_embedding_dimension"),
)
# Fields whose default follows another field, and so is worked out again when that one is overridden.
IMPLIED_BY = {"loss": "distribution_output", "distribution_output": "loss", "cardinality": "embedding_dimension"}


class InformerConfig(PreTrainedConfig):
    """The shape of an Informer. The defaults build the same network as transformers' own.

    Args:
        prediction_length: The horizon, in steps.
        context_length: The steps that the encoder reads. By default the horizon.
        distribution_output: The head: "student_t", "normal", "negative_binomial", "quantile" or "point".
        loss: "nll", "quantile", "mse" or "mae". Setting either the head or the loss implies the other.
        input_size: The number of targets that are modelled jointly.
        lags_sequence: The earlier steps whose values each step is given. By default 1 to 7. 0 is the step itself,
            with which a step-by-step model can only encode.
        scaling: How each window is scaled: "mean", "std", None, or "fixed", which treats all windows alike.
        num_dynamic_real_features: Known real covariates, which follow the time features.
        num_static_real_features: Real features of a whole series.
        num_static_categorical_features: Categories of a whole series.
        num_time_features: Calendar features of each step.
        cardinality: The number of values of each static category.
        embedding_dimension: The width of each static category's embedding.
        d_model: The width of the encoder and the decoder.
        encoder_ffn_dim, decoder_ffn_dim: The width inside the feed-forward blocks.
        encoder_attention_heads, decoder_attention_heads: Must divide `d_model`.
        encoder_layers, decoder_layers: The depth of each stack.
        is_encoder_decoder: Read by transformers.
        activation_function: The name of the feed-forward blocks' activation.
        dropout, attention_dropout, activation_dropout: Rates on the layers' outputs, attention weights and activations.
        encoder_layerdrop, decoder_layerdrop: The chance that training skips a layer.
        num_parallel_samples: How many paths `generate` draws.
        init_std: The standard deviation of the initial weights.
        use_cache: Whether the step-by-step decoder returns its keys and values.
        attention_type: The encoder's attention: "prob" or "full".
        sampling_factor: ProbSparse keeps about this many times ln L queries active.
        distil: Whether the encoder halves its length between layers.
        minimum_scale: The built-in's floor under a window's scale. None has no floor.
        default_scale: The scale of a window with no size of its own. None is 1.
        target_means, target_deviations: With "fixed" scaling, what standardises each target.
        sparsity_measure: "max" or "logsumexp" of a query's scores, less their mean.
        exact_scoring_length: Up to this length, queries are scored against all keys.
        blend_idle_queries: For weights that the built-in trained with ProbSparse in its decoder.
        value_embedding: "linear", or the paper's "conv".
        time_embedding: "continuous", or "fixed" or "learned" tables, which take time features as codes.
        time_cardinality: The size of each of those tables.
        encoder_replicas: Shallower stacks on the last half, quarter... of the input.
        encoder_replica_stride: The halvings from one stack's input to the next one's. 2 leaves out the half.
        encoder_chunk_length, encoder_chunk_overlap: Encode in overlapping chunks of tokens. A length of 0 does not.
        observed_mask_input: Whether the network is given the past's mask.
        dynamic_cardinality: The number of values of each known categorical covariate.
        num_past_real_features: Real covariates that are known for the past only.
        past_cardinality: The number of values of each categorical covariate that is known for the past only.
        covariate_embedding_dimension: The width of each categorical covariate's embedding.
        nonnegative, whole_numbers: Whether forecasts are clipped at 0, and rounded, unless a batch says otherwise.
        decoding: "autoregressive", or the paper's one-pass "generative", which the fields below need.
        label_length: The steps that start the decoder. By default half the context.
        decoder_attention_type: "full" or "prob".
        patch_length: The steps in one token.
        readout_dim: With patches or a draft, the width of the per-step network after the decoder.
        draft_length: The look-back of the draft, a linear base forecast that the network corrects. 0 has none.
        draft_covariate_length: The past steps of real covariates that the draft sees.
        season_length: Feed seasonal changes, and measure corrections and spread in their mean size.
        analogue_seasons: How many past seasons the readout attends to.
        value_power: Model this power of the values.
        quantile_levels: The levels that the quantile head predicts.
        mixes_drafts: The pretrained model's form, which weighs closed-form drafts. It takes any history up to
            `context_length`, and any horizon, of which `prediction_length` is only the default.
        lower_bound, upper_bound: Limits of every forecast.
        masks_outliers: With `mixes_drafts`, like the next four: whether wild values count as unobserved.
        effects: How the effects of dates and known covariates act: "added", "multiplied" or "none". None takes no
            dates or covariates at all.
        adapter: The fields of the linear draft and the per-step network that correct the forecast.
        widening: Multiplies the width of every interval.
        path_sharing: Multiplies what the steps of a path share, and so widens totals alone.
    """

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
    distribution_output: str = DEFAULT_HEAD
    loss: str = DEFAULT_LOSS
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
    target_means: list[float] | None = None
    target_deviations: list[float] | None = None
    sparsity_measure: str = "max"
    exact_scoring_length: int = 128
    blend_idle_queries: bool = False
    value_embedding: str = "linear"
    time_embedding: str = "continuous"
    time_cardinality: list[int] = None  # type: ignore[assignment]
    encoder_replicas: int = 0
    encoder_replica_stride: int = 1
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
    mixes_drafts: bool = False
    lower_bound: float | None = None
    upper_bound: float | None = None
    masks_outliers: bool = False
    effects: str | None = None
    adapter: dict[str, Any] | None = None
    widening: float = 1.0
    path_sharing: float = 1.0

    def __post_init__(self, **kwargs: Any) -> None:
        for derived in ("feature_size", "model_type", SAVED_WITH_FORECASTER):
            kwargs.pop(derived, None)
        super().__post_init__(**kwargs)
        self.context_length = self.context_length or self.prediction_length
        self.lags_sequence = _as_list(self.lags_sequence, DEFAULT_LAGS)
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
            self.embedding_dimension = [min(MAX_EMBEDDING_DIMENSION, (size + 1) // 2) for size in self.cardinality]
        self.distribution_output, self.loss = implied_head_and_loss(self.distribution_output, self.loss)
        check_config(self)

    @classmethod
    def get_config_dict(
        cls, pretrained_model_name_or_path: str | os.PathLike, **kwargs: Any
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Read a saved config, ours or the built-in's.

        Args:
            pretrained_model_name_or_path: A folder, a file or a Hub repository.
            **kwargs: Passed on to `PreTrainedConfig.get_config_dict`.

        Returns:
            The fields, and the keywords that were not used.
        """
        fields, unused = super().get_config_dict(pretrained_model_name_or_path, **kwargs)
        return _from_built_in(fields, is_trained=True), unused

    @classmethod
    def of_trained(cls, config: PreTrainedConfig) -> Self:
        """Convert the config of a model that the built-in has trained.

        Args:
            config: A `transformers.InformerConfig`.

        Returns:
            The config under which our model runs those weights, as `from_pretrained` would give it.
        """
        return cls.from_dict(_from_built_in(config.to_dict(), is_trained=True))

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Self:
        """Build a config. Overrides apply first, so that they are validated and derived values follow them.

        Args:
            config_dict: The fields, ours or the built-in's.
            **kwargs: Fields to override, and options of `PreTrainedConfig.from_dict`.

        Returns:
            The config.
        """
        own = cls.__annotations__.keys() | cls.attribute_map.keys()
        overrides = {cls.attribute_map.get(name, name): kwargs.pop(name) for name in own & kwargs.keys()}
        fields = _from_built_in(config_dict)
        stale = {IMPLIED_BY.get(name) for name, value in overrides.items() if value != fields.get(name)}
        if "distribution_output" in stale and fields.get("loss", DEFAULT_LOSS) == DEFAULT_LOSS:
            stale.remove("distribution_output")
        if len(overrides.get("cardinality") or ()) == len(fields.get("cardinality") or ()):
            stale.discard("embedding_dimension")
        kept = {name: value for name, value in fields.items() if name not in stale}
        return super().from_dict(kept | overrides, **kwargs)

    def save_pretrained(self, save_directory: str | os.PathLike, push_to_hub: bool = False, **kwargs: Any) -> None:
        """Write config.json and the model's code, for `trust_remote_code=True` where this package is not installed.

        Args:
            save_directory: The folder, which is made if need be.
            push_to_hub: Whether to upload it too.
            **kwargs: Passed on to `PreTrainedConfig.save_pretrained`.
        """
        self.auto_map = write_remote_code(Path(save_directory))
        super().save_pretrained(save_directory, push_to_hub, **kwargs)

    def to_dict(self) -> dict[str, Any]:
        """The config as it is saved.

        Returns:
            Every field, and the derived `feature_size`.
        """
        return super().to_dict() | {"feature_size": self.feature_size}

    @property
    def head_class(self) -> type[Head]:
        """The head that `distribution_output` names. Its attributes say what it can do."""
        return HEADS[self.distribution_output]

    @property
    def generative(self) -> bool:
        """Whether the decoder emits the horizon in one pass."""
        return self.decoding == "generative"

    @property
    def takes_any_horizon(self) -> bool:
        """Whether the horizon is free, as it is for a model that mixes drafts and has no features."""
        return self.mixes_drafts and self.effects is None

    @property
    def adapter_config(self) -> "InformerConfig":
        """The adapter's draft and readout, as those of a model with this one's features. It is given the states."""
        shared = {name: getattr(self, name) for name in SHARED_WITH_ADAPTER}
        own: dict[str, Any] = {"decoding": "generative", "loss": "quantile", "d_model": self.readout_dim + 2}
        own |= {name: value for name, value in (self.adapter or {}).items() if name != "past_length"}
        return InformerConfig(**shared | own)

    @property
    def shortest_past(self) -> int:
        """The fewest past steps that the model takes."""
        if not self.mixes_drafts:
            return self.past_length
        return self.adapter["past_length"] if self.adapter else 1

    @property
    def has_readout(self) -> bool:
        """Whether a small per-step network follows the decoder. It then takes the lags in the tokens' place."""
        return self.mixes_drafts or self.patch_length > 1 or self.draft_length > 0

    @property
    def token_lags(self) -> list[int]:
        """The lags whose values a token holds. 0 is the step itself."""
        if not self.generative:
            return self.lags_sequence
        return [0] if self.has_readout else [0, *(lag for lag in self.lags_sequence if lag)]

    @property
    def past_length(self) -> int:
        """How many past steps the model reads."""
        if self.mixes_drafts:
            return max(self.context_length, self.shortest_past)
        return max(
            self.context_length + max(self.token_lags),
            self.draft_length,
            *self.lags_sequence,
            (self.analogue_seasons + 1) * self.season_length,
        )

    @property
    def context_tokens(self) -> int:
        """The length of the encoder's input."""
        if self.mixes_drafts:
            return len(PATCHES)
        return math.ceil(self.context_length / self.patch_length)

    @property
    def horizon_tokens(self) -> int:
        """How many tokens cover the horizon."""
        if self.mixes_drafts:
            return HORIZON_TOKENS
        return math.ceil(self.prediction_length / self.patch_length)

    @property
    def label_tokens(self) -> int:
        """How many of the context's last tokens start the generative decoder."""
        steps = self.context_length // 2 if self.label_length is None else self.label_length
        return math.ceil(steps / self.patch_length) if self.generative else 0

    @property
    def static_size(self) -> int:
        """The width of a window's static features: categories, reals, and each target's loc and scales."""
        per_target = 0 if self.scaling == "fixed" else 2
        if self.season_length:
            per_target += 1
        return sum(self.embedding_dimension) + self.num_static_real_features + per_target * self.input_size

    @property
    def covariate_size(self) -> int:
        """The width of one step's covariates: known ones, past-only ones, the observed mask and seasonal changes."""
        embedded = self.covariate_embedding_dimension * len(self.dynamic_cardinality + self.past_cardinality)
        mask = self.input_size if self.observed_mask_input else 0
        changes = self.input_size if self.season_length else 0
        return self.num_dynamic_real_features + self.num_past_real_features + embedded + mask + changes

    @property
    def lagged_size(self) -> int:
        """The width of a token's values and lags."""
        return self.patch_length * self.input_size * len(self.token_lags)

    @property
    def feature_size(self) -> int:
        """The width of one token: values and lags, static features, time features, covariates."""
        if self.mixes_drafts:
            return PATCH_SIZE + STATISTICS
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


def _from_built_in(fields: dict[str, Any], is_trained: bool = False) -> dict[str, Any]:
    """A config of transformers' own Informer becomes ours, and keeps the scale floor that it was trained with."""
    if fields.get("model_type") != "informer":
        return fields
    floor = 1e-5 if fields.get("scaling") == "std" else 1e-10
    return (
        {"minimum_scale": floor, "blend_idle_queries": is_trained} | fields | {"model_type": InformerConfig.model_type}
    )
