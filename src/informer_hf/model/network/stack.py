"""What the encoder and the decoder share: the embedding that they start with, and the record of their layers."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..base import InformerPreTrainedModel
from ..configuration import InformerConfig
from ..plainness import is_plain
from .attention import AttentionMap
from .dropout import dropout
from .embeddings import SinusoidTable, ValueEmbedding


@dataclass
class Trace:
    """The hidden states and attention maps that a caller asked for. None stands for not asked."""

    states: list[Tensor] | None
    maps: list[AttentionMap] | None
    cross_maps: list[AttentionMap] | None

    @classmethod
    def asked_for(cls, config: InformerConfig, states: bool | None, maps: bool | None) -> "Trace":
        states = config.output_hidden_states if states is None else states
        maps = config.output_attentions if maps is None else maps
        return cls([] if states else None, [] if maps else None, [] if maps else None)

    def record(self, hidden: Tensor) -> None:
        if self.states is not None:
            self.states.append(hidden)

    @property
    def hidden_states(self) -> tuple[Tensor, ...] | None:
        return None if self.states is None else tuple(self.states)


def weights_of(maps: list[AttentionMap] | None) -> tuple[Tensor, ...] | None:
    return tuple(found.weights for found in maps) if maps else None


class EmbeddingStack(InformerPreTrainedModel):
    def __init__(self, config: InformerConfig, is_decoder: bool) -> None:
        super().__init__(config)
        config = self.config
        # Step by step, a token's right neighbour holds its label, so only the one-pass decoder may convolve.
        may_convolve = config.generative or not is_decoder
        self.value_embedding = ValueEmbedding(config, config.value_embedding == "conv" and may_convolve)
        self.embed_positions = SinusoidTable(config.context_tokens + config.horizon_tokens, config.d_model)
        self.layernorm_embedding = nn.LayerNorm(config.d_model)

    def positioned(self, tokens: Tensor, first: int) -> Tensor:
        stop = first + tokens.shape[1]
        if stop > self.embed_positions.weight.shape[0]:
            raise ValueError(f"{tokens.shape[1]} tokens from position {first} run past the context and the horizon.")
        values = self.value_embedding(tokens)
        if is_plain(self.value_embedding, self.embed_positions):
            return values.add_(self.embed_positions.weight[first:stop])
        return values + self.embed_positions(torch.arange(first, stop, device=tokens.device))

    def embed(self, tokens: Tensor, first: int) -> Tensor:
        return dropout(self.layernorm_embedding(self.positioned(tokens, first)), self.config.dropout, self.training)
