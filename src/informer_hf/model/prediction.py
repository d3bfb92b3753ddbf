"""InformerForPrediction: the model with an output head, its loss, and its forecasts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import torch
from torch import Tensor, distributions
from transformers.cache_utils import EncoderDecoderCache
from transformers.time_series_utils import AffineTransformed

from .adapter.adapter import Adapter, PriorForecast
from .adapter.effects import Effects
from .adapter.mixing import cleaned_inputs, mixed_forecast, prior_with_effects
from .base import InformerPreTrainedModel
from .configuration import InformerConfig
from .forecast.calibration import Calibration
from .forecast.forecast import Forecast
from .forecast.heads import NO_ANCHOR, Head, Params, UnscaledParams, without_single_target
from .inputs import (
    ExtraInputsAndLabels,
    IgnoredInputs,
    Inputs,
    ModelInputs,
    can_check_data,
    checked_labels,
    forecast_keywords,
    known_keywords,
    without_autocast,
)
from .modeling import InformerModel
from .network.readout import StepReadout
from .outputs import EncoderOutput, InformerPredictionOutput, QuantileOutput, SampleOutput
from .plainness import is_overridden, is_plain
from .prior.loss import scale_free_loss
from .prior.mixer import DraftMixer
from .sampling.generation import evaluating, sample_paths, summarize
from .scaling import Scaling
from .tokens import Steps


def nll(input: distributions.Distribution, target: Tensor) -> Tensor:
    """The negative log-likelihood of each step. As `model.loss`, it stands for the head's own loss."""
    return -input.log_prob(target)


