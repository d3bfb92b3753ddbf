"""Train a Forecaster's model with transformers.Trainer."""

from pathlib import Path

from transformers import Trainer, TrainingArguments

from informer_hf import Forecaster, collate_windows, read_table

sales = read_table(Path(__file__).with_name("sales.csv"))
forecaster = Forecaster(prediction_length=14)  # or Forecaster.from_pretrained(...)
training, validation = forecaster.window_datasets(sales, validation_length=120)

arguments = TrainingArguments(
    "trainer_runs",
    max_steps=40,
    learning_rate=2e-3,
    per_device_train_batch_size=32,
    per_device_eval_batch_size=256,
    eval_strategy="steps",
    eval_steps=20,
    save_steps=20,
    load_best_model_at_end=True,
    dataloader_pin_memory=False,
)
Trainer(forecaster.model, arguments, collate_windows, training, validation).train()

forecaster.fit(sales, max_steps=0)  # calibrates on the 120 days that Trainer did not train on
forecaster.save_pretrained("tuned")
print(forecaster.predict(sales).head())
