import pytest
import torch
from builders import batch_for, draw, small_model
from torch.testing import assert_close

from informer_hf.model.sampling import generation
from informer_hf.model.sampling.step_by_step import CachedDecoder
from informer_hf.model.tokens import context_tokens

COVARIATES = {"dynamic_cardinality": [3], "past_cardinality": [4], "num_past_real_features": 1}
BLENDED = {"blend_idle_queries": True, "sampling_factor": 1}


@pytest.mark.parametrize(
    "fields",
    [
        {},  # few lags and a short memory
        {"input_size": 3, "context_length": 60, "decoder_attention_heads": 4},  # many lags and a long memory
        {"input_size": 2, "d_model": 32, "scaling": "std", "decoder_layers": 3, "decoder_attention_heads": 1},
        {"time_embedding": "learned", "time_cardinality": [7, 4], "value_embedding": "conv", **COVARIATES},
        BLENDED,
    ],
)
@torch.no_grad()
def test_the_sampler_fed_the_true_values_equals_the_teacher_forced_pass(fields):
    model = small_model(**fields).model
    for parameter in model.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    batch = batch_for(model.config)
    expected = model(**batch).last_hidden_state
    truth = batch.pop("future_values").view(3, 6, -1)
    steps = model.steps(model.check_inputs(True, **batch))
    memory = model.encoder(inputs_embeds=context_tokens(steps, model.config)).last_hidden_state
    cached = CachedDecoder(model.decoder, steps, memory, samples=2)
    for position in range(6):
        assert_close(cached.step(position)[:, 1], expected[:, position], atol=2e-5, rtol=1e-4)
        scaled = steps.scaling.apply(truth[:, position, None])
        cached.feed(torch.cat([scaled + 5, scaled], dim=1), position)


@pytest.mark.parametrize("fields", [{}, BLENDED])
@torch.no_grad()
def test_the_public_cache_equals_the_teacher_forced_pass(fields):
    model = small_model(**fields).model
    batch = batch_for(model.config)
    whole, tokens = model(**batch), model.create_network_inputs(**batch)[0][:, 12:]
    cache, states = None, []
    for part in tokens.split([2, 1, 3], dim=1):
        step = model.get_decoder()(
            inputs_embeds=part, encoder_hidden_states=whole.encoder_last_hidden_state, cache=cache
        )
        cache = step.cache
        states.append(step.last_hidden_state)
    assert_close(torch.cat(states, dim=1), whole.last_hidden_state)


@pytest.mark.parametrize("decoding", ["autoregressive", "generative"])
@pytest.mark.parametrize("head", ["student_t", "normal", "negative_binomial"])
def test_a_generator_gives_equal_samples_and_leaves_the_global_state_alone(head, decoding):
    model = small_model(distribution_output=head, decoding=decoding, context_length=200)
    batch, state = batch_for(model.config), torch.get_rng_state()
    assert torch.equal(draw(model, batch), draw(model, batch))
    assert not torch.equal(draw(model, batch), draw(model, batch, seed=1))
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("decoding", ["autoregressive", "generative"])
def test_small_chunks_keep_each_series_with_its_own_samples(monkeypatch, decoding):
    monkeypatch.setattr(generation, "CPU_CHUNK_CELLS", 2000)
    model = small_model(decoding=decoding, scaling="std", distribution_output="normal")
    batch, levels = batch_for(model.config, size=5), 1000.0 * torch.arange(5)
    batch["past_values"] += levels[:, None]
    paths = draw(model, batch, samples=50)
    assert paths.shape == (5, 50, 6)
    assert (paths - levels[:, None, None]).abs().max() < 200
    assert paths[0, :, 0].unique().numel() == 50


@pytest.mark.parametrize("decoding", ["autoregressive", "generative"])
def test_generate_works_in_train_mode_and_under_autocast_and_changes_nothing(decoding):
    model = small_model(decoding=decoding, context_length=60)
    batch = batch_for(model.config)
    expected, before = draw(model, batch), {name: value.clone() for name, value in model.state_dict().items()}
    assert torch.equal(draw(model.train(), batch), expected)
    with torch.autocast("cpu", dtype=torch.bfloat16):
        rough = draw(model, batch)
    assert rough.dtype == torch.float32
    assert rough.isfinite().all()
    assert all(module.training for module in model.modules())
    assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert draw(model.to(torch.bfloat16), batch).isfinite().all()
