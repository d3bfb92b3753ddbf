"""The examples and the docs' Python snippets run as written."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from accelerate.state import AcceleratorState

from informer_hf import InformerConfig
from informer_hf.training import draft_solver, recipe
from informer_hf.training.adapting import correction, network, tuning

ROOT = Path(__file__).parents[1]
PAGES = [
    page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))] if "```python" in page.read_text()
]


@pytest.fixture(autouse=True)
def in_a_copy_of_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(recipe, "MOST_STEPS", 10)
    monkeypatch.setattr(recipe, "MAX_DRAFT_LENGTH", 200)
    monkeypatch.setattr(draft_solver, "MOST_WINDOWS", 1000)
    monkeypatch.setattr(tuning, "STEPS", 5)
    for limit in ("TRAINING_WORK", "TRAINING_WORK_WITH_COVARIATES", "VALIDATION_WORK"):
        monkeypatch.setattr(correction, limit, 2e5)
    for limit in ("MOST_STEPS", "MOST_STEPS_WITH_COVARIATES"):
        monkeypatch.setattr(network, limit, 30)
    AcceleratorState._reset_state(True)
    yield
    AcceleratorState._reset_state(True)


@pytest.mark.parametrize(
    ("line", "printed", "written"),
    [
        ("fine_tune_accelerate.py", "2025-01-01", "tuned/forecaster.json"),
        ("fine_tune_trainer.py", "eval_loss", "tuned/forecaster.json"),
        ("fine_tune_lora.py", "trainable params", "adapter/adapter_model.safetensors"),
        ("hub_round_trip.py team/example", "2025-01-01", None),
        ("gluonts_evaluation.py", "MASE", None),
        ("electricity.py", "synthetic data", "electricity.png"),
        ("traffic.py --sensors 3", "seasonal_naive", "traffic.png"),
        ("retail.py --items 20", "Totals inside", "retail.png"),
    ],
)
def test_an_example_runs(line, printed, written, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", line.split())
    runpy.run_path(f"examples/{sys.argv[0]}", run_name="__main__")
    assert printed in capsys.readouterr().out
    assert written is None or Path(written).stat().st_size > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_snippets_run_in_order(page):
    text, names = page.read_text(), {}
    snippets = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert len(snippets) == text.count("```py"), "a snippet's fence is misspelt, so it would not be run"
    for snippet in snippets:
        exec(compile(snippet, page.name, "exec"), names)
    for name, value in names.items():
        if isinstance(value, pd.DataFrame) and "target_name" in value:
            assert len(value), f"the forecast `{name}` is empty"
            assert np.isfinite(value["mean"]).all(), f"the forecast `{name}` has gaps"
    for written in re.findall(r'(?:plot|save_pretrained)\((?:[^()]*path=)?"([^"]+)"', "".join(snippets)):
        assert Path(written).exists()
    if page.name == "planning.md":
        check_the_tutorials_answers(**{name: names[name] for name in ("monthly", "stock", "lift", "why")})


def check_the_tutorials_answers(monthly, stock, lift, why):
    """Against the rates in examples/make_orders.py: 42 units a weekday in the north, and 60% more on promotion."""
    weekday = 42 * np.array([1.0, 0.6, 0.3])
    january = (monthly["time"] == "2025-01-01").to_numpy()
    assert monthly["time"].dt.month.tolist() == [12, 1] * 3
    np.testing.assert_allclose(monthly["mean"][january], weekday * (23 + 8 / 2), rtol=0.35)
    assert lift[january].sum() == pytest.approx(0.6 * weekday.sum() * (5 + 2 / 2), rel=0.4)
    assert (len(stock), stock["safety_stock"].min() > 0, why.ignored) == (9, True, [])


def test_links_between_pages_resolve():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_files_and_folders_that_the_architecture_page_names_exist():
    paths = [path.as_posix() for folder in ("src", "tests") for path in (ROOT / folder).rglob("*")]
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs" / "architecture.md").read_text())
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name.rstrip('/')}") for path in paths)] == []


def test_the_api_reference_is_what_the_docstrings_give():
    script = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run python docs/write_api.py"


def test_the_model_page_lists_every_config_field():
    page = (ROOT / "docs" / "model.md").read_text()
    unlisted = {name for name in InformerConfig.__annotations__ if f"`{name}`" not in page}
    assert unlisted == {"attribute_map", "keys_to_ignore_at_inference"}
