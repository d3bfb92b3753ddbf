import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState
from accelerate.tracking import GeneralTracker
from accelerate.utils import DistributedType
from builders import SCRATCH, daily_sales, quick_fit
from safetensors.torch import load_file
from torch.testing import assert_close

from informer_hf import Forecaster, InformerForPrediction, ProbSparseAttention
from informer_hf.training.loop import Loop

COLUMNS = {"target": "sales", "known_covariates": "promo"}
ROLES = COLUMNS | {"config": SCRATCH}


@pytest.fixture(scope="module")
def saved(sales, tmp_path_factory):
    """Trained from scratch, without the last 21 days."""
    folder = tmp_path_factory.mktemp("saved")
    quick_fit(sales, max_steps=120, fit={"holdout": 21}, **ROLES).save_pretrained(folder)
    return folder


@pytest.fixture
def fresh_accelerate():
    """Accelerate keeps its precision for the life of a process."""
    AcceleratorState._reset_state(True)
    yield
    AcceleratorState._reset_state(True)
    GradientState._reset_state()


def spy_on_forward(monkeypatch, spy):
    forward = InformerForPrediction.forward

    def spied(self, **batch):
        output = forward(self, **batch)
        if self.training:
            spy(self, batch, output)
        return output

    monkeypatch.setattr(InformerForPrediction, "forward", spied)


def test_a_nan_loss_stops_training_with_the_cause_and_keeps_the_best_weights(sales, upcoming, monkeypatch):
    calls = []

    def poison(model, batch, output):
        calls.append(None)
        output.loss = output.loss * (torch.nan if len(calls) > 25 else 1)

    spy_on_forward(monkeypatch, poison)
    with pytest.warns(UserWarning, match="the loss became nan by step 30. The weights of step 20 are kept"):
        forecaster = quick_fit(sales, max_steps=100, fit={"refit": False}, **ROLES)
    assert "became nan" in str(forecaster.fit_report)
    assert forecaster.predict(upcoming)["mean"].between(60, 220).all()


@pytest.mark.parametrize(("kills", "roles"), [((26, 48), ROLES), ((26,), COLUMNS)])  # in selection, then in the refit
def test_a_killed_run_resumes_to_the_same_weights(sales, tmp_path, monkeypatch, kills, roles):
    unbroken, step, calls = quick_fit(sales, max_steps=55, **roles), Loop._step, []

    def mortal(*arguments):
        calls.append(None)
        if len(calls) in kills:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(Loop, "_step", mortal)
    resumable = {"max_steps": 55, "fit": {"checkpoint_dir": tmp_path}, **roles}
    for _ in kills:
        with pytest.raises(KeyboardInterrupt):
            quick_fit(sales, **resumable)
    assert_close(quick_fit(sales, **resumable).model.state_dict(), unbroken.model.state_dict(), atol=0, rtol=0)
    assert len(calls) < 55 + 11 * len(kills)
    with pytest.raises(ValueError, match="other data or settings"):
        quick_fit(daily_sales(seed=1), **resumable)


def test_activation_checkpointing_gives_the_same_model(sales, monkeypatch):
    plain, switches = quick_fit(sales, **ROLES), set()
    spy_on_forward(monkeypatch, lambda model, *_: switches.add(model.get_encoder().layers[0].gradient_checkpointing))
    lean = quick_fit(sales, fit={"activation_checkpointing": True}, **ROLES)
    assert switches == {True}
    assert not lean.model.get_encoder().layers[0].gradient_checkpointing
    assert_close(lean.model.state_dict(), plain.model.state_dict())


def test_the_time_limit_caps_training(sales):
    report = quick_fit(sales, max_steps=10**6, fit={"time_limit": 0.01}, **ROLES).fit_report
    assert report.stopped == "the time limit was reached"
    assert report.recipe["steps"] == 1


class Notebook(GeneralTracker):
    name, requires_logging_directory, tracker = "notebook", False, None

    def __init__(self):
        self.entries = []

    def store_init_configuration(self, values):
        pass

    def log(self, values, step=None, **_):
        self.entries.append((step, sorted(values)))


