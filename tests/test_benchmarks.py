"""The benchmarks' helpers reach into the package, so a tiny synthetic task keeps them in step with it."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from builders import panel_of

HORIZON, SEASON = 4, 7


@pytest.fixture(autouse=True)
def on_the_path(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")


@pytest.fixture
def frame():
    walks = 100 + np.random.default_rng(0).normal(size=(3, 60)).cumsum(axis=1)
    return panel_of(walks).rename(columns={"id": "item_id", "date": "timestamp", "y": "target"})


def test_the_suites_scores_are_those_of_a_backtest(frame):
    suite = import_module("suite")
    task = suite.Task(frame, "panel", "D", HORIZON, 2, SEASON, [], [], [])
    scores = suite.score(task, suite.pretrained)
    expected = suite.forecaster_for(task).backtest(frame, 2).metrics.loc["informer"]
    for name in ("MASE", "SQL", "coverage"):
        assert scores[name] == pytest.approx(expected[name], rel=1e-3)


def test_the_built_in_trains_and_is_tested_on_each_series_last_horizon(frame):
    task = import_module("datasets_used").Task(frame, HORIZON, "D")
    run = import_module("built_in_recipe").BuiltIn(task, d_model=8, num_parallel_samples=10)
    before, _ = run.scores(run.model, run.test)
    run.train(20, 8)
    after, _ = run.scores(run.model, run.test)
    assert after < before
    assert run.cutter.truth(run.test).ravel().tolist() == frame.groupby("item_id").target.tail(HORIZON).tolist()
