import numpy as np
import pandas as pd
import torch
from torch.testing import assert_close

from informer_hf.training.adapting.effects import high_passed
from informer_hf.training.adapting.evidence import best_supported
from informer_hf.training.adapting.regression import Moments, evidence_penalties


def test_a_fold_is_left_out_as_if_its_rows_were_not_there():
    generator = torch.Generator().manual_seed(0)
    design, labels, folds = (
        torch.randn(90, 4, generator=generator),
        torch.randn(90, generator=generator),
        torch.arange(90) % 3,
    )
    rows, known, penalties = design[folds != 1].double(), labels[folds != 1].double(), torch.full((4,), 2.0).double()
    expected = torch.linalg.solve(rows.T @ rows + penalties.diag(), rows.T @ known)
    assert_close(Moments.of(design, labels, folds, 3).solve(penalties, without=1), expected, atol=1e-5, rtol=0)


def test_the_evidence_frees_the_block_that_matters_and_shuts_the_other():
    generator = torch.Generator().manual_seed(0)
    design, true = torch.randn(500, 40, generator=generator), torch.randn(20, generator=generator)
    moments = Moments.of(design, design[:, :20] @ true + torch.randn(500, generator=generator), torch.zeros(500), 1)
    weight = moments.solve(evidence_penalties(moments, torch.arange(40) // 20, torch.zeros(2, dtype=torch.bool)))
    assert_close(weight[:20].float(), true, atol=0.15, rtol=0)
    assert weight[20:].abs().max() < 0.04


def test_the_high_pass_equals_pandas_around_gaps():
    values = pd.Series(np.random.default_rng(0).normal(size=50)).mask(lambda series: series > 1)
    rows = torch.tensor(values.to_numpy()).view(1, -1, 1)
    found = high_passed(rows.nan_to_num(), ~rows.isnan(), 7).flatten()[values.notna()]
    np.testing.assert_allclose(found, (values - values.rolling(7, 1, center=True).mean()).dropna())


def test_a_gain_must_be_more_than_chance_would_give():
    noise = torch.tensor([1.0, -1.0]).repeat(50)
    losses = {"in place": torch.full((100,), 5.0), "other": 4.9 + noise}
    assert best_supported(losses, size=4) == "in place"
    assert best_supported(losses, size=100) == "other"
