"""The pretrained model on tensors: what must hold for any series, and forecasts whose right answer is known."""

from statistics import NormalDist

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from informer_hf import PRETRAINED, InformerConfig, InformerForPrediction
from informer_hf.pretraining.batches import cut_windows, draw_pool

NO_SEASON = torch.tensor([1.0, 1.0])


@pytest.fixture(scope="module")
def model():
    return InformerForPrediction.from_pretrained(PRETRAINED)


@pytest.fixture(scope="module")
def varied():
    """Windows of every kind, with gaps, and with none that holds only zeros."""
    rng = np.random.default_rng(1)
    batch = cut_windows(rng, draw_pool(rng, 128, 60), 128, 60)
    values = batch["past_values"].double().masked_fill(~batch["past_observed_mask"], torch.nan)
    return {"past_values": values, "season_lengths": batch["season_lengths"], "whole_numbers": torch.zeros(60)}


def forecast(model, past, horizon=12, levels=(0.1, 0.5, 0.9), **more):
    steps = torch.arange(1, horizon + 1)
    return model.predict_quantiles(levels, past_values=torch.as_tensor(np.asarray(past)), future_steps=steps, **more)


def assert_alike(first, second):
    """To a small share of each window's interval."""
    width = (first[:, -1] - first[:, 0]).mean(dim=1) + 1e-9
    assert ((first - second).abs().amax(dim=(1, 2)) / width).max() < 0.005


def test_past_values_alone_give_the_season_of_a_wave(model):
    wave = 10 + 3 * np.sin(np.arange(224) * 2 * np.pi / 17)
    found = model.generate(torch.tensor(wave[None, :200]), generator=torch.Generator().manual_seed(0)).sequences
    assert found.shape == (1, 100, 24)
    np.testing.assert_allclose(found[0].median(dim=0).values, wave[200:], atol=0.2)


@pytest.mark.parametrize("factor", [1e-12, 1234.5, 1e15])
def test_forecasts_follow_a_change_of_units(model, varied, factor):
    scaled = model.predict_quantiles(**varied | {"past_values": varied["past_values"] * factor})
    assert_alike(model.predict_quantiles(**varied).quantiles, scaled.quantiles / factor)


def test_a_forecast_depends_on_neither_padding_nor_its_batch_nor_the_horizon(model, varied):
    alone = model.predict_quantiles(**{name: tensor[:20] for name, tensor in varied.items()}).quantiles
    longer = torch.nn.functional.pad(varied["past_values"], (500, 0), value=torch.nan)
    longer[-1] = 1
    together = model.predict_quantiles(**varied | {"past_values": longer}, future_steps=torch.arange(1, 300))
    assert_alike(alone, together.quantiles[:20, :, :24])


def test_unobserved_last_steps_count_as_steps_ahead(model, varied):
    silent = torch.nn.functional.pad(varied["past_values"], (0, 5), value=torch.nan)
    later = model.predict_quantiles(**varied, future_steps=torch.arange(6, 30))
    assert_alike(later.quantiles, model.predict_quantiles(**varied | {"past_values": silent}).quantiles)


@pytest.mark.parametrize("steps", [1, 2, 3, 10])
def test_the_shortest_histories_get_their_level_and_a_wide_interval(model, steps):
    low, median, high = forecast(model, np.resize([100.5, 97.2, 103.1, 99.4, 101.7], (1, steps))).quantiles[0]
    assert ((median > 85) & (median < 120)).all()
    assert ((high - low) > 3).all()


