"""What an editor and a type checker see of the exported names."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Unpack, get_origin

import pytest

import informer_hf
from informer_hf.evaluation.backtest import BacktestReport
from informer_hf.evaluation.diagnosis import Diagnosis
from informer_hf.evaluation.explanation import Explanation
from informer_hf.evaluation.grading import ScoreReport
from informer_hf.integrations.exports import export_built_in, export_onnx
from informer_hf.training.report import FitReport

SOURCE = Path(__file__).parents[1] / "src"
PUBLIC = [getattr(informer_hf, name) for name in informer_hf.__all__ if name != "PRETRAINED"]
PUBLIC += [BacktestReport, Diagnosis, Explanation, FitReport, ScoreReport, export_built_in, export_onnx]
# These override transformers' methods, and hand its open-ended options on to them.
PASSING_ON = ("InformerConfig.", "InformerPreTrainedModel.from_pretrained")


def public_functions():
    for item in PUBLIC:
        if inspect.isclass(item):
            members = [getattr(item, name) for name in vars(item) if not name.startswith("_")]
            yield from (member for member in members if inspect.isfunction(member) or inspect.ismethod(member))
        else:
            yield item


def test_mypy_knows_the_type_of_every_exported_name(tmp_path):
    lines = ["import informer_hf", *(f"reveal_type(informer_hf.{name})" for name in informer_hf.__all__)]
    lines += ["informer_hf.Forecaster(7).predict('sales.csv', seeed=1)", "informer_hf.Forcaster"]
    (tmp_path / "script.py").write_text("\n".join(lines))
    # Without the installed libraries, mypy reads this package alone, in seconds.
    options = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    command, environment = [sys.executable, "-m", "mypy", *options, "script.py"], os.environ | {"MYPYPATH": str(SOURCE)}
    printed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    revealed = dict(zip(informer_hf.__all__, re.findall(r'Revealed type is "(.*)"', printed), strict=True))
    assert revealed.pop("PRETRAINED").endswith("str")
    assert [name for name, found in revealed.items() if not found.startswith("def (")] == []
    assert 'Unexpected keyword argument "seeed" for "predict"' in printed
    assert 'Module has no attribute "Forcaster"' in printed


@pytest.mark.parametrize("function", list(public_functions()), ids=lambda function: function.__qualname__)
def test_a_public_function_spells_out_its_keywords_and_describes_them(function):
    signature = inspect.signature(function)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "self"]
    if parameters:
        assert "Args:" in function.__doc__
    if signature.return_annotation is not None:
        assert "Returns:" in function.__doc__
    for parameter in parameters:
        if parameter.kind is parameter.VAR_KEYWORD and not function.__qualname__.startswith(PASSING_ON):
            assert get_origin(parameter.annotation) is Unpack


@pytest.mark.parametrize("kind", list(filter(inspect.isclass, PUBLIC)), ids=lambda kind: kind.__name__)
def test_a_public_class_describes_its_arguments(kind):
    assert re.search(r"^ *(Args|Attributes):$", kind.__doc__, re.MULTILINE)
