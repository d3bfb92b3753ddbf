"""Run by torchrun from test_loop.py."""

import json
import sys
from pathlib import Path

import pandas as pd
import torch
from accelerate import Accelerator

from informer_hf import Forecaster
from informer_hf.pretraining.run import Pretraining, initial_model, pretrain

folder = Path(sys.argv[1])
data = pd.read_parquet(folder / "data.parquet")
config = {"encoder_layerdrop": 0.4, "decoder_layerdrop": 0.4, "patch_length": 1}
forecaster = Forecaster(7, "sales", known_covariates="promo", config=config).fit(data, holdout=7, max_steps=40)

accelerator = Accelerator(cpu=True)
rank = accelerator.process_index
adapted = Forecaster(7, "sales", known_covariates="promo").fit(data, max_steps=20).model
pretrained = initial_model(0)
pretrain(pretrained, Pretraining(steps=3, batch_size=4))
torch.save([model.state_dict() for model in (forecaster.model, adapted, pretrained)], folder / f"weights{rank}.pt")
report = forecaster.fit_report.recipe | {"processes": accelerator.num_processes}
(folder / f"report{rank}.json").write_text(json.dumps(report))
forecaster.predict(data, accelerator=accelerator).to_parquet(folder / f"forecast{rank}.parquet")
forecaster.backtest(data, windows=1, accelerator=accelerator)
forecaster.save_pretrained(folder / "model")
forecaster.push_to_hub("team/two-processes")
accelerator.end_training()
