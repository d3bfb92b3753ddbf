"""Items end and begin."""

import numpy as np
import pandas as pd
import pytest
from builders import one_series, quick_fit
from pandas.testing import assert_frame_equal

from informer_hf import Forecaster


def ending_early(days_short, freq="D"):
    return pd.concat([one_series(np.ones(60 - short), freq).assign(id=at) for at, short in enumerate(days_short)])


def test_a_series_whose_whole_horizon_is_past_is_left_out_and_named():
    frame, forecaster = ending_early([0, 4, 5, 40]), Forecaster.pretrained(5)
    with pytest.warns(UserWarning, match=r"2 series that ended before the table does \(2024-02-29\): id '2'; id '3'"):
        rows, paths = forecaster.predict(frame), forecaster.sample(frame, num_samples=2)
    assert rows.groupby("id").date.min().dt.strftime("%m-%d").to_dict() == {0: "03-01", 1: "02-26"}
    assert paths.shape == (2, 2, 5)
    assert forecaster.predict(frame, align="series").id.nunique() == 4


@pytest.mark.parametrize(
    ("short", "freq"), [([0, 10, 20, 30, 40, 50], "D"), ([0, 0, *[30] * 5], "D"), ([0, 0, 0, 20], "YS")]
)
def test_a_table_with_no_common_end_keeps_every_series_unless_told_otherwise(short, freq):
    frame, forecaster = ending_early(short, freq), Forecaster.pretrained(5)
    with pytest.warns(UserWarning, match="unrelated dates.*align='calendar'"):
        assert forecaster.predict(frame).id.nunique() == len(short)
    with pytest.warns(UserWarning, match="ended before"):
        assert forecaster.predict(frame, align="calendar").id.nunique() == short.count(0)


@pytest.mark.parametrize("last_day", ["2024-03-01", "2024-05-20"])
def test_a_series_that_ended_and_has_no_plan_does_not_stop_the_others(fitted, upcoming, last_day):
    frame = upcoming[(upcoming.store != "York") | (upcoming.date <= last_day)]
    with pytest.warns(UserWarning, match="ended before the table does.*store 'York'"):
        rows = fitted.predict(frame)
    assert_frame_equal(rows, fitted.predict(upcoming)[:14], atol=1e-3)
    with pytest.raises(ValueError, match="no value for store 'York'"):
        fitted.predict(frame, align="series")


def test_a_series_that_lags_needs_a_plan_only_for_what_is_to_come(fitted, sales):
    history = sales[sales.date <= np.where(sales.store == "York", "2024-05-20", "2024-05-22").astype("M8[ns]")]
    rows = fitted.predict(history, sales[sales.date > "2024-05-22"])
    assert rows.groupby("store").date.min().dt.day.tolist() == [23, 23, 21]


def test_a_series_that_is_only_in_the_future_is_named(fitted, sales, upcoming):
    is_past = sales.date <= "2024-05-22"
    opening = sales[~is_past & (sales.store == "York")].assign(store="Hull", sales=np.nan)
    with pytest.warns(UserWarning, match="no history, which get no forecast: store 'Hull'"):
        assert len(fitted.predict(sales[is_past], pd.concat([sales[~is_past], opening]))) == 21
    with pytest.warns(UserWarning, match="no whole step of history yet: store 'Hull'"):
        assert len(fitted.predict(pd.concat([upcoming, opening]))) == 21


def test_a_future_that_the_model_cannot_use_is_said_to_be_unused():
    frame = one_series(np.arange(20.0))
    for forecaster, words in [(quick_fit(frame), "is not used"), (Forecaster.pretrained(7), "uses no covariates")]:
        with pytest.warns(UserWarning, match=words):
            forecaster.predict(frame, future=frame.assign(promo=1))
