"""The closed-form parts, against plain formulas."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

from informer_hf.model.prior.decomposition import decompose, weighted_lines
from informer_hf.model.prior.history import read_history
from informer_hf.model.prior.paths import PathShape
from informer_hf.model.prior.rows import centred_means, observed_median


def history_of(values, seasons=(1, 1)):
    past = torch.tensor([[np.nan, *values]], dtype=torch.float64)
    return read_history(past.nan_to_num(), ~past.isnan(), torch.tensor([seasons]))


def test_centred_means_equal_pandas_away_from_the_ends():
    values = pd.Series(np.random.default_rng(0).normal(size=40))
    odd, even = centred_means(torch.tensor(values)[None], torch.tensor([[40.0]]), torch.tensor([[5.0, 4.0]]))[0]
    np.testing.assert_allclose(odd[2:-2], values.rolling(5, center=True).mean().dropna(), atol=1e-6)
    np.testing.assert_allclose(even[2:-2], values.rolling(4).mean().rolling(2).mean().dropna(), atol=1e-6)


def test_medians_and_lines_leave_gaps_out():
    rng = np.random.default_rng(0)
    values, observed, weights = rng.normal(size=30), rng.random(30) < 0.7, rng.random(30)
    rows, mask = torch.tensor(values)[None], torch.tensor(observed)[None].double()
    assert float(observed_median(rows, mask)) == pytest.approx(np.median(values[observed]))
    mean, slope = weighted_lines(rows, mask, torch.tensor(weights)[:, None])
    assert float(mean) == pytest.approx(np.average(values, weights=weights * observed))
    times = -np.arange(30)
    assert float(slope) == pytest.approx(np.polyfit(times, values, 1, w=np.sqrt(weights * observed))[0], rel=0.01)


@pytest.mark.parametrize("season", [5, 12, 17, 24, 60])
def test_a_season_that_is_not_named_is_found_beneath_a_trend(season):
    rng = np.random.default_rng(season)
    values = np.resize(rng.normal(0, 3, season), 400) + rng.normal(0.2, 0.5, 400).cumsum()
    assert history_of(values, (0, 0)).season == season


def test_noise_and_random_walks_seldom_have_a_season():
    noise = np.random.default_rng(0).normal(size=(20, 200))
    found = [float(history_of(row, (0, 0)).season) for row in [*noise, *noise.cumsum(axis=1)]]
    assert np.mean(np.array(found) == 1) >= 0.8


def test_a_season_is_kept_as_far_as_other_cycles_bear_it_out():
    rng = np.random.default_rng(0)
    noise, week = rng.normal(size=(10, 700)), np.arange(700) % 7
    strong, absent = ([decompose(history_of(row + size * week, (7, 1))).short for row in noise] for size in (3, 0))
    assert min(season.shrinkage[0, 0] for season in strong) > 0.95
    assert np.mean([season.shrinkage[0, 0] for season in absent]) < 0.6


def test_a_lone_spike_is_set_aside_and_a_yearly_one_is_not():
    values = np.random.default_rng(0).normal(size=60)
    lone, yearly = values + 50 * (np.arange(60) == 41), values + 50 * (np.arange(60) % 12 == 5)
    assert history_of(lone, (12, 1)).spikes[0].nonzero().tolist() == [[18]]
    assert not history_of(yearly, (12, 1)).spikes.any()


def test_noise_that_grows_with_the_level_gets_a_low_power():
    noise, level = np.random.default_rng(0).normal(size=200), np.linspace(20, 400, 200)
    assert history_of(level * (1 + 0.1 * noise)).scaling.power < 0.5
    assert history_of(level + 5 * noise).scaling.power > 0.7


def test_paths_have_the_stated_correlations():
    shared, clock = torch.linspace(0.3, 0.95, 8), 0.5 * torch.arange(1.0, 9).log()
    factor = PathShape(shared[None], clock[None])(torch.eye(8).view(8, 1, 8, 1))[:, 0, :, 0]
    expected = torch.outer(shared, shared).sqrt() * (-(clock[:, None] - clock).abs()).exp()
    assert_close(factor.T @ factor, expected.fill_diagonal_(1))
