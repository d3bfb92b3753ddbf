"""Fine-tuning on a panel whose series share a habit that the pretrained model cannot know."""

import numpy as np
import pytest
import torch
from builders import panel_of

from informer_hf import Forecaster
from informer_hf.training.adapting import stages

HORIZON = 6


def rebounding(seed, series=60, steps=46):
    """Each change is mostly undone two steps later."""
    shocks = np.random.default_rng(seed).normal(size=(series, steps + 2))
    return 100 + (shocks[:, 2:] - 0.9 * shocks[:, :-2]).cumsum(axis=1) + 0.3 * np.arange(steps)


@pytest.fixture(scope="module")
def tuned():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages, "PLAIN_ADAPTER_NEEDS", (10**9, 0))  # so that only tuning can gain
        return Forecaster(HORIZON).fit(panel_of(rebounding(0)), max_steps=240, verbose=False)


def test_tuning_gains_on_other_series_of_the_kind(tuned):
    values = rebounding(1, series=300)
    history, truth = panel_of(values[:, :-HORIZON]), values[:, -HORIZON:].ravel()
    own, plain = (np.abs(model.predict(history)["0.5"] - truth).mean() for model in (tuned, Forecaster.pretrained(6)))
    assert own < 0.98 * plain
    assert "patterns learned from these series" in tuned.fit_report.used
    assert tuned.fit_report.recipe["tuning_steps"] <= 240 / 3


def test_one_long_series_is_tuned_on_where_its_own_later_steps_gain(monkeypatch):
    monkeypatch.setattr(stages, "PLAIN_ADAPTER_NEEDS", (10**9, 0))
    shocks = np.random.default_rng(0).normal(size=(1, 2303))
    frame = panel_of(shocks[:, 3:] + shocks[:, :-3])  # each shock comes once more, three steps later
    fitted = Forecaster(2).fit(frame, holdout=200, verbose=False)
    errors = fitted.backtest(frame, windows=100).metrics.SQL
    assert errors["informer"] < 0.98 * errors["pretrained"]


def test_the_next_night_does_not_tune_on_the_same_steps_again(tuned, tmp_path):
    tuned.save_pretrained(tmp_path)
    values = rebounding(0)
    updated = Forecaster.from_pretrained(tmp_path).fit(panel_of(np.c_[values, values[:, -1]]), verbose=False)
    torch.testing.assert_close(updated.model.state_dict(), tuned.model.state_dict())


def test_a_few_short_series_are_not_tuned_on():
    fitted = Forecaster(HORIZON).fit(panel_of(rebounding(0, series=5)), verbose=False)
    torch.testing.assert_close(fitted.model.readout.state_dict(), Forecaster.pretrained(6).model.readout.state_dict())
