import math

import numpy as np
import torch
from torch.testing import assert_close

from informer_hf.training.ridge import Ridge, naive_weights


def test_ridge_equals_least_squares_on_windows_with_their_mean_removed():
    rng = np.random.default_rng(0)
    history, covariates, future = rng.normal(size=(200, 8)) + 3, rng.normal(size=(200, 2)), rng.normal(size=(200, 4))
    design, level = np.hstack([history, covariates]), history.mean(axis=1, keepdims=True)
    ridge, prior = (
        Ridge(torch.tensor(design.T @ np.hstack([design, future])), slice(None), 8),
        naive_weights("mean", 8, 10, 4, 1),
    )
    weights, unmoved = ridge.weights(prior, [0.1, math.inf])

    centred = np.hstack([history - level, covariates])
    penalised = np.vstack([centred, math.sqrt(0.1 * ridge.size) * np.eye(10)])
    solution = np.linalg.lstsq(penalised, np.vstack([future - level, np.zeros((10, 4))]))[0]
    np.testing.assert_allclose(design @ weights.numpy(), level + centred @ solution, atol=1e-5)
    assert_close(unmoved, prior)


def test_naive_weights_repeat_the_last_value_or_season():
    history = torch.arange(7.0)
    assert (history @ naive_weights("last", 7, 7, 4, 3)).tolist() == [6, 6, 6, 6]
    assert (history @ naive_weights("seasonal", 7, 7, 4, 3)).tolist() == [4, 5, 6, 4]
