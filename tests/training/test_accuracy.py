"""The default recipe on synthetic series whose best forecast is known."""

import numpy as np
import pandas as pd
import pytest
from builders import one_series, panel_of, quick_fit


def test_a_noisy_sine_keeps_its_amplitude():
    wave = np.sin(np.arange(648) * 2 * np.pi / 24)
    frame = one_series(wave[:600] + np.random.default_rng(0).normal(0, 0.3, 600), "h")
    forecast = quick_fit(frame, 48, max_steps=None).predict(frame)["mean"].to_numpy()
    assert 0.9 < 2 * np.mean(forecast * wave[600:]) < 1.1


def test_spikes_land_on_the_right_steps():
    spikes = 10.0 * (np.arange(324) % 12 == 5)
    frame = one_series(spikes[:300] + np.random.default_rng(0).normal(0, 0.3, 300))
    forecast = quick_fit(frame, 24, max_steps=None).predict(frame)["0.5"].to_numpy()
    assert np.flatnonzero(forecast > 9).tolist() == np.flatnonzero(spikes[300:]).tolist()
    assert forecast[spikes[300:] == 0].max() < 1


@pytest.mark.parametrize("walks", [True, False])
def test_noise_is_forecast_naively_with_honest_intervals(walks):
    noise = np.random.default_rng(1).normal(size=3000)
    frame = one_series(noise.cumsum() if walks else noise)
    forecaster = quick_fit(frame, 10, max_steps=100, fit={"holdout": 2000})
    rows = forecaster.backtest(frame, windows=200).forecasts
    naive = frame.set_index("date").y[rows.cutoff].to_numpy() if walks else 0
    assert (rows.actual - rows["0.5"]).abs().mean() < 1.05 * (rows.actual - naive).abs().mean()
    assert 0.73 < rows.actual.between(rows["0.1"], rows["0.9"]).mean() < 0.87


def test_the_interval_of_a_200_row_series_holds_about_80_percent_after_the_refit():
    covered = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        frame = one_series(
            50 + 8 * np.sin(np.arange(340) * 2 * np.pi / 7) + rng.normal(0, 2, 340) + rng.normal(0, 0.4, 340).cumsum()
        )
        forecaster = quick_fit(frame, 14, max_steps=40, fit={"holdout": 140, "seed": seed})
        covered.append(forecaster.backtest(frame, windows=10).metrics.coverage["informer"])
    assert 0.74 < np.mean(covered) < 0.86
    assert forecaster.fit_report.has_skill


@pytest.mark.parametrize("counts", [False, True])
def test_totals_over_the_horizon_are_calibrated(counts):
    rng = np.random.default_rng(0)
    levels = rng.normal(0, 0.15, (400, 72)).cumsum(axis=1)
    values = rng.poisson(3 * np.exp(levels / 2)) if counts else levels + rng.normal(0, 0.1, levels.shape)
    frame = pd.concat([one_series(row[:60]).assign(id=number) for number, row in enumerate(values)])
    totals = quick_fit(frame, 12, max_steps=60, id_column="id").sample(frame, num_samples=300).sum(axis=2)
    low, high = np.quantile(totals, [0.1, 0.9], axis=1)
    truth = values[:, 60:].sum(axis=1)
    assert 0.72 < np.mean((low <= truth) & (truth <= high)) < 0.89


def test_a_fit_narrows_the_totals_of_plain_noise():
    frame = panel_of(np.random.default_rng(0).normal(size=(300, 100)))
    totals = quick_fit(frame, 12, max_steps=0).sample(frame, num_samples=300).sum(axis=2)
    low, high = np.quantile(totals, [0.1, 0.9], axis=1)
    truths = np.random.default_rng(1).normal(0, np.sqrt(12), (100, 300))  # many futures of each series
    assert 0.72 < np.mean((low <= truths) & (truths <= high)) < 0.89
