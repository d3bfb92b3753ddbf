"""Fine-tune the pretrained model with LoRA, and keep the adapter alone. Needs peft: pip install '.[lora]'"""

from pathlib import Path

from peft import LoraConfig, get_peft_model
from transformers import Trainer, TrainingArguments

from informer_hf import Forecaster, collate_windows, read_table

sales = read_table(Path(__file__).with_name("sales.csv"))
forecaster = Forecaster(prediction_length=14)  # or Forecaster.from_pretrained(...)
training, _ = forecaster.window_datasets(sales, validation_length=120)
forecaster.save_pretrained("base")

model = get_peft_model(forecaster.model, LoraConfig(r=4, target_modules="all-linear"))
model.print_trainable_parameters()
arguments = TrainingArguments(
    "lora_runs", max_steps=10, learning_rate=2e-3, save_strategy="no", dataloader_pin_memory=False
)
trainer = Trainer(model, arguments, collate_windows, training)
trainer.train()
trainer.save_model("adapter")  # `forecaster` already forecasts with it

tuned = Forecaster.from_pretrained("base").load_weights("adapter")
tuned.fit(sales, max_steps=0)  # calibrates on the 120 days that Trainer did not see
tuned.save_pretrained("tuned")  # with the adapter merged in, so it loads without peft
print(tuned.predict(sales).head())
