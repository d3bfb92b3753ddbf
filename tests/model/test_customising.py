"""The same subclass, hook or swap is applied to the built-in and to our model, and must do the same to both."""

import pytest
import torch
import transformers
from builders import NO_DROPOUT, SMALL, batch_for, small_model
from torch import nn
from torch.testing import assert_close
from transformers.models.informer import modeling_informer as theirs
from transformers.time_series_utils import NormalOutput

from informer_hf import InformerForPrediction, InformerModel
from informer_hf.model.network.decoder import InformerDecoder
from informer_hf.model.network.encoder import InformerEncoder

FIELDS = SMALL | NO_DROPOUT | {"num_time_features": 2, "num_static_categorical_features": 1, "cardinality": [3]}
CLOSE = {"atol": 1e-4, "rtol": 1e-4}


def pair(ours=InformerForPrediction, built_in=transformers.InformerForPrediction, **fields):
    torch.manual_seed(0)
    config = transformers.InformerConfig(**FIELDS | {"num_parallel_samples": 2} | fields)
    oracle, model = built_in(config).eval(), ours(config).eval()
    model.load_state_dict(oracle.state_dict())
    return model, oracle


def without_noise(model):
    """Its paths then follow the predicted location, and can be compared."""
    model.parameter_projection.proj[-1].bias.data.fill_(-1e7)
    return model


def assert_same_behaviour(model, oracle):
    batch = batch_for(model.config)
    found, expected = model(**batch), oracle(**batch)
    assert_close((found.loss, found.params), (expected.loss, expected.params), **CLOSE)
    del batch["future_values"]
    assert_close(*(without_noise(either).generate(**batch).sequences for either in (model, oracle)), atol=0.02, rtol=0)


def changed(output):
    if isinstance(output, torch.Tensor):
        return 1.3 * output + 0.1 * output.square()
    if isinstance(output, tuple):
        return (changed(output[0]), *output[1:])
    output.last_hidden_state = changed(output.last_hidden_state)
    return output


def test_a_hook_on_any_of_the_built_ins_modules_gets_the_same_output_here():
    model, oracle = pair()
    names = [name for name, module in oracle.named_modules() if name and "domain_map" not in name]
    names = [name for name in names if not isinstance(oracle.get_submodule(name), nn.ModuleList)]
    outputs = {}
    for either in (model, oracle):
        seen = outputs[either] = {}
        for name in names:
            keep = lambda module, arguments, output, name=name, seen=seen: seen.update({name: output})  # noqa: E731
            either.get_submodule(name).register_forward_hook(keep)
        either(**batch_for(model.config))
    assert outputs[model].keys() == set(names)
    for name in names:
        found, expected = outputs[model][name], outputs[oracle][name]
        if name.endswith("self_attn"):  # the active queries come in any order
            found, expected = ((output, weights.sum(dim=2)) for output, weights in (found, expected))
        assert_close(found, expected, **CLOSE, msg=lambda text, name=name: f"{name}: {text}")


@pytest.mark.parametrize(
    "name",
    [
        *("model", "model.embedder", "model.encoder", "model.decoder", "parameter_projection.proj.1"),
        *("model.encoder.layers.0.self_attn.v_proj", "model.encoder.conv_layers.0.norm", "model.decoder.layers.1"),
        *("model.decoder.embed_positions", "model.decoder.layers.0.fc2", "model.decoder.layers.0.encoder_attn"),
    ],
)
def test_a_hook_that_changes_an_output_changes_the_loss_and_the_paths_alike(name):
    models = pair()
    for model in models:
        model.get_submodule(name).register_forward_hook(lambda module, arguments, output: changed(output))
    assert_same_behaviour(*models)


def with_own_inputs(prediction, body):
    class Body(body):
        def create_network_inputs(
            self,
            past_values,
            past_time_features,
            static_categorical_features=None,
            static_real_features=None,
            past_observed_mask=None,
            future_values=None,
            future_time_features=None,
        ):
            rest = (static_categorical_features, static_real_features, past_observed_mask, future_values)
            made = super().create_network_inputs(past_values.sqrt(), past_time_features, *rest, future_time_features)
            return made[0].tanh(), made[1], made[2], made[3] + 1

    class Custom(prediction):
        def __init__(self, config):
            super().__init__(config)
            self.model = Body(self.config)

    return Custom


def test_a_subclass_makes_the_networks_inputs():
    ours = with_own_inputs(InformerForPrediction, InformerModel)
    assert_same_behaviour(*pair(ours, with_own_inputs(theirs.InformerForPrediction, theirs.InformerModel)))
    plain = small_model(decoding="generative")
    custom, batch = ours(plain.config).eval(), batch_for(plain.config)
    custom.load_state_dict(plain.state_dict())
    assert_close(custom(**batch).scale, plain(**batch | {"past_values": batch["past_values"].sqrt()}).scale)
    assert not torch.allclose(custom.predict_quantiles(**batch).mean, plain.predict_quantiles(**batch).mean, atol=1)


class MaximumScaler(nn.Module):
    def forward(self, data, observed):
        scale = data.amax(dim=1, keepdim=True)
        return data / scale, torch.zeros_like(scale), scale


class LaplaceOutput(NormalOutput):
    distribution_class = torch.distributions.Laplace


def swap_the_loss(model):
    model.loss = lambda distribution, target: (distribution.mean - target).abs()


