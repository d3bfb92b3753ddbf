"""Layers that are wrapped, hooked, offloaded or quantised are called, and give what the fast paths would."""

from copy import deepcopy

import pytest
import torch
from accelerate import cpu_offload
from builders import NO_DROPOUT, batch_for, draw, small_model, with_trained_lora
from torch import nn
from torch.testing import assert_close

from informer_hf import PRETRAINED, InformerForPrediction
from informer_hf.model.merging import merged
from informer_hf.model.plainness import is_plain
from informer_hf.model.sampling import step_by_step

SPARSE = {"context_length": 150, "sampling_factor": 2}
COVARIATES = {"dynamic_cardinality": [3], "num_static_categorical_features": 1, "cardinality": [4]}
ONE_PASS = {"decoding": "generative", "patch_length": 2, "season_length": 3, "analogue_seasons": 2}
SHAPES = {
    "stepwise": SPARSE | COVARIATES,
    "counts": {"distribution_output": "negative_binomial", "input_size": 2, "scaling": "mean"},
    "blended": {"blend_idle_queries": True, "sampling_factor": 1, "distribution_output": "normal", "scaling": "std"},
    "one_pass": SPARSE | ONE_PASS | {"loss": "quantile", "time_embedding": "learned", "time_cardinality": [7, 4]},
    "paper": SPARSE | {"decoding": "generative", "decoder_attention_type": "prob", "exact_scoring_length": 0},
}
EVERY_SHAPE = pytest.mark.parametrize("shape", [*SHAPES, "pretrained"])
CLOSE = {"atol": 2e-3, "rtol": 2e-3}


def model_and_batch(shape, **fields):
    if shape == "pretrained":
        values = 20 + torch.rand(3, 60, generator=torch.Generator().manual_seed(0)) + torch.arange(60) % 7
        batch = {"past_values": values[:, :50], "future_values": values[:, 50:]}
        return InformerForPrediction.from_pretrained(PRETRAINED), batch
    model = small_model(**SHAPES[shape] | fields)
    return model, batch_for(model.config)


def results(model, batch):
    output = model(**batch)
    return output.loss.detach(), [part.detach() for part in output.params], draw(model, batch, samples=5)


@EVERY_SHAPE
def test_the_two_routes_are_equal_and_no_hooked_output_is_overwritten(shape):
    model, batch = model_and_batch(shape, **NO_DROPOUT)
    hooked, seen = deepcopy(model), []

    def keep(module, arguments, output):
        if isinstance(output, torch.Tensor):
            seen.append((module, output, output.clone()))

    for module in hooked.modules():
        module.register_forward_hook(keep)
    assert_close(results(hooked, batch), results(model, batch), **CLOSE)
    assert all(torch.equal(output, copy) for _, output, copy in seen)
    layers = {module for module in hooked.get_encoder().modules() if not list(module.children())}
    assert {module for module in layers if list(module.parameters())} <= {module for module, _, _ in seen}

    for either in (model, hooked):
        torch.manual_seed(0)
        either.train()(**batch).loss.backward()
    assert_close(hooked.state_dict(), model.state_dict(), **CLOSE)
    for own, other in zip(hooked.parameters(), model.parameters(), strict=True):
        assert_close(own.grad, other.grad, **CLOSE)


def test_a_plain_model_takes_the_fast_sampler_again_once_its_hook_is_gone(monkeypatch):
    model, batch = model_and_batch("stepwise")
    monkeypatch.setattr(step_by_step, "CalledDecoder", None)
    model.get_decoder().layers[1].fc1.register_forward_hook(lambda *_: None).remove()
    assert is_plain(model)
    assert draw(model, batch).isfinite().all()


@pytest.mark.parametrize(
    ("shape", "targets"), [*((shape, "all-linear") for shape in (*SHAPES, "pretrained")), ("stepwise", ["v_proj"])]
)
def test_lora_gives_what_its_merged_weights_give(shape, targets):
    model, batch = model_and_batch(shape)
    before = results(model, batch)
    adapted = with_trained_lora(model, target_modules=targets)
    found = results(adapted, batch)
    assert not torch.equal(found[2], before[2])
    assert_close(results(merged(model), batch), found, **CLOSE)
    with adapted.disable_adapter():
        assert_close(results(adapted, batch), before, **CLOSE)
    assert_close(results(adapted.merge_and_unload(), batch), found, **CLOSE)


def test_lora_on_convolutions_and_tables_and_a_head_that_is_trained_whole():
    model, batch = model_and_batch("one_pass")
    targets = ["downConv", "positions", "sharpness", "k_proj"]
    adapted = with_trained_lora(model, target_modules=targets, modules_to_save=["parameter_projection"])
    found = results(adapted, batch)
    assert_close(results(merged(model), batch), found, **CLOSE)
    assert not torch.allclose(found[0], results(*model_and_batch("one_pass"))[0])


def test_lora_gives_a_say_to_a_network_whose_head_starts_at_zero():
    model, batch = model_and_batch("one_pass", draft_length=12)
    before = draw(model, batch)
    adapted = with_trained_lora(model, target_modules="all-linear")
    assert not torch.allclose(draw(adapted, batch), before, atol=0.01)
    assert_close(draw(adapted, batch), draw(merged(model), batch), **CLOSE)


@EVERY_SHAPE
def test_an_offloaded_model_gives_the_same(shape):
    model, batch = model_and_batch(shape)
    expected = results(model, batch)
    cpu_offload(model, torch.device("cpu"), offload_buffers=True)
    assert next(model.parameters()).is_meta
    assert model.device.type == "cpu"
    assert_close(results(model, batch), expected, **CLOSE)
    with pytest.raises(ValueError, match="offloaded, quantised"):
        merged(model)


def test_a_device_map_can_leave_layers_on_disk(tmp_path):
    model, batch = model_and_batch("stepwise")
    model.save_pretrained(tmp_path / "model")
    places = {"model.encoder": "disk", "model.decoder": "disk", "model.embedder": "cpu"}
    places |= {"model.dynamic_embedder": "cpu", "parameter_projection": "disk"}
    loaded = InformerForPrediction.from_pretrained(tmp_path / "model", device_map=places, offload_folder=tmp_path)
    assert_close(results(loaded, batch), results(model, batch), **CLOSE)
    assert InformerForPrediction.from_pretrained(tmp_path / "model", device_map="auto").device.type == "cpu"


@pytest.mark.parametrize("shape", ["stepwise", "one_pass", "pretrained"])
def test_a_dynamically_quantised_model_gives_nearly_the_same(shape):
    model, batch = model_and_batch(shape, init_std=0.1)
    quantised = torch.ao.quantization.quantize_dynamic(model, {nn.Linear}, torch.qint8)
    exact, rough = (draw(either, batch, 200).median(dim=1).values for either in (model, quantised))
    assert 0 < (rough - exact).abs().mean() < 0.05 * exact.abs().mean()


def test_a_replaced_part_of_distilling_is_used_and_checkpointing_counts_its_batch_once():
    model, batch = model_and_batch("stepwise", **NO_DROPOUT)
    distilling = model.get_encoder().conv_layers[0]
    distilling.maxPool = nn.MaxPool1d(3)
    model.train().activation_checkpointing_enable()
    output = model(**batch)
    output.loss.backward()
    assert output.encoder_last_hidden_state.shape[1] == 50
    assert distilling.norm.num_batches_tracked == 1