@pytest.mark.parametrize(("steps", "seasons"), [(60, (1, 1)), (120, (12, 1)), (400, (7, 365.25)), (1000, (24, 168))])
def test_a_series_that_resumes_after_a_long_gap_stays_near_its_level(model, steps, seasons):
    rng, places = np.random.default_rng(0), np.arange(steps)
    past = 200 + rng.normal(0, 10, (100, steps)) + 15 * np.sin(2 * np.pi * places / seasons[0])
    before, after = rng.integers(3, steps // 3, (100, 1)), rng.integers(1, 6, (100, 1))
    past[(places >= before) & (places < steps - after)] = np.nan
    low, median, high = forecast(model, past, season_lengths=torch.tensor(seasons)).quantiles.unbind(1)
    assert (median - 200).abs().max() < 80
    assert (high - low).max() < 400


def test_the_longest_horizon_is_finite_and_keeps_the_season(model):
    week = np.resize([5.0, 5, 5, 5, 6, 9, 8], 10_700)
    found = forecast(model, week[None, :700] + np.random.default_rng(0).normal(0, 0.2, 700), 10_000).quantiles[0]
    assert found.isfinite().all()
    assert np.corrcoef(found[1, -70:], week[-70:])[0, 1] > 0.9


def test_zeros_stay_zero_and_counts_are_whole(model):
    counts = np.stack([np.zeros(60), np.random.default_rng(0).poisson(2, 60)])
    paths = model.generate(torch.tensor(counts)).sequences
    assert not paths[0].any()
    assert paths[1].min() == 0
    assert_close(paths, paths.round())


@pytest.mark.parametrize("freedom", [4, 1000])
def test_the_tails_hold(model, freedom):
    noise = np.random.default_rng(0).standard_t(freedom, (600, 224))
    levels = [0.01, 0.1, 0.9, 0.99, 0.999]
    found = forecast(model, noise[:, :200], 24, levels, season_lengths=NO_SEASON).quantiles.numpy()
    below = (noise[:, None, 200:] < found).mean(axis=(0, 2))
    assert 0.75 < below[2] - below[1] < 0.88
    assert max(below[0], 1 - below[3]) < 0.015
    assert 1 - below[4] < 0.002


def test_the_mean_of_a_skewed_series_is_not_its_median(model):
    rng = np.random.default_rng(0)
    lumpy = (rng.random((100, 400)) < 0.2) * rng.poisson(10, (100, 400))
    found = forecast(model, lumpy, season_lengths=NO_SEASON)
    assert float(found.mean.mean()) == pytest.approx(2, rel=0.15)
    assert found.quantiles[:, 1].mean() < 0.1
    skewed = forecast(model, rng.lognormal(0, 0.8, (100, 400)), season_lengths=NO_SEASON)
    assert float(skewed.mean.mean()) == pytest.approx(np.exp(0.32), rel=0.1)


def test_a_daily_slow_movers_rate_comes_from_its_whole_history(model):
    rng = np.random.default_rng(0)
    sales = (rng.random((100, 500)) < 0.1) * rng.poisson(10, (100, 500))
    means = forecast(model, sales, season_lengths=torch.tensor([7, 365.25])).mean.mean(dim=1)
    ratios = means / torch.tensor(sales.mean(axis=1))
    assert ratios.std() < 0.15


@pytest.mark.parametrize("level", [0, 1e3, 1e6])
def test_noise_has_the_same_interval_on_any_level(model, level):
    noise = np.random.default_rng(0).normal(size=(100, 80))
    low, _, high = forecast(model, level + noise, 7, season_lengths=NO_SEASON).quantiles.mean(dim=(0, 2))
    assert float(high - low) == pytest.approx(2 * NormalDist().inv_cdf(0.9), rel=0.2)


def test_a_random_walks_interval_grows_with_the_root_of_the_steps(model):
    walks = np.random.default_rng(0).normal(size=(100, 500)).cumsum(axis=1)
    low, _, high = forecast(model, walks, 36, season_lengths=NO_SEASON).quantiles.mean(dim=0)
    np.testing.assert_allclose(high - low, 2 * NormalDist().inv_cdf(0.9) * np.sqrt(np.arange(1, 37)), rtol=0.25)


@pytest.mark.parametrize("noise", [0, 1, 4])
def test_totals_of_sample_paths_are_calibrated(model, noise):
    steps, errors = torch.tensor(np.random.default_rng(0).normal(size=(2, 400, 224)))
    values, generator = steps.cumsum(dim=1) + noise * errors, torch.Generator().manual_seed(0)
    totals = model.generate(values[:, :200], season_lengths=NO_SEASON, generator=generator).sequences.sum(dim=2)
    low, high = totals.quantile(totals.new_tensor([0.1, 0.9]), dim=1)
    truth = values[:, 200:].sum(dim=1)
    assert 0.72 < ((low < truth) & (truth < high)).double().mean() < 0.88


def test_fine_tuning_on_tensors_learns_what_the_past_does_not_show():
    model = InformerForPrediction.from_pretrained(PRETRAINED).train()
    past = torch.randn(32, 40, generator=torch.Generator().manual_seed(0))
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, total_iters=60)
    for _ in range(60):
        model(past, labels=past[:, :6] / 10 + 3).loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    assert float(forecast(model, past, 6).quantiles[:, 1].mean()) == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"past_values": torch.ones(2, 0)}, "no steps"),
        ({"future_steps": torch.arange(3)}, "from 1"),
        ({"season_lengths": torch.tensor([7.0])}, "a short and a long season"),
    ],
)
def test_bad_tensors_are_refused(model, more, message):
    with pytest.raises(ValueError, match=message):
        model.predict_quantiles(**{"past_values": torch.ones(2, 9)} | more)


def test_mixing_drafts_needs_the_one_pass_quantile_model():
    with pytest.raises(ValueError, match="`decoding` must be 'generative' with `mixes_drafts`"):
        InformerConfig(prediction_length=4, mixes_drafts=True)
