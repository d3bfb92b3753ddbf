import numpy as np
import pytest
from builders import draw

from informer_hf.inference.forecasts import cutter_of, last_windows


def test_samples_agree_with_predict_and_with_the_bare_model(fitted, upcoming):
    paths, rows = fitted.sample(upcoming, num_samples=4000), fitted.predict(upcoming)
    assert paths.shape == (3, 4000, 7)
    np.testing.assert_allclose(paths.mean(axis=1).ravel(), rows["mean"], atol=0.3)
    np.testing.assert_allclose(np.quantile(paths, 0.9, axis=1).ravel(), rows["0.9"], atol=0.5)
    cutter = cutter_of(fitted.model, fitted.schema, upcoming)
    windows = last_windows(cutter)
    np.testing.assert_array_equal(paths, draw(fitted.model, cutter.cut(windows), samples=4000, seed=0))


def test_bad_quantile_levels_are_refused(fitted, upcoming):
    with pytest.raises(ValueError, match="between 0 and 1"):
        fitted.predict(upcoming, quantile_levels=[10, 90])
