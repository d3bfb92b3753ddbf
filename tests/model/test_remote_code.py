import ast

import torch
from builders import run_python, small_model

from informer_hf import PRETRAINED, InformerForPrediction


def test_remote_code_runs_and_saves_again_without_the_package(tmp_path):
    small = small_model(num_time_features=0, decoding="generative", draft_length=12, distribution_output="quantile")
    models = {"small": small, "pretrained": InformerForPrediction.from_pretrained(PRETRAINED)}
    for name, model in models.items():
        model.save_pretrained(tmp_path / name)
    code = """import sys; sys.modules["informer_hf"] = None
import torch, transformers
for first in sys.argv[1:]:
    second = first + "_again"
    transformers.AutoModelForTimeSeriesPrediction.from_pretrained(first, trust_remote_code=True).save_pretrained(second)
    assert hasattr(transformers.AutoModel.from_pretrained(second, trust_remote_code=True), "draft")
    model = transformers.AutoModelForTimeSeriesPrediction.from_pretrained(second, trust_remote_code=True)
    assert sys.modules[type(model).__module__].is_plain(model.get_encoder(), model.get_decoder())  # and so fast
    print(model.predict_quantiles(past_values=torch.arange(12.0)[None]).quantiles.tolist())"""
    printed = run_python(code, *(tmp_path / name for name in models)).splitlines()
    for line, model in zip(printed, models.values(), strict=True):
        assert (
            ast.literal_eval(line) == model.predict_quantiles(past_values=torch.arange(12.0)[None]).quantiles.tolist()
        )
