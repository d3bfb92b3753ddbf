import numpy as np
import pytest
import transformers
from builders import batch_for, replica_of, small_model, without_float64

from informer_hf import Forecaster, collate_windows


def trainer_for(forecaster, sales, folder, **arguments):
    training, validation = forecaster.window_datasets(sales)
    settings = transformers.TrainingArguments(folder, use_cpu=True, disable_tqdm=True, report_to=[], **arguments)
    return transformers.Trainer(forecaster.model, settings, collate_windows, training, validation)


def test_trainer_evaluates_keeps_the_best_model_and_predicts(sales, tmp_path):
    forecaster = Forecaster(7, "sales", known_covariates="promo")
    schedule = {"max_steps": 30, "eval_strategy": "steps", "eval_steps": 10, "save_steps": 10, "learning_rate": 3e-3}
    trainer = trainer_for(forecaster, sales, tmp_path, load_best_model_at_end=True, **schedule)
    trainer.train()
    losses = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]
    assert len(set(losses)) == 3
    assert trainer.evaluate()["eval_loss"] == pytest.approx(min(losses))
    (params, loc, scale), labels, _ = trainer.predict(trainer.eval_dataset)
    assert labels.shape == (24, 7, 1)
    median = (loc + scale * params[6]) ** (1 / forecaster.model.config.value_power)
    assert np.abs(median - labels[..., 0]).mean() < 6


def test_trainer_averages_the_loss_over_accumulation_steps(sales, tmp_path):
    def first_loss(size, accumulated):
        forecaster = Forecaster(7, "sales", config={"dropout": 0.0})
        batching = {"per_device_train_batch_size": size, "gradient_accumulation_steps": accumulated}
        return trainer_for(forecaster, sales, tmp_path, max_steps=1, **batching).train().training_loss

    assert first_loss(16, 4) == pytest.approx(first_loss(64, 1), rel=0.05)


def test_trainer_reports_the_loss_of_batches_with_future_values_and_predicts_without_them(tmp_path):
    model = small_model()
    batch = batch_for(model.config, size=4)
    rows = [{name: tensor[at] for name, tensor in batch.items()} | {"item_id": str(at)} for at in range(4)]
    settings = transformers.TrainingArguments(tmp_path, use_cpu=True, disable_tqdm=True, report_to=[])
    trainer = transformers.Trainer(model, settings, eval_dataset=rows)
    assert trainer.evaluate()["eval_loss"] == pytest.approx(model(**batch).loss.item())
    np.testing.assert_array_equal(trainer.predict(rows).label_ids, batch["future_values"])
    unlabelled = [{name: value for name, value in row.items() if name != "future_values"} for row in rows]
    assert trainer.predict(unlabelled).label_ids is None


def test_windows_hold_no_float64_and_the_pretrained_model_trains_on_them_in_a_replica(sales):
    forecaster = Forecaster(7, "sales", known_covariates="promo")
    batch = collate_windows([forecaster.window_datasets(sales)[0][0]] * 2)
    model = forecaster.model.requires_grad_().train()
    with without_float64("cpu"):
        replica_of(model)(**batch).loss.backward()
    assert model.adapter.output.weight.grad.any()