class InformerForPrediction(InformerPreTrainedModel):
    """Informer with a distribution, quantile or point head.

    Args:
        config: Ours or transformers' own, with a `prediction_length`.
    """

    forecaster_checkpoint: Any = None  # of the Forecaster that handed this model out

    def __init__(self, config: InformerConfig) -> None:
        super().__init__(config)
        config = self.config
        self.model = InformerModel(config)
        self.readout: Any = None
        self.calibration = None
        if config.mixes_drafts:
            self.readout = DraftMixer(config)
        elif config.generative:
            self.readout = StepReadout(config) if config.has_readout else None
            self.calibration = Calibration(config.prediction_length)
        self.parameter_projection = config.head_class(config)
        built_in_output = config.head_class.built_in_output
        self.distribution_output: Any = None if built_in_output is None else built_in_output(dim=config.input_size)
        self.loss: Callable[[distributions.Distribution, Tensor], Tensor] = nll
        self.effects = None if config.effects is None else Effects(config)
        self.adapter = None if config.adapter is None else Adapter(config.adapter_config)
        self.target_shape = () if config.input_size == 1 else (config.input_size,)
        for layer in self.parameter_projection.proj:
            layer.starts_at_zero = config.mixes_drafts or config.draft_length > 0  # type: ignore[assignment]
        self.post_init()

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle of the model leaves out the Forecaster's facts, series ids among them."""
        return super().__getstate__() | {"forecaster_checkpoint": None}

    def forward(
        self,
        past_values: Tensor,
        past_time_features: Tensor | None = None,
        past_observed_mask: Tensor | None = None,
        static_categorical_features: Tensor | None = None,
        static_real_features: Tensor | None = None,
        future_values: Tensor | None = None,
        future_time_features: Tensor | None = None,
        future_observed_mask: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: EncoderOutput | Sequence[Any] | None = None,
        cache: EncoderDecoderCache | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
        past_key_values: EncoderDecoderCache | None = None,
        dynamic_categorical_features: Tensor | None = None,
        past_real_features: Tensor | None = None,
        past_categorical_features: Tensor | None = None,
        nonnegative: Tensor | None = None,
        whole_numbers: Tensor | None = None,
        loss_scale: Tensor | None = None,
        context_length: int | None = None,
        held_out_drafts: tuple[Tensor, Tensor] | None = None,
        labels: Tensor | None = None,
        season_lengths: Tensor | None = None,
        future_steps: Tensor | None = None,
        prior_forecast: PriorForecast | None = None,
        **ignored: Unpack[IgnoredInputs],
    ) -> InformerPredictionOutput | tuple[Any, ...]:
        """Predict the horizon's parameters and, given labels, their loss.

        `InformerModel.forward` describes the mask, the cache and the switches, which the two share.

        Args:
            past_values: (batch, past steps[, targets]). `ModelInputs` describes it and the batch's other tensors.
            context_length: Shows the encoder only the end of the context, as a curriculum does.
            held_out_drafts: Weights to use in place of the draft's, (n, regressors, horizon), and which of them each
                window takes, (batch,).
            prior_forecast: What `prior_forecast` gave for these windows, so that only the adapter runs.
            **ignored: Accepted as in the built-in, such as a column of ids. A misspelt tensor's name is refused.

        Returns:
            The loss, the head's parameters, the window's scaling, and whatever was asked for.
        """
        known_keywords("InformerForPrediction.forward", ignored, ModelInputs)
        future_values = labels if future_values is None else future_values
        batch: dict[str, Any] = {
            "past_values": past_values,
            "past_time_features": past_time_features,
            "past_observed_mask": past_observed_mask,
            "static_categorical_features": static_categorical_features,
            "static_real_features": static_real_features,
            "future_values": future_values,
            "future_time_features": future_time_features,
        }
        extras = {
            "dynamic_categorical_features": dynamic_categorical_features,
            "past_real_features": past_real_features,
            "past_categorical_features": past_categorical_features,
            "season_lengths": season_lengths,
            "future_steps": future_steps,
        }
        batch |= {name: tensor for name, tensor in extras.items() if tensor is not None}
        asked: dict[str, Any] = {"output_attentions": output_attentions, "output_hidden_states": output_hidden_states}
        if not self.config.generative:
            options = {"decoder_attention_mask": decoder_attention_mask, "encoder_outputs": encoder_outputs, **asked}
            if context_length is not None:
                options["context_length"] = context_length
            if future_values is None:
                options |= {"cache": past_key_values if cache is None else cache, "use_cache": use_cache}
                states = dict(self.model(**batch, **options, return_dict=True))
                del states["last_hidden_state"]
            else:
                states = self._teacher_forced(batch, future_observed_mask, options)
            return self._as_asked(InformerPredictionOutput(**states), return_dict)

        self._check_one_pass_head()
        support = {"nonnegative": nonnegative, "whole_numbers": whole_numbers}
        inputs = self.model.check_inputs(True, future_observed_mask=future_observed_mask, **batch | support)
        if self.config.mixes_drafts:
            forecast, states = mixed_forecast(
                self, inputs, prior_forecast, held_out_drafts, encoded=encoder_outputs, **asked
            )
            # Each window has a power of its own, so the quantiles are given in the data's units.
            params = tuple(forecast.scaling.undo(torch.stack(forecast.params))[..., 0])
            states |= {"loc": torch.zeros_like(params[0][:, :1]), "scale": torch.ones_like(params[0][:, :1])}
        else:
            steps: Any = self.model.steps(inputs, held_out_drafts)
            forecast, states = self._one_pass(
                steps,
                encoded=encoder_outputs,
                context_length=context_length,
                attention_mask=decoder_attention_mask,
                **asked,
            )
            params = tuple(without_single_target(part) for part in forecast.params)
        loss = self.loss_of(forecast, loss_scale)
        return self._as_asked(InformerPredictionOutput(loss=loss, params=params, **states), return_dict)

    def _teacher_forced(self, batch: dict[str, Any], mask: Tensor | None, options: dict[str, Any]) -> dict[str, Any]:
        """The fields of the output, through the same methods as the built-in calls."""
        self._check_lags_hide_the_label()
        config, given, head = self.config, batch["future_values"], self.parameter_projection
        sizes = (batch["past_values"].shape[0], config.prediction_length)
        target, weights = checked_labels(given, mask, sizes, config, self.model.network_dtype)
        batch = batch | {"future_values": target.view_as(given)}
        states = dict(self.model(**batch, **options, use_cache=False, return_dict=True))
        params: Params = UnscaledParams(self.output_params(states.pop("last_hidden_state")))
        scaling = Scaling.given(states["loc"], states["scale"], config)
        if self._has_own_head:
            params = tuple(head.with_scale(params, states["scale"]))
        if not self._has_own_loss:
            return states | {"params": tuple(params), "loss": self._loss_by_calls(params, scaling, target, weights)}
        by_target = tuple(part.reshape(target.shape) for part in params)
        with without_autocast(target.device):
            cells = head.loss(by_target, target, scaling, weights.new_zeros((), dtype=torch.bool), scaling.unit)
        return states | {"params": params, "loss": _mean_step_loss(cells, weights).to(params[0].dtype)}

    def _one_pass(self, steps: Steps, **run: Any) -> tuple[Forecast, dict[str, Any]]:
        """The forecast, and the other fields of the output."""
        states = dict(self.model.run(steps, **run))
        steps = replace(steps, scaling=Scaling.given(states["loc"], states["scale"], self.config))
        return self.forecast_from(self._raw(states.pop("last_hidden_state"), steps), steps, steps.inputs), states

    @torch.no_grad()
    def generate(
        self,
        past_values: Tensor,
        past_time_features: Tensor | None = None,
        future_time_features: Tensor | None = None,
        past_observed_mask: Tensor | None = None,
        static_categorical_features: Tensor | None = None,
        static_real_features: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        num_parallel_samples: int | None = None,
        generator: torch.Generator | None = None,
        noise: Tensor | None = None,
        **more_inputs: Unpack[ExtraInputsAndLabels],
    ) -> SampleOutput:
        """Sample paths over the horizon. Labels in a batch are ignored.

        Args:
            past_values: (batch, past steps[, targets]). `ModelInputs` describes it and the batch's other tensors.
            output_attentions, output_hidden_states: Accepted as in the built-in, and without effect.
            num_parallel_samples: Paths for each series. By default as the config says.
            generator: The source of the draws, on the model's device. By default torch's global one.
            noise: For a generative model, (batch, samples, horizon, targets): standard normals to use in place of
                independent draws. Noise that series share makes their paths move together.

        Returns:
            `sequences`, (batch, samples, horizon[, targets]), in the data's own units.
        """
        samples = self.config.num_parallel_samples if num_parallel_samples is None else num_parallel_samples
        if samples < 1:
            raise ValueError(f"`num_parallel_samples` must be 1 or more, but it is {samples}.")
        inputs = self.unlabelled_inputs(
            past_values=past_values,
            past_time_features=past_time_features,
            future_time_features=future_time_features,
            past_observed_mask=past_observed_mask,
            static_categorical_features=static_categorical_features,
            static_real_features=static_real_features,
            **forecast_keywords("InformerForPrediction.generate", more_inputs, past_values),
        )
        with evaluating(self):
            return SampleOutput(without_single_target(sample_paths(self, inputs, samples, generator, noise)))

    @torch.no_grad()
    def predict_quantiles(
        self,
        quantile_levels: Sequence[float] = (0.1, 0.5, 0.9),
        generator: torch.Generator | None = None,
        **batch: Unpack[ModelInputs],
    ) -> QuantileOutput:
        """The mean and quantiles: exact for one-pass quantile, Normal and point heads, else from samples.

        Args:
            quantile_levels: Levels between 0 and 1.
            generator: The source of any draws, on the model's device.
            **batch: The tensors that `ModelInputs` describes. Labels are ignored.

        Returns:
            `mean`, (batch, horizon[, targets]), and `quantiles`, (batch, levels, horizon[, targets]).
        """
        if "past_values" not in batch:
            raise TypeError("InformerForPrediction.predict_quantiles() needs the keyword argument 'past_values'")
        tensors = forecast_keywords("InformerForPrediction.predict_quantiles", batch, batch["past_values"])
        inputs = self.unlabelled_inputs(**tensors)
        with evaluating(self):
            mean, quantiles = summarize(self, inputs, list(quantile_levels), generator)
        return QuantileOutput(without_single_target(mean), without_single_target(quantiles))

    def unlabelled_inputs(self, **batch: Unpack[ModelInputs]) -> Inputs:
        """Check a batch for a forecast.

        Args:
            **batch: The tensors that `ModelInputs` describes.

        Returns:
            The checked batch, without its labels.
        """
        self._check_lags_hide_the_label()
        batch["future_values"] = batch["labels"] = None
        return self.model.check_inputs(True, **batch)

    def forecast(
        self, inputs: Inputs, prior: PriorForecast | None = None, held_out_drafts: tuple[Tensor, Tensor] | None = None
    ) -> Forecast:
        """Run a generative model once.

        Args:
            inputs: From `unlabelled_inputs`.
            prior, held_out_drafts: As `forward`'s `prior_forecast` and `held_out_drafts`.

        Returns:
            The distribution over the horizon, from which quantiles and samples are cheap.
        """
        self._check_one_pass_head()
        if self.config.mixes_drafts:
            return mixed_forecast(self, inputs, prior, held_out_drafts)[0]
        steps: Any = self.model.steps(inputs, held_out_drafts)
        if self._is_draft_alone(steps):
            return self.forecast_from(self.network_output(steps), steps, inputs)
        return self._one_pass(steps)[0]

    def prior_forecast(self, inputs: Inputs) -> PriorForecast:
        """Run a model that mixes drafts up to its adapter.

        Args:
            inputs: From `unlabelled_inputs`.

        Returns:
            The pretrained forecast with the effects of dates and covariates, and the states that gave it.
        """
        return prior_with_effects(self, cleaned_inputs(self, inputs))[0]

    def network_output(self, steps: Steps) -> Params:
        """Run the network, unless shrinkage has left it no say.

        Args:
            steps: From `InformerModel.steps`.

        Returns:
            The head's raw parameters, each (batch, horizon, width).
        """
        if steps.draft is not None and self._is_draft_alone(steps):
            widths = self.parameter_projection.widths
            return tuple(steps.draft.new_zeros(*steps.draft.shape[:2], width) for width in widths)
        return self._raw(self.model.run(steps).last_hidden_state, steps)

    def _is_draft_alone(self, steps: Steps) -> bool:
        head = self.parameter_projection
        return steps.draft is not None and can_check_data(steps.draft) and is_plain(head) and not any(head.in_use())

    def forecast_from(self, raw: Params, steps: Steps, inputs: Inputs) -> Forecast:
        """Join the network's output to the draft and the calibration.

        Args:
            raw: From `network_output`.
            steps, inputs: What it was computed from.

        Returns:
            The distribution over the horizon.
        """
        head, fitted = self.parameter_projection, self.calibration
        anchor = NO_ANCHOR if fitted is None else fitted(steps.draft, steps.seasonal_scale)
        coupling = None if fitted is None else fitted.coupling
        return Forecast(head, head.params(raw, anchor, steps.scaling), steps.scaling, inputs, coupling)

    def output_params(self, dec_output: Tensor) -> Params:
        """Apply the head to the decoder's states, as the built-in's method does.

        Args:
            dec_output: (batch, steps, d_model).

        Returns:
            The head's parameters in scaled units, each (batch, steps[, targets]).
        """
        return UnscaledParams(self.parameter_projection(dec_output))

    def output_distribution(
        self, params: Params, loc: Tensor | None = None, scale: Tensor | None = None, trailing_n: int | None = None
    ) -> distributions.Distribution:
        """Build the distribution of a head that has a likelihood.

        Args:
            params: From `forward` or `output_params`, each (batch, steps[, targets]).
            loc, scale: The window's scaling, (batch, 1[, targets]), which brings it to the data's own units.
            trailing_n: Keep only this many of the last steps.

        Returns:
            A distribution with the batch shape (batch, steps). Several targets form its event.
        """
        head = self.parameter_projection
        if scale is not None and isinstance(params, UnscaledParams) and self._has_own_head:
            params = head.with_scale(params, scale)
        if trailing_n is not None:
            params = tuple(part[:, -trailing_n:] for part in params)
        if not self._has_own_head:  # copies, since the built-in's negative binomial adds to its logits in place
            return self.distribution_output.distribution([part.clone() for part in params], loc=loc, scale=scale)
        distribution = head.distribution(params)
        if self.target_shape:
            distribution = distributions.Independent(distribution, 1)
        if head.models_counts or (loc is None and scale is None):
            return distribution
        return AffineTransformed(distribution, loc=loc, scale=scale, event_dim=len(self.target_shape))

    @property
    def _has_own_head(self) -> bool:
        """Users of the built-in swap in a `distribution_output` of their own, and a projection from it."""
        head = getattr(self.parameter_projection, "original_module", self.parameter_projection)  # under peft
        output = self.distribution_output
        return isinstance(head, Head) and (output is None or type(output) is head.built_in_output)

    @property
    def has_own_distribution(self) -> bool:
        """Whether the head alone says what its parameters mean, so that `output_distribution` need not be called."""
        return self._has_own_head and not is_overridden(self, "output_distribution")

    def _check_one_pass_head(self) -> None:
        if is_overridden(self, "output_params") or not self.has_own_distribution:
            raise ValueError(
                "With decoding='generative' the head is joined to the draft and the calibration, so a replaced "
                "`output_params`, `output_distribution` or `distribution_output` cannot apply. Decode step by step."
            )

    def _check_lags_hide_the_label(self) -> None:
        if not self.config.generative and 0 in self.config.lags_sequence:
            raise ValueError(
                "`lags_sequence` holds 0, so the step-by-step decoder would be given each value that it is to predict. "
                "Such a model can only encode: leave out `future_values`, or use decoding='generative'."
            )

    def _raw(self, decoded: Any, steps: Steps) -> Params:
        decoded = decoded[:, self.config.label_tokens :]
        return self.parameter_projection.raw(decoded if self.readout is None else self.readout(decoded, steps))

    def loss_of(self, forecast: Forecast, loss_scale: Tensor | None) -> Tensor | None:
        """Score a forecast against the labels that it came with.

        Args:
            forecast: From `forecast_from`.
            loss_scale: (batch[, targets]): the unit of point and quantile losses. None is the window's scale.

        Returns:
            The mean over observed steps of the sum over targets, or None without labels.
        """
        target, weights, scaling = forecast.inputs.future_values, forecast.inputs.future_weights, forecast.scaling
        if target is None or weights is None:
            return None
        if self.training and self.calibration is not None:
            with torch.no_grad(), without_autocast(target.device):
                self.calibration.coupling.track(forecast.head.errors(forecast.params, target, scaling) * weights)
        if not self._has_own_loss:
            params = tuple(without_single_target(part) for part in forecast.params)
            return self._loss_by_calls(params, scaling, target, weights)
        if self.config.mixes_drafts and loss_scale is None:
            return scale_free_loss(forecast, target, weights)
        unit = scaling.unit if loss_scale is None else loss_scale.view_as(scaling.scale)
        with without_autocast(target.device):
            cells = forecast.head.loss(forecast.params, target, scaling, forecast.inputs.nonnegative, unit)
        return _mean_step_loss(cells, weights).to(forecast.params[0].dtype)

    @property
    def _has_own_loss(self) -> bool:
        return self.loss is nll and self.has_own_distribution

    def _loss_by_calls(self, params: Params, scaling: Scaling, target: Tensor, weights: Tensor) -> Tensor:
        """`self.loss` scores a step's targets together, so one masked target drops the step, as in the built-in."""
        loc, scale = without_single_target(scaling.loc), without_single_target(scaling.scale)
        distribution = self.output_distribution(params, loc=loc, scale=scale)
        losses, step_weights = self.loss(distribution, without_single_target(target)), weights.amin(dim=-1)
        return _mean_step_loss(losses[..., None], step_weights[..., None])


def _mean_step_loss(cells: Tensor, weights: Tensor) -> Tensor:
    """The mean over observed steps of the sum over targets. Both are (batch, steps, targets)."""
    total = torch.where(weights != 0, cells * weights, 0).sum()
    return total / (weights.sum() / weights.shape[-1]).clamp(min=1)
