import ast

import pytest
import torch
from builders import run_python, small_model

from informer_hf import PRETRAINED, InformerForPrediction


@pytest.mark.parametrize("pretrained", [False, True])
def test_remote_code_runs_and_saves_again_without_the_package(tmp_path, pretrained):
    model = small_model(num_time_features=0, decoding="generative", draft_length=12, distribution_output="quantile")
    if pretrained:
        model = InformerForPrediction.from_pretrained(PRETRAINED)
    model.save_pretrained(tmp_path / "first")
    code = """import sys; sys.modules["informer_hf"] = None
import torch, transformers
first, second = sys.argv[1:]
transformers.AutoModelForTimeSeriesPrediction.from_pretrained(first, trust_remote_code=True).save_pretrained(second)
assert hasattr(transformers.AutoModel.from_pretrained(second, trust_remote_code=True), "draft")
model = transformers.AutoModelForTimeSeriesPrediction.from_pretrained(second, trust_remote_code=True)
print(model.predict_quantiles(past_values=torch.arange(12.0)[None]).quantiles.tolist())"""
    expected = model.predict_quantiles(past_values=torch.arange(12.0)[None])
    assert ast.literal_eval(run_python(code, tmp_path / "first", tmp_path / "second")) == expected.quantiles.tolist()
