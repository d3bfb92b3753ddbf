"""The built-in is the oracle: with shared weights, outputs agree to 1e-5."""

import json

import pytest
import torch
import transformers
from builders import NO_DROPOUT, SMALL, batch_for
from torch.testing import assert_close

from informer_hf import InformerConfig, InformerForPrediction, InformerModel

FEATURES = {
    "num_time_features": 2,
    "num_dynamic_real_features": 1,
    "num_static_real_features": 2,
    "num_static_categorical_features": 2,
    "cardinality": [5, 3],
}
CLOSE = {"atol": 1e-5, "rtol": 1e-5}


def pair(folder, **fields):
    torch.manual_seed(1)
    built_in = transformers.InformerForPrediction(transformers.InformerConfig(**SMALL | FEATURES | fields)).eval()
    with torch.no_grad():
        for name, tensor in built_in.state_dict().items():
            if name.endswith(("bias", "running_mean", "running_var", "norm.weight", "positions.weight")):
                tensor += 0.1 * torch.rand_like(tensor)
    built_in.save_pretrained(folder)
    ours, info = InformerForPrediction.from_pretrained(folder, output_loading_info=True)
    assert not any(info.values())
    return built_in, ours


@pytest.fixture(autouse=True)
def built_in_scores_all_keys(monkeypatch):
    randint = torch.randint
    monkeypatch.setattr(torch, "randint", lambda *a, **k: randint(*a, **k) if k else torch.arange(a[2][0]))


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("scaling", ["mean", "std", None])
@pytest.mark.parametrize("head", ["student_t", "normal", "negative_binomial"])
def test_outputs_equal_the_built_ins(tmp_path, head, scaling, targets):
    built_in, ours = pair(tmp_path, distribution_output=head, scaling=scaling, input_size=targets, init_std=0.1)
    batch = batch_for(ours.config)
    batch["past_observed_mask"][0, -4:-2] = batch["past_values"][0, -4:-2] = 0
    batch["future_observed_mask"] = torch.ones_like(batch["future_values"])
    batch["future_observed_mask"][1, 2] = batch["future_values"][1, 2] = 0
    expected, found = (model(**batch, output_hidden_states=True) for model in (built_in, ours))
    assert list(found) == list(expected)
    for name in expected:
        assert_close(found[name], expected[name], **CLOSE, msg=lambda text, name=name: f"{name}: {text}")


@pytest.mark.parametrize("fields", [{}, {"distil": False}, {"encoder_layers": 3}, {"attention_type": "full"}])
def test_a_really_sparse_encoder_equals_the_built_ins(tmp_path, fields):
    built_in, ours = pair(tmp_path, context_length=101, sampling_factor=3, **fields)
    batch = batch_for(ours.config)
    expected, found = (model(**batch, output_hidden_states=True, output_attentions=True) for model in (built_in, ours))
    for name in ("loss", "params", "encoder_hidden_states", "decoder_hidden_states", "cross_attentions"):
        assert_close(found[name], expected[name], **CLOSE)
    for own, theirs in zip(found.encoder_attentions, expected.encoder_attentions, strict=True):
        assert_close(own.sum(dim=2), theirs.sum(dim=2), **CLOSE)  # the active queries come in any order
        assert own.shape == theirs.shape


def test_training_gradients_and_batch_norm_equal_the_built_ins(tmp_path):
    built_in, ours = pair(tmp_path, context_length=60, sampling_factor=3, **NO_DROPOUT)
    batch = batch_for(ours.config)
    for model in (built_in, ours):
        model.train()(**batch).loss.backward()
    expected = dict(built_in.named_parameters())
    for name, parameter in ours.named_parameters():
        assert_close(parameter.grad, expected[name].grad, atol=1e-5, rtol=1e-3)
    assert_close(ours.state_dict(), built_in.state_dict(), **CLOSE)


