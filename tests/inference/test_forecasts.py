import numpy as np
import pandas as pd
import pytest
from builders import draw, panel_of
from pandas.testing import assert_frame_equal

from informer_hf import Forecaster
from informer_hf.inference.forecasts import cutter_of, last_windows


def mean_rank_correlation(rows):
    return np.corrcoef(rows.argsort().argsort())[np.triu_indices(len(rows), 1)].mean()


def test_samples_agree_with_predict_and_with_the_bare_model(fitted, upcoming):
    paths, rows = fitted.sample(upcoming, num_samples=4000), fitted.predict(upcoming)
    assert paths.shape == (3, 4000, 7)
    np.testing.assert_allclose(paths.mean(axis=1).ravel(), rows["mean"], atol=0.3)
    np.testing.assert_allclose(np.quantile(paths, 0.9, axis=1).ravel(), rows["0.9"], atol=0.5)
    alone = upcoming[upcoming.store == "York"]
    cutter = cutter_of(fitted.model, fitted.schema, alone)
    np.testing.assert_array_equal(
        fitted.sample(alone), draw(fitted.model, cutter.cut(last_windows(cutter)), samples=100)
    )


def test_bad_quantile_levels_are_refused(fitted, upcoming):
    with pytest.raises(ValueError, match="between 0 and 1"):
        fitted.predict(upcoming, quantile_levels=[10, 90])


@pytest.mark.parametrize("shared", [0, 8])
@pytest.mark.parametrize("wide", [False, True])
def test_paths_of_series_and_targets_move_together_as_their_errors_do(shared, wide):
    rng = np.random.default_rng(0)
    rows = 100 + rng.normal(0, shared, 300) + rng.normal(0, 4, (20, 300))
    frame = panel_of(rows).pivot(index="date", columns="id", values="y").add_prefix("y_") if wide else panel_of(rows)
    paths = Forecaster.pretrained(5).sample(frame, num_samples=2000)
    last_steps = paths[0, :, -1].T if wide else paths[:, :, -1]
    assert mean_rank_correlation(last_steps) == pytest.approx(mean_rank_correlation(rows), abs=0.05)


def test_a_fitted_model_forecasts_up_to_its_horizon(fitted, upcoming):
    whole = fitted.predict(upcoming)
    assert_frame_equal(
        fitted.predict(upcoming, prediction_length=3), whole.groupby("store").head(3).reset_index(drop=True)
    )
    with pytest.raises(ValueError, match="fitted for 7 steps"):
        fitted.predict(upcoming, prediction_length=8)


def test_very_many_samples_are_all_new_draws_and_still_move_together():
    rng = np.random.default_rng(0)
    rows = 100 + rng.normal(0, 8, 300) + rng.normal(0, 4, (2, 300))
    paths = Forecaster.pretrained(100).sample(panel_of(rows), num_samples=20_000)
    assert len(np.unique(paths[0], axis=0)) == 20_000
    assert mean_rank_correlation(paths[:, :, 0]) == pytest.approx(mean_rank_correlation(rows), abs=0.1)


def test_a_result_too_large_for_memory_is_refused_at_once():
    table = pd.DataFrame({"id": np.arange(20_000).repeat(3), "step": np.tile(range(3), 20_000), "y": 1.0})
    forecaster = Forecaster.pretrained(10_000)
    with pytest.raises(ValueError, match="need 160 GB of memory, over the limit of 16 GB"):
        forecaster.sample(table)
    with pytest.raises(ValueError, match="over the limit of 16 GB"):
        forecaster.predict(table)