def swap_the_scaler(model):
    model.model.scaler = MaximumScaler()


def swap_the_distribution(model):
    torch.manual_seed(0)
    model.distribution_output = LaplaceOutput(dim=1)
    model.parameter_projection = model.distribution_output.get_parameter_projection(model.config.d_model)


def swap_the_lags(model):
    lags = model.model.get_lagged_subsequences
    model.model.get_lagged_subsequences = lambda *args, **kwargs: lags(*args, **kwargs).tanh()


def swap_output_distribution(model):
    build = model.output_distribution
    model.output_distribution = lambda params, loc, scale: build(params, loc=loc + 3, scale=scale)


def swap_output_params(model):
    project = model.output_params
    model.output_params = lambda states: project(2 * states)


@pytest.mark.parametrize(
    "swap",
    [
        swap_the_loss,
        swap_the_scaler,
        swap_the_distribution,
        swap_the_lags,
        swap_output_distribution,
        swap_output_params,
    ],
)
def test_a_swapped_part_is_used_as_in_the_built_in(swap):
    models = pair()
    before = models[0](**batch_for(models[0].config)).loss
    for model in models:
        swap(model)
    assert models[0](**batch_for(models[0].config)).loss != before
    assert_same_behaviour(*models)


def test_a_one_pass_model_takes_a_loss_and_refuses_what_it_could_not_apply():
    model = small_model(decoding="generative", distribution_output="normal")
    batch = batch_for(model.config)
    swap_the_loss(model)
    assert_close(model(**batch).loss, (model.predict_quantiles(**batch).mean - batch["future_values"]).abs().mean())
    swap_output_params(model)
    with pytest.raises(ValueError, match="replaced `output_params`"):
        model.generate(**batch)


def test_a_batchs_other_keys_are_accepted_as_in_the_built_in():
    model, oracle = pair()
    batch = batch_for(model.config) | {"head_mask": None, "item_id": ["a", "b", "c"]}
    trainers = {"num_items_in_batch": torch.tensor(18)}
    assert_close(model(**batch, **trainers).loss, oracle(**batch, **trainers).loss, **CLOSE)
    assert_close(model.model(**batch, **trainers)[0], oracle.model(**batch, **trainers)[0], **CLOSE)
    assert model.generate(**batch).sequences.shape == (3, 2, 6)
    with pytest.raises(TypeError, match="unexpected keyword argument 'num_samples'"):
        model.generate(**batch, num_samples=5)


def test_the_encoder_and_the_decoder_stand_alone(tmp_path):
    model, oracle = pair()
    tokens = oracle.model.create_network_inputs(**batch_for(model.config))[0]
    for number, source in enumerate((model, oracle)):
        source.get_encoder().save_pretrained(tmp_path / f"encoder{number}")
        source.get_decoder().save_pretrained(tmp_path / f"decoder{number}")
        encoder, info = InformerEncoder.from_pretrained(tmp_path / f"encoder{number}", output_loading_info=True)
        assert not any(info.values())
        for length in (12, 7):
            memory = encoder(inputs_embeds=tokens[:, :length])[0]
            assert_close(memory, oracle.get_encoder()(inputs_embeds=tokens[:, :length])[0], **CLOSE)
        decoder = InformerDecoder.from_pretrained(tmp_path / f"decoder{number}")
        for given in (memory, None):
            arguments = {"inputs_embeds": tokens[:, 12:], "encoder_hidden_states": given}
            assert_close(decoder(**arguments)[0], oracle.get_decoder()(**arguments)[0], **CLOSE)
    assert InformerEncoder(model.config)(inputs_embeds=tokens[:, :12])[0].isfinite().all()


def test_attention_maps_have_the_built_ins_gradients(monkeypatch):
    models = pair(context_length=60, sampling_factor=3)
    batch, gradients = batch_for(models[0].config), []
    monkeypatch.setattr(torch, "randint", lambda low, high, size: torch.arange(high))  # the built-in scores all keys
    for model in models:
        output = model(**batch, output_attentions=True)
        maps = (*output.encoder_attentions, *output.decoder_attentions, *output.cross_attentions)
        gradients.append([part.sum(dim=2) for part in torch.autograd.grad(output.loss, maps)])
    assert_close(*gradients, **CLOSE)


def test_a_lag_of_zero_encodes_and_is_refused_only_where_it_would_show_the_label(tmp_path):
    _, oracle = pair(lags_sequence=[0])
    oracle.save_pretrained(tmp_path)
    model = InformerForPrediction.from_pretrained(tmp_path)
    batch = batch_for(model.config)
    for refused in (model, model.generate):
        with pytest.raises(ValueError, match="`lags_sequence` holds 0"):
            refused(**batch)
    del batch["future_values"]
    expected = oracle(**batch).encoder_last_hidden_state
    assert_close(model(**batch).encoder_last_hidden_state, expected, **CLOSE)
    assert_close(InformerModel.from_pretrained(tmp_path)(**batch).encoder_last_hidden_state, expected, **CLOSE)


def test_weights_of_the_built_in_keep_their_decoder_when_its_config_object_is_passed(tmp_path):
    pair(prediction_length=30)[1].save_pretrained(tmp_path)
    config = transformers.AutoConfig.from_pretrained(tmp_path)
    assert InformerForPrediction.from_pretrained(tmp_path, config=config).config.blend_idle_queries
