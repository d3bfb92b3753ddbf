"""The model card. It holds names, shapes and scale-free scores, and no value from the data."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from informer_hf.checkpoint.format import Checkpoint
from informer_hf.data.schema import Schema

MARK = "<!-- Written by informer-hf, and rewritten at each save. Remove this line to keep your edits. -->"
CARD_METRICS = ["MASE", "WQL", "sMAPE", "coverage"]
PLOT = "backtest.png"
LISTED_NAMES = 30


def card_name(folder: Path) -> str:
    """A README that someone else wrote is left alone."""
    readme = folder / "README.md"
    return "MODEL_CARD.md" if readme.exists() and MARK not in readme.read_text(errors="replace") else "README.md"


def model_card(checkpoint: Checkpoint, repo_id: str | None = None, with_plot: bool = False) -> str:
    columns, report = checkpoint.columns, checkpoint.report
    source, metrics = _metrics(checkpoint)
    sections = [f"---\n{_metadata(checkpoint, repo_id, source, metrics).to_yaml()}\n---\n{MARK}"]
    if isinstance(columns, Schema):
        sections += _fitted_sections(checkpoint, columns, repo_id)
    else:
        sections += _general_sections(checkpoint, repo_id)
    if metrics:
        names = list(next(iter(metrics.values())))
        rows = [(method, *scores.values()) for method, scores in metrics.items()]
        sections += [f"## Scores from {source}", _table(["method", *names], rows), _EXPLANATIONS[source]]
    if with_plot:
        sections.append(f"![Backtest]({PLOT})")
    limits = _FITTED_LIMITS if isinstance(columns, Schema) else _GENERAL_LIMITS
    if report and report.has_skill is False:
        limits = "- **On validation it did not beat a naive forecast.**\n" + limits
    return "\n\n".join([*sections, "## Limits", limits])


def _general_sections(checkpoint: Checkpoint, repo_id: str | None) -> list[str]:
    model = checkpoint.model
    sections = [
        "# Pretrained Informer",
        f"{_INTRODUCTION} With no training, it forecasts series of any frequency, from one value up and with gaps. "
        f"It has {model.num_parameters():,} weights, and reads the last {model.config.context_length:,} steps.",
        *_use(repo_id, ", prediction_length=12"),
    ]
    if checkpoint.pretraining:
        sections += ["## Pretraining", _SYNTHETIC, _table(["", "value"], checkpoint.pretraining.items())]
    return sections


def _fitted_sections(checkpoint: Checkpoint, schema: Schema, repo_id: str | None) -> list[str]:
    roles, report = schema.roles, checkpoint.report
    data = {
        "horizon": checkpoint.model.config.prediction_length,
        "frequency": schema.frequency,
        **(report.data if report else {}),
        "time column": schema.time_name,
        "id columns": schema.ids,
        "target columns": roles.targets,
        "known covariates": roles.known,
        "past covariates": roles.past,
        "static covariates": roles.static,
        "holidays": schema.holidays,
    }
    needs = "The history needs the columns below."
    if roles.known:
        needs += " The future holds the known covariates over the horizon."
    sections = [
        "# Informer forecaster",
        _INTRODUCTION,
        *_use(repo_id, ', future="future.csv"' if roles.known else ""),
        needs,
        "## Data",
        _table(["", "value"], [(name, value) for name, value in data.items() if value]),
    ]
    if report:
        sections += ["## Recipe", _table(["", "value"], report.recipe.items())]
    return sections


def _use(repo_id: str | None, arguments: str) -> list[str]:
    return [
        "## Use",
        "```python\nfrom informer_hf import Forecaster\n\n"
        f'forecaster = Forecaster.from_pretrained("{repo_id or "."}")\n'
        f'forecast = forecaster.predict("history.csv"{arguments})\n```',
    ]


_INTRODUCTION = (
    "A probabilistic forecaster after Informer (Zhou et al., AAAI 2021), made with the `informer-hf` package."
)
_SYNTHETIC = "`informer-hf pretrain` trained it on synthetic series alone, from the package's seeded generator."
_GENERAL_LIMITS = """\
- It sees one series at a time, with no dates, covariates or holidays. `Forecaster.fit` learns those from a table.
- Backtest it before you rely on it: its intervals cannot foresee what the history gives no hint of.
"""
_EXPLANATIONS = {
    "a backtest": "The windows were not trained on. Coverage is the share of the truth inside the 80% interval.",
    "validation": "These are validation scores, not a backtest: they were taken before the final training on all data.",
}
_FITTED_LIMITS = """\
- It was fitted to one data set at one frequency. Backtest it before you rely on it for other series.
- Its intervals reflect past errors, and cannot foresee a change of regime.
- `forecaster.json` holds the series ids, the category names, and each covariate's mean and spread.
"""


def _metrics(checkpoint: Checkpoint) -> tuple[str, dict[str, dict[str, Any]]]:
    if checkpoint.backtest:
        return "a backtest", checkpoint.backtest
    validation = checkpoint.report.validation if checkpoint.report else {}
    return "validation", {method: {"MASE": error} for method, error in validation.items()}


def _metadata(
    checkpoint: Checkpoint, repo_id: str | None, source: str, metrics: dict[str, dict[str, Any]]
) -> ModelCardData:
    results = [
        EvalResult(
            "time-series-forecasting",
            "custom",
            f"the training data ({source})",
            name.lower(),
            round(value, 4),
            metric_name=name,
        )
        for name, value in next(iter(metrics.values()), {}).items()
        if value is not None
    ]
    return ModelCardData(
        model_name=repo_id or "informer-forecaster",
        library_name="informer-hf",
        pipeline_tag="time-series-forecasting",
        tags=["informer", "time-series", "forecasting"],
        license=None if isinstance(checkpoint.columns, Schema) or not checkpoint.pretraining else "apache-2.0",
        base_model=checkpoint.base_model,
        eval_results=results or None,
    )


def _table(header: list[str], rows: Iterable[tuple[Any, ...]]) -> str:
    lines = [header, ["---"] * len(header), *([row[0].replace("_", " "), *map(_cell, row[1:])] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: Any) -> str:
    if isinstance(value, list):
        listed, unlisted = ", ".join(map(_cell, value[:LISTED_NAMES])), len(value) - LISTED_NAMES
        return f"{listed} and {unlisted} more" if unlisted > 0 else listed
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, int):
        return str(value)
    # As character references, a user's punctuation cannot become markup, a link or a table cell.
    return re.sub(r"[^\w -]|(?<![^\W_])_|_(?![^\W_])", lambda found: f"&#{ord(found[0])};", str(value))
