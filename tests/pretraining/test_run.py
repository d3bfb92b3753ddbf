import numpy as np
import pytest
import torch
from torch.testing import assert_close

from informer_hf import Forecaster
from informer_hf.cli.main import main
from informer_hf.pretraining import batches
from informer_hf.pretraining.draws import lingering
from informer_hf.pretraining.generator import synthetic_series
from informer_hf.pretraining.muon import orthogonalised
from informer_hf.pretraining.rhythms import RHYTHMS
from informer_hf.pretraining.run import Pretraining, initial_model, pretrain
from informer_hf.training.loop import Loop


def test_series_are_finite_seeded_and_of_many_kinds():
    def drawn():
        rng = np.random.default_rng(0)
        return np.stack([synthetic_series(rng, rhythm, 200)[0] for rhythm in RHYTHMS for _ in range(30)])

    values = drawn()
    assert np.isfinite(values.astype(np.float32)).all()
    np.testing.assert_array_equal(values, drawn())
    kinds = {
        "counts": (values == values.round()).all(axis=1),
        "intermittent": (values == 0).mean(axis=1) > 0.5,
        "signed": values.min(axis=1) < 0,
        "at a ceiling": (values == values.max(axis=1, keepdims=True)).mean(axis=1) > 0.1,
    }
    assert [name for name, found in kinds.items() if not 0.005 < found.mean() < 0.5] == []


def test_workers_draw_the_same_batches_from_any_step():
    windows = batches.SyntheticWindows(8, seed=0)
    ahead = batches.DrawnAhead(windows, batches_per_step=2, workers=2)
    drawn = [ahead(step, None) for step in (5, 5, 6, 6)]
    assert_close(drawn, [windows[number] for number in range(10, 14)], atol=0, rtol=0)


def test_lingering_is_the_autoregression():
    shocks = np.random.default_rng(0).normal(size=100)
    expected = shocks.copy()
    for step in range(3, 100):
        expected[step] += 0.9 * expected[step - 3]
    np.testing.assert_allclose(lingering(shocks, 0.9, lag=3), expected, atol=1e-9)


def test_muon_evens_out_singular_values_and_keeps_the_directions():
    matrix = torch.randn(30, 12, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.2, 3, 12)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    found = left.T @ orthogonalised(matrix[None])[0] @ right.T
    assert_close(found, torch.eye(12), atol=0.35, rtol=0)


def test_a_killed_run_resumes_to_the_same_weights_and_has_learned(tmp_path, monkeypatch):
    settings, unbroken, step = Pretraining(steps=24, batch_size=16), initial_model(0), Loop._step
    rng = np.random.default_rng(9)
    held_out = batches.cut_windows(rng, batches.draw_pool(rng, 64, 200), 64, 200)
    before = unbroken(**held_out).loss
    pretrain(unbroken, settings)
    assert unbroken(**held_out).loss < before - 0.02

    def mortal(loop, *arguments):
        if loop.progress.step == 13:
            raise KeyboardInterrupt
        return step(loop, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Loop, "_step", mortal)
        pretrain(initial_model(0), settings, tmp_path)
    resumed = initial_model(0)
    pretrain(resumed, settings, tmp_path)
    assert_close(resumed.state_dict(), unbroken.state_dict(), atol=0, rtol=0)


def test_the_command_writes_a_checkpoint_that_forecasts(tmp_path, sales):
    assert main(["pretrain", "-o", str(tmp_path), "--steps", "2", "--batch-size", "4"]) == 0
    assert "synthetic series alone" in (tmp_path / "README.md").read_text()
    assert Forecaster.from_pretrained(tmp_path, target="sales").predict(sales)["0.5"].between(50, 250).all()
