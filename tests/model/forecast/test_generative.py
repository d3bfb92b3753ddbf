"""The paper's one-pass decoder, its embeddings and encoders, and the options built on it."""

import pytest
import torch
from builders import NO_DROPOUT, batch_for, draw, small_model
from torch.nn.functional import conv1d, pad
from torch.testing import assert_close

from informer_hf import InformerForPrediction
from informer_hf.model.forecast.coupling import StepCoupling
from informer_hf.model.forecast.draft import carry_forward
from informer_hf.model.network.analogues import FADING, LAST_STEP, LEAD_UP
from informer_hf.model.seasonal import seasonal_scale

HEADS = [{"distribution_output": name} for name in ("student_t", "normal", "negative_binomial", "quantile")]
HEADS += [{"loss": "mse"}, {"loss": "mae"}]
EVERYTHING = {
    "context_length": 50,
    "patch_length": 4,
    "draft_length": 60,
    "draft_covariate_length": 3,
    "season_length": 4,
    "analogue_seasons": 5,
    "observed_mask_input": True,
    "num_dynamic_real_features": 1,
    "dynamic_cardinality": [3],
    "num_past_real_features": 2,
    "past_cardinality": [4],
    "num_static_real_features": 1,
    "time_embedding": "learned",
    "time_cardinality": [7, 12],
    "value_embedding": "conv",
    "decoder_attention_type": "prob",
    "sampling_factor": 1,
    "encoder_layers": 3,
    "encoder_replicas": 2,
}


def one_pass(**fields):
    return small_model(decoding="generative", **fields)


def stirred(model):
    with torch.no_grad():
        for weight in [*model.parameters(), model.model.draft.weight]:
            weight += 0.05 * torch.randn_like(weight)
    return model


@pytest.mark.parametrize("fields", [{}, {"input_size": 2, **EVERYTHING}])
@pytest.mark.parametrize("head", HEADS, ids=str)
def test_every_head_learns_sees_no_label_and_survives_saving(tmp_path, head, fields):
    model = one_pass(**head, **fields, **NO_DROPOUT).train()
    batch, losses = batch_for(model.config, size=8), []
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    for _ in range(12):
        optimizer.zero_grad()
        losses.append(model(**batch).loss)
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]
    model.eval().save_pretrained(tmp_path)
    assert_close(model(**batch).params, model(**batch | {"future_values": None}).params, atol=0, rtol=0)
    paths = draw(model, batch)
    assert paths.shape == (8, 20, *batch["future_values"].shape[1:])
    assert torch.equal(draw(InformerForPrediction.from_pretrained(tmp_path), batch), paths)


def test_every_kind_of_covariate_reaches_the_forecast():
    model = stirred(one_pass(**EVERYTHING))
    batch, other = batch_for(model.config), batch_for(model.config, seed=1)
    for name in batch.keys() - {"future_values", "past_observed_mask"}:
        assert not torch.equal(model(**batch).params[1], model(**batch | {name: other[name]}).params[1]), name


@pytest.mark.parametrize(("loss", "formula"), [("mse", torch.square), ("mae", torch.abs)])
def test_point_losses_equal_their_formulas_and_samples_are_the_point(loss, formula):
    model = one_pass(loss=loss, scaling=None)
    batch = batch_for(model.config)
    output = model(**batch)
    assert_close(output.loss, formula(output.params[0] - batch["future_values"]).mean())
    assert_close(draw(model, batch), output.params[0][:, None].expand(-1, 20, -1))


def test_the_quantile_loss_is_the_pinball_loss():
    model = one_pass(distribution_output="quantile", quantile_levels=[0.2, 0.5, 0.9], scaling=None)
    batch, levels = batch_for(model.config), torch.tensor([0.2, 0.5, 0.9])
    output = model(**batch)
    miss = batch["future_values"][..., None] - torch.stack(output.params, dim=-1)
    assert_close(output.loss, 2 * torch.maximum(levels * miss, (levels - 1) * miss).mean())


@pytest.mark.parametrize("fields", [{}, {"value_power": 0.5, "nonnegative": True}])
def test_quantiles_never_cross_and_agree_with_the_samples_as_does_the_mean(fields):
    model = one_pass(distribution_output="quantile", scaling="std", **fields)
    batch, levels = batch_for(model.config), [0.003, 0.1, 0.25, 0.5, 0.9, 0.999]
    found, paths = model.predict_quantiles(levels, **batch), draw(model, batch, 20_000)
    assert (found.quantiles.diff(dim=1) >= 0).all()
    below = (paths[:, :, None] <= found.quantiles[:, None]).float().mean(dim=(0, 1, 3))
    assert_close(below[1:], torch.tensor(levels[1:]), atol=0.01, rtol=0)
    assert ((found.mean - paths.mean(dim=1)).abs() < 0.05 * paths.std(dim=1)).all()


def test_an_untrained_network_forecasts_the_draft():
    model = one_pass(draft_length=12, loss="mse", scaling="std")
    model.model.draft.weight[-6:] = torch.eye(6)
    batch = batch_for(model.config)
    assert_close(model.predict_quantiles(**batch).mean, batch["past_values"][:, -6:], atol=1e-4, rtol=0)


def test_gaps_take_the_value_before_them():
    values = torch.tensor([9.0, 1, 9, 9, 2, 9]).view(1, -1, 1)
    assert carry_forward(values, values != 9).flatten().tolist() == [0, 1, 1, 1, 2, 2]


