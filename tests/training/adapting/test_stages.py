"""`fit` at its defaults, on synthetic data whose right forecast is known."""

import holidays
import numpy as np
import pandas as pd
import pytest
from builders import daily_sales, one_series, panel_of, quick_fit
from pandas.testing import assert_frame_equal

from informer_hf import Forecaster
from informer_hf.training.adapting import effects
from informer_hf.training.report import FitReport


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def wave(steps, period):
    return np.sin(2 * np.pi * np.arange(steps) / period)


def coverage(rows, truth):
    return np.mean((rows["0.1"].to_numpy() <= truth) & (truth <= rows["0.9"].to_numpy()))


@pytest.mark.parametrize("steps", [1, 3, 10, 30])
def test_with_little_data_the_pretrained_forecast_is_kept(rng, steps):
    frame = one_series(100 + rng.normal(0, 2, steps), "MS")
    forecaster = Forecaster(18, freq="MS").fit(frame, verbose=False)
    assert forecaster.fit_report.used == ["the pretrained model"]
    np.testing.assert_allclose(
        forecaster.predict(frame)["0.5"], Forecaster.pretrained(18, freq="MS").predict(frame)["0.5"]
    )


def test_one_wild_value_changes_nothing_and_is_named(rng):
    frame = one_series(rng.uniform(90, 110, 300))
    spoiled, blank = (frame.assign(y=frame.y.mask(frame.index == 290, value)) for value in (10_000, np.nan))
    forecaster = quick_fit(spoiled, 14)
    assert "'y' at 2024-10-17" in str(forecaster.fit_report)
    assert_frame_equal(forecaster.predict(spoiled), quick_fit(blank, 14).predict(blank))
    assert forecaster.predict(spoiled)["0.5"].between(95, 105).all()


def test_a_dropped_reading_after_the_fit_counts_as_missing_and_is_named(rng):
    frame = one_series(5000 + 1000 * wave(2400, 24) + np.convolve(rng.normal(0, 12, 2423), np.ones(24), "valid"), "h")
    forecaster = quick_fit(frame[:-48], 24)
    dropped, blank = (frame.assign(y=frame.y.mask(frame.index == 2398, value)) for value in (0, np.nan))
    with pytest.warns(UserWarning, match="outliers.*'y' at 2024-04-09 22:00"):
        assert_frame_equal(forecaster.predict(dropped), forecaster.predict(blank))


def test_a_yearly_peak_and_a_rare_promotion_are_no_outliers(rng):
    right = 100 + 80 * (np.arange(160) % 52 == 50)
    weekly = one_series(right[:134] + rng.normal(0, 2, 134), "W")
    forecaster = quick_fit(weekly, 26)
    np.testing.assert_allclose(forecaster.predict(weekly)["0.5"], right[134:], rtol=0.15)

    promo = np.isin(np.arange(207), [40, 110, 170, 203])
    daily = one_series(100 + 200 * promo + rng.normal(0, 2, 207)).assign(promo=promo)
    promoted = quick_fit(daily[:200], known_covariates="promo")
    np.testing.assert_allclose(promoted.predict(daily[:200], daily[200:])["0.5"], 100 + 200 * promo[200:], rtol=0.1)
    assert forecaster.fit_report.notes == promoted.fit_report.notes == []


def test_a_lasting_shift_is_followed(rng):
    right = 20 + 2 * wave(414, 7) + 100 * (np.arange(414) >= 385)
    frame = one_series(right[:400] + rng.normal(size=400))
    np.testing.assert_allclose(quick_fit(frame, 14).predict(frame)["0.5"], right[400:], rtol=0.08)


def test_a_few_years_of_months_get_honest_intervals(rng):
    covered = []
    for months in rng.integers(24, 49, 25):
        growth = rng.normal(0.003, 0.012, months + 12).cumsum() + rng.normal(0, 0.025, months + 12)
        values = 500 * np.exp(growth + np.resize(rng.normal(0, 0.08, 12), months + 12))
        frame = one_series(values[:months], "MS")
        covered.append(coverage(quick_fit(frame, 12).predict(frame), values[months:]))
    assert 0.72 < np.mean(covered) < 0.92


