import numpy as np
import pytest
import transformers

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