@pytest.mark.parametrize("roles", [ROLES, COLUMNS])
def test_mixed_precision_accumulation_and_trackers_come_from_the_accelerator(
    sales, upcoming, monkeypatch, fresh_accelerate, roles
):
    notebook, precisions = Notebook(), []
    accelerator = Accelerator(cpu=True, mixed_precision="bf16", gradient_accumulation_steps=2, log_with=notebook)
    accelerator.init_trackers("test")
    spy_on_forward(monkeypatch, lambda *_: precisions.append(torch.is_autocast_enabled("cpu")))
    forecaster = quick_fit(sales, max_steps=10, fit={"accelerator": accelerator, "refit": False}, **roles)
    assert precisions == [True] * 20
    assert notebook.entries == [(10, ["selection/training_loss", "selection/validation_loss"])]
    assert forecaster.predict(upcoming)["mean"].between(60, 220).all()


def test_a_users_accelerator_keeps_its_own_model_and_none_of_ours(sales, tmp_path, fresh_accelerate):
    accelerator = Accelerator(cpu=True)
    accelerator.prepare(torch.nn.Linear(2, 1))
    quick_fit(sales, max_steps=2, fit={"accelerator": accelerator}, **ROLES)
    accelerator.save_state(tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {"model.safetensors", "random_states_0.pkl"}
    assert load_file(tmp_path / "model.safetensors").keys() == {"weight", "bias"}


def precisions_of(fit, monkeypatch):
    seen = []
    with monkeypatch.context() as patch:
        spy_on_forward(patch, lambda *_: seen.append(torch.is_autocast_enabled("cpu")))
        return fit(), seen


def test_a_plain_fit_and_a_users_accelerator_do_not_change_each_other(sales, monkeypatch, fresh_accelerate):
    first = quick_fit(sales, max_steps=4, **ROLES)
    accelerator = Accelerator(cpu=True, mixed_precision="bf16", gradient_accumulation_steps=4)
    second, precisions = precisions_of(lambda: quick_fit(sales, max_steps=4, **ROLES), monkeypatch)
    assert set(precisions) == {False}
    assert_close(second.model.state_dict(), first.model.state_dict(), atol=0, rtol=0)
    Forecaster(7, **ROLES).window_datasets(sales)
    assert (accelerator.mixed_precision, accelerator.gradient_accumulation_steps) == ("bf16", 4)


def test_mixed_precision_lasts_through_the_refit_and_leaves_no_trace(sales, monkeypatch, fresh_accelerate):
    options = {"accelerator": Accelerator(cpu=True, mixed_precision="bf16")}
    roles = COLUMNS | {"config": {"draft_length": 0}}
    forecaster, precisions = precisions_of(lambda: quick_fit(sales, max_steps=6, fit=options, **roles), monkeypatch)
    assert forecaster.fit_report.recipe["refit_steps"] == 2
    assert precisions == [True] * 6
    assert not {"forward", "_is_accelerate_prepared"} & vars(forecaster.model).keys()


@pytest.mark.parametrize("is_given", [False, True])
def test_a_fit_trains_after_a_loop_that_stopped_mid_accumulation(sales, fresh_accelerate, is_given):
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
    options = {"accelerator": accelerator if is_given else None, "refit": False}
    roles = COLUMNS | {"config": {"draft_length": 0}}
    expected = quick_fit(sales, max_steps=3, fit=options, **roles).model
    with accelerator.accumulate(accelerator.prepare(torch.nn.Linear(1, 1))):
        assert not accelerator.sync_gradients
    assert_close(quick_fit(sales, max_steps=3, fit=options, **roles).model.state_dict(), expected.state_dict())
    assert expected.parameter_projection.proj[0].bias.any()  # which starts at zero
    assert (accelerator.sync_gradients, accelerator.step) == (False, 1)


@pytest.mark.parametrize("kind", [DistributedType.FSDP, DistributedType.DEEPSPEED])
def test_a_sharding_accelerator_is_refused_and_a_plain_fit_ignores_such_a_launch(
    sales, monkeypatch, fresh_accelerate, kind
):
    accelerator = Accelerator(cpu=True)
    accelerator.state.distributed_type = kind  # as it is on GPUs
    with pytest.raises(ValueError, match=f"cannot use an accelerator with {kind.value}"):
        quick_fit(sales, fit={"accelerator": accelerator}, **ROLES)
    monkeypatch.setenv(f"ACCELERATE_USE_{kind.value}", "true")
    assert quick_fit(sales, max_steps=2, **ROLES).fit_report.recipe["steps"] == 2


@pytest.mark.parametrize("spoil", [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[::-1]])
def test_a_damaged_resume_file_is_named_and_a_half_written_one_is_cleared(sales, tmp_path, spoil):
    resumable = {"max_steps": 2, "fit": {"checkpoint_dir": tmp_path, "refit": False}, **ROLES}
    quick_fit(sales, **resumable)
    (tmp_path / "selection.partial").write_bytes(b"left by a kill")
    (tmp_path / "selection.pt").write_bytes(spoil((tmp_path / "selection.pt").read_bytes()))
    with pytest.raises(ValueError, match=r"selection\.pt is damaged.*Delete it"):
        quick_fit(sales, **resumable)
    assert [file.name for file in tmp_path.iterdir()] == ["selection.pt"]


def test_the_curricula_end_at_the_configs_values(sales, monkeypatch):
    seen = []

    def factor(model):
        return next(module.sampling_factor for module in model.modules() if isinstance(module, ProbSparseAttention))

    spy_on_forward(
        monkeypatch, lambda model, _, output: seen.append((output.encoder_last_hidden_state.shape[1], factor(model)))
    )
    schedules = {"initial_context_length": 8, "initial_sampling_factor": 8, "refit": False}
    config = {"context_length": 64, "patch_length": 1, "sampling_factor": 4}
    model = quick_fit(sales, max_steps=12, fit=schedules, config=config, **COLUMNS).model
    assert (seen[0], seen[3], seen[6], seen[-1]) == ((4, 8), (12, 6), (32, 4), (32, 4))
    assert (model.config.context_length, model.config.sampling_factor, factor(model)) == (64, 4, 4)


def test_fine_tuning_takes_new_series_and_can_freeze_the_encoder(saved):
    forecaster, more = Forecaster.from_pretrained(saved), daily_sales(("Aberdeen", "Leeds"), days=220, seed=3)
    before = forecaster.model
    forecaster.fit(more, holdout=14, max_steps=30, freeze_encoder=True, verbose=False)
    assert forecaster.schema.series == ["Leeds", "Aberdeen"]
    assert_close(forecaster.model.get_encoder().state_dict(), before.get_encoder().state_dict(), atol=0, rtol=0)
    assert not torch.equal(forecaster.model.readout.fc1.weight, before.readout.fc1.weight)
    assert forecaster.backtest(more, windows=2).metrics.MAE["informer"] < 4


def test_a_nightly_update_keeps_the_calibration_and_counts_as_training(saved, sales):
    forecaster = Forecaster.from_pretrained(saved)
    widening = forecaster.model.calibration.widening.clone()
    forecaster.fit(sales, holdout=20, max_steps=10, verbose=False)
    assert forecaster.model.calibration.widening == widening
    assert forecaster.backtest(sales, windows=2).metrics.MAE["informer"] < 4
    with pytest.raises(ValueError, match="was trained on"):
        forecaster.backtest(sales, windows=3)


def test_two_processes_agree_on_the_model_and_share_out_the_forecast_and_push_once(tmp_path, upcoming, hub):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    upcoming.to_parquet(tmp_path / "data.parquet")
    subprocess.run([*launch, Path(__file__).with_name("two_processes.py"), tmp_path], check=True, timeout=240)
    first, second = (torch.load(tmp_path / f"weights{rank}.pt") for rank in (0, 1))
    assert_close(first, second, atol=0, rtol=0)
    reports = [json.loads((tmp_path / f"report{rank}.json").read_text()) for rank in (0, 1)]
    assert reports[0] == reports[1]
    assert reports[0]["processes"] == 2
    assert len(hub.repositories["team/two-processes"].commits) == 2  # the empty one, and ours
    alone = Forecaster.from_pretrained(tmp_path / "model").predict(upcoming)
    for rank in (0, 1):
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / f"forecast{rank}.parquet"), alone, atol=1e-3)
