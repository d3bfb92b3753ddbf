"""What the models return. The fields and their order are the built-in's; ours come last."""

from dataclasses import dataclass

from torch import Tensor
from transformers.cache_utils import EncoderDecoderCache
from transformers.utils import ModelOutput

Layered = tuple[Tensor, ...] | None


class CachedOutput(ModelOutput):
    """An output that can carry the step-by-step decoder's keys and values."""

    cache: EncoderDecoderCache | None

    @property
    def past_key_values(self) -> EncoderDecoderCache | None:
        """The built-in's other name for `cache`."""
        return self.cache


@dataclass
class EncoderOutput(ModelOutput):
    """The encoder's states. Distilling halves the tokens after each layer but the last.

    Attributes:
        last_hidden_state: (batch, tokens, d_model).
        hidden_states: The embedding and each layer's output, likewise.
        attentions: For each layer, (batch, heads, queries, keys). ProbSparse gives its active queries only.
        active_queries: For each ProbSparse layer, the positions of those queries, (batch, heads, queries).
    """

    last_hidden_state: Tensor
    hidden_states: Layered = None
    attentions: Layered = None
    active_queries: Layered = None


@dataclass
class DecoderOutput(CachedOutput):
    """The decoder's states.

    Attributes:
        last_hidden_state: (batch, tokens, d_model).
        cache: The keys and values so far, if the decoder goes step by step.
        hidden_states: The embedding and each layer's output, (batch, tokens, d_model).
        attentions: For each layer, (batch, heads, queries, keys).
        cross_attentions: Likewise, with the encoder's tokens as the keys.
    """

    last_hidden_state: Tensor = None  # type: ignore[assignment]
    cache: EncoderDecoderCache | None = None
    hidden_states: Layered = None
    attentions: Layered = None
    cross_attentions: Layered = None


@dataclass
class InformerModelOutput(CachedOutput):
    """What `InformerModel` returns. The fields not listed here are `EncoderOutput`'s and `DecoderOutput`'s.

    Attributes:
        last_hidden_state: The decoder's, (batch, tokens, d_model).
        loc, scale: (batch, 1[, targets]). The data's units are `(loc + scale * x) ** (1 / value_power)`.
        static_features: (batch, static_size).
    """

    last_hidden_state: Tensor | None = None
    cache: EncoderDecoderCache | None = None
    decoder_hidden_states: Layered = None
    decoder_attentions: Layered = None
    cross_attentions: Layered = None
    encoder_last_hidden_state: Tensor | None = None
    encoder_hidden_states: Layered = None
    encoder_attentions: Layered = None
    loc: Tensor | None = None
    scale: Tensor | None = None
    static_features: Tensor | None = None
    encoder_active_queries: Layered = None


@dataclass
class InformerPredictionOutput(CachedOutput):
    """What `InformerForPrediction` returns. The fields not listed here are `InformerModelOutput`'s.

    Attributes:
        loss: A scalar, if there were labels.
        params: The head's parameters in scaled units, each (batch, horizon[, targets]). A step-by-step model needs
            labels to give them.
    """

    loss: Tensor | None = None
    params: Layered = None
    cache: EncoderDecoderCache | None = None
    decoder_hidden_states: Layered = None
    decoder_attentions: Layered = None
    cross_attentions: Layered = None
    encoder_last_hidden_state: Tensor | None = None
    encoder_hidden_states: Layered = None
    encoder_attentions: Layered = None
    loc: Tensor | None = None
    scale: Tensor | None = None
    static_features: Tensor | None = None
    encoder_active_queries: Layered = None


@dataclass
class SampleOutput(ModelOutput):
    """What `generate` returns.

    Attributes:
        sequences: Sample paths in the data's own units, (batch, samples, horizon[, targets]).
    """

    sequences: Tensor


@dataclass
class QuantileOutput(ModelOutput):
    """What `predict_quantiles` returns, in the data's own units.

    Attributes:
        mean: (batch, horizon[, targets]).
        quantiles: (batch, levels, horizon[, targets]).
    """

    mean: Tensor
    quantiles: Tensor = None  # type: ignore[assignment]
