"""What the models return. The fields and their order are the built-in's; ours come last."""

from dataclasses import dataclass

from torch import Tensor
from transformers.cache_utils import EncoderDecoderCache
from transformers.utils import ModelOutput

Layered = tuple[Tensor, ...] | None


class CachedOutput(ModelOutput):
    cache: EncoderDecoderCache | None

    @property
    def past_key_values(self) -> EncoderDecoderCache | None:
        """The name of `cache` in transformers 5.17."""
        return self.cache


@dataclass
class EncoderOutput(ModelOutput):
    last_hidden_state: Tensor
    hidden_states: Layered = None
    attentions: Layered = None
    active_queries: Layered = None


@dataclass
class DecoderOutput(CachedOutput):
    last_hidden_state: Tensor = None  # type: ignore[assignment]
    cache: EncoderDecoderCache | None = None
    hidden_states: Layered = None
    attentions: Layered = None
    cross_attentions: Layered = None


@dataclass
class InformerModelOutput(CachedOutput):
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
    sequences: Tensor  # (batch, samples, horizon[, targets])


@dataclass
class QuantileOutput(ModelOutput):
    mean: Tensor  # (batch, horizon[, targets])
    quantiles: Tensor = None  # type: ignore[assignment]  # (batch, levels, horizon[, targets])
