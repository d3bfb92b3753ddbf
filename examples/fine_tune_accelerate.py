"""Train a Forecaster's model in a loop of your own. For two CPU processes: torchrun --nproc-per-node 2 THIS_FILE"""

from itertools import islice
from pathlib import Path

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader

from informer_hf import Forecaster, collate_windows, read_table

accelerator = Accelerator(cpu=not torch.cuda.is_available())
sales = read_table(Path(__file__).with_name("sales.csv"))
forecaster = Forecaster(prediction_length=14)  # or Forecaster.from_pretrained(...)
training, _ = forecaster.window_datasets(sales, validation_length=120)

loader = DataLoader(training, batch_size=32, shuffle=True, collate_fn=collate_windows)
optimizer = torch.optim.AdamW(forecaster.model.parameters(), lr=2e-3)
model, optimizer, loader = accelerator.prepare(forecaster.model, optimizer, loader)
model.train()
for batch in islice(loader, 50):
    accelerator.backward(model(**batch).loss)
    optimizer.step()
    optimizer.zero_grad()

forecaster.fit(sales, max_steps=0)  # calibrates on the 120 days that the loop did not see
forecaster.save_pretrained("tuned")
accelerator.print(forecaster.predict(sales).head())
accelerator.end_training()