def test_last_summers_dip_is_expected_again(rng):
    days = pd.date_range("2022-01-01", "2023-08-31")
    dip = 0.4 * np.exp(-(((days.dayofyear.to_numpy() - 227) / 18) ** 2))
    right = 1000 * (1 - dip) * np.where(days.dayofweek < 5, 1, 0.55)
    frame = one_series((right * rng.normal(1, 0.02, len(days)))[:-31], start="2022-01-01")
    error = np.abs(quick_fit(frame, 31).predict(frame)["0.5"] - right[-31:]).mean()
    assert error < 0.5 * np.abs(np.resize(right[-59:-52], 31) - right[-31:]).mean()


def test_counts_with_empty_days_get_tight_intervals(rng):
    counts = rng.poisson(rng.uniform(0.5, 3, (20, 1)), (20, 114))
    frame = panel_of(np.where(rng.random((20, 100)) < 0.2, np.nan, counts[:, :100]))
    rows = quick_fit(frame, 14).predict(frame)
    truth = counts[:, 100:].ravel()
    assert np.mean((rows["0.1"] < truth) & (truth < rows["0.9"])) < 0.8 < coverage(rows, truth) < 0.97
    assert (rows["0.9"] - rows["0.1"]).mean() < 4


def test_heavy_tails_hold(rng):
    frame = panel_of(rng.standard_t(3, (20, 700)))
    forecaster = quick_fit(frame, 10, max_steps=60, fit={"holdout": 400})
    rows = forecaster.backtest(frame, 40, quantile_levels=[0.01, 0.99, 0.999]).forecasts
    assert 0.003 < (rows.actual < rows["0.01"]).mean() < 0.022
    assert 0.003 < (rows.actual > rows["0.99"]).mean() < 0.022
    assert (rows.actual > rows["0.999"]).mean() < 0.003


@pytest.mark.parametrize("scratch", [{}, {"d_model": 16}])
def test_the_stated_support_is_obeyed(rng, scratch):
    frame = one_series(rng.poisson(1.5, 120))

    def paths(config=None, **more):
        return quick_fit(frame, config=scratch | (config or {}), **more).sample(frame, num_samples=500)

    assert paths({"nonnegative": False}).min() < 0
    assert (paths({"whole_numbers": False}) % 1).any()
    limited = paths(bounds=(1, 2))
    assert (limited.min(), limited.max()) == (1, 2)


def test_a_ceiling_that_values_pile_up_on_is_found_and_a_plateau_is_none(rng):
    capped = one_series(np.minimum(100, rng.normal(95, 6, 200)))
    assert quick_fit(capped).sample(capped, num_samples=500).max() == 100
    plateau = one_series(np.minimum(np.arange(200) / 3, 55))
    assert quick_fit(plateau).sample(plateau, num_samples=500).max() > 55


def test_limits_at_which_a_meter_flickers_are_found(rng):
    readings = np.clip(rng.normal(50, 40, 300), 0, 100) + rng.normal(0, 0.03, 300)
    paths = Forecaster.pretrained(7).sample(one_series(readings), num_samples=500)
    assert (paths.min(), paths.max()) == (readings.min(), readings.max())


def test_a_strange_covariate_has_a_bounded_effect_and_is_named(rng):
    promo, medium = rng.random(307) < 0.15, rng.choice(["tv", "none"], 307)
    frame = one_series(50 + 30 * promo + 10 * (medium == "tv") + rng.normal(size=307)).assign(
        promo=promo, medium=medium
    )
    forecaster, future = quick_fit(frame[:300], known_covariates=["promo", "medium"]), frame[300:]
    with pytest.warns(UserWarning, match="'promo' at 2024-10-27 is far outside its range"):
        assert forecaster.predict(frame[:300], future.assign(promo=100.0))["0.5"].max() < 150
    with pytest.warns(UserWarning, match="'medium' at 2024-10-27 has a value that training never saw"):
        forecaster.predict(frame[:300], future.assign(medium="TV"))