def test_the_value_embedding_is_a_circular_convolution_of_width_three():
    embedding = one_pass(value_embedding="conv").get_encoder().value_embedding
    tokens = torch.randn(2, 9, 8)
    kernel = embedding.value_projection.weight.view(16, 3, 8).mT
    assert_close(embedding(tokens), conv1d(pad(tokens.mT, (1, 1), mode="circular"), kernel).mT)


@pytest.mark.parametrize(("kind", "trained"), [("fixed", 0), ("learned", 2)])
def test_calendar_tables_are_fixed_or_learned(kind, trained):
    model = one_pass(time_embedding=kind, time_cardinality=[24, 7])
    calendar = model.get_encoder().value_embedding.calendar
    assert len(list(calendar.parameters())) == trained
    assert_close(calendar(torch.tensor([[23.0, 2]]))[0], calendar[0].weight[23] + calendar[1].weight[2])


def test_replicas_read_the_last_half_and_quarter():
    encoder = one_pass(context_length=32, encoder_layers=3, encoder_replicas=2).get_encoder()
    tokens = torch.randn(1, 32, 8)
    changed = tokens + (torch.arange(32) == 20)[:, None]
    before, after = (encoder(inputs_embeds=part).last_hidden_state.view(3, -1) for part in (tokens, changed))
    assert before.shape == (3, 8 * 16)
    assert (before != after).any(dim=1).tolist() == [True, True, False]


def test_chunks_are_encoded_apart_and_joined_without_their_overlap():
    encoder = one_pass(context_length=100, encoder_chunk_length=32, encoder_chunk_overlap=8).get_encoder()
    tokens = torch.randn(2, 100, 8)
    changed = tokens + (torch.arange(100) == 99)[:, None]
    before, after = (encoder(inputs_embeds=part).last_hidden_state for part in (tokens, changed))
    assert before.shape == (2, 50, 16)
    assert (before != after).any(dim=2)[0].tolist() == [False] * 38 + [True] * 12


def test_a_shorter_context_keeps_its_positions_aligned_to_the_right():
    model = one_pass(context_length=40)
    batch = batch_for(model.config)
    whole, short = (model(**batch, context_length=steps, output_hidden_states=True) for steps in (40, 10))
    assert_close(short.encoder_hidden_states[0], whole.encoder_hidden_states[0][:, -10:])


@pytest.mark.parametrize("horizon", [1, 12, 200])
def test_coupled_steps_keep_their_own_variance_and_give_the_totals_variance(horizon):
    torch.manual_seed(0)
    errors = 0.6 * torch.randn(4000, 1, 1) + 0.8 * torch.randn(4000, horizon, 1)
    coupling = StepCoupling(horizon)
    coupling.spectrum = coupling.measure(errors)
    coupled = coupling(torch.randn(4000, horizon, 1))
    assert (coupled.std(dim=0) - 1).abs().max() < 0.06
    assert_close(coupled.sum(dim=1).std(), errors.sum(dim=1).std(), rtol=0.06, atol=0)


def test_plain_training_learns_to_couple_the_steps():
    model = one_pass(distribution_output="normal", scaling=None, init_std=0.02).train()
    batch = batch_for(model.config, size=32) | {"future_values": torch.randn(32, 1).expand(-1, 6)}
    for _ in range(150):
        model(**batch)
    assert torch.corrcoef(draw(model, batch, 500)[0].T).min() > 0.7


def analogues_of(past, promo):
    """By step and head: the value, any promotion, the disagreement and the two offsets, values in their own units."""
    fields = {"season_length": 3, "analogue_seasons": 4, "draft_length": 3, "num_dynamic_real_features": promo.shape[2]}
    model = one_pass(**fields, num_time_features=0, scaling=None, init_std=1e-6)
    inputs = model.unlabelled_inputs(
        past_values=past, past_time_features=promo[:, :15], future_time_features=promo[:, 15:]
    )
    steps = model.model.steps(inputs)
    return model.readout.analogues(steps).detach().view(6, 4, -1) * steps.seasonal_scale.item()


def test_analogues_find_the_season_with_the_same_covariate():
    promo = 4.0 * (torch.arange(21) % 9 == 7)[None, :, None]  # at step 7, and again at step 16, in the horizon
    past = torch.where(promo[:, :15, 0] > 0, 2.0, 0.0) + (torch.arange(15) >= 9)
    sharpest = analogues_of(past, promo)[:, -1, 0]
    assert sharpest[1] == pytest.approx(2, abs=1e-3)
    assert sharpest[[0, 2, 3, 4, 5]].max() < 1


def test_analogues_are_the_seasons_weighted_by_age_and_by_how_alike_their_lead_ups_were():
    levels = torch.tensor([1.0, 3.0, 2.0, 4.0, 3.0])
    found = analogues_of(levels.repeat_interleave(3)[None], torch.zeros(1, 21, 0))[0]
    followed, offsets = levels[1:].flip(0), levels[:-1].flip(0) - levels[-1]
    unit = seasonal_scale(
        levels.repeat_interleave(3)[None, :, None], torch.ones(1, 15, 1).bool(), one_pass(season_length=3).config
    )
    for head, (lead_up, last_step, fading) in enumerate(zip(LEAD_UP, LAST_STEP, FADING, strict=True)):
        weights = (-(lead_up + last_step) * offsets.abs() / unit.item() - fading * torch.arange(4)).softmax(dim=0)
        assert_close(found[head, [0, 2, 3]], weights @ torch.stack([followed, offsets, offsets], 1), atol=1e-4, rtol=0)
