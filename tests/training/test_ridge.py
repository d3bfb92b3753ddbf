import math

import numpy as np
import torch
from builders import one_series, stored
from torch.testing import assert_close

from informer_hf import InformerConfig, InformerForPrediction
from informer_hf.training.batches import RandomBatches
from informer_hf.training.draft_solver import DraftChoice, refit_draft
from informer_hf.training.ridge import Ridge, naive_weights
from informer_hf.training.splits import Examples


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
    assert_close([ridge.weight(prior, penalty) for penalty in (0.1, math.inf)], [weights, unmoved])


def test_naive_weights_repeat_the_last_value_or_season():
    history = torch.arange(7.0)
    assert (history @ naive_weights("last", 7, 7, 4, 3)).tolist() == [6, 6, 6, 6]
    assert (history @ naive_weights("seasonal", 7, 7, 4, 3)).tolist() == [4, 5, 6, 4]


def test_a_training_window_gets_a_draft_that_did_not_see_its_stretch_of_time():
    """Noise cannot be forecast, but a draft with 100 weights for 300 windows seems to on the windows it saw."""
    store, schema = stored(one_series(np.random.default_rng(0).normal(size=400)))
    config = InformerConfig(
        prediction_length=1,
        context_length=100,
        draft_length=100,
        decoding="generative",
        lags_sequence=[1],
        loss="mse",
        scaling=None,
        patch_length=10,
    )
    examples, model = Examples.of(store, schema, config), InformerForPrediction(config).eval()
    solved = refit_draft(examples, config, DraftChoice(1.0, 100, False, "mean", 1e-5), None)
    model.model.draft.weight.copy_(solved.weight)
    batch = RandomBatches(examples, 2000, config, solved)(0, np.random.default_rng(0))
    batch["loss_scale"].fill_(1)
    assert model(**batch).loss > 1.1
    assert model(**batch | {"held_out_drafts": None}).loss < 0.8