@pytest.mark.parametrize("count", [5, 54, 120])
def test_one_covariate_among_many_is_used(rng, count):
    covariates = pd.DataFrame(rng.normal(size=(414, count))).add_prefix("x")
    frame = one_series(100 + 10 * covariates.x3 + rng.normal(size=414)).join(covariates)
    forecaster = quick_fit(frame[:400], 14, max_steps=0, known_covariates=list(covariates))
    assert np.abs(forecaster.predict(frame[:400], frame[400:])["0.5"] - frame.y[400:].to_numpy()).mean() < 2.5


def test_each_holiday_acts_by_name_on_the_days_around_it(rng):
    named, days = (
        holidays.country_holidays("DE", years=range(2020, 2025), language="en_US"),
        pd.date_range("2020-01-01", "2024-04-10"),
    )
    eve = [day - pd.Timedelta(days=1) for day in pd.to_datetime([day for day in named if named[day] == "Good Friday"])]
    right = np.where(days.isin(eve), 1600, 1000)
    frame = one_series((right * rng.normal(1, 0.02, len(days)))[:-21], start="2020-01-01")
    np.testing.assert_allclose(quick_fit(frame, 21, holidays="DE").predict(frame)["0.5"], right[-21:], rtol=0.1)


@pytest.mark.parametrize("max_steps", [0, 100])
def test_a_new_series_takes_its_peers_week(rng, max_steps):
    week = np.resize([0.9, 0.9, 0.9, 0.9, 1, 1.4, 1.1], 127)
    rows = np.linspace(50, 300, 19)[:, None] * week[:120] * rng.normal(1, 0.03, (19, 120))
    frame = panel_of(rows).query("id < 18 or date > '2024-04-26'")
    forecast = quick_fit(frame, max_steps=max_steps).predict(frame)
    np.testing.assert_allclose(forecast["0.5"][-7:], 300 * week[120:], rtol=0.08)


def test_each_series_responds_to_a_promotion_in_its_own_measure(rng):
    promo, uplifts = rng.random((8, 207)) < 0.15, np.linspace(0.1, 1, 8)[:, None]
    promo[:, 200:] = True
    right = 100 * (1 + uplifts * promo)
    frame = panel_of(right * rng.normal(1, 0.03, right.shape)).assign(promo=promo.ravel())
    is_past = np.tile(np.arange(207) < 200, 8)
    forecaster = quick_fit(frame[is_past], max_steps=0, known_covariates="promo")
    np.testing.assert_allclose(
        forecaster.predict(frame[is_past], frame[~is_past])["0.5"], right[:, 200:].ravel(), rtol=0.07
    )


def test_a_week_that_only_some_series_have_does_not_come_with_the_promotions_effect(rng):
    promo, has_week = rng.random((8, 42)) < 0.1, np.arange(8)[:, None] < 3
    promo[:, 38] = True
    right = 100 * (1 + 0.2 * promo) * np.where(has_week, np.resize([1, 1, 1, 1, 1, 0.3, 0.3], 42), 1)
    frame = panel_of(right * rng.normal(1, 0.02, right.shape)).assign(promo=promo.ravel())
    days = np.tile(np.arange(42), 8)
    forecaster = quick_fit(frame[days < 35], max_steps=0, known_covariates="promo")
    four_days = frame[(days >= 31) & (days < 35)]  # too few for a series' own week to undo a wrong one
    rows = forecaster.predict(four_days, frame[days >= 35])
    np.testing.assert_allclose(rows["0.5"][3 * 7 :], right[3:, 35:].ravel(), rtol=0.08)


def test_a_promotions_effect_is_kept_where_the_calendars_would_do_harm(rng, monkeypatch):
    def with_harmful_weekdays(model, candidate, *rest, measure=effects.held_out_losses):
        has_weekdays = candidate.kind != "none" and bool(candidate.weights[:, :7].any())
        return measure(model, candidate, *rest) + 10 * has_weekdays

    monkeypatch.setattr(effects, "held_out_losses", with_harmful_weekdays)
    promo, days = rng.random((6, 63)) < 0.15, np.tile(np.arange(63), 6)
    right = 100 + 20 * wave(63, 7) + 40 * promo
    frame = panel_of(right + rng.normal(size=right.shape)).assign(promo=promo.ravel())
    forecaster = quick_fit(frame[days < 56], max_steps=0, known_covariates="promo")
    rows = forecaster.predict(frame[days < 56], frame[days >= 56])
    np.testing.assert_allclose(rows["0.5"], right[:, 56:].ravel(), rtol=0.07)


