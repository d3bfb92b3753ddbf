import numpy as np
import pytest
import torch

from informer_hf.model.adapter.outliers import median_of_five, wild_values
from informer_hf.model.inputs import check_inputs
from informer_hf.pretraining.run import pretrained_config

NOISE = np.random.default_rng(0).normal(size=200)
STEPS = np.arange(200)


def wild_steps(values, seasons=(12, 1)):
    past = torch.tensor(np.array([values], dtype=float))
    inputs = check_inputs(pretrained_config(), torch.float32, True, past, season_lengths=torch.tensor(seasons))
    return wild_values(inputs, 0)[0].nonzero().flatten().tolist()


def test_the_median_of_five_equals_torchs():
    parts = torch.randn(5, 1000, generator=torch.Generator().manual_seed(0))
    assert torch.equal(median_of_five(list(parts)), parts.median(dim=0).values)


@pytest.mark.parametrize("steps", [[0], [77], [198], [199], [50, 51], [20, 141]])
@pytest.mark.parametrize("value", [0, 10_000, -999])
def test_wild_values_are_found_anywhere(steps, value):
    assert wild_steps(np.where(np.isin(STEPS, steps), value, 100 + NOISE)) == steps


def test_they_are_found_beside_gaps_in_a_flat_series_and_however_often_a_sentinel_comes():
    assert wild_steps(np.select([STEPS == 150, STEPS > 150], [500, np.nan], 100 + NOISE)) == [150]
    assert wild_steps(np.where(STEPS == 30, 999, 5.5)) == [30]
    assert wild_steps(np.where(STEPS % 10 == 3, 999_999, 100 + NOISE)) == list(range(3, 200, 10))


@pytest.mark.parametrize(
    "values",
    [
        100 + NOISE + 80 * (STEPS % 12 == 11),
        (100 + NOISE + 80 * (STEPS % 12 == 11))[:26],
        100 + NOISE + 80 * (STEPS > 196),
        2.0 ** (STEPS[:30] + NOISE[:30] / 20),
        10.0 * (STEPS == 60),
        np.random.default_rng(0).poisson(10, 200) * (NOISE > 1.3),
        np.where(STEPS < 199, 5.5, 6),
    ],
    ids=["a yearly peak", "seen twice", "a new level", "doubling", "one sale", "lumpy demand", "a new price"],
)
def test_what_series_really_do_is_not_wild(values):
    assert wild_steps(values) == []
