import ast
import sys
from pathlib import Path

import pytest

import informer_hf

PACKAGE = Path(informer_hf.__file__).parent
# A part may import only from parts on its own line or below it, and no two parts may import each other.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"forecaster"},
    {"integrations"},
    {"checkpoint"},
    {"training"},
    {"evaluation"},
    {"inference"},
    {"data"},
    {"files"},
    {"dates"},
    {"tables"},
    {"model"},
]


def imports_of(part):
    files = (PACKAGE / part).rglob("*.py") if (PACKAGE / part).is_dir() else [PACKAGE / f"{part}.py"]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}


@pytest.mark.parametrize("depth", range(len(LAYERS)))
def test_imports_run_one_way(depth):
    used = {
        name.split(".")[1] for part in LAYERS[depth] for name in imports_of(part) if name.startswith("informer_hf.")
    }
    assert used <= set().union(*LAYERS[depth:])


def test_the_model_needs_only_torch_and_transformers_and_data_knows_no_model():
    assert {name.partition(".")[0] for name in imports_of("model")} - sys.stdlib_module_names == {
        "torch",
        "transformers",
    }
    assert not [name for name in imports_of("data") if name.startswith(("informer_hf.model", "transformers"))]
