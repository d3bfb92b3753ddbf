"""InformerModel: scales a window, cuts it into tokens, and runs the encoder and the decoder."""

from collections.abc import Sequence
from typing import Any, Unpack

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers.cache_utils import EncoderDecoderCache
from transformers.utils import ModelOutput

from .base import InformerPreTrainedModel
from .configuration import InformerConfig
from .forecast.draft import LinearDraft, carry_forward
from .forecast.heads import without_single_target
from .inputs import ExtraInputs, Inputs, ModelInputs, check_inputs, checked_labels, known_keywords
from .network.decoder import InformerDecoder
from .network.embeddings import CategoryEmbedder
from .network.encoder import InformerEncoder
from .outputs import EncoderOutput, InformerModelOutput
from .plainness import is_overridden, is_plain, is_plain_itself
from .prior.window import PriorWindow, prior_window
from .scaling import Scaling, WindowScaler
from .seasonal import seasonal_changes, seasonal_scale
from .tokens import Steps, context_tokens, horizon_tokens, lagged


class InformerModel(InformerPreTrainedModel):
    """The Informer encoder and decoder, without an output head.

    Args:
        config: Ours or transformers' own, with a `prediction_length`.
    """

    def __init__(self, config: InformerConfig) -> None:
        super().__init__(config)
        config = self.config
        statics = config.num_static_categorical_features
        self.scaler = WindowScaler(config)
        self.embedder = CategoryEmbedder(config.cardinality[:statics], config.embedding_dimension)
        self.dynamic_embedder, self.past_embedder = (
            CategoryEmbedder(sizes, [config.covariate_embedding_dimension] * len(sizes))
            for sizes in (config.dynamic_cardinality, config.past_cardinality)
        )
        self.draft = LinearDraft(config) if config.draft_length else None
        self.encoder = InformerEncoder(config, standalone=False)
        self.decoder = InformerDecoder(config, standalone=False)
        self.post_init()

    def forward(
        self,
        past_values: Tensor,
        past_time_features: Tensor | None = None,
        past_observed_mask: Tensor | None = None,
        static_categorical_features: Tensor | None = None,
        static_real_features: Tensor | None = None,
        future_values: Tensor | None = None,
        future_time_features: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: EncoderOutput | Sequence[Any] | None = None,
        cache: EncoderDecoderCache | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
        past_key_values: EncoderDecoderCache | None = None,
        context_length: int | None = None,
        **more_inputs: Unpack[ExtraInputs],
    ) -> InformerModelOutput | tuple[Any, ...]:
        """Encode the past, and decode the horizon.

        Args:
            past_values: (batch, past steps[, targets]). `ModelInputs` describes it and the batch's other tensors.
            decoder_attention_mask: (batch, decoder tokens), with 0 for padding.
            encoder_outputs: The encoder's output from an earlier call, which is then not run again.
            cache: The step-by-step decoder's keys and values so far. Only later steps are decoded.
            use_cache: Whether to return that cache. By default, like the next three, as the config says.
            output_attentions: Whether to return each layer's attention weights.
            output_hidden_states: Whether to return each layer's states.
            return_dict: False gives a tuple.
            past_key_values: The built-in's other name for `cache`.
            context_length: Shows the encoder only the end of the context, as a curriculum does.

        Returns:
            The decoder's states, the window's scaling, and whatever was asked for.
        """
        extras = known_keywords("InformerModel.forward", more_inputs, ExtraInputs)
        mask = extras.pop("future_observed_mask", None)  # which the built-in's `create_network_inputs` does not take
        if mask is not None and future_values is not None:
            labels, _ = checked_labels(future_values, mask, future_values.shape[:2], self.config, self.network_dtype)
            future_values = labels.view_as(future_values)
        tokens, loc, scale, static = self.create_network_inputs(
            past_values=past_values,
            past_time_features=past_time_features,
            past_observed_mask=past_observed_mask,
            static_categorical_features=static_categorical_features,
            static_real_features=static_real_features,
            future_values=future_values,
            future_time_features=future_time_features,
            **extras,
        )
        context, horizon = tokens[:, : self.config.context_tokens], tokens[:, self.config.context_tokens :]
        asked = {"output_attentions": output_attentions, "output_hidden_states": output_hidden_states}
        decoding = {
            "attention_mask": decoder_attention_mask,
            "cache": past_key_values if cache is None else cache,
            "use_cache": use_cache,
        }
        states = self._states(context, horizon, encoder_outputs, context_length, asked, decoding)
        output = InformerModelOutput(**states, loc=loc, scale=scale, static_features=static)
        return self._as_asked(output, return_dict)

    def check_inputs(self, with_future: bool, **batch: Unpack[ModelInputs]) -> Inputs:
        """Check a batch against the config, and bring it to one shape.

        Args:
            with_future: Whether the horizon's features are needed.
            **batch: The tensors that `ModelInputs` describes.

        Returns:
            The batch, with its past cut to `config.past_length`.
        """
        tensors: dict[str, Any] = dict(batch)
        tensors.pop("loss_scale", None)
        labels = tensors.pop("labels", None)
        if tensors.get("future_values") is None:
            tensors["future_values"] = labels
        return check_inputs(self.config, self.network_dtype, with_future, **tensors)

    def steps(self, inputs: Inputs, held_out_drafts: tuple[Tensor, Tensor] | None = None) -> Steps | PriorWindow:
        """Scale a batch, draft its horizon, and embed its categories.

        Args:
            inputs: From `check_inputs`.
            held_out_drafts: Weights to use in place of the draft's, (n, regressors, horizon), and which of them each
                window takes, (batch,).

        Returns:
            Each step as the network sees it.
        """
        if self.config.mixes_drafts:
            return prior_window(inputs)
        return self.scaled_steps(inputs, self.config, self.draft, held_out_drafts)

    def scaled_steps(
        self, inputs: Inputs, config: InformerConfig, linear: LinearDraft | None, held_out: tuple[Tensor, Tensor] | None
    ) -> Steps:
        """`steps`, for this model's own config and draft or for its adapter's.

        Args:
            inputs, held_out: As in `steps`.
            config: Says how to scale, and what to add to each step.
            linear: The draft, if there is one.

        Returns:
            Each step as a network sees it.
        """
        dtype = inputs.time_features.dtype
        scaling = self._scaling(inputs, config)
        values, draft = scaling.apply(inputs.past_values), None
        ahead = inputs.time_features.shape[1] - config.past_length
        if config.generative:
            values = carry_forward(values.to(torch.promote_types(dtype, torch.float32)), inputs.past_observed)
            draft = None if linear is None else linear(values, inputs, held_out)
        future = draft
        if not config.generative and inputs.future_values is not None:
            future = scaling.apply(inputs.future_values)
        values = pad(values, (0, 0, 0, ahead)) if future is None else torch.cat([values, future], dim=1)

        past_only = [inputs.past_reals, _embedded(self.past_embedder, inputs.past_categories, dtype)]
        if config.observed_mask_input:
            past_only.append(inputs.past_observed.to(dtype))
        calendar, known = inputs.time_features.tensor_split([config.num_time_features], dim=-1)
        covariates = [known, _embedded(self.dynamic_embedder, inputs.dynamic_categories, dtype)]
        covariates.append(pad(torch.cat(past_only, dim=-1), (0, 0, 0, ahead)))
        static = [_embedded(self.embedder, inputs.static_categories, dtype), inputs.static_reals]
        if config.scaling != "fixed":
            static.append(scaling.features.to(dtype))
        unit: Tensor | float = 1.0
        if config.season_length:
            unit = seasonal_scale(values[:, : config.past_length], inputs.past_observed, config)
            covariates.append(seasonal_changes(values, unit, config.season_length).to(dtype))
            static.append(unit[:, 0].log().to(dtype))
        features = torch.cat(covariates, dim=-1), torch.cat(static, dim=-1)
        return Steps(values.to(dtype), inputs.past_observed, calendar, *features, scaling, draft, unit, inputs)

    def _scaling(self, inputs: Inputs, config: InformerConfig) -> Scaling:
        if self.config.mixes_drafts or is_plain(self.scaler):
            return Scaling.of(inputs.past_values, inputs.past_observed, config)
        values, observed = (past[:, -config.context_length :] for past in (inputs.past_values, inputs.past_observed))
        _, loc, scale = self.scaler(without_single_target(values), without_single_target(observed).to(values.dtype))
        return Scaling.given(loc, scale, config)

    def run(
        self,
        steps: Steps | PriorWindow,
        encoded: Any = None,
        context_length: int | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        attention_mask: Tensor | None = None,
    ) -> InformerModelOutput:
        """`forward` for steps that are already made, unless a hook or a subclass needs `forward` itself called.

        Args:
            steps: From `steps`, with their future.
            encoded: The encoder's output, if it is known.
            context_length, output_attentions, output_hidden_states: As in `forward`.
            attention_mask: The decoder's.

        Returns:
            The same as `forward`.
        """
        asked = {"output_attentions": output_attentions, "output_hidden_states": output_hidden_states}
        has_own_tokens = is_overridden(self, "create_network_inputs")
        if isinstance(steps, PriorWindow) and has_own_tokens:
            raise ValueError("A model that mixes drafts makes its tokens itself, and calls no `create_network_inputs`.")
        if isinstance(steps, Steps) and self.config.generative and (has_own_tokens or not is_plain_itself(self)):
            options = {"encoder_outputs": encoded, "decoder_attention_mask": attention_mask, **asked}
            return self(**steps.inputs.as_batch(), **options, context_length=context_length, return_dict=True)
        context, horizon = self._context_tokens(steps), self._horizon_tokens(steps)
        decoding = {"attention_mask": attention_mask, "cache": None, "use_cache": False}
        return InformerModelOutput(
            **self._states(context, horizon, encoded, context_length, asked, decoding),
            loc=without_single_target(steps.scaling.loc),
            scale=without_single_target(steps.scaling.scale),
            static_features=steps.static,
        )

    def _states(
        self,
        context: Tensor,
        horizon: Tensor,
        encoded: Any,
        context_length: int | None,
        asked: dict[str, Any],
        decoding: dict[str, Any],
    ) -> dict[str, Any]:
        """What the encoder and the decoder give for these tokens, under the names of `InformerModelOutput`."""
        if encoded is None:
            shown = context if context_length is None else context[:, -context_length // self.config.patch_length :]
            place = {} if context_length is None else {"first_position": context.shape[1] - shown.shape[1]}
            encoded = self.encoder(inputs_embeds=shown, **place, **asked, return_dict=True)
        if isinstance(encoded, ModelOutput) and not isinstance(encoded, EncoderOutput):  # such as the built-in's
            encoded = [encoded.get(name) for name in ("last_hidden_state", "hidden_states", "attentions")]
        if not isinstance(encoded, EncoderOutput):
            encoded = EncoderOutput(*encoded[:3])
        decoded = self.decoder(
            inputs_embeds=self._decoder_tokens(context, horizon, decoding["cache"]),
            encoder_hidden_states=encoded.last_hidden_state,
            **decoding,
            **asked,
            return_dict=True,
        )
        return {
            "last_hidden_state": decoded.last_hidden_state,
            "cache": decoded.cache,
            "decoder_hidden_states": decoded.hidden_states,
            "decoder_attentions": decoded.attentions,
            "cross_attentions": decoded.cross_attentions,
            "encoder_last_hidden_state": encoded.last_hidden_state,
            "encoder_hidden_states": encoded.hidden_states,
            "encoder_attentions": encoded.attentions,
            "encoder_active_queries": encoded.active_queries,
        }

    def _context_tokens(self, steps: Steps | PriorWindow) -> Tensor:
        if isinstance(steps, PriorWindow):
            return steps.context.to(self.network_dtype)
        return context_tokens(steps, self.config)

    def _horizon_tokens(self, steps: Steps | PriorWindow) -> Tensor:
        if isinstance(steps, PriorWindow):
            return steps.horizon.to(self.network_dtype)
        return horizon_tokens(steps, self.config)

    def _decoder_tokens(self, context: Tensor, horizon: Tensor, cache: EncoderDecoderCache | None) -> Tensor:
        if not horizon.shape[1]:
            return torch.zeros_like(context[:, :1])  # no future was given
        if self.config.label_tokens:
            return torch.cat([context[:, -self.config.label_tokens :], horizon], dim=1)
        done = 0 if cache is None else cache.get_seq_length()
        if done >= horizon.shape[1]:
            raise ValueError("The cache already holds the whole horizon.")
        return horizon[:, done:]

    def create_network_inputs(
        self,
        past_values: Tensor,
        past_time_features: Tensor | None = None,
        static_categorical_features: Tensor | None = None,
        static_real_features: Tensor | None = None,
        past_observed_mask: Tensor | None = None,
        future_values: Tensor | None = None,
        future_time_features: Tensor | None = None,
        **more_inputs: Unpack[ExtraInputs],
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Scale a batch and cut it into tokens.

        Args:
            past_values: (batch, past steps[, targets]). `ModelInputs` describes it and the batch's other tensors.

        Returns:
            The tokens of the context and of any future, (batch, tokens, feature_size); `loc` and `scale`,
            (batch, 1[, targets]); and the static features, (batch, static_size).
        """
        with_future = self.config.generative or future_values is not None
        inputs = self.check_inputs(
            with_future,
            past_values=past_values,
            past_time_features=past_time_features,
            static_categorical_features=static_categorical_features,
            static_real_features=static_real_features,
            past_observed_mask=past_observed_mask,
            future_values=future_values,
            future_time_features=future_time_features,
            **known_keywords("InformerModel.create_network_inputs", more_inputs, ExtraInputs),
        )
        steps = self.steps(inputs)
        tokens = self._context_tokens(steps)
        if with_future:
            tokens = torch.cat([tokens, self._horizon_tokens(steps)], dim=1)
        if isinstance(steps, Steps) and not self.config.generative and is_overridden(self, "get_lagged_subsequences"):
            lags = self.get_lagged_subsequences(without_single_target(steps.values), tokens.shape[1])
            tokens = torch.cat([lags.flatten(2), tokens[..., self.config.lagged_size :]], dim=2)
        return (
            tokens,
            without_single_target(steps.scaling.loc),
            without_single_target(steps.scaling.scale),
            steps.static,
        )

    def get_lagged_subsequences(self, sequence: Tensor, subsequences_length: int, shift: int = 0) -> Tensor:
        """The values at the config's lags, for the last steps of a sequence.

        Args:
            sequence: (batch, steps[, targets]).
            subsequences_length: How many of the last steps.
            shift: Taken off every lag.

        Returns:
            (batch, subsequences_length[, targets], lags).
        """
        lags, stop = [lag - shift for lag in self.config.lags_sequence], sequence.shape[1]
        if max(lags) + subsequences_length > stop:
            raise ValueError(f"{subsequences_length} steps with a lag of {max(lags)} do not fit in {stop} steps.")
        found = lagged(sequence, lags, stop - subsequences_length, stop)
        return found.view(*found.shape[:2], *sequence.shape[2:], len(lags))

    @property
    def _past_length(self) -> int:
        return self.config.past_length

    @property
    def network_dtype(self) -> torch.dtype:
        """The weights' type. Unlike `dtype`, it is also known to a replica under DataParallel."""
        return self.encoder.layernorm_embedding.weight.dtype


def _embedded(embedder: CategoryEmbedder, codes: Tensor, dtype: torch.dtype) -> Tensor:
    return embedder(codes) if codes.shape[-1] else codes.to(dtype)