def test_the_network_learns_what_no_effect_can(rng):
    first, second = rng.choice([-1.0, 1.0], (2, 1207))
    frame = one_series(100 + 10 * first * second + rng.normal(size=1207)).assign(first=first, second=second)
    forecaster = quick_fit(frame[:1200], max_steps=250, known_covariates=["first", "second"])
    assert np.abs(forecaster.predict(frame[:1200], frame[1200:])["0.5"] - frame.y[1200:].to_numpy()).mean() < 3


def test_nightly_updates_are_steady(tmp_path):
    frame = daily_sales(days=330)
    forecaster = quick_fit(frame[frame.date < "2024-06-01"], target="sales", known_covariates="promo")
    before = forecaster.backtest(frame, 20).metrics.loc["informer"]
    forecaster.save_pretrained(tmp_path)
    forecaster = Forecaster.from_pretrained(tmp_path)
    for night in pd.date_range("2024-06-01", periods=16):
        forecaster.fit(frame[frame.date <= night], max_steps=20, verbose=False)
    after = forecaster.backtest(frame, 20).metrics.loc["informer"]
    assert forecaster.schema.trained_until[0] == (pd.Timestamp("2024-06-15") - pd.Timestamp(0)).days
    assert after.MASE < 1.03 * before.MASE
    assert abs(after.coverage - before.coverage) < 0.04


def test_an_update_takes_in_new_categories_and_keeps_the_old_effects(rng, tmp_path):
    medium = np.where(np.arange(247) < 200, rng.choice(["tv", "none"], 247), rng.choice(["tv", "none", "radio"], 247))
    frame = one_series(50 + 10 * (medium == "tv") + rng.normal(size=247)).assign(medium=medium)
    quick_fit(frame[:200], known_covariates="medium").save_pretrained(tmp_path)
    forecaster = Forecaster.from_pretrained(tmp_path).fit(frame[:240], verbose=False)
    assert forecaster.schema.vocabularies["medium"] == ["none", "tv", "radio"]
    rows = forecaster.predict(frame[:240], frame[240:].assign(medium=["tv"] * 3 + ["none"] * 4))
    np.testing.assert_allclose(rows["0.5"], [60] * 3 + [50] * 4, atol=3)


def test_a_saved_model_goes_on_to_another_table(saved, rng):
    monthly = one_series(200 + 30 * wave(60, 12) + rng.normal(size=60), "MS")
    forecaster = Forecaster.from_pretrained(saved, prediction_length=12, target="y").fit(monthly, verbose=False)
    np.testing.assert_allclose(forecaster.predict(monthly)["0.5"], 200 + 30 * wave(12, 12), rtol=0.03)


@pytest.mark.parametrize(("align", "cutoffs"), [("calendar", {"05-22"}), ("series", {"05-22", "05-19"})])
def test_a_holdout_hides_the_same_dates_in_every_series(sales, align, cutoffs):
    frame = sales[(sales.store != "York") | (sales.date <= "2024-05-26")]
    forecaster = quick_fit(frame, target="sales", fit={"holdout": 7, "align": align})
    assert set(forecaster.backtest(frame, 1, align=align).forecasts.cutoff.dt.strftime("%m-%d")) == cutoffs


def test_the_reports_words_follow_from_its_figures():
    def words(mase, covered):
        return str(FitReport({}, {}, {"model": mase, "seasonal_naive": 1.02}, coverage=covered, horizons=50))

    assert "30% below that of repeating the last season" in words(0.71, 0.8)
    assert "about that of repeating" in words(1.0, 0.8)
    assert "surprises" not in words(0.71, 0.8)
    assert "held 31% of them, so expect more surprises" in words(0.71, 0.31)


def test_an_absurd_value_is_refused_with_its_row():
    with pytest.raises(ValueError, match="'1e\\+308' in row 2"):
        quick_fit(one_series([1, 2, 1e308, 4]))
