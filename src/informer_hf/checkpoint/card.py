"""The model card. It holds names, shapes and scale-free scores, and no value from the data."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from informer_hf.checkpoint.format import Checkpoint

MARK = "<!-- Written by informer-hf, and rewritten at each save. Remove this line to keep your edits. -->"
CARD_METRICS = ["MASE", "WQL", "sMAPE", "coverage"]
PLOT = "backtest.png"
LISTED_NAMES = 30


def card_name(folder: Path) -> str:
    """A README that someone else wrote is left alone."""
    readme = folder / "README.md"
    return "MODEL_CARD.md" if readme.exists() and MARK not in readme.read_text(errors="replace") else "README.md"


def model_card(checkpoint: Checkpoint, repo_id: str | None = None, with_plot: bool = False) -> str:
    config, schema, report = checkpoint.model.config, checkpoint.schema, checkpoint.report
    roles = schema.roles
    source, metrics = _metrics(checkpoint)
    data = {
        "horizon": config.prediction_length,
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
    future = ', future="future.csv"' if roles.known else ""
    needs = "The history needs the columns below."
    if future:
        needs += " The future holds the known covariates over the horizon."
    sections = [
        f"---\n{_metadata(checkpoint, repo_id, source, metrics).to_yaml()}\n---\n{MARK}",
        "# Informer forecaster",
        "A probabilistic forecaster after Informer (Zhou et al., AAAI 2021), made with the `informer-hf` package.",
        "## Use",
        "```python\nfrom informer_hf import Forecaster\n\n"
        f'forecaster = Forecaster.from_pretrained("{repo_id or "."}")\n'
        f'forecast = forecaster.predict("history.csv"{future})\n```',
        needs,
        "## Data",
        _table(["", "value"], [(name, value) for name, value in data.items() if value]),
    ]
    if report:
        sections += ["## Recipe", _table(["", "value"], report.recipe.items())]
    if metrics:
        names = list(next(iter(metrics.values())))
        rows = [(method, *scores.values()) for method, scores in metrics.items()]
        sections += [f"## Scores from {source}", _table(["method", *names], rows), _EXPLANATIONS[source]]
    if with_plot:
        sections.append(f"![Backtest]({PLOT})")
    limits = _LIMITS
    if report and report.has_skill is False:
        limits = "- **On validation it did not beat a naive forecast.**\n" + limits
    return "\n\n".join([*sections, "## Limits", limits])


_EXPLANATIONS = {
    "a backtest": "The windows were not trained on. Coverage is the share of the truth inside the 80% interval.",
    "validation": "These are validation scores, not a backtest: they were taken before the final training on all data.",
}
_LIMITS = """\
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
