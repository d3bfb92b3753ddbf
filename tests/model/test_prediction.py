"""Inputs that break other forecasters, each with its right result."""

import pytest
import torch
from builders import NO_DROPOUT, batch_for, draw, small_model
from torch.testing import assert_close

from informer_hf.model.network.dropout import dropout

HEADS = ["student_t", "normal", "negative_binomial"]
ONE_PASS = {"decoding": "generative", "patch_length": 4, "draft_length": 12, "season_length": 3}
BOTH_DECODERS = pytest.mark.parametrize("decoder", [{}, ONE_PASS], ids=["stepwise", "one_pass"])


def gradients(model, batch):
    model.zero_grad()
    loss = model(**batch).loss
    loss.backward()
    found = torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.grad is not None])
    assert loss.isfinite()
    assert found.isfinite().all()
    return loss.detach(), found


@pytest.mark.parametrize("fields", [{}, {"value_embedding": "conv"}])
def test_later_labels_do_not_change_earlier_predictions(fields):
    model = small_model(prediction_length=96, **fields)
    batch = batch_for(model.config)
    before = model(**batch).params
    batch["future_values"][:, 50:] *= 100
    for old, new in zip(before, model(**batch).params, strict=True):
        assert torch.equal(old[:, :51], new[:, :51])
        assert not torch.equal(old[:, 51:], new[:, 51:])


@BOTH_DECODERS
def test_a_series_gets_the_same_parameters_twice_alone_and_in_a_batch(decoder):
    model = small_model(context_length=300, **decoder | {"draft_length": 0})
    batch = batch_for(model.config)
    together = model(**batch).params
    assert_close(model(**batch).params, together, atol=0, rtol=0)
    alone = model(**{name: tensor[1:2] for name, tensor in batch.items()}).params
    assert_close(alone, tuple(part[1:2] for part in together), atol=1e-5, rtol=1e-4)


def test_a_short_past_is_refused_and_a_long_one_is_cut():
    model = small_model(context_length=60, lags_sequence=[1, 7])
    with pytest.raises(ValueError, match=r"60 steps, but 67 are needed.*context_length.*longest lag, 7"):
        model(**batch_for(model.config, past=60))
    long = batch_for(model.config, past=100)
    cut = {name: tensor[:, -67:] if name.startswith("past") else tensor for name, tensor in long.items()}
    assert torch.equal(model(**long).loss, model(**cut).loss)


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("past_time_features", torch.zeros(3, 17, 5), "`past_time_features` is 5 wide.*expects 2"),
        ("future_time_features", None, "`future_time_features` is missing.*2 wide"),
        ("static_real_features", torch.zeros(3, 4), "`static_real_features` is 4 wide.*expects 0"),
        ("future_time_features", torch.zeros(3, 5, 2), r"`future_time_features`.*\(3, 6\).*\(3, 5\)"),
        ("past_values", torch.zeros(3, 17, 2), "`past_values`.*input_size"),
        ("past_values", torch.full((3, 17), torch.inf), "`past_values` holds an infinite"),
        ("past_time_features", torch.full((3, 17, 2), torch.nan), "`past_time_features` holds NaN"),
        ("past_observed_mask", torch.ones(3, 16), "`past_observed_mask` has shape"),
    ],
)
def test_a_bad_tensor_is_named(name, tensor, message):
    model = small_model()
    with pytest.raises(ValueError, match=message):
        model(**batch_for(model.config) | {name: tensor})


@pytest.mark.parametrize("code", [5, -1])
def test_a_category_out_of_range_names_the_feature_and_its_cardinality(code):
    model = small_model(num_static_categorical_features=2, cardinality=[9, 5])
    batch = batch_for(model.config)
    batch["static_categorical_features"][2, 1] = code
    with pytest.raises(ValueError, match=f"Feature 1 of `static_categorical_features` holds {code}.*cardinality is 5"):
        model(**batch)


@pytest.mark.parametrize("size", [1, 6])
def test_a_trailing_axis_of_one_target_changes_nothing(size):
    model = small_model()
    flat = batch_for(model.config, size)
    deep = {name: tensor[..., None] if tensor.ndim == 2 else tensor for name, tensor in flat.items()}
    assert torch.equal(model(**deep).loss, model(**flat).loss)
    assert torch.equal(draw(model, deep), draw(model, flat))


@BOTH_DECODERS
@pytest.mark.parametrize("head", HEADS)
def test_what_masked_cells_hold_does_not_matter(head, decoder):
    model, results = small_model(distribution_output=head, **decoder), []
    for filler, masked in [(0, True), (1e6, True), (torch.nan, True), (torch.nan, False)]:
        batch = batch_for(model.config)
        batch["future_observed_mask"] = torch.ones(3, 6)
        for side in ("past", "future"):
            batch[f"{side}_values"][0, -3] = filler
            batch[f"{side}_observed_mask"][0, -3] = 0
            if not masked:
                del batch[f"{side}_observed_mask"]
        results.append((*gradients(model, batch), draw(model, batch)))
    for result in results[1:]:
        assert_close(result, results[0], atol=0, rtol=0)


def test_float64_inputs_bool_masks_and_no_features_work():
    model = small_model(num_time_features=0)
    batch = batch_for(model.config)
    expected = model(**batch).loss
    assert_close(model(**{name: tensor.double() for name, tensor in batch.items()}).loss, expected)
    assert_close(model(**batch | {"past_observed_mask": batch["past_observed_mask"].bool()}).loss, expected)
    assert_close(model(batch["past_values"], future_values=batch["future_values"]).loss, expected)
    assert model.generate(batch["past_values"]).sequences.shape == (3, 100, 6)