@pytest.mark.parametrize("labelled", [True, False])
def test_the_bare_model_equals_the_built_ins(tmp_path, labelled):
    built_in, _ = pair(tmp_path)
    ours = InformerModel.from_pretrained(tmp_path)
    batch = batch_for(ours.config)
    if not labelled:
        del batch["future_values"]
    assert_close(ours(**batch).last_hidden_state, built_in.model(**batch).last_hidden_state, **CLOSE)
    assert_close(ours.create_network_inputs(**batch), built_in.model.create_network_inputs(**batch), **CLOSE)
    assert len(ours(**batch, return_dict=False)) == len(built_in.model(**batch, return_dict=False))
    lagged = (model.get_lagged_subsequences(batch["past_values"], 4, shift=1) for model in (ours, built_in.model))
    assert_close(*lagged)


@torch.no_grad()
def test_a_sparse_decoder_becomes_the_causal_blend_of_the_built_ins_active_and_idle_queries(tmp_path):
    built_in, ours = pair(tmp_path, prediction_length=12, sampling_factor=1)
    theirs, hidden = built_in.model.decoder.layers[0].self_attn, torch.randn(2, 12, 16)
    theirs.factor = 12  # every query is active
    active = theirs(hidden, attention_mask=torch.full((2, 1, 12, 12), -1e9).triu(1))[0]
    idle = theirs.out_proj(theirs.v_proj(hidden).cumsum(dim=1))
    active_share = (3 / torch.arange(1, 13)).clamp(max=1)[:, None]
    expected = active_share * active + (1 - active_share) * idle
    ours.save_pretrained(tmp_path / "ours")
    for model in (ours, InformerForPrediction.from_pretrained(tmp_path / "ours")):
        assert_close(model.model.decoder.layers[0].self_attn(hidden)[0], expected, **CLOSE)

    batch = batch_for(ours.config)
    before = ours(**batch).params[1]
    batch["future_values"][:, 8:] += 100
    assert torch.equal(ours(**batch).params[1][:, :9], before[:, :9])


def test_decoder_padding_mask_equals_the_built_ins(tmp_path):
    built_in, ours = pair(tmp_path, attention_type="full")
    batch = batch_for(ours.config) | {"decoder_attention_mask": torch.tensor([[1, 1, 0, 1, 0, 1]] * 3)}
    assert_close(ours(**batch).params, built_in(**batch).params, **CLOSE)


@pytest.mark.parametrize("head", ["student_t", "normal", "negative_binomial"])
def test_samples_follow_the_built_ins_distribution(tmp_path, head):
    built_in, ours = pair(tmp_path, distribution_output=head, num_parallel_samples=3000, prediction_length=3)
    batch = batch_for(ours.config, size=2)
    del batch["future_values"]
    expected, found = (model.generate(**batch).sequences for model in (built_in, ours))
    assert found.shape == expected.shape
    for level in (0.1, 0.5, 0.9):
        point = expected.quantile(level, dim=1, keepdim=True)
        assert_close((found <= point).float().mean(1), (expected <= point).float().mean(1), atol=0.05, rtol=0)


@pytest.mark.parametrize("fields", [{}, {"prediction_length": 9, "input_size": 2, **FEATURES}])
def test_config_has_the_built_ins_fields_and_derived_values(fields):
    expected, found = transformers.InformerConfig(**fields), InformerConfig(**fields)
    for name in {*expected.to_dict(), *expected.attribute_map, "_number_of_features"} - {"transformers_version"}:
        assert name == "model_type" or getattr(found, name) == getattr(expected, name), name


def test_an_old_bin_checkpoint_loads_whole(tmp_path):
    built_in, _ = pair(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(built_in.state_dict(), tmp_path / "pytorch_model.bin")
    stale = {"factor": 2, "torch_dtype": "float32", "scaling": True}
    (tmp_path / "config.json").write_text(json.dumps(json.loads((tmp_path / "config.json").read_text()) | stale))
    ours, info = InformerForPrediction.from_pretrained(tmp_path, output_loading_info=True)
    assert not any(info.values())
    assert (ours.config.model_type, ours.config.minimum_scale) == ("informer_hf", 1e-10)
    batch = batch_for(ours.config)
    assert_close(ours(**batch).loss, built_in(**batch).loss, **CLOSE)
