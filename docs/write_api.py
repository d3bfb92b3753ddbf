"""Writes api.md from the docstrings: python docs/write_api.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import informer_hf
from informer_hf.evaluation.backtest import BacktestReport
from informer_hf.evaluation.diagnosis import Diagnosis
from informer_hf.evaluation.explanation import Explanation
from informer_hf.evaluation.grading import ScoreReport
from informer_hf.integrations.exports import export_built_in, export_onnx
from informer_hf.model.inputs import ModelInputs
from informer_hf.training.report import FitReport

PAGE = Path(__file__).with_name("api.md")
EXPORTED = [getattr(informer_hf, name) for name in informer_hf.__all__ if name != "PRETRAINED"]
OTHERS = [FitReport, BacktestReport, Explanation, ScoreReport, Diagnosis, ModelInputs, export_onnx, export_built_in]
SECTION = re.compile(r"^(Args|Attributes|Returns|Raises):\n", re.MULTILINE)
ENTRY = re.compile(r"^(\*{0,2}\w+(?:, \w+)*): ", re.MULTILINE)
INTRODUCTION = """# API reference

Made from the docstrings by `python docs/write_api.py`. Import each name from `informer_hf`, unless its module is given.
`informer_hf.PRETRAINED` is the folder of the [pretrained model](pretrained.md)."""


def page() -> str:
    contents = ", ".join(f"[`{item.__name__}`](#{item.__name__.lower()})" for item in EXPORTED + OTHERS)
    parts = [INTRODUCTION, contents]
    for item in EXPORTED + OTHERS:
        parts.append(f"## {item.__name__}")
        if item in OTHERS:
            parts.append(f"From `{item.__module__}`.")
        parts += described(item, item.__name__)
        for name, member in own_members(item):
            parts += [f"### {item.__name__}.{name}", *described(member, name)]
    return "\n\n".join(parts) + "\n"


def own_members(item: object) -> Iterator[tuple[str, object]]:
    """The public methods and properties that a class defines and describes itself. The config's are for the package."""
    for name in vars(item) if inspect.isclass(item) and item is not informer_hf.InformerConfig else ():
        member = getattr(item, name)
        is_callable = isinstance(member, property) or inspect.isfunction(member) or inspect.ismethod(member)
        if is_callable and not name.startswith("_") and member.__doc__:
            yield name, member


def described(item: object, name: str) -> Iterator[str]:
    summary, *sections = SECTION.split(inspect.cleandoc(item.__doc__) + "\n")
    if not isinstance(item, property) and "Attributes" not in sections and item is not informer_hf.InformerConfig:
        yield f"```text\n{call(item, name)}\n```"
    yield summary.strip()
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        yield f"{title}: {one_line(text)}" if title in ("Returns", "Raises") else table(title, textwrap.dedent(text))


def call(item: object, name: str) -> str:
    """The signature without its types, which an editor shows."""
    parameters = inspect.signature(item).parameters.values()
    plain = [part.replace(annotation=part.empty) for part in parameters if part.name != "self"]
    return textwrap.fill(f"{name}{inspect.Signature(plain)}", 100, subsequent_indent="    ")


def table(title: str, text: str) -> str:
    _, *cells = ENTRY.split(text)
    rows = [f"| {'Argument' if title == 'Args' else 'Attribute'} | Meaning |", "| --- | --- |"]
    for names, meaning in zip(cells[::2], cells[1::2], strict=True):
        escaped = one_line(meaning).replace("|", r"\|")
        rows.append(f"| `{names.replace(', ', '`, `')}` | {escaped} |")
    return "\n".join(rows)


def one_line(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