def test_two_targets_still_train_when_the_third_is_masked():
    model = small_model(input_size=3, distribution_output="normal")
    batch = batch_for(model.config)
    batch["future_observed_mask"] = torch.tensor([1.0, 0, 1]).expand(3, 6, 3)
    gradients(model, batch)
    assert model.parameter_projection.proj[0].weight.grad.any(dim=1).tolist() == [True, False, True]


@BOTH_DECODERS
@pytest.mark.parametrize("scaling", ["mean", "std"])
def test_an_unobserved_series_ignores_its_neighbours(scaling, decoder):
    model = small_model(scaling=scaling, **decoder)
    batch = batch_for(model.config, size=2)
    batch["past_observed_mask"][0] = 0
    batch["past_values"][1] *= 1e5
    together, alone = model(**batch), model(**{name: tensor[:1] for name, tensor in batch.items()})
    assert torch.equal(together.scale[:1], alone.scale)
    assert_close(tuple(part[:1] for part in together.params), alone.params)


@BOTH_DECODERS
@pytest.mark.parametrize("scaling", ["mean", "std"])
@pytest.mark.parametrize(("level", "step"), [(0, 0), (5.1, 0), (1e-6, 1e-7), (1e9, 1e7), (1000, 0.001)])
def test_extreme_series_give_finite_gradients_and_forecasts_on_their_own_scale(level, step, scaling, decoder):
    model = small_model(scaling=scaling, init_std=0.02, **decoder)
    batch = batch_for(model.config)
    for name in ("past_values", "future_values"):
        batch[name] = level + step * (batch[name] - 8)
    gradients(model, batch)
    reach = 30 * (step or 0.01 * level or 1) if scaling == "std" else 4 * (level or 1)
    assert (draw(model, batch, 200).median(dim=1).values - level).abs().max() < reach


@pytest.mark.parametrize("head", HEADS)
def test_a_zero_context_then_labels_near_seven_gives_a_bounded_loss(head):
    model = small_model(distribution_output=head, init_std=0.02)
    batch = batch_for(model.config)
    batch["past_values"].zero_()
    assert gradients(model, batch)[0] < 100


@pytest.mark.parametrize("label", [0.5, -1])
def test_the_negative_binomial_refuses_what_is_not_a_count(label):
    model = small_model(distribution_output="negative_binomial")
    batch = batch_for(model.config)
    batch["future_values"][0, 0] = label
    with pytest.raises(ValueError, match=f"needs counts.*{label}"):
        model(**batch)


@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize("head", HEADS)
def test_the_distribution_rebuilt_from_params_gives_the_loss_and_mutates_nothing(head, targets):
    model = small_model(distribution_output=head, input_size=targets)
    batch = batch_for(model.config)
    output = model(**batch, output_hidden_states=True)
    before = [part.clone() for part in output.params]
    for params in (output.params, output.params, model.output_params(output.decoder_hidden_states[-1])):
        distribution = model.output_distribution(params, loc=output.loc, scale=output.scale)
        assert_close(-distribution.log_prob(batch["future_values"]).mean(), output.loss)
    assert_close(list(output.params), before, atol=0, rtol=0)


def test_a_year_of_zeros_with_a_monthly_spike_stays_finite_through_500_steps():
    model = small_model(
        distribution_output="negative_binomial", num_time_features=0, encoder_layers=1, decoder_layers=1
    )
    windows = (80.0 * (torch.arange(365) % 30 == 0)).unfold(0, 23, 1)
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=3e-3, fused=True)
    for _ in range(500):
        chosen = windows[torch.randint(len(windows), (8,))]
        gradients(model, {"past_values": chosen[:, :17], "future_values": chosen[:, 17:]})
        optimizer.step()
    paths = model.generate(windows[:30, :17]).sequences
    assert paths.isfinite().all()
    assert torch.equal(paths, paths.round())


def test_layerdrop_never_changes_the_encoders_length():
    model = small_model(context_length=40, encoder_layers=3, encoder_layerdrop=0.5).train()
    batch = batch_for(model.config)
    assert {model(**batch).encoder_last_hidden_state.shape[1] for _ in range(20)} == {10}


def test_dropout_drops_at_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = torch.stack([dropout(torch.ones(99, 101), 0.05, training=True) for _ in range(300)])
    assert abs((dropped == 0).float().mean() - 0.05) < 0.0005
    assert abs(dropped.mean() - 1) < 0.001


@pytest.mark.parametrize("rates", [NO_DROPOUT, {}])
def test_checkpointing_changes_neither_gradients_nor_batch_norm(rates):
    results = []
    for checkpointed in (False, True):
        model = small_model(context_length=200, encoder_layers=3, **rates).train()
        if checkpointed:
            model.activation_checkpointing_enable()
        torch.manual_seed(1)
        results.append((gradients(model, batch_for(model.config)), model.state_dict()))
    assert_close(*results)


@pytest.mark.parametrize("method", ["forward", "generate", "predict_quantiles"])
def test_a_misspelt_keyword_is_blamed_on_the_method_that_was_called(method):
    model = small_model()
    with pytest.raises(
        TypeError, match=rf"^InformerForPrediction.{method}\(\) got an unexpected keyword.*'nonegative'"
    ):
        getattr(model, method)(**batch_for(model.config), nonegative=torch.ones(3))
