import ast
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import informer_hf
from informer_hf.model.forecast.registry import HEADS

PACKAGE = Path(informer_hf.__file__).parent
TESTS = Path(__file__).parent
MAX_FILES_IN_A_FOLDER = 15
# A part may import only from parts on its own line or below it, and no two parts may import each other.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"forecaster"},
    {"assessment"},
    {"integrations"},
    {"checkpoint"},
    {"pretraining"},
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


def test_no_folder_is_crowded():
    folders = {file.parent for root in (PACKAGE, TESTS) for file in root.rglob("*.py")}
    counts = {folder: sum(path.is_file() for path in folder.iterdir()) for folder in folders}
    assert {folder: count for folder, count in counts.items() if count > MAX_FILES_IN_A_FOLDER} == {}


def test_the_test_tree_mirrors_the_package():
    packages = {file.parent.relative_to(PACKAGE) for file in PACKAGE.rglob("__init__.py")}
    assert {file.parent.relative_to(TESTS) for file in TESTS.rglob("test_*.py")} == packages


def top_level_names(file):
    """Each name that a module binds, and where it comes from. Relative imports are dropped from the remote code."""
    for node in ast.parse(file.read_text()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, file
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
            yield from ((name.id, file) for name in names if isinstance(name.ctx, ast.Store))
        elif isinstance(node, ast.Import):
            yield from ((alias.asname or alias.name, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ((alias.asname or alias.name, f"{node.module}.{alias.name}") for alias in node.names)


def test_the_models_modules_share_no_name_since_they_are_joined_into_one_file():
    origins = defaultdict(set)
    for file in (PACKAGE / "model").rglob("*.py"):
        for name, origin in top_level_names(file):
            origins[name].add(origin)
    assert "InformerModel" in origins
    assert {name: found for name, found in origins.items() if len(found) > 1} == {}


def test_nothing_compares_the_name_of_a_head():
    comparisons = [
        f"{file.name}: {ast.unparse(node)}"
        for file in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Compare) and "distribution_output" in ast.unparse(node)
    ]
    assert [text for text in comparisons if any(repr(name) in text for name in HEADS)] == []
